"""Exports of one recorder and of many."""

import json
import shutil
from datetime import datetime

import pytest
import soundfile

from eso_edge.formats import SUFFIXES
from eso_edge.formats.rows import COLUMNS
from tests.recorder.rig import Rig, minute, replayed
from tests.store.folders import table


@pytest.fixture(scope="module")
def cards(tmp_path_factory, example_models):
    """Two recorders, the second with a name that a spreadsheet would run."""
    folder = tmp_path_factory.mktemp("cards")
    return [
        Rig(folder / f"card {seed}", example_models / "eso").play(minute(seed), recorder=name).once()
        for seed, name in enumerate(["ridge", "=valley"])
    ]


def test_rows_have_replays_columns_and_point_into_their_clips(cards, cli):
    rows = table(cli("detections", cards[0].config))
    added = ["id", "clock_synced", "state", "stream_s", "clock_corrected_s", "site", "verdict"]
    added += ["other_species", "note"]
    assert list(rows[0]) == [*COLUMNS, *added, "checked"]
    expected = replayed(cards[0].model, minute())
    for row, bout, (start_s, end_s, _) in zip(rows, cards[0].bouts(), expected, strict=True):
        assert (row["id"], float(row["stream_s"])) == (bout.id, start_s)
        assert datetime.fromisoformat(row["start_time"][:-1] + "+00:00").timestamp() == bout.start_utc
        clip, rate_hz = soundfile.read(row["file"], dtype="int16")
        heard = clip[int(row["start_s"]) * rate_hz : int(row["end_s"]) * rate_hz]
        assert (heard == minute()[int(start_s * rate_hz) : int(end_s * rate_hz)]).all()


def test_a_range_takes_its_start_and_leaves_its_end(cards, cli):
    rows = table(cli("detections", cards[0].config))
    assert table(cli("detections", cards[0].config, "--since", rows[1]["start_time"])) == rows[1:]
    assert table(cli("detections", cards[0].config, "--until", rows[1]["start_time"])) == rows[:1]
    assert table(cli("detections", cards[0].config, "--since", "2d", "--until", "2999/1/1 5:30+08")) == rows
    assert table(cli("detections", cards[0].config, "--label", "owl")) == []
    assert cli("detections", cards[0].config, "--since", "01/02/2026").status == 2


def test_many_folders_merge_in_time_and_a_copy_doubles_nothing(cards, cli, tmp_path):
    shutil.copytree(cards[0].data, tmp_path / "copy")
    outcome = cli("detections", cards[0].folder.parent, tmp_path / "copy")
    rows = table(outcome)
    assert sorted(row["recorder"] for row in rows) == ["'=valley"] * 3 + ["ridge"] * 3
    assert [row["start_time"] for row in rows] == sorted(row["start_time"] for row in rows)
    assert not outcome.err


def test_a_bad_folder_among_good_ones_is_named_and_the_rest_is_done(cards, cli, tmp_path):
    (tmp_path / "recorder.sqlite3").write_text("no database" * 100)
    outcome = cli("detections", tmp_path, tmp_path / "absent", cards[0].data)
    assert (outcome.status, outcome.out.count(",ridge,1,"), outcome.err.count("\n")) == (1, 3, 2)


@pytest.mark.parametrize("format_name", SUFFIXES)
def test_every_format_holds_every_bout(cards, cli, tmp_path, format_name):
    assert cli("detections", cards[0].config, "--format", format_name, "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out").read_text().replace("_whistler_", "").count("whistler") == 3


def test_raven_lays_the_clips_end_to_end_with_lost_clips_last(cards, cli, tmp_path):
    shutil.copytree(cards[0].data, tmp_path / "copy")
    first, second, third = cards[0].bouts()
    (tmp_path / "copy" / "clips" / first.clip).unlink()
    rows = table(cli("detections", tmp_path / "copy", "--format", "raven"), "\t")
    assert [row["id"] for row in rows] == [second.id, third.id, first.id]
    assert float(rows[1]["Begin Time (s)"]) == soundfile.info(rows[0]["Begin Path"]).duration + 3
    assert 0 < float(rows[0]["High Freq (Hz)"]) < 2500


def test_effort_is_cut_to_the_range(cards, cli):
    since = table(cli("detections", cards[0].config))[0]
    outcome = cli(
        "detections",
        cards[0].config,
        "--table",
        "effort",
        "--format",
        "jsonl",
        "--since",
        since["start_time"],
    )
    span = json.loads(outcome.out.splitlines()[0])
    assert (span["cause"], span["start_time"]) == ("listening", since["start_time"])
    assert span["duration_s"] == pytest.approx(60 - float(since["stream_s"]), abs=0.01)
    assert "stopped" in {row["cause"] for row in table(cli("detections", cards[0].data, "--table", "effort"))}


def test_no_input_is_overwritten(cards, cli):
    card = cards[0]
    for path in (card.config, card.database, card.data / "clips" / card.bouts()[0].clip):
        content = path.read_bytes()
        assert cli("detections", card.config, "-o", path, "--overwrite").status == 2
        assert path.read_bytes() == content
