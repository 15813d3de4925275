"""Data folders with made-up rows, and a made-up state of their daemon."""

import csv
import io
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone

from eso_edge.recorder.status.state import DaemonState
from eso_edge.store.card.rows import BoutRow, Footprint, Span
from eso_edge.store.card.writer import Store
from eso_edge.store.views import open_folder

NOON_UTC = datetime(2026, 3, 1, 12, tzinfo=timezone.utc).timestamp()


def bout(bout_id, start_utc=NOON_UTC, **changes):
    row = BoutRow(
        start_utc=start_utc,
        id=bout_id,
        duration_s=5.0,
        windows=4,
        max_probability=0.9,
        mean_probability=0.8,
        label="whistler",
        model="eso-1",
        recorder="ridge",
        channel=1,
        clock_synced=True,
        state="closed",
        stream_s=0.0,
        clip=None,
        clip_start_s=None,
    )
    return replace(row, **changes)


def span(span_id, start_utc=NOON_UTC, duration_s=60.0, cause="listening", **changes):
    row = Span(
        start_utc=start_utc,
        id=span_id,
        duration_s=duration_s,
        cause=cause,
        detail="",
        recorder="ridge",
        clock_synced=True,
    )
    return replace(row, **changes)


def footprint(start_utc=NOON_UTC, **changes):
    row = Footprint(
        start_utc=start_utc,
        duration_s=600.0,
        recorder="ridge",
        cpu_percent=0.5,
        resident_mb=60.0,
        temperature_c=None,
        throttling=None,
        energy_j=None,
        meter="unmeasured",
        free_mb=1000.0,
        clock_synced=True,
    )
    return replace(row, **changes)


def daemon_state(**changes):
    state = DaemonState(
        recorder="ridge",
        time="2026-03-01T12:00:00Z",
        clock_synced=True,
        pid=1,
        uptime_s=100,
        state="listening",
        detail="",
        fault_before_rest=None,
        recurring_fault=None,
        state_s=100,
        ahead_s=0,
        level_dbfs=-40.0,
        peak_dbfs=-20.0,
        write_error=None,
        clip_error=None,
        clips_mb=1.0,
        free_mb=1000,
        ram_budget_mb=None,
        footprint=footprint(),
    )
    return replace(state, **changes)


def commit(store, *rows):
    for row in rows:
        store.put(row)
    assert store.commit(), store.error


def write_folder(folder, *rows, **options):
    with closing(Store(folder, **options)) as store:
        commit(store, *rows)
    return folder


def stored_rows(folder, row_class, view):
    """What a recorder wrote, oldest first."""
    with closing(open_folder(folder)[0]) as connection:
        query = f"SELECT {', '.join(row_class.columns())} FROM {view} ORDER BY {', '.join(row_class.KEY)}"
        return [row_class(*cells) for cells in connection.execute(query)]


def bouts_in(folder):
    return stored_rows(folder, BoutRow, "card_bouts")


def effort_in(folder):
    return stored_rows(folder, Span, "card_effort")


def table(outcome, separator=","):
    """The rows that a command printed."""
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out), delimiter=separator))
