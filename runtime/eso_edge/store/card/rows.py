"""A class for the rows of each table. Times are seconds since 1970, in UTC."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, TypeVar

from eso_edge.store.records import Cause, count_calls
from eso_edge.times import utc_text

_DECIMALS = 4


RowType = TypeVar("RowType", bound="TimedRow")


class TimedRow:
    """What bouts, spans of effort and footprints have in common. Each is a frozen dataclass."""

    __slots__ = ()

    TABLE: ClassVar[str]
    KEY: ClassVar[tuple[str, ...]]
    """The columns that no two rows of one database share."""

    start_utc: float
    duration_s: float
    recorder: str
    clock_synced: bool
    uncorrected_utc: float | None
    """The start that it had before the clock was set. None if it was never moved."""

    @property
    def end_utc(self) -> float:
        return self.start_utc + self.duration_s

    @property
    def original_utc(self) -> float:
        """The start with which it was first written, which is the same in every copy of the folder."""
        return self.start_utc if self.uncorrected_utc is None else self.uncorrected_utc

    @property
    def clock_corrected_s(self) -> float:
        """How far it has been moved, because the clock was set."""
        if self.uncorrected_utc is None:
            return 0.0
        return round(self.start_utc - self.uncorrected_utc, 3)

    def corrected(self: RowType, step_s: float) -> RowType:
        """The row after the clock has jumped by `step_s`. One from a synchronised clock was right."""
        if self.clock_synced:
            return self
        changes = {"start_utc": self.start_utc + step_s, "uncorrected_utc": self.original_utc}
        return replace(self, **changes)  # type: ignore[type-var]

    @classmethod
    @cache
    def columns(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))  # type: ignore[arg-type]

    @classmethod
    def public_columns(cls) -> list[str]:
        """The keys of `facts`."""
        plain = [name for name in cls.columns() if name not in ("start_utc", "uncorrected_utc")]
        return ["start_time", "end_time", *plain, "clock_corrected_s"]

    @classmethod
    @cache
    def _cell_getter(cls) -> Callable[[Any], tuple[Any, ...]]:
        return attrgetter(*cls.columns())

    def values(self) -> tuple[Any, ...]:
        """The cells for the database, in the order of `columns`."""
        return self._cell_getter()(self)

    def facts(self) -> dict[str, Any]:
        """The cells for JSON and tables: ISO times, true and false, and no more digits than mean anything."""
        facts: dict[str, Any] = {"start_time": utc_text(self.start_utc), "end_time": utc_text(self.end_utc)}
        for name, value in zip(self.columns(), self.values(), strict=True):
            facts[name] = _plain(value)
        del facts["start_utc"], facts["uncorrected_utc"]
        facts["clock_synced"] = bool(self.clock_synced)
        facts["clock_corrected_s"] = self.clock_corrected_s
        return facts


def _plain(value: object) -> object:
    if isinstance(value, float):
        return round(value, _DECIMALS)
    if isinstance(value, Cause):
        return value.value
    return value


@dataclass(frozen=True, slots=True)
class BoutRow(TimedRow):
    """One bout, and where its clip is."""

    TABLE = "bouts"
    KEY = ("start_utc", "id")

    start_utc: float
    id: str
    duration_s: float
    windows: int
    max_probability: float
    mean_probability: float
    label: str
    model: str
    recorder: str
    channel: int | None
    """None is the mean of several."""
    clock_synced: bool
    state: str
    """open, closed, or interrupted by a crash or a power failure."""
    stream_s: float
    """From the start of the unbroken audio: what replay would give as start_s."""
    clip: str | None
    """Its path in the clips folder. The file may have been deleted to make room."""
    clip_start_s: float | None
    uncorrected_utc: float | None = None
    calls_json: str | None = None
    peak_s: float | None = None
    checked: bool | None = None
    """Whether a teacher checked all of it. None without a second opinion."""

    def facts(self) -> dict[str, Any]:
        """They give only the number of its calls, so that a message stays small."""
        facts = TimedRow.facts(self)
        del facts["calls_json"], facts["peak_s"], facts["checked"]
        if self.calls_json is not None:
            facts["calls"] = count_calls(self.calls_json)
        if self.checked is not None:
            facts["checked"] = bool(self.checked)
        return facts


@dataclass(frozen=True, slots=True)
class Span(TimedRow):
    """A stretch of time in which the recorder listened, or did not for one cause."""

    TABLE = "effort"
    KEY = ("start_utc", "id")

    start_utc: float
    id: str
    duration_s: float
    cause: str
    detail: str
    recorder: str
    clock_synced: bool
    uncorrected_utc: float | None = None


@dataclass(frozen=True, slots=True)
class Footprint(TimedRow):
    """What the recorder used in one interval."""

    TABLE = "footprint"
    KEY = ("start_utc",)

    start_utc: float
    duration_s: float
    recorder: str
    cpu_percent: float
    resident_mb: float
    temperature_c: float | None
    throttling: str | None
    """The causes; empty for none, None where unknown."""
    energy_j: float | None
    meter: str
    free_mb: float | None
    clock_synced: bool
    uncorrected_utc: float | None = None

    @property
    def power_w(self) -> float | None:
        return None if self.energy_j is None else self.energy_j / self.duration_s


TIMED_ROW_CLASSES: tuple[type[TimedRow], ...] = (BoutRow, Span, Footprint)


@dataclass(frozen=True, slots=True)
class Message:
    """A bout or heartbeat that waits in the outbox."""

    number: int
    """Its place in the queue."""
    id: str
    kind: str
    body: str


@dataclass(frozen=True, slots=True)
class OutboxCounts:
    """How many messages one destination has yet to get."""

    waiting: int
    rejected: int
