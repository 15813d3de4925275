"""Score a network on the held-out audio, calibrate it there, and choose its bout rules."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.bundle.manifest import ValidationFigures
from eso_edge.core.settings import DEFAULT_THRESHOLD, BoutRules, FeatureSettings, Flags, Floats
from eso_edge_datasets.counting import Counts, Judgement, ScoringRules, default_overlap, judge
from eso_edge_datasets.windows import (
    LabelledScores,
    auc,
    average_precision,
    clip_scores,
    share_positive,
    window_scores,
)
from eso_edge_export.network import Network
from eso_edge_train.calibration import calibrate, log_loss, logit, sigmoid
from eso_edge_train.chance import auc_beyond_chance
from eso_edge_train.holdout import background_windows
from eso_edge_train.network import TorchNetwork
from eso_edge_train.spectrograms import Spectrogram, frames_per_s
from eso_edge_train.stretches import Stretch, count_calls

_WINDOWS_AT_ONCE = 256
_MAXIMUM_MIN_WINDOWS = 4
# With a few dozen calls, one bout more or less decides F1. Its mean over these thresholds is steadier.
_THRESHOLDS_AROUND = (0.6, 0.7, 0.8, 0.9)
# A longer bout must gain this much F1, since it loses the faint and brief calls that validation may lack.
_GAIN_FOR_A_LONGER_BOUT = 0.03


@dataclass(frozen=True, kw_only=True)
class ScoredStretch:
    """The probabilities of the windows that start at each second of a stretch. Dead windows have 0."""

    stretch: Stretch
    probabilities: Floats
    dead: Flags

    def labelled(self, window_s: int) -> LabelledScores:
        if self.stretch.audio.is_sorted_clip:
            return clip_scores(self.probabilities, bool(self.stretch.audio.calls), self.dead)
        return window_scores(self.probabilities, window_s, self.stretch.touching_calls, self.dead)


def score(model: TorchNetwork, spectrogram: Spectrogram) -> ScoredStretch:
    starts = spectrogram.starts(step=frames_per_s(spectrogram.features))
    parts = np.array_split(starts, math.ceil(len(starts) / _WINDOWS_AT_ONCE))
    probabilities = sigmoid(np.concatenate([model.logits(spectrogram.images(part)) for part in parts]))
    dead = spectrogram.is_dead(starts)
    probabilities[dead] = 0
    return ScoredStretch(
        stretch=spectrogram.stretch, probabilities=probabilities.astype(np.float32), dead=dead
    )


@dataclass(frozen=True, kw_only=True)
class ValidatedModel:
    """A calibrated network with its bout rules, and what it made of the validation audio."""

    features: FeatureSettings
    network: Network
    rules: BoutRules
    scored: list[ScoredStretch]
    scores: LabelledScores

    @property
    def judgements(self) -> list[Judgement]:
        """One for each of `scored`."""
        return _judge_all(self.scored, self.rules, self.features.window_s)

    @property
    def auc(self) -> float:
        return auc(self.scores) or 0.0

    @property
    def loss(self) -> float:
        """The mean of the cross-entropies on windows with a call and on those without."""
        on_positives = log_loss(logit(self.scores.positives), np.ones(1))
        on_negatives = log_loss(logit(self.scores.negatives), np.zeros(1))
        return (on_positives + on_negatives) / 2

    @property
    def figures(self) -> ValidationFigures:
        counts = Counts.total(judgement.counts for judgement in self.judgements)
        return ValidationFigures(
            auc=round(self.auc, 4),
            average_precision=round(average_precision(self.scores) or 0, 4),
            chance_average_precision=round(share_positive(self.scores) or 0, 4),
            f1=round(counts.f1 or 0, 4),
            calls_found=counts.calls_found,
            false_alarms=counts.fp,
        )

    @property
    def auc_needed(self) -> float:
        """The AUC that chance cannot explain, with this much validation audio."""
        stretches = [scored.stretch for scored in self.scored]
        return auc_beyond_chance(
            positives=min(count_calls(stretches), len(self.scores.positives)),
            negatives=min(background_windows(stretches, self.features.window_s), len(self.scores.negatives)),
        )

    @property
    def beats_chance(self) -> bool:
        return self.auc >= self.auc_needed


def validate(
    model: TorchNetwork,
    features: FeatureSettings,
    spectrograms: Iterable[Spectrogram],
    min_windows: int | None,
) -> ValidatedModel:
    """`min_windows` is chosen here unless it is given."""
    window_s = features.window_s
    raw = [score(model, spectrogram) for spectrogram in spectrograms]
    calibration = calibrate(LabelledScores.join([each.labelled(window_s) for each in raw]))
    scored = [
        replace(each, probabilities=calibration.of_probabilities(each.probabilities) * ~each.dead)
        for each in raw
    ]
    return ValidatedModel(
        features=features,
        network=calibration.folded_into(model.to_network()),
        rules=BoutRules(DEFAULT_THRESHOLD, min_windows or choose_min_windows(scored, window_s)),
        scored=scored,
        scores=LabelledScores.join([each.labelled(window_s) for each in scored]),
    )


def choose_min_windows(scored: Sequence[ScoredStretch], window_s: int) -> int:
    """The number of windows in a row that gives the best F1, where a larger one must clearly win."""

    def merit(min_windows: int) -> float:
        f1s = []
        for threshold in _THRESHOLDS_AROUND:
            judgements = _judge_all(scored, BoutRules(threshold, min_windows), window_s)
            f1s.append(Counts.total(judgement.counts for judgement in judgements).f1 or 0)
        return float(np.mean(f1s)) - _GAIN_FOR_A_LONGER_BOUT * min_windows

    return max(range(1, _MAXIMUM_MIN_WINDOWS + 1), key=merit)


def _judge_all(scored: Sequence[ScoredStretch], bouts: BoutRules, window_s: int) -> list[Judgement]:
    rules = ScoringRules(bouts, window_s, default_overlap(window_s))
    return [judge(each.probabilities, each.stretch.duration_s, each.stretch.calls, rules) for each in scored]
