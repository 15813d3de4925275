"""Move the rows that were timed by a wrong clock, once the clock has been set."""

import math
import os
import sqlite3
from dataclasses import dataclass, field

from eso_edge.store.card.outbox import rewrite_bout_messages
from eso_edge.store.card.rows import TIMED_ROW_CLASSES


def _random_number() -> int:
    return int.from_bytes(os.urandom(5), "big")


@dataclass
class ClockPeriod:
    """The rows that one run has timed by an unsynchronised clock, which are all wrong by the same amount.

    They carry its number, since times cannot tell them apart: a board without a real-time clock may
    start every run at the same moment.
    """

    number: int = field(default_factory=_random_number)
    earliest_utc: float = math.inf
    """No row of the period starts before this, which spares a search of the whole table."""


@dataclass(frozen=True)
class ClockCorrection:
    """A move of one period's rows in the database. It matches `TimedRow.corrected`."""

    period_number: int
    earliest_utc: float
    step_s: float

    def apply(self, connection: sqlite3.Connection) -> None:
        for row_class in TIMED_ROW_CLASSES:
            # A footprint's start is its whole key. One that would land on another stays where it is.
            statement = f"""
                UPDATE OR IGNORE {row_class.TABLE}
                SET uncorrected_utc = coalesce(uncorrected_utc, start_utc), start_utc = start_utc + ?
                WHERE clock_period = ? AND start_utc >= ?"""
            connection.execute(statement, [self.step_s, self.period_number, self.earliest_utc])
        rewrite_bout_messages(connection, self.period_number)
