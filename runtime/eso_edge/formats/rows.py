"""What every format is given, and the columns that they share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path

from eso_edge.core.bouts import Bout
from eso_edge.times import iso_time

COLUMNS = (
    *("file", "start_s", "end_s", "start_time", "label", "windows"),
    *("max_probability", "mean_probability", "recorder", "channel", "model"),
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

    def time_at(self, offset_s: float) -> datetime | None:
        """In UTC where the zone is known, since a clock on summer time can jump within a recording."""
        start = self.start_time
        if start is None:
            return None
        return (start.astimezone(timezone.utc) if start.tzinfo else start) + timedelta(seconds=offset_s)


@dataclass(frozen=True, slots=True)
class Detection:
    bout: Bout
    label: str
    model: str
    band_hz: tuple[float, float]
    """The range that the model hears: the height of the box in an annotation tool."""
    extra: Mapping[str, object] = field(default_factory=dict)

    def band_within(self, source: Source) -> tuple[float, float]:
        low_hz, high_hz = (round(min(edge, source.rate_hz / 2), 1) for edge in self.band_hz)
        return (low_hz if low_hz < high_hz else 0.0), high_hz


DetectionsBySource = Iterable[tuple[Source, Iterable[Detection]]]


def scored_channel(chosen: int | None, channels: int) -> int | None:
    """The channel that results name. None is the mean of several."""
    return chosen or (1 if channels == 1 else None)


def channel_name(channel: int | None) -> int | str:
    return channel or "mean"


def plain_seconds(seconds: float) -> float:
    """To the microsecond, and without `.0`."""
    rounded = round(float(seconds), 6)
    return int(rounded) if rounded.is_integer() else rounded


def row(source: Source, detection: Detection, extra_columns: Sequence[str]) -> dict[str, object]:
    bout = detection.bout
    cells = (
        *(source.file, plain_seconds(bout.start_s), plain_seconds(bout.end_s)),
        *(iso_time(source.time_at(bout.start_s)), detection.label, bout.windows),
        *(round(bout.max_probability, 4), round(bout.mean_probability, 4)),
        *(source.recorder, channel_name(source.channel), detection.model),
    )
    return dict(zip(COLUMNS, cells, strict=True)) | {name: detection.extra[name] for name in extra_columns}


def end_to_end(findings: DetectionsBySource) -> Iterator[tuple[float, Source, Iterable[Detection]]]:
    """Each source with the total length of those before it, whether they had bouts or not."""
    offset_s = 0.0
    for source, detections in findings:
        yield offset_s, source, detections
        offset_s += source.duration_s


def one_line(text: str) -> str:
    """For formats that have no way to quote a tab, a line end or a control character."""
    return "".join(character if character.isprintable() else " " for character in text)
