"""The review page's routes, and its command."""

import csv
import io
import json
import shutil
import threading
from datetime import timezone
from http.client import HTTPException
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
import soundfile
from PIL import Image

from eso_edge.review.session import ReviewSession
from eso_edge.store.study import Study
from eso_edge.web.pictures import linear_top_hz
from eso_edge.web.review_app import ReviewDefaults, create_review_app
from tests.review.studies import RATE_HZ, reviewing, verdicts_in, write_study
from tests.store.archives import recording, write_archive
from tests.store.folders import bout, write_folder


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
        return [self.session.bouts_by_id[each["id"]] for each in answer["bouts"]]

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
    top_hz = linear_top_hz(page.session.features_of(at_the_start_of_its_file))
    bright_rows, bright_columns = np.nonzero(picture > 240)
    assert 1 - bright_rows.mean() / len(picture) == pytest.approx(1000 / top_hz, abs=0.01)
    assert bright_columns.mean() / picture.shape[1] == pytest.approx(0.5, abs=0.01)


def test_bouts_without_audio_are_counted_and_a_moved_archive_is_found(data):
    moved = shutil.move(data.parent / "archive", data.parent / "moved")
    assert Page(data).client.get("/api/next").json == {"bouts": [], "without_audio": 12}
    assert Page(data, archives=[moved]).next()


def test_two_tabs_get_different_bouts_and_two_servers_see_each_others_verdicts(data):
    first = Page(data)
    assert not set(first.next(tab="a")) & set(first.next(tab="b"))
    second = Page(data)
    one, other = second.next()[:2]
    first.give(one, "yes")
    second.give(other, "no")
    assert not {one, other} & {*first.next(tab="a"), *second.next()}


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


def test_a_kill_loses_no_confirmed_verdict(tmp_path):
    bout_ids = [f"b{number}" for number in range(2000)]
    card = write_folder(tmp_path / "card", *map(bout, bout_ids))
    confirmed = []
    has_enough = threading.Event()

    def post_until_killed(url, own_ids):
        for bout_id in own_ids:
            body = json.dumps({"id": bout_id, "verdict": "yes"}).encode()
            request = Request(f"{url}api/verdicts", body, {"Content-Type": "application/json"})
            try:
                build_opener(ProxyHandler({})).open(request).close()
            except (OSError, HTTPException):
                break
            confirmed.append(bout_id)
            if len(confirmed) >= 60:
                has_enough.set()
        has_enough.set()

    with reviewing(card) as (url, server):
        tabs = [threading.Thread(target=post_until_killed, args=[url, bout_ids[tab::3]]) for tab in range(3)]
        for tab in tabs:
            tab.start()
        has_enough.wait()
        server.kill()
        for tab in tabs:
            tab.join()
    assert len(confirmed) >= 60
    assert set(confirmed) <= set(verdicts_in(card))


def test_the_table_of_detections_serves_as_a_verdicts_file(cli, data):
    header, *rows = csv.reader(cli("detections", data).out.splitlines())
    rows[0][header.index("verdict")] = "Yes"
    with (data / "verdicts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])
    page = Page(data)
    assert len(page.go_through(lambda _bout: "no", way="all")) == 11
    assert verdicts_in(data)[rows[0][header.index("id")]].verdict == "yes"
