"""What a data folder holds of one recorder, before it is known at which site that stood."""

from dataclasses import dataclass
from datetime import tzinfo
from enum import Enum

from eso_edge_survey.bouts import Bouts
from eso_edge_survey.intervals import Integers


class Timing(Enum):
    """What a source's times mean."""

    UTC = "utc"
    WALL_CLOCK = "wall clock"
    """What the recorder's clock showed, in a zone that its files do not state."""
    UNKNOWN = "unknown"
    """Only the durations mean anything."""


@dataclass(frozen=True, kw_only=True)
class SurveySource:
    """A card, or the recordings of one recorder in one folder of an archive."""

    recorder: str
    """Its name or serial number. Empty if the recordings do not say."""
    folder: str
    """The whole path of the card, or of the recordings' folder."""
    subfolder: str
    """The part of that path below the archive."""
    name: str
    """What messages call it."""
    default_site: str
    microphone: str | None
    """Sources that share this are of one microphone, so a moment that several of them hold counts once.

    None if the recordings name no recorder. Those that overlap may be of several, and so they add up.
    """
    timing: Timing
    zone: tzinfo | None
    """The local zone, if the data folder knows it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Spans:
    """Stretches of a source's own time, which may overlap."""

    starts_ms: Integers
    ends_ms: Integers
    recording_starts_ms: Integers
    """A clock is read once for a recording, so the zone's offset at that moment holds throughout it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Heard:
    """A source's effort and bouts for one label."""

    source: SurveySource
    label: str
    listening: Spans
    faults: Spans
    """Dead audio, and the gaps that a recorder did not plan."""
    bouts: Bouts
    bout_recording_starts_ms: Integers
