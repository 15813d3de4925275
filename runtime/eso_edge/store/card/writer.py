"""The daemon's writes: gathered in memory, committed together, and kept while the card refuses them."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eso_edge.errors import describe
from eso_edge.store.card import outbox
from eso_edge.store.card.clock_periods import ClockCorrection, ClockPeriod
from eso_edge.store.card.rows import BoutRow, Message, Span, TimedRow
from eso_edge.store.database import is_damage, open_for_writing, set_aside
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.records import Cause, StoredModel
from eso_edge.times import utc_text

MAX_UNWRITTEN_ROWS = 10_000


@dataclass(frozen=True, slots=True)
class _UnwrittenRow:
    """A row that waits for the next commit."""

    row: TimedRow
    clock_period: int | None
    """None for a row that no correction of the clock may move."""


class Store:
    """Writes one data folder's database. Nothing reaches the card before `commit`.

    No method raises for a fault of the card or the file: `error` tells of it until a commit works.
    `destinations` name the receivers for which messages are queued. `timezone` is kept for readers
    who have no config.
    """

    def __init__(
        self,
        data_dir: Path,
        models: Sequence[StoredModel] = (),
        destinations: Sequence[str] = (),
        stopping: Callable[[], bool] = lambda: False,
        *,
        log: Callable[[str], object] = lambda _message: None,
        timezone: str | None = None,
        max_unwritten_rows: int = MAX_UNWRITTEN_ROWS,
    ) -> None:
        self._path = data_dir / DATABASE_NAME
        self._models = models
        self._destinations = destinations
        self._stopping = stopping
        self._log = log
        self._timezone = timezone
        self._max_unwritten_rows = max_unwritten_rows

        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._has_finished_last_run = False
        self._gap_after_last_run: Span | None = None
        self._first_span: _UnwrittenRow | None = None
        self._clock_period = ClockPeriod()

        # What waits, in the order in which a commit writes it.
        self._corrections: list[ClockCorrection] = []
        self._rows: dict[tuple[object, ...], _UnwrittenRow] = {}
        self._outbox_changes: list[tuple[str, Sequence[object]]] = []

        self.commits = 0
        self.is_urgent = False
        """Whether something waits that should not wait for the next regular commit."""
        self.error: str | None = None

    @property
    def is_full(self) -> bool:
        return len(self._rows) + len(self._outbox_changes) >= self._max_unwritten_rows

    def put(self, row: TimedRow, is_urgent: bool = False) -> None:
        """Add a row, or bring it up to date. A bout that has ended is also queued for every destination."""
        period = self._clock_period
        unwritten = _UnwrittenRow(row, clock_period=None if row.clock_synced else period.number)
        if not row.clock_synced:
            period.earliest_utc = min(period.earliest_utc, row.start_utc)
        if self._first_span is None and isinstance(row, Span):
            self._first_span = unwritten
        self._add(unwritten)
        self.is_urgent |= is_urgent

    def _add(self, unwritten: _UnwrittenRow) -> None:
        row = unwritten.row
        key = (row.TABLE, *(getattr(row, name) for name in row.KEY))
        self._rows[key] = unwritten

    def correct_clock(self, step_s: float) -> None:
        """The clock has jumped by `step_s`: move this run's unsynchronised rows with it.

        A row that the caller still holds, and will `put` again, must become `row.corrected(step_s)`.
        """
        period = self._clock_period
        self._corrections.append(ClockCorrection(period.number, period.earliest_utc, step_s))
        period.earliest_utc += step_s

        def corrected(unwritten: _UnwrittenRow) -> _UnwrittenRow:
            if unwritten.clock_period != period.number:
                return unwritten
            return replace(unwritten, row=unwritten.row.corrected(step_s))

        waiting = list(self._rows.values())
        self._rows.clear()
        for unwritten in waiting:
            self._add(corrected(unwritten))
        if self._first_span:
            self._first_span = corrected(self._first_span)
        self._add_gap_after_last_run()
        self.is_urgent = True

    def confirm_clock(self) -> None:
        """The clock is known to be right, so no later jump moves the rows that were put so far."""
        self._clock_period = ClockPeriod()

    def post(self, kind: str, facts: dict[str, Any]) -> None:
        """Queue a message for every destination. `facts` must have an `id`."""
        body = outbox.message_body(kind, facts)
        for destination in self._destinations:
            self._change_outbox(outbox.ADD, [destination, facts["id"], kind, body])

    def settle(self, message: Message, rejection: str | None) -> None:
        """Delete a message that has arrived. One that was rejected is kept, but leaves the queue."""
        if rejection:
            self._change_outbox(outbox.REJECT, [rejection, message.number, message.id])
        else:
            self._change_outbox(outbox.DELETE, [message.number, message.id])

    def requeue_rejected(self) -> None:
        self._change_outbox(outbox.REQUEUE_REJECTED, [])

    def _change_outbox(self, statement: str, values: Sequence[object]) -> None:
        self._outbox_changes.append((statement, values))
        self.is_urgent = True

    def waiting(self, destination: str, limit: int, after_number: int = 0) -> list[Message]:
        """The oldest committed messages for this destination."""
        if self._connection is None:
            return []
        try:
            return outbox.waiting_messages(self._connection, destination, limit, after_number)
        except sqlite3.Error as error:
            self._recover(error)
            return []

    def commit(self) -> bool:
        """Write all that waits, and only then log its bouts. False if it could not be written."""
        # Damage sets the file aside, so the second attempt has a new one.
        for _attempt in range(2):
            try:
                self._write()
            except (sqlite3.Error, OSError) as error:
                if not self._recover(error):
                    return False
            else:
                return True
        return False

    def _write(self) -> None:
        if self._connection and not self._is_same_file():
            self._log(f"{self._path} was removed or replaced; opening it again")
            self.close()
        is_newly_opened = self._connection is None
        if self._connection is None:
            self._connection = open_for_writing(self._path, self._stopping)
            self._inode = self._path.stat().st_ino
        if not self._has_finished_last_run:
            self._finish_last_run(self._connection)

        ended_bouts = self._ended_bouts()
        with self._connection as transaction:
            # After a failure, the first commit may be among those that were lost.
            if is_newly_opened or self.error:
                self._write_settings(transaction)
            for correction in self._corrections:
                correction.apply(transaction)
            for unwritten in self._rows.values():
                row = unwritten.row
                transaction.execute(_upsert_statement(type(row)), [*row.values(), unwritten.clock_period])
            for statement, values in self._outbox_changes:
                transaction.execute(statement, values)
            for bout in ended_bouts:
                self._queue_bout(transaction, bout)

        if self.error:
            self._log("the database can be written again")
        for bout in ended_bouts:
            self._log(_describe_bout(bout))
        self._corrections.clear()
        self._rows.clear()
        self._outbox_changes.clear()
        self.commits += 1
        self.error = None
        self.is_urgent = False

    def _is_same_file(self) -> bool:
        return self._path.exists() and self._path.stat().st_ino == self._inode

    def _ended_bouts(self) -> list[BoutRow]:
        rows = (unwritten.row for unwritten in self._rows.values())
        return [row for row in rows if isinstance(row, BoutRow) and row.state != "open"]

    def _write_settings(self, transaction: sqlite3.Connection) -> None:
        for model in self._models:
            transaction.execute(
                "REPLACE INTO models VALUES (?, ?, ?)", [model.id, model.features_json, model.facts_json]
            )
            transaction.execute("INSERT OR IGNORE INTO labels VALUES (?)", [model.label])
        transaction.execute("INSERT OR REPLACE INTO settings VALUES ('timezone', ?)", [self._timezone])
        labels = json.dumps(sorted({model.label for model in self._models}))
        query = "SELECT labels FROM label_changes ORDER BY first_effort_row DESC LIMIT 1"
        if self._models and transaction.execute(query).fetchone() != (labels,):
            statement = "REPLACE INTO label_changes SELECT coalesce(max(rowid), 0) + 1, ? FROM effort"
            transaction.execute(statement, [labels])

    def _queue_bout(self, transaction: sqlite3.Connection, bout: BoutRow) -> None:
        for destination in self._destinations:
            body = outbox.message_body("bout", bout.facts())
            transaction.execute(outbox.ADD, [destination, bout.id, "bout", body])

    def _finish_last_run(self, connection: sqlite3.Connection) -> None:
        """Put what the last run left unfinished in front of all that waits."""
        bouts = _interrupted_bouts(connection)
        self._gap_after_last_run = _gap_after_last_run(connection)
        self._has_finished_last_run = True
        waiting = self._rows
        self._rows = {}
        for bout in bouts:
            self._add(_UnwrittenRow(bout, clock_period=None))
        self._add_gap_after_last_run()
        self._rows.update(waiting)

    def _add_gap_after_last_run(self) -> None:
        """Stretch the gap to this run's start."""
        gap = self._gap_after_last_run
        if gap and self._first_span:
            duration_s = max(0, self._first_span.row.start_utc - gap.start_utc)
            self._add(_UnwrittenRow(replace(gap, duration_s=duration_s), clock_period=None))

    def _recover(self, error: Exception) -> bool:
        """Set a damaged database aside, or else note the error. True if a new attempt may work."""
        if is_damage(error):
            self._log(f"{self._path} is damaged ({error}); it is set aside, and a new one begins")
            try:
                # Without a connection, opening it has failed and has already set it aside.
                if self._connection:
                    set_aside(self._path, self._connection)
                return True
            except OSError as rename_error:
                error = rename_error
            finally:
                self.close()
        if not self.error and not self._stopping():
            self._log(f"cannot write {self._path}: {describe(error)}")
        self.error = describe(error)
        return False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _upsert_statement(row_class: type[TimedRow]) -> str:
    """Insert a row with its clock period, or update the row that has its key."""
    columns = [*row_class.columns(), "clock_period"]
    placeholders = ", ".join("?" for _ in columns)
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in row_class.KEY)
    return (
        f"INSERT INTO {row_class.TABLE} ({', '.join(columns)}) VALUES ({placeholders}) "
        f"ON CONFLICT ({', '.join(row_class.KEY)}) DO UPDATE SET {changes}"
    )


def _describe_bout(bout: BoutRow) -> str:
    return (
        f"bout {bout.id} {utc_text(bout.start_utc)} {bout.label}, "
        f"{bout.duration_s:g} s, probability {bout.max_probability:.2f}"
    )


def _interrupted_bouts(connection: sqlite3.Connection) -> list[BoutRow]:
    """The bouts that were open when the last run died, marked as interrupted."""
    columns = ", ".join(BoutRow.columns())
    rows = connection.execute(f"SELECT {columns} FROM bouts INDEXED BY open_bouts WHERE state = 'open'")
    return [replace(BoutRow(*cells), state="interrupted") for cells in rows]


def _gap_after_last_run(connection: sqlite3.Connection) -> Span | None:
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
