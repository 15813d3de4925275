"""Estimate the share of calls that the model misses, from a sample of the audio outside its bouts.

Calls are counted in stretches of `STRETCH_S`. The missed ones are estimated from the stretches that were
checked, and the found ones from the length of the bouts and the sample that gives their precision.
"""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from eso_edge.confidence import wilson_interval
from eso_edge.review.outside import STRETCH_MS, STRETCH_S, OutsideAudio, checked_stretches
from eso_edge.review.precision import PrecisionCurve
from eso_edge.review.strata import Strata
from eso_edge.store.bout_audio import has_audio
from eso_edge.store.records import REPLACED, Selection
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, Verdicts


@dataclass(frozen=True, kw_only=True)
class MissedCalls:
    """The share of the stretches with a call that no bout holds, with its 95 % interval."""

    checked: int
    """The stretches outside the bouts that have a yes or a no, and are in the sample."""
    with_call: int
    share: float | None = None
    """None until there are such stretches, and the sample of bouts tells how many of those are true."""
    low: float = 0.0
    high: float = 1.0

    def sentence(self) -> str:
        stretches = "stretch" if self.checked == 1 else "stretches"
        checked = (
            f"Of {self.checked:,} random {stretches} of {STRETCH_S} s outside the bouts, "
            f"{self.with_call:,} held a call"
        )
        if self.share is None:
            return f"{checked}."
        return (
            f"{checked}, so the detector missed an estimated {100 * self.share:.0f} % of all stretches with "
            f"a call (95 % interval {np.floor(100 * self.low):.0f} to {np.ceil(100 * self.high):.0f} %)."
        )


def estimate_missed_calls(study: Study, label: str) -> MissedCalls | None:
    """For all the label's bouts, at any score. None if no stretch of the present sample has been checked."""
    verdicts = study.verdicts()
    if not checked_stretches(verdicts, label):
        return None
    bouts = [bout for bout in study.bouts(Selection(label=label)) if bout.state != REPLACED]
    strata = Strata(
        [bout.id for bout in bouts], [bout.score for bout in bouts], [bout.place.site for bout in bouts]
    )
    curve = PrecisionCurve(strata, verdicts, lambda index: has_audio(bouts[index]))
    missed = missed_calls(OutsideAudio(study, label, bouts), verdicts, curve)
    return missed if missed.checked else None


def missed_calls(outside: OutsideAudio, verdicts: Verdicts, curve: PrecisionCurve) -> MissedCalls:
    """`curve` must be about the same bouts as `outside`, in the same order.

    Only an unbroken run from the start of the random order counts, so that none is left out for being hard.
    """
    rows = (verdicts.on_stretches.get(stretch.id) for stretch in outside.in_random_order(verdicts))
    sample = [row.verdict for row in takewhile(bool, rows) if row]
    with_call = sample.count(Verdict.YES)
    checked = with_call + sample.count(Verdict.NO)
    in_each_bout = outside.stretches_in_bouts
    true_share = curve.true_share_of(in_each_bout) if checked else None
    if true_share is None or true_share.estimate is None:
        return MissedCalls(checked=checked, with_call=with_call)

    def share(with_call_outside: float, true_in_bouts: float) -> float:
        found = true_in_bouts * in_each_bout.sum()
        # Audio that false bouts hide is taken to hold calls as often as the rest.
        missed = with_call_outside * max(0.0, outside.listened.length / STRETCH_MS - found)
        return float(missed / (missed + found)) if missed else 0.0

    low, high = wilson_interval(with_call / checked, checked)
    return MissedCalls(
        checked=checked,
        with_call=with_call,
        share=share(with_call / checked, true_share.estimate),
        low=share(low, true_share.high),
        high=share(high, true_share.low),
    )
