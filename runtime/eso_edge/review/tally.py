"""Count the verdicts in each stratum, and decide which of them may stand for unreviewed bouts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eso_edge.confidence import Counts
from eso_edge.review.strata import Indices, Strata
from eso_edge.store.verdicts import Chosen, Verdict, Verdicts

Mask = NDArray[np.bool_]


class Marks:
    """The verdicts on some bouts, as one array for each fact."""

    def __init__(self, strata: Strata, verdicts: Verdicts) -> None:
        has_row = np.fromiter(map(verdicts.by_id.__contains__, strata.ids), bool, len(strata.ids))
        indices = np.flatnonzero(has_row)
        rows = [verdicts.by_id[strata.ids[index]] for index in indices.tolist()]

        def mask(values: list[bool]) -> Mask:
            is_set = np.zeros(len(strata.ids), dtype=bool)
            is_set[indices] = values
            return is_set

        self.is_yes = mask([row.verdict is Verdict.YES for row in rows])
        self.is_no = mask([row.verdict is Verdict.NO for row in rows])
        self.is_unsure = mask([row.verdict is Verdict.UNSURE for row in rows])
        self.was_drawn = mask([row.chosen is Chosen.SAMPLE for row in rows])
        self.was_typed = mask([row.chosen is Chosen.TYPED for row in rows])
        self.is_decided: Mask = self.is_yes | self.is_no
        self.is_reviewed: Mask = self.is_decided | self.is_unsure


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Numbers of bouts in each stratum. Those marked unsure are in none of them."""

    sizes: Counts
    """The bouts for which the sample stands."""
    sampled: Counts
    true: Counts
    out_of_reach: Counts
    """The bouts for which no sample stands."""
    takes_typed_for_random: bool


def count_sample(strata: Strata, marks: Marks, has_audio: Callable[[int], bool]) -> Tally:
    """The sample is what the review page drew. Where it drew nothing, typed verdicts take its place."""
    is_typed = bool(marks.was_typed.any() and not marks.was_drawn.any() and not marks.is_reviewed.all())
    # People often work down a sorted table, which says nothing about the scores below where they stopped.
    lowest_score = strata.scores[marks.was_typed].min() if is_typed else -np.inf
    sizes, sampled, true, out_of_reach = np.zeros((4, len(strata.members)))
    for stratum, members in enumerate(strata.members):
        if marks.is_reviewed[members].all():
            sample = members
        elif is_typed:
            sample = members[marks.was_typed[members]]
        else:
            sample = _unbroken_sample(members, marks, has_audio)
        counted = members[~marks.is_unsure[members]]
        if len(sample) < len(members):
            out_of_reach[stratum] = np.count_nonzero(strata.scores[counted] < lowest_score)
        sizes[stratum] = len(counted) - out_of_reach[stratum]
        sampled[stratum] = np.count_nonzero(marks.is_decided[sample])
        true[stratum] = np.count_nonzero(marks.is_yes[sample])
    if is_typed:
        _share_out_empty_strata(strata, sizes, sampled)
    return Tally(
        sizes=sizes, sampled=sampled, true=true, out_of_reach=out_of_reach, takes_typed_for_random=is_typed
    )


def _unbroken_sample(members: Indices, marks: Marks, has_audio: Callable[[int], bool]) -> Indices:
    """A stratum's bouts in their random order, up to the first that could be reviewed and is not.

    Verdicts past that one were chosen some other way: best first, under a filter, or before more
    recordings were added. They are used once the sample reaches them.
    """
    is_reviewed = marks.is_reviewed[members]
    drawn_places = np.flatnonzero(marks.was_drawn[members])
    if not len(drawn_places):
        return members[:0]
    for place in np.flatnonzero(~is_reviewed):
        if place > drawn_places[-1] or has_audio(int(members[place])):
            return members[:place]
    return members


def _share_out_empty_strata(strata: Strata, sizes: Counts, sampled: Counts) -> None:
    """Let a band's sample stand for strata that typed verdicts missed, unless they missed a whole site."""
    site_was_sampled = np.isin(strata.site_groups, strata.site_groups[sampled > 0])
    for band in range(len(strata.band_edges)):
        has_sample = (strata.bands == band) & (sampled > 0)
        was_missed = (strata.bands == band) & (sampled == 0) & site_was_sampled
        if has_sample.any():
            sizes[has_sample] *= 1 + sizes[was_missed].sum() / sizes[has_sample].sum()
            sizes[was_missed] = 0
