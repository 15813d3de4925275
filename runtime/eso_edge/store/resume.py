"""Finish the record of the run before this one."""

import sqlite3
from dataclasses import replace

from eso_edge.store.rows import LAST_SPAN, BoutRow, Cause, Row, Span


def left_unfinished(connection: sqlite3.Connection, first_span: Span | None) -> list[Row]:
    """The bouts that were open when it died, and the gap from its end to this run's `first_span`."""
    open_bouts = connection.execute("SELECT * FROM bouts INDEXED BY open_bouts WHERE state = 'open'")
    rows: list[Row] = [replace(BoutRow(*cells), state="interrupted") for cells in open_bouts]
    cells = connection.execute(LAST_SPAN).fetchone()
    if cells and first_span:
        gap = last = Span(*cells)
        if last.cause != Cause.STOPPED:
            gap = replace(last, start_utc=last.end_utc, id=f"{last.id}+", cause=Cause.DIED, detail="")
        rows.append(replace(gap, duration_s=max(0, first_span.start_utc - gap.start_utc)))
    return rows
