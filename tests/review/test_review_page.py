"""The review page's routes, and its command."""

import csv
import html
import io
import json
import re
import shlex
import shutil
from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from eso_edge.review.session import ReviewSession
from eso_edge.store.records import StoredModel
from eso_edge.store.study import Study
from eso_edge.web.pictures import usual_band_hz
from eso_edge.web.review_app import ReviewDefaults, create_review_app
from eso_edge_survey import survey
from tests.conftest import TEST_DATA
from tests.review.studies import RATE_HZ, verdicts_in, write_study
from tests.store.archives import NOON, recording, write_archive
from tests.store.folders import write_folder


class Page:
    """The review page of these data folders, without a server."""

    def __init__(self, *folders, elsewhere=None, password=None, archives=()):
        study = Study(folders, archives, elsewhere)
        if elsewhere:
            study.verdict_files.prepare_for_writing(folders)
        self.session = ReviewSession(study, timezone.utc)
        self.client = create_review_app(self.session, ReviewDefaults(reviewer="kim"), password).test_client()

    def next(self, **choices):
        answer = self.client.get("/api/next", query_string=choices).json
        return [self.session.find(each["id"]) for each in answer["bouts"]]

    def give(self, bout, verdict, way="all"):
        reply = self.client.post("/api/verdicts", json={"id": bout.id, "verdict": verdict, "way": way})
        assert reply.status_code == 200, reply.text

    def go_through(self, verdict_for, **choices):
        reviewed = []
        while upcoming := self.next(**choices):
            self.give(upcoming[0], verdict_for(upcoming[0]), choices["way"])
            reviewed.append(upcoming[0])
        return reviewed


@pytest.mark.parametrize("way", ["sample", "all"])
def test_every_bout_comes_once_and_the_precision_is_then_exact(data, way):
    page = Page(data)
    reviewed = page.go_through(lambda bout: "yes" if bout.score > 0.89 else "no", way=way)
    assert len(set(reviewed)) == len(reviewed) == 12
    row = verdicts_in(data)[reviewed[0].id]
    assert (row.reviewer, row.chosen, row.reviewed_at[-1]) == ("kim", way, "Z")
    advice = page.client.get("/api/precision?target=0.9").json["advice"]
    assert (advice["outcome"], advice["point"]["threshold"], advice["point"]["bouts"]) == ("found", 0.9, 8)


def test_best_first_stops_at_a_yes_for_each_site_and_day(data):
    reviewed = Page(data).go_through(lambda bout: "yes" if bout.score == 0.9 else "no", way="best")
    assert [bout.score for bout in reviewed] == [0.99] * 4 + [0.9] * 4


def test_filters(data):
    choices = {"way": "all", "site": "north", "from": "2026-03-02", "to": "2026-03-02", "label": "WHISTLER"}
    assert [(bout.place.site, bout.file) for bout in Page(data).next(**choices)] == [("north", "1.wav")] * 3


def test_a_recording_without_a_time_can_be_reviewed(data):
    undated = recording("north/0.wav", None, bouts=[(1, 2, 0.9)])
    page = Page(write_archive(data.parent / "undated", undated, archive=data.parent / "archive"))
    assert "time unknown" in page.client.get("/api/next?way=best").json["bouts"][0]["html"]
    assert page.next(to="2030-01-01") == []


def test_the_sound_and_the_picture_show_the_call_where_the_marks_say(data):
    page = Page(data)
    at_the_start_of_its_file = page.next(way="all")[0]
    sound = page.client.get(f"/excerpts/{at_the_start_of_its_file.id}.wav").data
    samples, rate_hz = soundfile.read(io.BytesIO(sound))
    loud = np.flatnonzero(np.abs(samples) > 0.4) / rate_hz
    assert (len(samples), round(loud[0], 2), round(loud[-1], 2)) == (6 * RATE_HZ, 2, 4)
    picture = np.array(
        Image.open(io.BytesIO(page.client.get(f"/excerpts/{at_the_start_of_its_file.id}.png").data))
    )
    top_hz = usual_band_hz(page.session.features_of(at_the_start_of_its_file))[1]
    bright_rows, bright_columns = np.nonzero(picture > 240)
    assert 1 - bright_rows.mean() / len(picture) == pytest.approx(1000 / top_hz, abs=0.01)
    assert bright_columns.mean() / picture.shape[1] == pytest.approx(0.5, abs=0.01)


def test_bouts_without_audio_are_counted_and_a_moved_archive_is_found(data):
    moved = shutil.move(data.parent / "archive", data.parent / "moved")
    assert Page(data).client.get("/api/next").json == {"bouts": [], "passed_over": 0, "without_audio": 12}
    assert Page(data, archives=[moved]).next()


def test_two_tabs_get_different_bouts_and_two_servers_see_each_others_verdicts(data):
    first = Page(data)
    assert not set(first.next(tab="a")) & set(first.next(tab="b"))
    second = Page(data)
    one, other = second.next()[:2]
    first.give(one, "yes")
    second.give(other, "no")
    assert not {one, other} & {*first.next(tab="a"), *second.next()}


def test_a_tab_skips_what_it_has_shown_and_takes_over_from_an_idle_one(data, monkeypatch):
    page = Page(data)
    of_idle_tab = page.next(tab="idle")
    skipped, *ready = page.next(tab="busy")
    assert page.next(tab="busy", goes_on=1, shown=skipped.id)[:3] == ready
    monkeypatch.setattr("eso_edge.review.tabs._RESERVED_FOR_S", 0)
    assert page.next(tab="busy", goes_on=1, shown=[each.id for each in ready]) == of_idle_tab
    assert skipped not in page.next(tab="busy", goes_on=1, shown=[each.id for each in of_idle_tab])


def test_each_verdict_goes_to_its_own_folder_or_all_go_elsewhere(data, tmp_path):
    other = write_study(tmp_path / "other", sites=["east"])
    page = Page(data, other)
    page.give(page.next(site="east")[0], "yes")
    assert len(verdicts_in(other)) == 1
    page = Page(data, other, elsewhere=tmp_path / "mine" / "verdicts.csv")
    assert len(page.go_through(lambda _bout: "no", way="all")) == 17
    assert len(verdicts_in(tmp_path / "mine")) == 17
    assert not (data / "verdicts.csv").exists()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
        {"Content-Type": "application/x-www-form-urlencoded"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_website_cannot_post(data, headers):
    page = Page(data)
    body = json.dumps({"id": page.next()[0].id, "verdict": "yes"})
    reply = page.client.post(
        "/api/verdicts", data=body, headers={"Content-Type": "application/json", **headers}
    )
    assert reply.status_code == 403
    assert "Access-Control-Allow-Origin" not in page.client.options("/api/verdicts", headers=headers).headers
    assert not (data / "verdicts.csv").exists()


def test_the_password_guards_writing_too(data):
    page = Page(data, password="long enough")
    body = {"id": next(iter(page.session.bouts_by_id)), "verdict": "yes"}
    assert page.client.post("/api/verdicts", json=body).status_code == 401
    assert page.client.post("/api/verdicts", json=body, auth=("", "long enough")).status_code == 200


def test_bad_requests_get_a_message(data):
    page = Page(data)
    bout_id = page.next()[0].id
    for body in (
        [],
        {"id": 1},
        {"id": bout_id, "verdict": "owl"},
        {"id": bout_id, "verdict": "no", "way": ""},
        {"id": bout_id, "verdict": "no", "other_species": "Whistler"},
    ):
        assert page.client.post("/api/verdicts", json=body).status_code == 400
    assert page.client.post("/api/verdicts", json={"id": "none", "verdict": "no"}).status_code == 404
    for choice in ("way=up", "from=monday", "target=90", "label=owl"):
        assert page.client.get(f"/?{choice}").status_code == 400


def test_a_verdict_that_cannot_be_written_is_not_confirmed(data):
    page = Page(data)
    bout_id = page.next()[0].id
    (data / "verdicts.csv").mkdir()
    reply = page.client.post("/api/verdicts", json={"id": bout_id, "verdict": "no"})
    assert reply.status_code == 503
    assert "--verdicts" in reply.text


def test_a_verdict_on_no_bout_is_named(data):
    (data / "verdicts.csv").write_text("id,verdict\ntypo,yes\n")
    assert "ID no bout has: typo" in Page(data).session.study.verdict_notices()[0]


def test_the_command_stops_early_with_the_cause(cli, data, tmp_path):
    assert "needs --password-file" in cli("review", data, "--host", "0.0.0.0").err
    assert "there are whistler" in cli("review", data, "--label", "owl").err
    assert "no bouts" in cli("review", write_folder(tmp_path / "empty")).err
    (data / "verdicts.csv").write_text("id,verdict\naa,owl\n")
    assert "line 2" in cli("review", data).err


def test_the_table_of_detections_serves_as_a_verdicts_file(cli, data):
    header, *rows = csv.reader(cli("detections", data).out.splitlines())
    rows[0][header.index("verdict")] = "Yes"
    with (data / "verdicts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])
    page = Page(data)
    assert len(page.go_through(lambda _bout: "no", way="all")) == 11
    assert verdicts_in(data)[rows[0][header.index("id")]].verdict == "yes"


def write_sound(folder, samples, rate_hz, bouts, **options):
    """A data folder of one recording, whose model tells no frequencies."""
    (folder / "archive").mkdir()
    soundfile.write(folder / "archive" / "a.wav", samples, rate_hz)
    *file, findings = recording("a.wav", duration_s=len(samples) / rate_hz, bouts=bouts, **options)
    findings = findings._replace(model=StoredModel("other", "whistler", "null"))
    return write_archive(folder / "data", (*file, findings))


def noise_with_tone(duration_s, rate_hz, tone_hz, from_s, level=0.02):
    seconds = np.arange(duration_s * rate_hz) / rate_hz
    tone = level * np.sin(2 * np.pi * tone_hz * seconds) * ((seconds >= from_s) & (seconds < from_s + 1))
    return tone + np.random.default_rng(0).normal(0, 0.002, len(seconds))


def card_of(page, **choices):
    """The picture, the sound, its rate, and the second at which it starts to play."""
    text = html.unescape(page.client.get("/api/next", query_string=choices).json["bouts"][0]["html"])
    picture, sound, start_s = (re.search(f'{name}="(.*?)"', text)[1] for name in ("src", "sound", "start"))
    samples, rate_hz = soundfile.read(io.BytesIO(page.client.get(sound).data))
    return np.array(Image.open(io.BytesIO(page.client.get(picture).data))), samples, rate_hz, float(start_s)


@pytest.mark.parametrize("grid", [0, 1])
def test_a_long_bout_opens_at_its_best_moment(tmp_path, grid):
    page = Page(write_sound(tmp_path, noise_with_tone(180, 8000, 1000, from_s=150), 8000, [(2, 176, 0.9)]))
    _picture, samples, rate_hz, start_s = card_of(page, grid=grid)
    assert 0 < np.flatnonzero(np.abs(samples) > 0.5)[0] / rate_hz - start_s < 2.5


def test_a_long_bout_opens_at_its_highest_score_though_another_sound_is_louder(cli, tmp_path):
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio" / "a.wav", noise_with_tone(180, 8000, 1000, from_s=20), 8000)
    rows = [
        f"a.wav,{start_s},{start_s + 3},owl,{0.9 if start_s == 150 else 0.3}" for start_s in range(0, 177, 3)
    ]
    (tmp_path / "BirdNET.csv").write_text("\n".join(["file,start,end,label,score", *rows]))
    cli(
        "import",
        tmp_path / "BirdNET.csv",
        "--recordings",
        tmp_path / "audio",
        "--data-dir",
        tmp_path / "data",
    )
    page = Page(tmp_path / "data")
    (bout,) = page.client.get("/api/next").json["bouts"]
    assert "from=134.5&amp;seconds=34" in bout["html"]
    earlier_s = re.search('data-middle="(.*?)"', bout["html"])[1]
    (bout,) = page.client.get(f"/api/cards?id={bout['id']}&middle={earlier_s}").json["bouts"]
    assert "from=104.5&amp;seconds=34" in bout["html"]
    assert "10 s of 177" in page.client.get("/api/next?grid=1").json["bouts"][0]["html"]


def test_a_bat_is_shown_and_slowed_until_it_can_be_heard(tmp_path):
    page = Page(write_sound(tmp_path, noise_with_tone(3, 192_000, 45_000, from_s=1), 192_000, [(1, 1, 0.9)]))
    picture, samples, rate_hz, _start_s = card_of(page)
    assert np.argmax(np.abs(np.fft.rfft(samples))) * rate_hz / len(samples) == pytest.approx(4500, abs=5)
    assert 1 - np.nonzero(picture > 240)[0].mean() / len(picture) == pytest.approx(45 / 96, abs=0.01)


def test_slowing_a_low_rate_keeps_one_that_browsers_play(data):
    _picture, samples, rate_hz, _start_s = card_of(Page(data), way="all", slowed=4)
    assert (rate_hz, len(samples)) == (8000, 4 * 6 * 8000)
    assert np.argmax(np.abs(np.fft.rfft(samples))) / 24 == pytest.approx(250, abs=1)


def test_rumble_does_not_burn_out_or_hide_a_call_and_contrast_brightens(tmp_path):
    rumble = np.cumsum(np.random.default_rng(1).normal(0, 0.01, 8 * 16_000))
    rumble -= np.convolve(rumble, np.ones(400) / 400, "same")
    samples = noise_with_tone(8, 16_000, 3000, from_s=3) + np.clip(rumble, -0.5, 0.5)
    page = Page(write_sound(tmp_path, samples, 16_000, [(3, 1, 0.9)]))
    picture = card_of(page)[0]
    assert picture[-16:].mean() < 80
    assert picture[256 - 96, 420:580].min() > 200
    assert card_of(page, contrast=2)[0].mean() > 1.5 * picture.mean()


def test_best_first_has_the_days_of_survey(tmp_path):
    """The owl calls before and after midnight, and the morning's bout is of the night before."""
    (tmp_path / "archive").mkdir()
    starts = [NOON + timedelta(hours=hours) for hours in (10, 14, 34)]
    files = [recording(f"{number}.wav", start, bouts=[(1, 2, 0.9)]) for number, start in enumerate(starts)]
    for path, *_facts in files:
        (tmp_path / "archive" / path).touch()
    data = write_archive(tmp_path / "data", *files)
    assert len(Page(data).go_through(lambda _bout: "yes", way="best", day_start_hour=12)) == 2
    (history,) = survey(data, day_start_hour=12).history["whistler"]
    assert list(history.values())[1:] == [1, 1]


def test_unsure_days_are_not_done_and_a_filter_promises_no_more_than_it_has(data):
    page = Page(data)
    page.go_through(lambda _bout: "unsure", way="sample", site="north")
    assert "leave 2 site-days undecided" in page.client.get("/results?way=best").text
    text = page.client.get("/results?way=sample&site=north").text
    assert "of 6 reviewed under this filter" in text
    assert "to go" not in text


def test_the_suggested_commands_use_the_threshold(cli, data, monkeypatch):
    monkeypatch.chdir(data.parent)
    data = data.rename("DATA")
    page = Page(data)
    page.go_through(lambda bout: "yes" if bout.score > 0.89 else "no", way="all")
    text = html.unescape(page.client.get("/results").text)
    assert "not the chance that one bout at that score is true" in text
    for command in re.findall('"command">eso-edge (.*?)<', text):
        assert cli(*shlex.split(command)).status == 0
    assert len(Path("bouts.csv").read_text().splitlines()) == 1 + 8
    assert "precision 0.9" in Path("results/by_site.csv").read_text()


def test_the_judged_list_is_in_pages_that_hold_while_verdicts_change(tmp_path):
    page = Page(write_study(tmp_path, sites="abcde"))
    judged = page.go_through(lambda _bout: "no", way="all")
    first = page.client.get("/api/judged?way=judged&verdict=no").json
    page.give(judged[-1], "yes")
    second = page.client.get("/api/judged", query_string={"verdict": "no", "after": first["next"]}).json
    assert [each["id"] for each in first["bouts"] + second["bouts"]] == [each.id for each in reversed(judged)]
    assert second["next"] is None


@pytest.mark.parametrize("earlier", ["yes", "no"])
@pytest.mark.parametrize("later_bout", [(8, 2, 0.9), (7.5, 3, 0.9)])
@pytest.mark.parametrize("verdict", ["withdrawn", "unsure"])
def test_a_verdict_from_an_earlier_replay_can_be_taken_back(data, earlier, later_bout, verdict):
    page = Page(data)
    page.give(page.next(way="all")[1], earlier)
    other = write_archive(
        data.parent / "other", recording("north/0.wav", NOON, 20, [later_bout], model="new")
    )
    page = Page(data, other)
    (judged,) = page.client.get("/api/judged").json["bouts"]
    assert judged["standing"]["verdict"] == earlier
    body = {"id": judged["id"], "verdict": verdict, "seen": judged["standing"]["version"]}
    expected = None if verdict == "withdrawn" else verdict
    assert page.client.post("/api/verdicts", json=body).json["verdict"] == expected
    assert Study([data, other]).verdicts().of(judged["id"]) == expected


def test_a_verdict_from_a_clock_that_ran_ahead_can_be_changed(data):
    bout = Page(data).next()[0]
    (data / "verdicts.csv").write_text(f"id,verdict,reviewed_at,note\n{bout.id},no,2999-01-01 10:00,faint\n")
    Page(data).give(bout, "yes")
    assert (verdicts_in(data)[bout.id].verdict, verdicts_in(data)[bout.id].note) == ("yes", "faint")


def test_the_released_verdicts_open_whole_and_can_be_added_to(tmp_path):
    data = shutil.copytree(TEST_DATA / "released" / "data-schema-2", tmp_path / "data")
    before = verdicts_in(data)
    page = Page(data)
    changed = next(iter(page.session.bouts_by_id))
    body = {"id": changed, "verdict": "no", "other_species": "frog"}
    assert page.client.post("/api/verdicts", json=body).status_code == 200
    after = verdicts_in(data)
    assert after.pop(changed).other_species == "frog"
    assert after == {bout_id: row for bout_id, row in before.items() if bout_id != changed} != {}
