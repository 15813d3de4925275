"""Read a database, while its daemon runs or after it died, without changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eso_edge.errors import EsoEdgeError
from eso_edge.store.database import has_tables, open_for_reading
from eso_edge.store.rows import LAST_SPAN, QUARTER_S, SCHEMA, BoutRow, Footprint, Span
from eso_edge.times import DAY_S

FOR_EVER_S = 1e12


@dataclass(frozen=True)
class Selection:
    """What starts from `since_utc` on, and before `until_utc`."""

    since_utc: float = -FOR_EVER_S
    until_utc: float = FOR_EVER_S
    label: str | None = None

    def where(self) -> tuple[str, list[object]]:
        by_label = [] if self.label is None else [self.label]
        clause = "start_utc >= ? AND start_utc < ?" + " AND label = ?" * len(by_label)
        return clause, [self.since_utc, self.until_utc, *by_label]


class Reader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._ask = connection.execute

    def bouts(self, selection: Selection, with_clip: bool = False) -> Iterator[BoutRow]:
        clause, values = selection.where()
        clause += " AND clip IS NOT NULL" * with_clip
        rows = self._ask(f"SELECT * FROM bouts WHERE {clause} ORDER BY start_utc, id", values)
        return (BoutRow(*cells) for cells in rows)

    def latest_bouts(self, selection: Selection, most: int, before_id: str = "") -> list[BoutRow]:
        """Newest first. To read on, end the selection at the last one's start and give its ID."""
        clause, values = selection.where()
        clause = clause.replace("start_utc < ?", "start_utc <= ?") + " AND (start_utc < ? OR id < ?)"
        query = f"SELECT * FROM bouts WHERE {clause} ORDER BY start_utc DESC, id DESC LIMIT ?"
        return [
            BoutRow(*cells) for cells in self._ask(query, [*values, selection.until_utc, before_id, most])
        ]

    def totals(self) -> dict[str, int]:
        """Bouts by label."""
        return dict(self._ask("SELECT label, sum(bouts) FROM tally GROUP BY label"))

    def tally(self, label: str, since_utc: float, until_utc: float) -> Iterator[tuple[float, int]]:
        """The start and the number of bouts of each quarter hour that has some."""
        query = "SELECT quarter * ?, bouts FROM tally WHERE label = ? AND quarter >= ? AND quarter < ?"
        return self._ask(query, [QUARTER_S, label, since_utc / QUARTER_S, until_utc / QUARTER_S])

    def effort(self, selection: Selection) -> Iterator[Span]:
        """The spans that reach into the range. A gap can be months long, and clock jumps make overlaps."""
        query = """
            SELECT * FROM effort WHERE start_utc < :until AND start_utc + duration_s >= :since
            AND start_utc >= coalesce(
                (SELECT max(start_utc) FROM effort WHERE start_utc <= :since), :since) - :margin
            ORDER BY start_utc, id"""
        limits = {"since": selection.since_utc, "until": selection.until_utc, "margin": DAY_S}
        return (Span(*cells) for cells in self._ask(query, limits))

    def first_utc(self) -> float:
        firsts = (
            self._ask(f"SELECT min(start_utc) FROM {table}").fetchone()[0] for table in ("effort", "bouts")
        )
        return min((first for first in firsts if first is not None), default=FOR_EVER_S)

    def last_span(self) -> Span | None:
        cells = self._ask(LAST_SPAN).fetchone()
        return Span(*cells) if cells else None

    def footprints(self, selection: Selection) -> Iterator[Footprint]:
        query = "SELECT * FROM footprint WHERE start_utc >= ? AND start_utc < ? ORDER BY start_utc"
        return (Footprint(*cells) for cells in self._ask(query, [selection.since_utc, selection.until_utc]))

    def features(self, model: str) -> str | None:
        """A model's feature settings, as JSON."""
        cells = self._ask("SELECT features FROM models WHERE id = ?", [model]).fetchone()
        return cells[0] if cells else None

    def outbox(self, destination: str) -> dict[str, Any]:
        count = "SELECT count(*) FROM outbox WHERE destination = :name AND rejection"
        cells = self._ask(f"SELECT ({count} IS NULL), ({count} > '')", {"name": destination}).fetchone()
        return {"waiting": cells[0], "rejected": cells[1]}


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """A database that the daemon has yet to make reads as empty."""
    try:
        if path.exists():
            with closing(open_for_reading(path)) as connection:
                if has_tables(connection, path):
                    yield Reader(connection)
                    return
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(SCHEMA)
            yield Reader(connection)
    except sqlite3.Error as error:
        raise EsoEdgeError(f"{path}: the database cannot be read ({error})") from error
