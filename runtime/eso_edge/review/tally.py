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
        index_by_id = strata.index_by_id
        # A copy, since another thread may add a verdict meanwhile.
        rows = [row for row in list(verdicts.by_id.values()) if row.id in index_by_id]
        indices = np.array([index_by_id[row.id] for row in rows], np.intp)

        def mask(values: list[bool]) -> Mask:
            is_set = np.zeros(len(strata.ids), dtype=bool)
            is_set[indices] = values
            return is_set

        self.is_yes = mask([row.verdict is Verdict.YES for row in rows])
        self.is_no = mask([row.verdict is Verdict.NO for row in rows])
        self.is_unsure = mask([row.verdict is Verdict.UNSURE for row in rows])
        self.was_drawn = mask([row.chosen is Chosen.SAMPLE for row in rows])
        self.is_decided: Mask = self.is_yes | self.is_no
        self.is_reviewed: Mask = self.is_decided | self.is_unsure


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Numbers of bouts in each stratum. Those marked unsure are in none of them."""

    sizes: Counts
    """The bouts for which the sample stands."""
    sampled: Counts
    true: Counts


def find_samples(strata: Strata, marks: Marks, has_audio: Callable[[int], bool]) -> list[Indices]:
    """For each stratum, the reviewed bouts that stand for it: all of it, or what the review page drew."""
    return [_unbroken_sample(members, marks, has_audio) for members in strata.members]


def count_samples(strata: Strata, marks: Marks, samples: list[Indices]) -> Tally:
    def count(is_counted: Mask, groups: list[Indices]) -> Counts:
        return np.array([np.count_nonzero(is_counted[bouts]) for bouts in groups], np.float64)

    return Tally(
        sizes=strata.sizes - count(marks.is_unsure, strata.members),
        sampled=count(marks.is_decided, samples),
        true=count(marks.is_yes, samples),
    )


def _unbroken_sample(members: Indices, marks: Marks, has_audio: Callable[[int], bool]) -> Indices:
    """A stratum's bouts in their random order, up to the first that could be reviewed and is not.

    Verdicts past that one were chosen some other way: typed, best first, under a filter, or before more
    recordings were added. They are used once the sample reaches them.
    """
    is_reviewed = marks.is_reviewed[members]
    if is_reviewed.all():
        return members
    drawn_places = np.flatnonzero(marks.was_drawn[members])
    if not len(drawn_places):
        return members[:0]
    for place in np.flatnonzero(~is_reviewed):
        if place > drawn_places[-1] or has_audio(int(members[place])):
            return members[:place]
    return members
