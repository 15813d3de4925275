"""How well a detector did over some recordings, and how well one that knows nothing would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.core.settings import BoutRules, Floats
from eso_edge.spans import spans_of
from eso_edge_bench.scoring.evaluation import FileResult
from eso_edge_datasets.counting import Counts, ScoringRules, judge, share
from eso_edge_datasets.windows import LabelledScores, auc, average_precision

# The coin goes through a small test several times, until it has been through this many recordings or windows.
_COIN_RECORDINGS = 200
_COIN_WINDOWS = 100_000
_MAX_COIN_ROUNDS = 50


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The counts of bouts and the ranking of windows, over some recordings."""

    counts: Counts
    files: int
    listened_s: float
    """The recordings' length, less dead audio."""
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
        return judge(probabilities, file.source.duration_s, calls, at_one_half, file.counted).counts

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
