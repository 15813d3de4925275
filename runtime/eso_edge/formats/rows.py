"""What every format is given, and the columns that they share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path

from eso_edge.core.bouts import Bout
from eso_edge.core.calls import Call
from eso_edge.times import iso_time

COLUMNS = (
    "file",
    "start_s",
    "end_s",
    "start_time",
    "label",
    "windows",
    "max_probability",
    "mean_probability",
    "recorder",
    "channel",
    "model",
)
CALL_COLUMNS = (
    "file",
    "start_s",
    "end_s",
    "start_time",
    "label",
    "probability",
    "recorder",
    "channel",
    "model",
)


@dataclass(frozen=True, slots=True)
class Source:
    """A stretch of audio. Its bouts' times count from its start."""

    file: str
    duration_s: float
    rate_hz: int
    start_time: datetime | None = None
    recorder: str = ""
    channel: int | None = 1
    """Counted from 1. None is the mean of several."""
    path: Path | None = None
    shown_zone: tzinfo | None = None
    """The zone in which its times are written, if not UTC."""

    def time_at(self, offset_s: float) -> datetime | None:
        """In UTC where the zone is known, since a clock on summer time can jump within a recording."""
        start_time = self.start_time
        if start_time is None:
            return None
        if start_time.tzinfo:
            start_time = start_time.astimezone(timezone.utc)
        return start_time + timedelta(seconds=offset_s)


@dataclass(frozen=True, slots=True)
class Detection:
    """A bout or a single call, with what found it."""

    bout: Bout | Call
    label: str
    model: str
    band_hz: tuple[float, float]
    """The label's frequencies, or all that the model hears: the height of the box in an annotation tool."""
    extra: Mapping[str, object] = field(default_factory=dict)

    def band_within(self, source: Source) -> tuple[float, float]:
        """The part of the band that the source's rate can hold, or all that it holds if there is none."""
        nyquist_hz = source.rate_hz / 2
        low_hz = round(min(self.band_hz[0], nyquist_hz), 1)
        high_hz = round(min(self.band_hz[1], nyquist_hz), 1)
        if low_hz >= high_hz:
            low_hz = 0.0
        return low_hz, high_hz


DetectionsBySource = Iterable[tuple[Source, Iterable[Detection]]]
SourceWriter = Callable[[float, Source, Iterable[Detection]], None]
"""Takes a source's detections, after the total length of the sources before it."""


def scored_channel(chosen: int | None, channels: int) -> int | None:
    """The channel that results name. None is the mean of several."""
    if channels == 1:
        return 1
    return chosen


def channel_name(channel: int | None) -> int | str:
    return "mean" if channel is None else channel


def plain_seconds(seconds: float) -> float:
    """To the microsecond, and without `.0`."""
    rounded = round(float(seconds), 6)
    return int(rounded) if rounded.is_integer() else rounded


def row(source: Source, detection: Detection, columns: Sequence[str]) -> dict[str, object]:
    """A detection's cells: those of `COLUMNS` or `CALL_COLUMNS`, and any extra ones."""
    found = detection.bout
    cells: dict[str, object] = {
        "file": source.file,
        "start_s": plain_seconds(found.start_s),
        "end_s": plain_seconds(found.end_s),
        "start_time": iso_time(source.time_at(found.start_s), source.shown_zone),
        "label": detection.label,
        "recorder": source.recorder,
        "channel": channel_name(source.channel),
        "model": detection.model,
        **detection.extra,
    }
    if isinstance(found, Call):
        cells["probability"] = round(found.probability, 4)
    else:
        cells["windows"] = found.windows
        cells["max_probability"] = round(found.max_probability, 4)
        cells["mean_probability"] = round(found.mean_probability, 4)
    return {column: cells[column] for column in columns}


def one_line(text: str) -> str:
    """For formats that have no way to quote a tab, a line end or a control character."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)
