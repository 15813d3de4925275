"""How well a detector did: in all, by site, by bout rule and by what its false alarms were.

Beside that stands how well one would do that knows nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.core.settings import BoutRules, Floats
from eso_edge.spans import Integers, spans_of, touch_any
from eso_edge_bench.scoring.evaluation import FileResult, ModelResult
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.calls import NO_LABEL
from eso_edge_datasets.counting import Counts, ScoringRules, judge, share
from eso_edge_datasets.planning import Outlook, outlook
from eso_edge_datasets.sweep import sweep
from eso_edge_datasets.windows import LabelledScores, auc, average_precision

# The coin goes through a small test several times, until it has been through this many recordings or windows.
_COIN_RECORDINGS = 200
_COIN_WINDOWS = 100_000
_MAX_COIN_ROUNDS = 50

TOP_FOLDER = "."
NOTHING_ANNOTATED = "(nothing annotated)"

_THRESHOLDS = (*(step / 100 for step in range(1, 100)), 0.995, 0.999)
_PLANNED_THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99)
_MIN_WINDOWS = (1, 2, 3, 4, 5)


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The counts of bouts and the ranking of windows, over some recordings."""

    counts: Counts
    files: int
    listened_s: float
    """The time in which a false alarm could be counted."""
    positive_windows: int
    negative_windows: int
    average_precision: float | None
    auc: float | None

    @property
    def false_alarms_per_hour(self) -> float | None:
        return per_hour(self.counts.fp, self.listened_s)


def per_hour(count: int, duration_s: float) -> float | None:
    return share(count, duration_s / 3600)


def accuracy_of(files: Sequence[FileResult]) -> Accuracy:
    scores = LabelledScores.join([file.labelled_scores for file in files])
    return Accuracy(
        counts=Counts.total(file.judgement.counts for file in files),
        files=len(files),
        listened_s=sum(file.listened_s for file in files),
        positive_windows=len(scores.positives),
        negative_windows=len(scores.negatives),
        average_precision=average_precision(scores),
        auc=auc(scores),
    )


@dataclass(frozen=True, kw_only=True)
class Chance:
    """What two detectors that hear nothing score, on the same recordings and under the same rules."""

    coin: Accuracy
    """Calls each window positive half of the time."""
    always: Accuracy
    """Calls every window positive."""


def chance_of(files: Sequence[FileResult], rules: ScoringRules) -> Chance:
    real = accuracy_of(files)
    uninformed = real
    if real.auc is not None:
        share_positive = real.positive_windows / (real.positive_windows + real.negative_windows)
        uninformed = replace(real, auc=0.5, average_precision=share_positive)
    at_one_half = replace(rules, bouts=BoutRules(0.5, rules.bouts.min_windows))

    def count(file: FileResult, probabilities: Floats) -> Counts:
        probabilities[file.dead] = 0
        calls = spans_of(file.calls)
        return judge(
            probabilities, file.source.duration_s, calls, at_one_half, spans_of(file.doubtful)
        ).counts

    always = Counts.total(count(file, np.ones_like(file.probabilities)) for file in files)
    random = np.random.default_rng(0)
    rounds = _coin_rounds(files)
    coin = Counts.total(
        count(file, random.random(len(file.probabilities), np.float32))
        for _ in range(rounds)
        for file in files
    )
    return Chance(
        coin=replace(uninformed, counts=coin, listened_s=rounds * real.listened_s),
        always=replace(uninformed, counts=always),
    )


def _coin_rounds(files: Sequence[FileResult]) -> int:
    windows = sum(len(file.probabilities) for file in files)
    rounds = min(_MAX_COIN_ROUNDS, _COIN_RECORDINGS // len(files), _COIN_WINDOWS // max(1, windows))
    return max(1, rounds)


def by_site(model: ModelResult) -> dict[str, Accuracy]:
    files_by_site = defaultdict(list)
    for file in model.files:
        files_by_site[file.recording.site or TOP_FOLDER].append(file)
    return {site: accuracy_of(files_by_site[site]) for site in sorted(files_by_site)}


@dataclass(frozen=True, kw_only=True)
class SweepPoint:
    """What a model would have scored under one bout rule."""

    rules: BoutRules
    counts: Counts
    false_alarms_per_hour: float | None


def by_bout_rule(model: ModelResult) -> list[SweepPoint]:
    """Rising thresholds for each `min_windows`. The model's own `min_windows` comes last."""
    own = model.rules.bouts
    thresholds = sorted({*_THRESHOLDS, own.threshold})
    min_windows = [minimum for minimum in _MIN_WINDOWS if minimum != own.min_windows]
    min_windows.append(own.min_windows)
    totals = np.zeros((len(min_windows), len(thresholds), len(Counts._fields)), np.int64)
    for file in model.files:
        totals += _sweep_file(file, model.rules, thresholds, min_windows)

    listened_s = sum(file.listened_s for file in model.files)
    points = []
    for minimum, rows in zip(min_windows, totals.tolist(), strict=True):
        for threshold, fields in zip(thresholds, rows, strict=True):
            counts = Counts(*fields)
            point = SweepPoint(
                rules=BoutRules(threshold, minimum),
                counts=counts,
                false_alarms_per_hour=per_hour(counts.fp, listened_s),
            )
            points.append(point)
    return points


def by_threshold(model: ModelResult) -> dict[float, Outlook]:
    """What to expect of a few rising thresholds and of the model's own, at its own `min_windows`."""
    own = model.rules.bouts
    thresholds = sorted({*_PLANNED_THRESHOLDS, own.threshold})
    by_file = np.array(
        [_sweep_file(file, model.rules, thresholds, [own.min_windows])[0] for file in model.files]
    )
    listened_s = [file.listened_s for file in model.files]
    return {
        threshold: outlook([Counts(*fields) for fields in by_file[:, index].tolist()], listened_s)
        for index, threshold in enumerate(thresholds)
    }


def _sweep_file(
    file: FileResult, rules: ScoringRules, thresholds: Sequence[float], min_windows: Sequence[int]
) -> Integers:
    return sweep(
        file.probabilities,
        file.source.duration_s,
        spans_of(file.calls),
        rules,
        spans_of(file.doubtful),
        thresholds=thresholds,
        min_windows=min_windows,
    )


def false_alarms_by_label(model: ModelResult) -> dict[str, int]:
    """How many false alarms overlap each label, the commonest first. One alarm can overlap several."""
    alarms: Counter[str] = Counter()
    for file in model.files:
        for labels in labels_under_false_alarms(file):
            alarms.update(labels or [NOTHING_ANNOTATED])
    return dict(alarms.most_common())


def labels_under_false_alarms(file: FileResult) -> list[list[str]]:
    """For each false alarm, the labels of the boxes that it overlaps.

    The model's own label is among them where the alarm touched a call too briefly to qualify.
    """
    alarms = spans_of(file.judgement.false_alarms)
    if not len(alarms):
        return []
    boxes_by_label: dict[str, list[Box]] = defaultdict(list)
    for box in file.recording.boxes:
        boxes_by_label[box.shown_label or NO_LABEL].append(box)
    labels: list[list[str]] = [[] for _ in alarms]
    for label in sorted(boxes_by_label):
        for index in np.flatnonzero(touch_any(alarms, spans_of(boxes_by_label[label]))):
            labels[index].append(label)
    return labels
