"""Read a data folder, while its daemon runs or after it died, without changing it."""

import json
import math
import sqlite3
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build
from eso_edge.store.archive_views import ARCHIVE_SELECTS, prepare_archive_selects
from eso_edge.store.card.rows import TIMED_ROW_CLASSES, BoutRow, Footprint, OutboxCounts, RowType, Span
from eso_edge.store.card.salvage import Salvage, salvage_of, stored_columns
from eso_edge.store.database import open_for_reading, read_only_uri
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.records import Selection
from eso_edge.store.schema import NO_TABLES_YET, QUARTER_HOUR_S, SCHEMA_VERSION, migrate, schema_version
from eso_edge.times import DAY_S


class FolderReader:
    """Answers questions about one data folder. `read_folder` makes it.

    The queries go to views named `all_bouts` and so on. These give every schema version today's columns,
    and include what could be salvaged of the databases that were set aside.
    """

    def __init__(
        self,
        folder: Path,
        connection: sqlite3.Connection,
        version: int,
        salvaged: Salvage | None,
        with_archives: bool = False,
        site: str | None = None,
    ) -> None:
        self.folder = folder
        self.has_database = version != NO_TABLES_YET
        """False before the daemon has made its tables."""
        self._connection = connection
        self._version = version or SCHEMA_VERSION
        self._salvaged = salvaged
        self._with_archives = with_archives and self.has_recordings()
        self._site = site
        self._create_views()

    def _create_views(self) -> None:
        # Only an archive's rows need sorting, and there may be too many for memory.
        if not self.has_recordings():
            self._connection.execute("PRAGMA temp_store = MEMORY")
        if self._with_archives:
            prepare_archive_selects(self._connection, self._site)
        versions = {"main": self._version}
        if self._salvaged:
            self._connection.execute("ATTACH ? AS salvaged", [read_only_uri(self._salvaged.path)])
            versions["salvaged"] = SCHEMA_VERSION
        for row_class in TIMED_ROW_CLASSES:
            selects = []
            for database, version in versions.items():
                stored = stored_columns(row_class, version)
                cells = [name if name in stored else f"NULL AS {name}" for name in row_class.columns()]
                selects.append(f"SELECT {', '.join(cells)} FROM {database}.{row_class.TABLE}")
            self._create_view(row_class.TABLE, selects)
        for table in ("tally", "models"):
            self._create_view(table, [f"SELECT * FROM {database}.{table}" for database in versions])

    def _create_view(self, table: str, selects: list[str]) -> None:
        if self._with_archives and table in ARCHIVE_SELECTS:
            selects.append(ARCHIVE_SELECTS[table])
        self._connection.execute(f"CREATE TEMP VIEW all_{table} AS {' UNION ALL '.join(selects)}")

    @property
    def salvage_faults(self) -> dict[Path, str]:
        """Why each database that was set aside could not be read whole."""
        return self._salvaged.faults if self._salvaged else {}

    def prepare_for_one_pass(self) -> None:
        """A card's rows lie in order, so a cache is of no use, and a merge has a hundred cards open."""
        if not self.has_recordings():
            self._connection.execute("PRAGMA cache_size = -64")  # In kB.

    def bouts(self, selection: Selection) -> Iterator[BoutRow]:
        """Oldest first."""
        return (BoutRow(*cells) for cells in self.bout_cells("*", selection))

    def bout_cells(self, columns: str, selection: Selection) -> Iterator[Any]:
        """Like `bouts`, as tuples of these SQL expressions."""
        has_label, labels = self._label_condition(selection)
        query = f"""
            SELECT {columns} FROM all_bouts
            WHERE start_utc >= ? AND start_utc < ? AND {has_label} ORDER BY start_utc, id"""
        return self._connection.execute(query, [selection.since_utc, selection.until_utc, *labels])

    def bouts_with_clips(self, clip_numbers: Container[int]) -> Iterator[BoutRow]:
        """Those whose clips have these numbers. After a long season they are few of all bouts."""
        self._connection.create_function("is_wanted", 1, clip_numbers.__contains__)
        query = "SELECT * FROM all_bouts WHERE is_wanted(CAST(substr(clip, instr(clip, '/') + 1) AS INTEGER))"
        return (BoutRow(*cells) for cells in self._connection.execute(query))

    def latest_bouts(self, selection: Selection, limit: int, before_id: str = "") -> list[BoutRow]:
        """Newest first. To read on, end the selection at the last one's start and give its ID."""
        has_label, labels = self._label_condition(selection)
        query = f"""
            SELECT * FROM all_bouts
            WHERE start_utc >= ? AND start_utc <= ? AND (start_utc < ? OR id < ?) AND {has_label}
            ORDER BY start_utc DESC, id DESC LIMIT ?"""
        values = [selection.since_utc, selection.until_utc, selection.until_utc, before_id, *labels, limit]
        return [BoutRow(*cells) for cells in self._connection.execute(query, values)]

    def _label_condition(self, selection: Selection) -> tuple[str, list[str]]:
        """An SQL condition for the selection's label, and the values of its placeholders."""
        if selection.label is None:
            return "1", []
        labels = [label for label in self.totals() if selection.has_label(label)]
        return f"label IN ({', '.join('?' for _ in labels)})", labels

    def totals(self) -> dict[str, int]:
        """The number of bouts of each label that has some."""
        query = "SELECT label, sum(bouts) FROM all_tally GROUP BY label HAVING sum(bouts) > 0"
        return dict(self._connection.execute(query))

    def labels(self) -> list[str]:
        """Every label that was listened for. Schema 1 knows only those that have bouts."""
        return sorted({*self.totals(), *self.stored_labels()})

    def stored_labels(self) -> list[str]:
        if self._version < 2:
            return []
        return [label for (label,) in self._connection.execute("SELECT label FROM labels")]

    def labels_by_span(self) -> dict[str, list[str]]:
        """The labels of those spans of the recorder, by ID, in which it did not listen for all `labels`."""
        if self._version < 2:
            return {}
        changes = self._connection.execute("SELECT * FROM label_changes ORDER BY 1").fetchall()
        all_labels = self.labels()
        labels_by_span = {}
        for (first_row, labels_json), (stop_row, _next) in pairwise([*changes, (math.inf, "")]):
            labels = json.loads(labels_json)
            if labels != all_labels:
                query = "SELECT id FROM main.effort WHERE rowid >= ? AND rowid < ?"
                for (span_id,) in self._connection.execute(query, [first_row, stop_row]):
                    labels_by_span[span_id] = labels
        return labels_by_span

    def recorders(self) -> set[str]:
        """The names under which a daemon has written here."""
        query = "SELECT DISTINCT recorder FROM all_effort"
        names = {name for (name,) in self._connection.execute(query)}
        names.update(name for (name,) in self._connection.execute("SELECT recorder FROM all_bouts LIMIT 1"))
        return names

    def has_recordings(self) -> bool:
        """Whether an archive has been replayed into this folder."""
        return self._version >= 2 and bool(self._connection.execute("SELECT 1 FROM recordings").fetchone())

    def model_ids(self) -> list[str]:
        return [model_id for (model_id,) in self._connection.execute("SELECT DISTINCT id FROM all_models")]

    def query(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        """For the other readers of this package."""
        return self._connection.execute(statement, values)

    def quarter_hour_counts(self, selection: Selection) -> Iterator[tuple[float, int]]:
        """The start of a quarter hour and a number of bouts in it. A quarter hour can come several times."""
        has_label, labels = self._label_condition(selection)
        query = f"SELECT quarter * ?, bouts FROM all_tally WHERE quarter >= ? AND quarter < ? AND {has_label}"
        quarters = [selection.since_utc / QUARTER_HOUR_S, selection.until_utc / QUARTER_HOUR_S]
        return self._connection.execute(query, [QUARTER_HOUR_S, *quarters, *labels])

    def effort(self, selection: Selection) -> Iterator[Span]:
        """The spans that reach into the range, oldest first."""
        # A gap can be months long, so the search starts from the last span before the range.
        # It starts a day before that, since jumps of the clock make spans overlap.
        last_start_utc = self._nearest_start("effort", selection.since_utc, is_later=False)
        search_from_utc = (selection.since_utc if last_start_utc is None else last_start_utc) - DAY_S
        query = """
            SELECT * FROM all_effort WHERE start_utc >= ? AND start_utc < ? AND start_utc + duration_s >= ?
            ORDER BY start_utc, id"""
        rows = self._connection.execute(query, [search_from_utc, selection.until_utc, selection.since_utc])
        return (Span(*cells) for cells in rows)

    def last_span(self) -> Span | None:
        """The span that was written last. After the clock was set back, others may lie later."""
        columns = ", ".join(stored_columns(Span, self._version))
        query = f"SELECT {columns} FROM main.effort ORDER BY rowid DESC LIMIT 1"
        cells = self._connection.execute(query).fetchone()
        if cells is None and self._with_archives:
            cells = self.query("SELECT * FROM all_effort ORDER BY start_utc DESC LIMIT 1").fetchone()
        return Span(*cells) if cells else None

    def spans_written(self) -> int:
        """Of two copies of a folder, the later one has more. Setting the clock starts a span too."""
        count: int = self._connection.execute("SELECT coalesce(max(rowid), 0) FROM main.effort").fetchone()[0]
        return count

    def last_start_before(self, utc: float) -> float | None:
        """When the last bout or span before this moment starts."""
        starts = [self._nearest_start(table, utc, is_later=False) for table in ("bouts", "effort")]
        return max((start for start in starts if start is not None), default=None)

    def first_start_from(self, utc: float) -> float | None:
        """When the first bout or span from this moment on starts."""
        starts = [self._nearest_start(table, utc, is_later=True) for table in ("bouts", "effort")]
        return min((start for start in starts if start is not None), default=None)

    def _nearest_start(self, table: str, utc: float, is_later: bool) -> float | None:
        if is_later:
            query = f"SELECT start_utc FROM all_{table} WHERE start_utc >= ? ORDER BY start_utc LIMIT 1"
        else:
            query = f"SELECT start_utc FROM all_{table} WHERE start_utc < ? ORDER BY start_utc DESC LIMIT 1"
        cells = self._connection.execute(query, [utc]).fetchone()
        return cells[0] if cells else None

    def footprints(self, selection: Selection) -> Iterator[Footprint]:
        query = "SELECT * FROM all_footprint WHERE start_utc >= ? AND start_utc < ? ORDER BY start_utc"
        rows = self._connection.execute(query, [selection.since_utc, selection.until_utc])
        return (Footprint(*cells) for cells in rows)

    def moved(self, row_class: type[RowType]) -> Iterator[RowType]:
        """The rows whose start was corrected when the clock was set."""
        query = f"SELECT * FROM all_{row_class.TABLE} WHERE uncorrected_utc IS NOT NULL"
        return (row_class(*cells) for cells in self._connection.execute(query))

    def features(self, model_id: str) -> FeatureSettings | None:
        cells = self._connection.execute(
            "SELECT features FROM all_models WHERE id = ?", [model_id]
        ).fetchone()
        if cells is None:
            return None
        return build(FeatureSettings, json.loads(cells[0]), self.folder / DATABASE_NAME)

    def timezone_name(self) -> str | None:
        """The `timezone` of the recorder's config, or else the one that all replayed recordings have."""
        if self._version < 2:
            return None
        cells = self._connection.execute("SELECT value FROM settings WHERE name = 'timezone'").fetchone()
        if cells:
            name: str | None = cells[0]
            return name
        query = """
            SELECT DISTINCT timezone FROM places
            WHERE EXISTS (SELECT 1 FROM recordings WHERE place = places.number)"""
        names = [name for (name,) in self._connection.execute(query)]
        return names[0] if len(names) == 1 else None

    def outbox(self, destination: str) -> OutboxCounts:
        query = """
            SELECT
                (SELECT count(*) FROM outbox WHERE destination = :name AND rejection IS NULL),
                (SELECT count(*) FROM outbox WHERE destination = :name AND rejection > '')"""
        waiting, rejected = self._connection.execute(query, {"name": destination}).fetchone()
        return OutboxCounts(waiting=waiting, rejected=rejected)


@contextmanager
def read_folder(folder: Path, with_archives: bool = False, site: str | None = None) -> Iterator[FolderReader]:
    """Give a reader of this data folder. A database that the daemon has yet to make reads as empty.

    `with_archives` counts the dated rows of replayed archives among the recorder's own: of all
    their sites, or of one `site`.
    A fault of the database, in the block too, raises `EsoEdgeError`.
    """
    path = folder / DATABASE_NAME
    salvaged = salvage_of(folder)
    try:
        if path.exists():
            with closing(open_for_reading(path)) as connection:
                version = schema_version(connection, path)
                if version != NO_TABLES_YET:
                    yield FolderReader(folder, connection, version, salvaged, with_archives, site)
                    return
        with closing(sqlite3.connect("file::memory:", uri=True)) as connection:
            migrate(connection, NO_TABLES_YET)
            yield FolderReader(folder, connection, NO_TABLES_YET, salvaged)
    except sqlite3.Error as error:
        raise EsoEdgeError(f"{path}: the database cannot be read ({error})") from error
