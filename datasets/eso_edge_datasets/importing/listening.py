"""Read a recording once, for the effort that it holds: its length, less its dead audio."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.core.intake import Intake
from eso_edge.core.settings import FeatureSettings, Gene
from eso_edge.errors import EsoEdgeError
from eso_edge.replay.recording import RecordingHeader
from eso_edge.spans import SpanSet
from eso_edge.store.archive.writer import RecordingSpan
from eso_edge.store.records import Cause

_BATCH_S = 4


@dataclass(frozen=True, kw_only=True)
class Listened:
    """What a recording turned out to hold. One whose `error` is set holds nothing."""

    header: RecordingHeader
    frames: int = 0
    dead: SpanSet
    """In seconds."""
    damage: str = ""
    error: str = ""

    @property
    def duration_s(self) -> float:
        return self.frames / self.header.rate_hz

    def spans(self) -> list[RecordingSpan]:
        """As in a replay, the last fraction of a second is neither effort nor a gap."""
        if self.duration_s < 1:
            return [RecordingSpan(0, self.duration_s, Cause.TOO_SHORT)]
        live = SpanSet.covering(0, int(self.duration_s)).without(self.dead)
        gap_cause = Cause.LOST if self.damage else Cause.DEAD
        spans = [RecordingSpan(span.start, len(span), Cause.LISTENING) for span in live.ranges()]
        return spans + [RecordingSpan(span.start, len(span), gap_cause) for span in self.dead.ranges()]


def listen_to(header: RecordingHeader) -> Listened:
    nothing = SpanSet.covering([], [])
    if header.error:
        return Listened(header=header, dead=nothing, error=header.error)
    rate_hz = header.rate_hz
    # The intake has the rule for dead audio. At the recording's own rate, it resamples nothing.
    settings = FeatureSettings(rate_hz, 1, 8, rate_hz, 1, 0, rate_hz / 2, (Gene(0, 1),))
    intake = Intake(settings, rate_hz, header.audio_format.bits, _BATCH_S)
    unused = np.empty(_BATCH_S * rate_hz + intake.overrun, np.float32)
    is_dead = bytearray()
    damage = ""

    def take(ready_seconds: Iterable[int]) -> None:
        for count in ready_seconds:
            is_dead.extend(intake.take(count, unused[: count * rate_hz + intake.overrun]).tobytes())

    try:
        with AudioFile(header.name) as audio:
            for start_s, end_s in audio.padding_s():
                intake.mark_padding(range(round(start_s * rate_hz), round(end_s * rate_hz)))
            for block in audio.blocks(_BATCH_S * rate_hz):
                take(intake.push(block, whole_batches=True))
    except DamagedAudioError as error:
        damage = str(error)
    except EsoEdgeError as error:
        return Listened(header=header, dead=nothing, error=str(error))
    take(intake.flush())
    dead_s = np.flatnonzero(np.frombuffer(is_dead, np.bool_))
    return Listened(
        header=header, frames=intake.length, dead=SpanSet.covering(dead_s, dead_s + 1), damage=damage
    )
