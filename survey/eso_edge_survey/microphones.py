"""Gather what one site's microphones heard. Their effort and bouts add up, but each one's count once."""

from dataclasses import dataclass, field

from eso_edge_survey.bouts import Bouts, each_call_once
from eso_edge_survey.intervals import Integers, Intervals


def listening_sets(microphone: str | None, starts_ms: Integers, ends_ms: Integers) -> list[Intervals]:
    """One set for a known microphone. Otherwise, as many as there are recordings at one time."""
    if microphone is None:
        return Intervals.layers(starts_ms, ends_ms)
    return [Intervals.covering(starts_ms, ends_ms)]


@dataclass
class MicrophoneParts:
    """The pieces of one microphone's record, or of all the recordings that name no recorder."""

    is_one_microphone: bool
    listening: list[Intervals] = field(default_factory=list)
    faults: list[Intervals] = field(default_factory=list)
    bouts: list[Bouts] = field(default_factory=list)

    def effort(self) -> list[Intervals]:
        return [Intervals.union(self.listening)] if self.is_one_microphone else self.listening

    def fault_ms(self) -> int:
        if self.is_one_microphone:
            return Intervals.union(self.faults).without(Intervals.union(self.listening)).total_ms
        return sum(faults.total_ms for faults in self.faults)

    def counted_bouts(self) -> Bouts:
        bouts = Bouts.joined(self.bouts)
        return each_call_once(bouts) if self.is_one_microphone else bouts
