"""What MAP@5 would have been with another new-individual threshold.

A table lists only the best few proposals. Lowering the threshold can bring an individual that is
not listed into the last place, so there the result is a range.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eso_edge_identify.proposals import NEW_INDIVIDUAL, SCORED_RANKS, Predictions, Proposal

_THRESHOLDS = [hundredths / 100 for hundredths in range(101)]
# Another program's rounding can carry a cosine just past 1.
_MAXIMUM_COSINE = 1.001


class ThresholdMap(NamedTuple):
    """MAP with as many proposals an image as the table has. The ends are equal where it is known."""

    threshold: float
    map_least: float
    map_most: float


def allows_other_thresholds(rankings: Iterable[Sequence[Proposal]]) -> bool:
    """Whether there are proposals, and each image's have ranks 1, 2, 3... with falling cosine scores."""
    filled = [proposals for proposals in rankings if proposals]
    return len(filled) > 0 and all(_is_ranked_by_score(proposals) for proposals in filled)


def map_by_threshold(predictions: Predictions, true_ids: Mapping[str, str]) -> list[ThresholdMap]:
    """MAP at thresholds from 0 to 1, or nothing if the predictions do not allow other thresholds."""
    images = [image for image in true_ids if predictions.get(image)]
    if not allows_other_thresholds(predictions[image] for image in images):
        return []

    # For each image, the known individuals that it lists, with new_individual taken out.
    known_scores = np.full((SCORED_RANKS, len(images)), -np.inf)
    true_rank = np.empty(len(images))
    places = np.empty(len(images))
    lowest_score = np.empty(len(images))
    for index, image in enumerate(images):
        proposals = predictions[image]
        known = [proposal for proposal in proposals if proposal.predicted_id != NEW_INDIVIDUAL][:SCORED_RANKS]
        known_scores[: len(known), index] = [proposal.score for proposal in known]
        true_rank[index] = _place_of(true_ids[image], known)
        places[index] = min(len(proposals), SCORED_RANKS)
        lowest_score[index] = proposals[-1].score
    is_new = np.array([true_ids[image] == NEW_INDIVIDUAL for image in images])

    curve = []
    for threshold in _THRESHOLDS:
        new_rank = 1 + (known_scores > threshold).sum(axis=0)
        rank_if_known = np.where(true_rank >= new_rank, true_rank + 1, true_rank)
        rank = np.where(is_new, new_rank, rank_if_known)
        precision = np.where(rank <= places, 1 / rank, 0)
        # The place that new_individual takes may belong to an unlisted individual, perhaps the true one.
        is_unsure = (threshold < lowest_score) & (new_rank <= places) & np.isinf(true_rank)
        point = ThresholdMap(
            threshold=threshold,
            map_least=float(np.where(is_unsure, 0, precision).sum()) / len(true_ids),
            map_most=float(np.where(is_unsure, 1 / new_rank, precision).sum()) / len(true_ids),
        )
        curve.append(point)
    return curve


def _place_of(individual_id: str, proposals: Sequence[Proposal]) -> float:
    """Counted from 1, and infinite for an ID that is not proposed."""
    for place, proposal in enumerate(proposals, start=1):
        if proposal.predicted_id == individual_id:
            return place
    return math.inf


def _is_ranked_by_score(proposals: Sequence[Proposal]) -> bool:
    scores = [proposal.score for proposal in proposals if proposal.score is not None]
    if len(scores) != proposals[-1].rank:
        return False
    are_cosines = all(abs(score) <= _MAXIMUM_COSINE for score in scores)
    return are_cosines and all(higher >= lower for higher, lower in pairwise(scores))
