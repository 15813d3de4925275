from datetime import timedelta

import pytest

from tests.store.archives import NOON, recording, write_archive
from tests.store.folders import NOON_UTC, bout, span, table, write_folder


@pytest.fixture
def folders(tmp_path):
    write_folder(tmp_path / "card", bout("a", NOON_UTC + 20), span("s"))
    write_archive(
        tmp_path / "data",
        recording("undated.wav", None, bouts=[(2, 5, 0.9)]),
        recording("west/y.wav", NOON.replace(tzinfo=None), bouts=[(30.25, 5, 0.9)]),
        recording("east/x.wav", bouts=[(10, 5, 0.9), (40, 5, 0.85)], dead=[(50, 10)], recorder="2453AC"),
    )
    return tmp_path


def test_cards_and_archives_are_merged_by_time(folders, cli):
    rows = table(cli("detections", folders))
    assert [(row["site"], row["start_time"], row["start_s"], row["end_s"]) for row in rows] == [
        ("east", "2026-03-01T12:00:10Z", "10", "15"),
        ("ridge", "2026-03-01T12:00:20Z", "0", "5"),
        ("west", "2026-03-01T12:00:30.250", "30.25", "35.25"),
        ("east", "2026-03-01T12:00:40Z", "40", "45"),
        ("archive", "", "2", "7"),
    ]
    assert rows[0]["file"] == str(folders / "archive" / "east" / "x.wav")
    assert rows[0]["recorder"] == "2453AC"


def test_effort_is_cut_to_the_dates_and_shows_dead_time(folders, cli):
    rows = table(cli("detections", folders, "--table", "effort", "--since", "2026-03-01T12:00:45"))
    assert sorted((row["site"], row["cause"], float(row["duration_s"])) for row in rows) == [
        ("east", "listening", 5),
        ("east", "no signal", 10),
        ("ridge", "listening", 15),
        ("west", "listening", 15),
    ]


def test_raven_lays_the_recordings_end_to_end(folders, cli):
    rows = table(cli("detections", folders / "data", "--format", "raven"), "\t")
    assert [(row["Begin File"], float(row["Begin Time (s)"])) for row in rows] == [
        ("undated.wav", 2),
        ("y.wav", 90.25),
        ("x.wav", 130),
        ("x.wav", 160),
    ]


def test_verdicts_are_shown_and_can_filter(folders, cli):
    first, _on_card, third, *_others = [row["id"] for row in table(cli("detections", folders))]
    (folders / "data" / "verdicts.csv").write_text(f"ID;Verdict\n{first};Yes\n{third};no\n")
    (folders / "elsewhere.csv").write_text("id,verdict\na,unsure\n")

    def verdicts(*words):
        return [row["verdict"] for row in table(cli("detections", folders, *words))]

    assert verdicts() == ["yes", "", "no", "", ""]
    assert verdicts("--verdict", "yes", "--verdict", "unreviewed") == ["yes", "", "", ""]
    assert verdicts("--verdicts", folders / "elsewhere.csv", "--verdict", "unsure") == ["unsure"]
    assert len(cli("detections", folders, "--verdict", "no", "--format", "audacity").out.splitlines()) == 2
    assert cli("detections", folders, "-o", folders / "data" / "verdicts.csv", "--overwrite").status == 2


def test_a_minimum_score_keeps_the_bouts_that_reach_it(folders, cli):
    rows = table(cli("detections", folders, "--min-score", "0.9"))
    assert [row["max_probability"] for row in rows] == ["0.9"] * 4


def test_more_folders_than_sqlite_can_attach_are_merged_in_order(tmp_path, cli):
    count = 14
    for number in range(count):
        start_time = NOON - timedelta(minutes=number)
        write_archive(
            tmp_path / f"{number:02}", recording(f"{number}/x.wav", start_time, bouts=[(1, 5, 0.9)])
        )
    sites = [int(row["site"]) for row in table(cli("detections", tmp_path))]
    assert sites == list(reversed(range(count)))
