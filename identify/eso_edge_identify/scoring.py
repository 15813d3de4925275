"""MAP@5 and top-1 accuracy of predictions, overall and by species."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_bench.scoring.bootstrap import interval, resampled_sums
from eso_edge_identify.proposals import NEW_INDIVIDUAL, SCORED_RANKS, Predictions, Proposal
from eso_edge_identify.spreadsheet_ids import lost_zeros, possible_originals
from eso_edge_identify.thresholds import ThresholdMap, map_by_threshold

UNKNOWN_SPECIES = "unknown"


class ImageScore(NamedTuple):
    """`rank` is that of the true ID, or None if it is not among the first five."""

    image: str
    species: str
    individual_id: str
    top_id: str
    rank: int | None
    precision: float


class Summary(NamedTuple):
    """`interval` is MAP's 95 % bootstrap interval, or None for a single individual."""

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
class Evaluation:
    overall: Summary
    by_image: list[ImageScore]
    by_species: dict[str, Summary]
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
) -> Evaluation:
    """Score the test images, which by default are those with predictions. Any without score 0.

    `ids` and `species` are by image name, and `source` names them in messages. With `restore`, IDs
    that a spreadsheet rounded are put back where exactly one intact ID fits.

    >>> score_ids({"q.jpg": [Proposal(1, "B"), Proposal(2, "A")]}, {"q.jpg": "A"}).map
    0.5
    """
    images = list(dict.fromkeys(predictions if test_images is None else test_images))
    if not images:
        raise EsoEdgeError(f"{source}: there are no test images to score")
    if unnamed := [image for image in images if not isinstance(ids.get(image), str) or not ids[image]]:
        raise EsoEdgeError(f"{source}: test images without an ID: {some_of(unnamed)}")
    changed = _changed_ids(predictions, ids, images, restore)
    original = {entry.found: entry.originals[0] for entry in changed if entry.restored}
    truth = {image: original.get(ids[image], ids[image]) for image in images}
    restored = {
        image: [
            proposal._replace(predicted_id=original[proposal.predicted_id])
            if proposal.predicted_id in original
            else proposal
            for proposal in predictions.get(image, ())
        ]
        for image in images
    }
    scores = [
        _score(image, (species or {}).get(image, ""), truth[image], restored[image]) for image in images
    ]
    groups = defaultdict(list)
    if any(score.species for score in scores):
        for score in scores:
            groups[score.species or UNKNOWN_SPECIES].append(score)
    summaries = [(name, _summarise(group)) for name, group in groups.items()]
    by_species = dict(sorted(summaries, key=lambda entry: (-entry[1].map, entry[0])))
    return Evaluation(_summarise(scores), scores, by_species, map_by_threshold(restored, truth), changed)


def _changed_ids(
    predictions: Predictions, ids: Mapping[str, str], images: Sequence[str], restore: bool
) -> list[ChangedId]:
    true_ids = {individual for individual in ids.values() if isinstance(individual, str)}
    predicted_ids = {proposal.predicted_id for proposals in predictions.values() for proposal in proposals}
    true_counts = Counter(ids[image] for image in images)
    proposed = Counter(proposal.predicted_id for image in images for proposal in predictions.get(image, ()))
    found = [
        (rounded, originals, restore and len(originals) == 1)
        for rounded, originals in possible_originals(true_ids | predicted_ids).items()
    ]
    # 007 and 7 can be two animals, so these are only reported.
    found += [(short, [padded], False) for short, padded in lost_zeros(true_ids, predicted_ids).items()]
    return [ChangedId(*entry, true_counts[entry[0]], proposed[entry[0]]) for entry in found]


def _score(image: str, species: str, true_id: str, proposals: Sequence[Proposal]) -> ImageScore:
    rank = next((p.rank for p in proposals if p.predicted_id == true_id and p.rank <= SCORED_RANKS), None)
    top_id = proposals[0].predicted_id if proposals else ""
    return ImageScore(image, species, true_id, top_id, rank, 1 / rank if rank else 0.0)


def _summarise(scores: Sequence[ImageScore]) -> Summary:
    mean = float(np.mean(sorted(score.precision for score in scores)))
    return Summary(
        len(scores), mean, sum(score.rank == 1 for score in scores) / len(scores), _interval(scores)
    )


def _interval(scores: Sequence[ImageScore]) -> tuple[float, float] | None:
    """Resample individuals, not images: one animal's photographs succeed or fail together."""
    precisions = defaultdict(list)
    for score in scores:
        animal = (score.individual_id, score.image if score.individual_id == NEW_INDIVIDUAL else "")
        precisions[animal].append(score.precision)
    if len(precisions) < 2:
        return None
    sums = resampled_sums([(sum(sorted(values)), len(values)) for values in precisions.values()])
    return interval(sums[:, 0] / sums[:, 1])
