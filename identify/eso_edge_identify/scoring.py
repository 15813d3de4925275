"""Score predictions: MAP@5 and top-1 accuracy, overall, by species and by new-individual threshold.

A table lists only the best few proposals. Lowering the threshold can bring an individual that is
not listed into the last place, so there the result is a range.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eso_edge.confidence import interval, resampled_sums
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_identify.proposals import NEW_INDIVIDUAL, SCORED_RANKS, Predictions, Proposal
from eso_edge_identify.spelling import (
    look_up_images,
    lost_zeros,
    possible_originals,
    visible_id,
    visible_text,
)

_THRESHOLDS = [hundredths / 100 for hundredths in range(101)]
# Another program's rounding can carry a cosine just past 1.
_MAXIMUM_COSINE = 1.001

UNKNOWN_SPECIES = "unknown"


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


class ImageScore(NamedTuple):
    """One test image's result. `rank` is that of the true ID, or None if it is not in the first five."""

    image: str
    species: str
    individual_id: str
    top_id: str
    rank: int | None
    precision: float


class GroupScore(NamedTuple):
    """The result of a group of images. `interval` is MAP's 95 % interval, or None for one individual."""

    images: int
    map: float
    top1_accuracy: float
    interval: tuple[float, float] | None


class ChangedId(NamedTuple):
    """An ID that a spreadsheet changed, its possible originals, and how many test images it touches."""

    found: str
    originals: list[str]
    restored: bool
    true_images: int
    proposals: int


@dataclass(frozen=True)
class IdScores:
    """Everything that `score_ids` finds. Species come best first."""

    overall: GroupScore
    by_image: list[ImageScore]
    by_species: dict[str, GroupScore]
    by_threshold: list[ThresholdMap]
    changed_ids: list[ChangedId]

    @property
    def map(self) -> float:
        return self.overall.map


def score_ids(
    predictions: Predictions,
    ids: Mapping[str, str],
    species: Mapping[str, str] | None = None,
    *,
    test_images: Collection[str] | None = None,
    restore: bool = True,
    source: str = "ids",
) -> IdScores:
    """Score the test images, which by default are those with predictions. Any without score 0.

    `ids` and `species` are by image name, and `source` names them in messages. With `restore`, IDs
    that a spreadsheet rounded are put back where exactly one intact ID fits.

    >>> score_ids({"q.jpg": [Proposal(1, "B"), Proposal(2, "A")]}, {"q.jpg": "A"}).map
    0.5
    """
    images = list(dict.fromkeys(predictions if test_images is None else test_images))
    true_ids = _true_ids(images, ids, source)
    proposals_by_name = {
        visible_text(image): [_with_id(each, visible_id(str(each.predicted_id))) for each in proposals]
        for image, proposals in predictions.items()
    }
    proposed = {image: proposals_by_name.get(visible_text(image), []) for image in images}

    changed_ids = _changed_ids(ids, proposals_by_name, true_ids, proposed, restore)
    original_ids = {changed.found: changed.originals[0] for changed in changed_ids if changed.restored}
    for image in images:
        true_ids[image] = original_ids.get(true_ids[image], true_ids[image])
        proposed[image] = [
            _with_id(each, original_ids.get(each.predicted_id, each.predicted_id)) for each in proposed[image]
        ]

    by_image = [
        _score_image(image, visible_text(image_species), true_ids[image], proposed[image])
        for image, image_species in zip(images, look_up_images(images, species or {}), strict=True)
    ]
    return IdScores(
        overall=_score_group(by_image),
        by_image=by_image,
        by_species=_score_each_species(by_image),
        by_threshold=map_by_threshold(proposed, true_ids),
        changed_ids=changed_ids,
    )


def _true_ids(images: list[str], ids: Mapping[str, str], source: str) -> dict[str, str]:
    if not images:
        raise EsoEdgeError(f"{source}: there are no test images to score")
    true_ids = dict(zip(images, map(visible_id, look_up_images(images, ids)), strict=True))
    without_id = [image for image in images if not true_ids[image]]
    if without_id:
        raise EsoEdgeError(f"{source}: test images without an ID: {some_of(without_id)}")
    return true_ids


def _with_id(proposal: Proposal, predicted_id: str) -> Proposal:
    if predicted_id == proposal.predicted_id:
        return proposal
    return proposal._replace(predicted_id=predicted_id)


def _changed_ids(
    all_ids: Mapping[str, str],
    all_predictions: Predictions,
    test_ids: Mapping[str, str],
    test_predictions: Predictions,
    restore: bool,
) -> list[ChangedId]:
    """Originals are sought in the whole of both tables, but only the test images are counted."""
    listed_ids = {visible_id(text) for text in set(all_ids.values()) if isinstance(text, str)}
    predicted_ids = set(_count_proposed_ids(all_predictions))
    image_counts = Counter(test_ids.values())
    proposal_counts = _count_proposed_ids(test_predictions)

    def changed_id(found: str, originals: list[str], restored: bool) -> ChangedId:
        return ChangedId(
            found=found,
            originals=originals,
            restored=restored,
            true_images=image_counts[found],
            proposals=proposal_counts[found],
        )

    changed = []
    for rounded, originals in possible_originals(listed_ids | predicted_ids).items():
        changed.append(changed_id(rounded, originals, restored=restore and len(originals) == 1))
    # 007 and 7 can be two animals, so these are only reported.
    for short, padded in lost_zeros(listed_ids, predicted_ids).items():
        changed.append(changed_id(short, [padded], restored=False))
    return changed


def _count_proposed_ids(predictions: Predictions) -> Counter[str]:
    return Counter(proposal.predicted_id for proposals in predictions.values() for proposal in proposals)


def _score_image(image: str, species: str, true_id: str, proposals: Sequence[Proposal]) -> ImageScore:
    right_ranks = [proposal.rank for proposal in proposals if proposal.predicted_id == true_id]
    rank = None
    precision = 0.0
    if right_ranks and right_ranks[0] <= SCORED_RANKS:
        rank = right_ranks[0]
        precision = 1 / rank
    return ImageScore(
        image=image,
        species=species,
        individual_id=true_id,
        top_id=proposals[0].predicted_id if proposals else "",
        rank=rank,
        precision=precision,
    )


def _score_each_species(scores: Sequence[ImageScore]) -> dict[str, GroupScore]:
    if not any(score.species for score in scores):
        return {}
    groups = defaultdict(list)
    for score in scores:
        groups[score.species or UNKNOWN_SPECIES].append(score)
    by_species = {species: _score_group(group) for species, group in groups.items()}
    best_first = sorted(by_species, key=lambda species: (-by_species[species].map, species))
    return {species: by_species[species] for species in best_first}


def _score_group(scores: Sequence[ImageScore]) -> GroupScore:
    # Sorted, so that the last digits do not depend on the order of the rows.
    precisions = sorted(score.precision for score in scores)
    return GroupScore(
        images=len(scores),
        map=float(np.mean(precisions)),
        top1_accuracy=sum(score.rank == 1 for score in scores) / len(scores),
        interval=_map_interval(scores),
    )


def _map_interval(scores: Sequence[ImageScore]) -> tuple[float, float] | None:
    """Resample individuals, not images: one animal's photographs succeed or fail together."""
    precisions_by_individual = defaultdict(list)
    new_animals = []
    for score in scores:
        if score.individual_id == NEW_INDIVIDUAL:
            new_animals.append([score.precision])
        else:
            precisions_by_individual[score.individual_id].append(score.precision)
    animals = [*precisions_by_individual.values(), *new_animals]
    if len(animals) < 2:
        return None
    sums = resampled_sums([(sum(sorted(precisions)), len(precisions)) for precisions in animals])
    precision_sums = sums[:, 0]
    image_counts = sums[:, 1]
    return interval(precision_sums / image_counts)
