"""Show any data folder to SQL in one form, whatever its schema and whether it is a card or an archive.

`attach_folder` gives a query for each stored table, in today's columns. One folder is then read in place,
and `merge.py` copies several into one set of tables. On top of either, `create_study_views` joins the
rows of cards and archives into the views `bouts`, `effort` and `tally`.

In those views, a card's row has its folder's number as its `place`, and its recorder's name. An archive's
row has the number of its row in `places`, and no `recorder`. `StudyDatabase.places` turns the two
into a `Place`.
"""

import json
import sqlite3
from bisect import bisect_right
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from eso_edge.errors import EsoEdgeError
from eso_edge.store.card.rows import BoutRow, Footprint, Span, TimedRow
from eso_edge.store.card.salvage import Salvage, salvage_of, stored_columns
from eso_edge.store.database import attach_for_reading, new_connection
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.records import REPLACED
from eso_edge.store.schema import NO_TABLES_YET, QUARTER_HOUR_S, SCHEMA_VERSION, schema_version

_CARD_TABLES: dict[str, type[TimedRow]] = {"card_bouts": BoutRow, "card_effort": Span, "footprint": Footprint}
_BOUT_DETAILS = "calls_json, peak_s, checked"
_CORRECTION = "coalesce(round(start_utc - uncorrected_utc, 3), 0.0)"


class _View(NamedTuple):
    """The columns of a view, and the queries that fill them from a card and from an archive."""

    columns: str
    from_card: str
    from_archive: str


_VIEWS = {
    "bouts": _View(
        columns=f"""
            place, recorder, id, label, model, timestamp, has_zone, duration_s,
            score, mean_probability, windows, channel, file, start_s, recording,
            state, clock_synced, stream_s, clock_corrected_s, {_BOUT_DETAILS}""",
        from_card=f"""SELECT
            place, recorder, id, label, model, start_utc, 1, duration_s,
            max_probability, mean_probability, windows, channel, clip, coalesce(clip_start_s, 0), NULL,
            state, clock_synced, stream_s, {_CORRECTION}, {_BOUT_DETAILS}
            FROM card_bouts""",
        from_archive=f"""SELECT
            place, NULL, found.id, label, model, timestamp + start_s, has_zone, duration_s,
            max_probability, mean_probability, windows, channel, name, start_s, recording,
            state, NULL, NULL, 0.0, {_BOUT_DETAILS}
            FROM recording_bouts AS found CROSS JOIN recordings ON number = recording""",
    ),
    "effort": _View(
        columns="""
            place, recorder, label, timestamp, has_zone, duration_s, cause, recording, start_s,
            row_number, file, id, detail, clock_synced, clock_corrected_s""",
        from_card=f"""SELECT
            place, recorder, NULL, start_utc, 1, duration_s, cause, NULL, 0.0,
            row_number, NULL, id, detail, clock_synced, {_CORRECTION}
            FROM card_effort""",
        from_archive="""SELECT
            place, NULL, label, timestamp + start_s, has_zone, duration_s, cause, recording, start_s,
            NULL, name, NULL, NULL, NULL, NULL
            FROM recording_effort CROSS JOIN recordings ON number = recording""",
    ),
    # Numbers of bouts by the quarter hour. A card keeps them, and an archive gives a row for each bout.
    "tally": _View(
        columns="place, recorder, label, quarter, bouts, id, state",
        from_card="SELECT place, '', label, quarter, bouts, NULL, 'closed' FROM card_tally",
        from_archive=f"""SELECT
            place, NULL, label, CAST((timestamp + start_s) / {QUARTER_HOUR_S} AS INTEGER), 1, found.id, state
            FROM recording_bouts AS found CROSS JOIN recordings ON number = recording""",
    ),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class DataFolder:
    """What is known of one data folder without reading its bouts or effort."""

    path: Path
    number: int
    """Its number in its study, which is the `place` of its card's rows."""
    version: int
    salvage: Salvage | None
    has_recordings: bool
    has_replaced_bouts: bool
    labels: set[str]
    """Every label that was listened for. Schema 1 knows only those that have bouts."""
    card_labels: set[str]
    knows_card_labels: bool
    label_changes: list[tuple[int, list[str]]]
    """The labels that the recorder listened for, from each of these rows of its effort on."""
    models: dict[str, tuple[str, str | None]]
    """The features and the facts of each model, as JSON."""
    timezone_name: str | None
    """That of the recorder's config."""
    spans_written: int
    """Of two copies of a card, the later one has more."""

    @property
    def labels_changed(self) -> bool:
        return any(set(labels) != self.card_labels for _first_row, labels in self.label_changes)

    def labels_at(self, row_number: int | None) -> list[str] | None:
        """Those of a row of the card's effort. None if it was written by schema 1, or salvaged."""
        changes_before = bisect_right(self.label_changes, row_number or 0, key=lambda change: change[0])
        return self.label_changes[changes_before - 1][1] if changes_before else None


@contextmanager
def explaining_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise EsoEdgeError(f"{folder / DATABASE_NAME}: the database cannot be read ({error})") from error


def open_folder(path: Path, number: int = 0) -> tuple[sqlite3.Connection, DataFolder]:
    """Read one folder in place, without changing it. A database that is yet to be made reads as empty."""
    connection = new_connection()
    try:
        with explaining_faults(path):
            salvage = salvage_of(path)
            version, queries = attach_folder(connection, path, salvage, number)
            has_recordings = "recordings" in queries
            # Only an archive's rows need sorting, and a recorder may have no disk for temporary files.
            if not has_recordings:
                connection.execute("PRAGMA temp_store = MEMORY")
            for table, query in queries.items():
                connection.execute(f"CREATE TEMP VIEW {table} AS {query}")
            create_study_views(connection, has_recordings)
            return connection, _describe(connection, path, number, version, salvage, has_recordings)
    except BaseException:
        connection.close()
        raise


def bouts_with_clips(path: Path, clip_numbers: Container[int]) -> Iterator[BoutRow]:
    """For the daemon's start, which has no memory for a `Study`. After a season they are few of all bouts."""
    query = f"""
        SELECT {", ".join(BoutRow.columns())} FROM card_bouts
        WHERE is_wanted(CAST(substr(clip, instr(clip, '/') + 1) AS INTEGER))"""
    with closing(open_folder(path)[0]) as connection, explaining_faults(path):
        connection.create_function("is_wanted", 1, clip_numbers.__contains__)
        for cells in connection.execute(query):
            yield BoutRow(*cells)


def attach_folder(
    connection: sqlite3.Connection, path: Path, salvage: Salvage | None, number: int
) -> tuple[int, dict[str, str]]:
    """Give the schema's version, and a query for each table. A card without recordings has none for them."""
    database = path / DATABASE_NAME
    versions = {}
    if database.exists():
        attach_for_reading(connection, database, "live")
        versions["live"] = schema_version(connection, database, "live")
    if salvage:
        attach_for_reading(connection, salvage.path, "salvaged")
        versions["salvaged"] = SCHEMA_VERSION
    versions = {name: version for name, version in versions.items() if version != NO_TABLES_YET}
    queries = card_queries(versions, number)
    version = versions.get("live", NO_TABLES_YET)
    if version >= 2 and connection.execute("SELECT 1 FROM live.recordings").fetchone():
        queries |= _archive_queries(version)
    return version, queries


def create_study_views(connection: sqlite3.Connection, has_recordings: bool) -> None:
    """A view that has only one part is much quicker, so a part without rows is left out."""
    has_card_rows = connection.execute(
        "SELECT 1 FROM card_effort UNION ALL SELECT 1 FROM card_bouts LIMIT 1"
    ).fetchone()
    for name, view in _VIEWS.items():
        parts = [view.from_card] if has_card_rows or not has_recordings else []
        if has_recordings:
            parts.append(view.from_archive)
        connection.execute(f"CREATE TEMP VIEW {name} ({view.columns}) AS {' UNION ALL '.join(parts)}")


def card_queries(versions: dict[str, int], number: int) -> dict[str, str]:
    """The rows of the live database, and those that were salvaged from damaged ones."""
    queries = {}
    for view, row_class in _CARD_TABLES.items():
        parts = []
        for database, version in (versions or {"": NO_TABLES_YET}).items():
            stored = stored_columns(row_class, version) if database else []
            cells = [f"{number} AS place"]
            cells += [name if name in stored else f"NULL AS {name}" for name in row_class.columns()]
            if row_class is Span:
                cells.append(f"{'rowid' if database == 'live' else 'NULL'} AS row_number")
            source = f"FROM {database}.{row_class.TABLE}" if database else "WHERE 0"
            parts.append(f"SELECT {', '.join(cells)} {source}")
        queries[view] = " UNION ALL ".join(parts)
    no_tally = "SELECT NULL AS place, NULL AS label, NULL AS quarter, NULL AS bouts WHERE 0"
    tallies = [f"SELECT {number} AS place, * FROM {database}.tally" for database in versions]
    queries["card_tally"] = " UNION ALL ".join(tallies) or no_tally
    return queries


def _archive_queries(version: int) -> dict[str, str]:
    identity = "checksum, clock_s, zone, zone_from, is_from_pattern, added_utc"
    details = _BOUT_DETAILS
    if version < 3:
        details = "NULL AS calls_json, NULL AS peak_s, NULL AS checked"
        identity = """
            content AS checksum, NULL AS clock_s, NULL AS zone, NULL AS zone_from, NULL AS is_from_pattern,
            0 AS added_utc"""
    return {
        "recordings": f"""
            SELECT number, id, place, name, timestamp, has_zone, rate_hz, frames, previous, {identity}
            FROM live.recordings""",
        "replays": "SELECT recording, label, model, channel, replayed_utc FROM live.replays",
        "recording_effort": "SELECT recording, label, start_s, duration_s, cause FROM live.recording_effort",
        "recording_bouts": f"""
            SELECT
                recording, label, id, start_s, duration_s, windows, max_probability, mean_probability, model,
                channel, state, {details}
            FROM live.recording_bouts""",
    }


def _describe(
    connection: sqlite3.Connection,
    path: Path,
    number: int,
    version: int,
    salvage: Salvage | None,
    has_recordings: bool,
) -> DataFolder:
    def rows(query: str, since_version: int) -> list[Any]:
        return connection.execute(query).fetchall() if version >= since_version else []

    models = rows(f"SELECT id, features, {'facts' if version >= 3 else 'NULL'} FROM live.models", 1)
    if salvage:
        models += connection.execute("SELECT * FROM salvaged.models")
    query = "SELECT label FROM card_tally GROUP BY label HAVING sum(bouts) > 0"
    labels_with_bouts = {label for (label,) in connection.execute(query)}
    stored_labels = {label for (label,) in rows("SELECT label FROM live.labels", 2)}
    changes = rows("SELECT * FROM live.label_changes ORDER BY 1", 2)
    label_changes = [(first_row, json.loads(labels)) for first_row, labels in changes]
    card_labels = {label for _first_row, labels in label_changes for label in labels}
    if not has_recordings:
        card_labels |= stored_labels
    last_row = rows("SELECT max(rowid) FROM live.effort", 1)
    return DataFolder(
        path=path,
        number=number,
        version=version,
        salvage=salvage,
        has_recordings=has_recordings,
        has_replaced_bouts=bool(
            rows(f"SELECT 1 FROM live.recording_bouts WHERE state = '{REPLACED}' LIMIT 1", 2)
        ),
        labels=labels_with_bouts | stored_labels,
        card_labels=card_labels | labels_with_bouts,
        knows_card_labels=bool(card_labels),
        label_changes=label_changes,
        models={model_id: (features, facts) for model_id, features, facts in models},
        timezone_name=dict(rows("SELECT * FROM live.settings", 2)).get("timezone"),
        spans_written=(last_row[0][0] or 0) if last_row else 0,
    )
