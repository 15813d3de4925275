"""The scores of one file, as scoring or a saved table hands them to the bout rules."""

from dataclasses import dataclass, field

from eso_edge.core.settings import Flags, Floats
from eso_edge.replay.headers import RecordingHeader


@dataclass(frozen=True, slots=True)
class ScoredRecording:
    """A file and the windows that start in it. One whose header has an `error` has none."""

    header: RecordingHeader
    frames: int = 0
    """The length that it turned out to have."""
    probabilities: list[Floats] = field(default_factory=list)
    """For each model, one for each second from `header.first_window_s` on. NaN where there is no score."""
    dead: list[Flags] = field(default_factory=list)
    dead_s: int | None = None
    """Unknown for a table of scores that does not say."""
    damage: str = ""
    """Why part of it could not be decoded."""
    series_frames: int = 0
    """The length of its series. For a long one, only as far as it is known yet."""


@dataclass(frozen=True, slots=True)
class StreamWindows:
    """The latest windows of a pipe that is still open. Its `ScoredRecording` will repeat them."""

    header: RecordingHeader
    probabilities: list[Floats]
