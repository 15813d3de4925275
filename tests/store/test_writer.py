"""Migration, and the correction of rows when the clock is set."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from eso_edge.store.card.writer import Store
from eso_edge.store.records import Selection
from eso_edge.store.schema import SCHEMA_VERSION
from eso_edge.store.study import Study
from tests.conftest import TEST_DATA
from tests.store.folders import (
    NOON_UTC,
    bout,
    bouts_in,
    commit,
    effort_in,
    footprint,
    span,
    table,
    write_folder,
)

MONTH_S = 30 * 86_400


def ask(folder, query):
    with closing(sqlite3.connect(folder / "recorder.sqlite3")) as database:
        return database.execute(query).fetchall()


def layout(folder):
    tables = [name for (name,) in ask(folder, "SELECT name FROM sqlite_master ORDER BY name")]
    return {name: ask(folder, f"PRAGMA table_info({name})") for name in tables}


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(TEST_DATA / "released" / "data-schema-1", tmp_path / "released")


def test_a_schema_1_folder_is_migrated_whole_by_a_writer_and_never_by_a_reader(released, tmp_path, cli):
    def exports():
        names = ("bouts", "effort", "footprint")
        return [table(cli("detections", released, "--table", name)) for name in names]

    before = exports()
    outbox = ask(released, "SELECT * FROM outbox")
    assert ask(released, "PRAGMA user_version") == [(1,)]

    write_folder(released)

    assert ask(released, "PRAGMA user_version") == [(SCHEMA_VERSION,)]
    assert all(before)
    assert exports() == before
    assert ask(released, "SELECT * FROM outbox") == outbox
    assert layout(released) == layout(write_folder(tmp_path / "new"))


def test_a_correction_after_a_migration_leaves_the_old_rows_alone(released):
    old_bouts = bouts_in(released)
    start_utc = old_bouts[0].start_utc - 1
    with closing(Store(released)) as store:
        commit(store, bout("new", start_utc, clock_synced=False))
        store.correct_clock(MONTH_S)
        commit(store)

    *unmoved, moved = bouts_in(released)
    assert unmoved == old_bouts
    assert (moved.id, moved.start_utc) == ("new", start_utc + MONTH_S)


@pytest.mark.parametrize("step_s", [MONTH_S + 0.123, -3600.5])
@pytest.mark.parametrize("is_written_before", [True, False])
def test_setting_the_clock_moves_this_runs_rows_counts_and_messages(tmp_path, cli, step_s, is_written_before):
    # The run before had the same wrong times, as on a board that always wakes at one moment.
    last_run = [span("old", NOON_UTC - 100, 50, clock_synced=False), bout("old", clock_synced=False)]
    write_folder(tmp_path, *last_run)
    listening = span("new", clock_synced=False)
    still_open = bout("open", NOON_UTC + 20, clock_synced=False, state="open")
    with closing(Store(tmp_path, destinations=["webhook"])) as store:
        for row in (listening, bout("new", clock_synced=False), still_open, footprint(clock_synced=False)):
            store.put(row)
        if is_written_before:
            commit(store)
        store.correct_clock(step_s)
        commit(store, listening.corrected(step_s), still_open.corrected(step_s))
        (message,) = store.waiting("webhook", 10)

    rows = {row["id"]: row for row in table(cli("detections", tmp_path))}
    assert {name: float(row["clock_corrected_s"]) for name, row in rows.items()} == {
        "old": 0,
        "new": step_s,
        "open": step_s,
    }
    assert len(bouts_in(tmp_path)) == 3
    assert json.loads(message.body)["clock_corrected_s"] == step_s
    spans = {each.id: each for each in effort_in(tmp_path)}
    assert spans.keys() == {"old", "old+", "new"}
    assert spans["new"].start_utc == NOON_UTC + step_s
    assert spans["old+"].duration_s == pytest.approx(max(0, 50 + step_s))
    with Study([tmp_path]) as study:
        assert [each.start_utc for each in study.footprints(Selection())] == [NOON_UTC + step_s]
        around_new = Selection(NOON_UTC + step_s - 900, NOON_UTC + step_s + 900)
        assert sum(count for _, count in study.quarter_hour_counts(around_new)) == 2
        assert study.totals() == {"whistler": 3}


def test_rows_from_a_right_clock_never_move(tmp_path):
    with closing(Store(tmp_path)) as store:
        commit(store, bout("early", clock_synced=False))
        store.correct_clock(100)
        store.correct_clock(900)
        store.confirm_clock()
        commit(store, bout("synced", NOON_UTC + 2000), bout("late", NOON_UTC + 3000, clock_synced=False))
        store.correct_clock(7)
        commit(store)

    moves = [(each.id, each.clock_corrected_s) for each in bouts_in(tmp_path)]
    assert moves == [("early", 1000), ("synced", 0), ("late", 7)]


def test_a_correction_that_could_not_be_written_is_applied_once(tmp_path):
    messages = []
    with closing(Store(tmp_path, log=messages.append)) as store:
        commit(store, bout("a", clock_synced=False))
        store.correct_clock(60)
        with closing(sqlite3.connect(tmp_path / "recorder.sqlite3")) as other_writer:
            other_writer.execute("BEGIN IMMEDIATE")
            assert not store.commit()
        commit(store)
        commit(store)

    assert [each.clock_corrected_s for each in bouts_in(tmp_path)] == [60]
    assert "cannot write" in messages[1]
