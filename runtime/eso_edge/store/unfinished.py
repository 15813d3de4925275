"""Finish the record of the run before this one."""

import sqlite3
from dataclasses import replace

from eso_edge.store.card.rows import BoutRow, Span
from eso_edge.store.records import Cause


def interrupted_bouts(connection: sqlite3.Connection) -> list[BoutRow]:
    """The bouts that were open when the last run died, marked as interrupted."""
    columns = ", ".join(BoutRow.columns())
    rows = connection.execute(f"SELECT {columns} FROM bouts INDEXED BY open_bouts WHERE state = 'open'")
    return [replace(BoutRow(*cells), state="interrupted") for cells in rows]


def gap_after_last_run(connection: sqlite3.Connection) -> Span | None:
    """The span that begins where the last run's record ends. Its length is for the caller to set."""
    columns = ", ".join(Span.columns())
    cells = connection.execute(f"SELECT {columns} FROM effort ORDER BY rowid DESC LIMIT 1").fetchone()
    if cells is None:
        return None
    last = Span(*cells)
    if last.cause == Cause.STOPPED:
        return last
    return Span(
        start_utc=last.end_utc,
        id=f"{last.id}+",
        duration_s=0,
        cause=Cause.DIED,
        detail="",
        recorder=last.recorder,
        clock_synced=last.clock_synced,
    )
