"""The queue of messages that their receivers have yet to confirm."""

import json
import sqlite3
from typing import Any

from eso_edge.store.card.rows import BoutRow, Message

ADD = "INSERT INTO outbox (destination, id, kind, body) VALUES (?, ?, ?, ?)"
DELETE = "DELETE FROM outbox WHERE rowid = ? AND id = ?"
REJECT = "UPDATE outbox SET rejection = ? WHERE rowid = ? AND id = ?"
REQUEUE_REJECTED = "UPDATE outbox SET rejection = NULL WHERE rejection IS NOT NULL"


def message_body(kind: str, facts: dict[str, Any]) -> str:
    return json.dumps({"kind": kind, "id": facts["id"], **facts}, ensure_ascii=False)


def waiting_messages(
    connection: sqlite3.Connection, destination: str, limit: int, after_number: int
) -> list[Message]:
    query = """
        SELECT rowid, id, kind, body FROM outbox
        WHERE destination = ? AND rejection IS NULL AND rowid > ?
        ORDER BY rowid LIMIT ?"""
    return [Message(*cells) for cells in connection.execute(query, [destination, after_number, limit])]


def rewrite_bout_messages(connection: sqlite3.Connection, clock_period: int) -> None:
    """Give the queued messages of these bouts the times that the bouts have now."""
    columns = ", ".join(f"bouts.{name}" for name in BoutRow.columns())
    query = f"SELECT outbox.rowid, {columns} FROM bouts JOIN outbox USING (id) WHERE clock_period = ?"
    if not connection.execute("SELECT 1 FROM outbox WHERE kind = 'bout' LIMIT 1").fetchone():
        return
    for number, *cells in connection.execute(query, [clock_period]):
        body = message_body("bout", BoutRow(*cells).facts())
        connection.execute("UPDATE outbox SET body = ? WHERE rowid = ?", [body, number])
