"""The daemon's writes: gathered in memory, committed together, and kept while the card refuses them."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from eso_edge.errors import describe
from eso_edge.recorder.log import log
from eso_edge.store.database import is_damage, open_for_writing, set_aside
from eso_edge.store.resume import left_unfinished
from eso_edge.store.rows import FILE_NAME, BoutRow, Message, Row, Span

MOST_UNWRITTEN_ROWS = 10_000


def _upsert(kind: type[Row]) -> str:
    changes = ", ".join(f"{name} = excluded.{name}" for name in kind.columns() if name not in kind.KEY)
    return (
        f"INSERT INTO {kind.TABLE} VALUES ({', '.join('?' * len(kind.columns()))}) "
        f"ON CONFLICT ({', '.join(kind.KEY)}) DO UPDATE SET {changes}"
    )


class Store:
    """No method raises for a fault of the card or the file: `error` tells of it until a commit works."""

    def __init__(
        self,
        data_dir: Path,
        models: dict[str, str],
        destinations: Sequence[str],
        stopping: Callable[[], bool],
    ) -> None:
        self._path, self._models, self._destinations = data_dir / FILE_NAME, models, destinations
        self._stopping = stopping
        self._connection: sqlite3.Connection | None = None
        self._inode = self.commits = 0
        self._rows: dict[tuple[object, ...], Row] = {}
        self._statements: list[tuple[str, Sequence[object]]] = []
        self.is_urgent = False
        self.error: str | None = None
        self._has_resumed = False

    @property
    def is_full(self) -> bool:
        return len(self._rows) + len(self._statements) >= MOST_UNWRITTEN_ROWS

    def put(self, row: Row, is_urgent: bool = False) -> None:
        """Add a row, or bring it up to date. One that is not urgent waits for the next commit."""
        key = (row.TABLE, *(getattr(row, name) for name in row.KEY))
        self._rows[key] = row
        self.is_urgent |= is_urgent
        if isinstance(row, BoutRow) and row.state != "open" and self._destinations:
            self.post("bout", row.facts())

    def post(self, kind: str, facts: dict[str, Any]) -> None:
        """Queue a message for every destination, in the same transaction as the rows."""
        body = json.dumps({"kind": kind, "id": facts["id"]} | facts, ensure_ascii=False)
        for destination in self._destinations:
            self._later("INSERT INTO outbox VALUES (?, ?, ?, ?, NULL)", destination, facts["id"], kind, body)

    def settle(self, message: Message, rejection: str | None) -> None:
        """Forget a message that has arrived. One that was rejected stays, out of the queue."""
        if rejection:
            change = "UPDATE outbox SET rejection = ? WHERE rowid = ? AND id = ?"
            self._later(change, rejection, message.number, message.id)
        else:
            self._later("DELETE FROM outbox WHERE rowid = ? AND id = ?", message.number, message.id)

    def requeue_rejected(self) -> None:
        self._later("UPDATE outbox SET rejection = NULL WHERE rejection IS NOT NULL")

    def _later(self, statement: str, *values: object) -> None:
        self._statements.append((statement, values))
        self.is_urgent = True

    def waiting(self, destination: str, most: int) -> list[Message]:
        query = "SELECT rowid, id, kind, body FROM outbox WHERE destination = ? AND rejection IS NULL"
        return [Message(*cells) for cells in self._select(f"{query} ORDER BY 1 LIMIT ?", destination, most)]

    def commit(self) -> bool:
        """Write all that waits, and only then report its bouts."""
        # Damage sets the file aside, so the second try has a new one.
        for _ in range(2):
            try:
                self._write()
            except (sqlite3.Error, OSError) as error:
                if not self._recover(error):
                    return False
            else:
                return True
        return False

    def _write(self) -> None:
        if self._connection and not (self._path.exists() and self._path.stat().st_ino == self._inode):
            log(f"{self._path} was removed or replaced; opening it again")
            self.close()
        is_fresh = self._connection is None
        if self._connection is None:
            self._connection = open_for_writing(self._path, self._stopping)
            self._inode = self._path.stat().st_ino
        if not self._has_resumed:
            self._resume(self._connection)
        with self._connection as transaction:
            if is_fresh or self.error:
                transaction.executemany("INSERT OR IGNORE INTO models VALUES (?, ?)", self._models.items())
            for row in self._rows.values():
                transaction.execute(_upsert(type(row)), row.values())
            for statement, values in self._statements:
                transaction.execute(statement, values)
        if self.error:
            log("the database can be written again")
        for row in self._rows.values():
            if isinstance(row, BoutRow) and row.state != "open":
                report = "bout {id} {start_time} {label}, {duration_s:g} s, probability {max_probability:.2f}"
                log(report.format_map(row.facts()))
        self.commits += 1
        self._rows.clear()
        self._statements.clear()
        self.error, self.is_urgent = None, False

    def _resume(self, connection: sqlite3.Connection) -> None:
        """Put what the last run left unfinished before all that waits."""
        first_span = next((row for row in self._rows.values() if isinstance(row, Span)), None)
        unfinished = left_unfinished(connection, first_span)
        rows, statements = self._rows, self._statements
        self._rows, self._statements, self._has_resumed = {}, [], True
        for row in unfinished:
            self.put(row)
        self._rows |= rows
        self._statements += statements

    def _recover(self, error: Exception) -> bool:
        if is_damage(error):
            log(f"{self._path} is damaged ({error}); it is set aside, and a new one begins")
            try:
                if self._connection:
                    set_aside(self._path)
                return True
            except OSError as second_error:
                error = second_error
            finally:
                self.close()
        if not self.error and not self._stopping():
            log(f"cannot write {self._path}: {describe(error)}")
        self.error = describe(error)
        return False

    def _select(self, query: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(query, values).fetchall() if self._connection else []
        except sqlite3.Error as error:
            self._recover(error)
            return []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
