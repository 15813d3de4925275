"""Many data folders as one table, and what `detections` may replace."""

import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from itertools import permutations
from random import Random

import pytest

from eso_edge.store.card.writer import Store
from tests.conftest import TEST_DATA
from tests.store.folders import NOON_UTC, bout, commit, footprint, span, table, write_folder


def test_of_several_copies_the_most_complete_row_wins_in_any_order(tmp_path, cli):
    copies = [
        write_folder(tmp_path / "early", span("s", duration_s=9), bout("b", duration_s=3, state="open")),
        write_folder(tmp_path / "later", span("s", duration_s=60), bout("b", duration_s=7, state="open")),
        write_folder(tmp_path / "last", span("s", duration_s=100), bout("b", duration_s=7), footprint()),
    ]
    for order in permutations(copies):
        (effort,) = table(cli("detections", *order, "--table", "effort"))
        (found,) = table(cli("detections", *order))
        assert (effort["duration_s"], found["end_s"], found["state"]) == ("100.0", "7", "closed")


def test_a_range_cuts_the_most_complete_span(tmp_path, cli):
    write_folder(tmp_path / "early", span("s", duration_s=60))
    write_folder(tmp_path / "later", span("s", duration_s=600))

    (effort,) = table(cli("detections", tmp_path, "--table", "effort", "--since", "2026-03-01T12:05"))

    assert effort["duration_s"] == "300.0"


def test_a_copy_from_before_the_clock_was_set_doubles_nothing(tmp_path, cli):
    with closing(Store(tmp_path / "card")) as store:
        commit(store, bout("b", clock_synced=False), span("s", clock_synced=False))
        shutil.copytree(tmp_path / "card", tmp_path / "backup")
        store.correct_clock(10 * 86_400)
        commit(store)

    for name in ("bouts", "effort"):
        (row,) = table(cli("detections", tmp_path, "--table", name))
        assert row["start_time"] == "2026-03-11T12:00:00Z"
        assert table(cli("detections", tmp_path, "--table", name, "--until", "2026-03-05")) == []


@pytest.mark.parametrize("seed", range(6))
def test_a_card_and_any_of_its_earlier_copies_give_the_rows_of_the_card(tmp_path, cli, seed):
    random = Random(seed)
    with closing(Store(tmp_path / "card")) as store:
        for number in range(7):
            if random.random() < 0.5:
                store.correct_clock(random.choice([-86_400, -30, 30, 86_400]))
            start_utc = NOON_UTC + 100 * number
            growing = bout(f"b{number}", start_utc, duration_s=3, state="open", clock_synced=False)
            listening = span(f"s{number}", start_utc, duration_s=9, clock_synced=False)
            commit(store, growing, listening)
            shutil.copytree(tmp_path / "card", tmp_path / f"copy {random.random()}")
            commit(store, replace(growing, duration_s=7, state="closed"), replace(listening, duration_s=99))

    for name in ("bouts", "effort"):
        for selection in ([], ["--since", "2026-03-01T12:04", "--until", "2026-03-02"]):
            words = ["--table", name, *selection]
            assert table(cli("detections", tmp_path, *words)) == table(
                cli("detections", tmp_path / "card", *words)
            )


def test_a_clip_is_taken_from_the_copy_that_still_has_it(tmp_path, cli):
    for name in ("a", "b"):
        shutil.copytree(TEST_DATA / "released" / "data-schema-1", tmp_path / name)
    shutil.rmtree(tmp_path / "a" / "clips")

    files = [row["file"] for row in table(cli("detections", tmp_path))]

    assert [file.startswith(str(tmp_path / "b")) for file in files] == [True] * 3


def test_rows_of_different_recorders_at_one_moment_are_all_kept(tmp_path, cli):
    for name in ("ridge", "valley"):
        write_folder(tmp_path / name, footprint(recorder=name), span("0", recorder=name))

    for name in ("effort", "footprint"):
        rows = table(cli("detections", tmp_path, "--table", name))
        assert [row["recorder"] for row in rows] == ["ridge", "valley"]


@pytest.mark.skipif(sys.platform == "win32", reason="the limit is set through a POSIX shell")
def test_many_folders_need_few_open_files(tmp_path):
    for number in range(40):
        write_folder(tmp_path / f"card {number}", bout(f"b{number}", NOON_UTC - number))
    limited = ["sh", "-c", 'ulimit -n 24 && exec "$@"', "sh"]

    words = [*limited, sys.executable, "-m", "eso_edge", "detections", tmp_path]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()

    assert len(lines) == 1 + 40
    assert ",b39," in lines[1]


@pytest.mark.parametrize("fault", ["unplugged", "not a database", "empty", "only a ruin"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_run_that_read_nothing_replaces_nothing(tmp_path, cli, fault, copies):
    cards = [write_folder(tmp_path / f"card {number}", bout(f"b{number}")) for number in range(copies)]
    output = tmp_path / "bouts.csv"
    assert cli("detections", *cards, "-o", output).status == 0
    content = output.read_bytes()
    for card in cards:
        shutil.rmtree(card)
        if fault != "unplugged":
            card.mkdir()
            name = "recorder.damaged-1.sqlite3" if fault == "only a ruin" else "recorder.sqlite3"
            (card / name).write_text("" if fault == "empty" else "no database" * 100)

    outcome = cli("detections", *cards, "-o", output, "--overwrite")

    assert outcome.status == 1
    assert str(cards[0]) in outcome.err
    assert output.read_bytes() == content


def test_only_an_untouched_export_is_replaced_without_overwrite(tmp_path, cli):
    card = write_folder(tmp_path / "card", bout("a"))
    output = tmp_path / "bouts.csv"
    assert cli("detections", card, "-o", output).status == 0
    write_folder(card, bout("second"))
    assert cli("detections", card, "-o", output).status == 0
    assert "second" in output.read_text()

    output.write_text("my notes")

    assert cli("detections", card, "-o", output).status == 1
    assert output.read_text() == "my notes"


def test_another_card_at_the_same_mount_point_replaces_no_export(tmp_path, cli):
    card = write_folder(tmp_path / "card", span("first"), bout("a"))
    output = tmp_path / "bouts.csv"
    assert cli("detections", card, "-o", output).status == 0
    write_folder(card, span("later", NOON_UTC + 100), bout("b"))
    assert cli("detections", card, "-o", output).status == 0
    shutil.rmtree(card)

    write_folder(card, span("another"), bout("c"))

    assert cli("detections", card, "-o", output).status == 1
