"""The status page of replayed archives, of many data folders, and with verdicts."""

import csv
import re
import shutil
from datetime import datetime
from urllib.request import ProxyHandler, build_opener

import pytest

from eso_edge.review.session import ReviewSession
from eso_edge.store.study import Study
from eso_edge.web.app import create_app, create_app_for_many
from eso_edge.web.review_app import ReviewDefaults, create_review_app
from eso_edge.web.shown_recorder import PageOptions, ShownRecorder
from tests.review.studies import write_study
from tests.store.archives import recording, write_archive
from tests.store.folders import NOON_UTC, bout, span, write_folder
from tests.web.servers import serving


@pytest.fixture
def archive(tmp_path):
    return write_study(tmp_path)


@pytest.fixture
def ridge(tmp_path):
    bouts = [bout(f"b{number}", NOON_UTC + number) for number in range(5)]
    spans = [span("heard", duration_s=7200), span("gap", NOON_UTC + 7200, 60, "source stalled")]
    folder = write_folder(tmp_path / "ridge", *bouts, *spans)
    (folder / "verdicts.csv").write_text("id,verdict,reviewer\nb0,yes,<i>kim\nb1,no,\nb3,yes,\n")
    return folder


def client_of(folder, **options):
    return create_app(ShownRecorder.from_card(folder), options=PageOptions(**options)).test_client()


def test_an_archives_bouts_show_and_play(archive):
    client = client_of(archive)
    assert "12 bouts in this data folder" in client.get("/").text
    first = client.get("/api/bouts").json["bouts"][0]
    assert client.get(first["clip_url"]).data.startswith(b"RIFF")
    assert client.get(first["spectrogram_url"]).data.startswith(b"\x89PNG")


def test_a_moved_archive_is_said_to_be_missing_until_it_is_named(archive):
    moved = shutil.move(archive.parent / "archive", archive.parent / "moved")
    assert "--archive" in client_of(archive).get("/").text
    assert client_of(archive, archives=(moved,)).get("/api/bouts").json["bouts"][0]["clip_url"]


def test_recordings_without_a_time_are_named(tmp_path):
    local = recording("a/1.wav", datetime(2026, 3, 1, 5), bouts=[(0, 2, 0.9)])
    folder = write_archive(tmp_path / "data", local, recording("a/2.wav", None, bouts=[(0, 2, 0.9)]))
    assert "leave out 1 recording without a time" in client_of(folder).get("/").text


def test_verdicts_show_and_filter(ridge):
    client = client_of(ridge)

    def ids(choice):
        return [each["id"] for each in client.get(f"/api/bouts?{choice}").json["bouts"]]

    assert ids("verdict=yes") == ["b3", "b0"]
    assert ids("verdict=no") == ["b1"]
    assert ids("verdict=unreviewed") == ["b4", "b2"]
    assert ids("verdict=yes&label=owl") == []
    first_page = client.get("/api/bouts?verdict=yes&limit=1").json
    assert first_page["bouts"][0]["verdict"] == "yes"
    assert ids(f"verdict=yes&before={first_page['before']}") == ["b0"]
    assert "confirmed · &lt;i&gt;kim" in client.get("/").text
    table = csv.DictReader(client.get("/download/bouts.csv?verdict=yes").text.splitlines())
    assert [(row["id"], row["verdict"]) for row in table] == [("b0", "yes"), ("b3", "yes")]
    assert client.get("/?verdict=maybe").status_code == 400


def test_a_mistake_among_the_verdicts_hides_no_bout(ridge):
    (ridge / "verdicts.csv").write_text("id,verdict\nb0,owl\n")
    page = client_of(ridge).get("/").text
    assert "line 2" in page
    assert page.count("<article") == 5


def test_many_folders_give_a_row_for_each_recorder_and_copies_count_once(archive, ridge, tmp_path):
    copy = shutil.copytree(ridge, tmp_path / "copy")
    broken = tmp_path / "broken"
    broken.mkdir()
    (broken / "recorder.sqlite3").write_bytes(b"no database" * 100)
    answer = create_app_for_many([archive, ridge, copy, broken]).test_client().get("/api/recorders").json
    north, card, _south = answer["recorders"]
    assert card == {
        "site": "ridge",
        "recorder": "ridge",
        "last_heard": "2026-03-01T14:00:00Z",
        "listened_s": 7200,
        "gaps": 1,
        "gap_s": 60,
        "bouts": {"whistler": 5},
        "confirmed": 2,
        "rejected": 1,
        "problem": "no audio at its end: source stalled",
    }
    assert (north["listened_s"], north["gaps"], north["bouts"]) == (38, 2, {"whistler": 6})
    assert "broken" in answer["notices"][0]


def test_a_row_leads_to_that_recorder_alone_behind_the_same_password(archive, ridge):
    client = create_app_for_many([archive, ridge], "long enough").test_client()
    password = {"Authorization": "Bearer long enough"}
    north_url = re.search(r'href="(/recorders/\w+/)">north', client.get("/", headers=password).text)[1]
    assert client.get(north_url).status_code == 401
    assert "6 bouts in this data folder" in client.get(north_url, headers=password).text
    bouts = client.get(f"{north_url}api/bouts", headers=password).json["bouts"]
    assert {each["id"] for each in bouts} == {
        each.id for each in Study([archive]).bouts() if each.place.site == "north"
    }
    assert len(client.get(f"{north_url}download/bouts.jsonl", headers=password).text.splitlines()) == 6
    assert client.get(bouts[0]["clip_url"], headers=password).status_code == 200


def test_the_command_finds_many_folders(archive, ridge, tmp_path):
    with serving(tmp_path) as url:
        assert b"3 recorders" in build_opener(ProxyHandler({})).open(url).read()


def test_a_cards_clips_can_be_reviewed(rig):
    session = ReviewSession(Study([rig.data]))
    client = create_review_app(session, ReviewDefaults(reviewer="kim")).test_client()
    assert "<script>owl" not in client.get("/").text
    bouts = client.get("/api/next").json["bouts"]
    assert len(bouts) == 3
    assert "<script>" not in bouts[0]["html"]
    assert client.get(f"/excerpts/{bouts[0]['id']}.wav").data.startswith(b"RIFF")
    assert client.get(f"/excerpts/{bouts[0]['id']}.png").data.startswith(b"\x89PNG")
