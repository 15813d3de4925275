"""What `replay` hands to a data folder for each recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eso_edge.core.bouts import Bout
from eso_edge.store.records import Cause, StoredModel


@dataclass(frozen=True, slots=True)
class ArchivedRecording:
    """One file of an archive."""

    id: str
    archive: Path
    """An absolute path."""
    subfolder: str
    name: str
    recorder: str
    start_time: datetime | None
    rate_hz: int
    frames: int
    content: str
    opening: str
    """The two checksums by which it is recognised."""
    previous_id: str | None = None
    """The recording that it continues without a gap."""
    is_continued: bool = False
    """Whether this run has the recording that continues it."""
    timezone_name: str | None = None


@dataclass(frozen=True, slots=True)
class RecordingSpan:
    """A stretch of a recording that a model listened to, or could not for one cause."""

    start_s: float
    duration_s: float
    cause: Cause


@dataclass(frozen=True, slots=True)
class LabelReplay:
    """What one model made of one recording. Times count from the recording's start."""

    model: StoredModel
    channel: int | None
    bouts: Sequence[Bout]
    spans: Sequence[RecordingSpan]
