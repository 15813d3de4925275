"""Score networks on audio that they were not fitted to, count their errors there, and choose bout rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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
from eso_edge_export.network import Network, side_by_side
from eso_edge_train.calibration import Calibration
from eso_edge_train.folds import auc_beyond_chance, background_windows, top_ranks_beat_chance
from eso_edge_train.network import TorchNetwork, mean_logits
from eso_edge_train.spectrograms import Spectrogram, frames_per_s
from eso_edge_train.stretches import Stretch, count_calls

_WINDOWS_AT_ONCE = 96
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
        stretch = self.stretch
        doubtful = stretch.touching_doubtful
        if stretch.audio.recording.is_sorted_clip and (stretch.audio.calls or not len(doubtful)):
            return clip_scores(self.probabilities, bool(stretch.audio.calls), self.dead)
        return window_scores(self.probabilities, window_s, stretch.touching_calls, self.dead, doubtful)


@dataclass(frozen=True, kw_only=True)
class FittedModel:
    """Networks that have learned, with the features that they see and the scale of their joint score."""

    features: FeatureSettings
    networks: list[TorchNetwork]
    calibration: Calibration

    def to_network(self) -> Network:
        return self.calibration.folded_into(side_by_side([each.to_network() for each in self.networks]))

    def score(self, spectrograms: Sequence[Spectrogram]) -> list[ScoredStretch]:
        """As the runtime would. The windows of short clips are gathered, since torch is slow on a few."""
        features = self.features
        starts = [each.starts(features, step=frames_per_s(features)) for each in spectrograms]
        logits = [np.empty(0, np.float32)]
        waiting: list[Floats] = []
        for spectrogram, own_starts in zip(spectrograms, starts, strict=True):
            for first in range(0, len(own_starts), _WINDOWS_AT_ONCE):
                waiting.append(spectrogram.images(own_starts[first : first + _WINDOWS_AT_ONCE], features))
                if sum(map(len, waiting)) >= _WINDOWS_AT_ONCE:
                    logits.append(mean_logits(self.networks, np.concatenate(waiting)))
                    waiting = []
        if waiting:
            logits.append(mean_logits(self.networks, np.concatenate(waiting)))

        scores = np.split(
            self.calibration.scores(np.concatenate(logits)), np.cumsum(list(map(len, starts)), dtype=int)
        )
        scored = []
        for spectrogram, own_starts, own_scores in zip(spectrograms, starts, scores, strict=False):
            dead = spectrogram.is_dead(own_starts, features)
            scored.append(
                ScoredStretch(stretch=spectrogram.stretch, probabilities=own_scores * ~dead, dead=dead)
            )
        return scored


@dataclass(frozen=True, kw_only=True)
class Validation:
    """What networks made of audio that they were not fitted to, under some bout rules."""

    scored: list[ScoredStretch]
    rules: BoutRules
    window_s: int

    @property
    def stretches(self) -> list[Stretch]:
        return [each.stretch for each in self.scored]

    @cached_property
    def scores(self) -> LabelledScores:
        return LabelledScores.join([each.labelled(self.window_s) for each in self.scored])

    @cached_property
    def judgements(self) -> list[Judgement]:
        """One for each of `scored`."""
        return _judge_all(self.scored, self.rules, self.window_s)

    @property
    def auc(self) -> float:
        return auc(self.scores) or 0.0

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
        """The AUC that chance cannot explain, with this much audio."""
        return auc_beyond_chance(positives=self._calls, negatives=self._separate_background_windows)

    @property
    def beats_chance(self) -> bool:
        return self.auc >= self.auc_needed or top_ranks_beat_chance(
            self.scores, positives=self._calls, negatives=self._separate_background_windows
        )

    @property
    def _calls(self) -> int:
        return min(count_calls(self.stretches), len(self.scores.positives))

    @cached_property
    def _separate_background_windows(self) -> int:
        return min(background_windows(self.stretches, self.window_s), len(self.scores.negatives))


def validate(scored: list[ScoredStretch], window_s: int, min_windows: int | None) -> Validation:
    """`min_windows` is chosen here unless it is given."""
    rules = BoutRules(DEFAULT_THRESHOLD, min_windows or choose_min_windows(scored, window_s))
    return Validation(scored=scored, rules=rules, window_s=window_s)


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
    return [
        judge(
            each.probabilities, each.stretch.duration_s, each.stretch.calls, rules, each.stretch.not_counted
        )
        for each in scored
    ]
