"""Score a network on audio that it was not fitted to, count its errors there, and choose how calls end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.bundle.manifest import ValidationFigures
from eso_edge.core.calls import find_calls
from eso_edge.core.settings import BoutRules, CallRules, FeatureSettings, Flags, Floats
from eso_edge.spans import spans_of
from eso_edge_datasets.call_matching import CallCounts, match_calls
from eso_edge_datasets.counting import Counts, Judgement, ScoringRules, default_overlap, judge
from eso_edge_datasets.windows import (
    LabelledScores,
    auc,
    average_precision,
    clip_scores,
    share_positive,
    window_scores,
)
from eso_edge_train.calibration import THRESHOLD_LOGIT, Calibration
from eso_edge_train.folds import auc_beyond_chance, background_windows, top_ranks_beat_chance
from eso_edge_train.spectrograms import Spectrogram
from eso_edge_train.stretches import Stretch, count_calls

# A call lasts while its log odds stay this close to the threshold's, and survives a pause of so many steps.
# The first of each holds unless another does better in the folds.
_EDGES_BELOW_THRESHOLD = (1.5, 0.75, 2.25, 0.0, 3.0, 3.75)
_GAP_STEPS = (2, 0, 4, 8)


@dataclass(frozen=True, kw_only=True)
class ScoredStretch:
    """What a network made of one label in a stretch, as the runtime would give it."""

    stretch: Stretch
    logits: Floats
    """For each step."""
    probabilities: Floats
    """For the window that starts at each second. Dead windows have 0."""
    dead: Flags

    @staticmethod
    def of(
        spectrogram: Spectrogram,
        label: str,
        logits: Floats,
        calibration: Calibration,
        features: FeatureSettings,
    ) -> "ScoredStretch":
        """`logits` are the label's, for all of the spectrogram's steps."""
        stretch = spectrogram.stretch
        first_s = stretch.start_s - stretch.seconds_heard.start
        own = slice(first_s, first_s + stretch.duration_s)
        live = spectrogram.live_seconds[own]
        by_second = np.where(live[:, None], logits.reshape(-1, features.steps_per_s)[own], -np.inf)
        highest = sliding_window_view(by_second.max(axis=1), features.window_s).max(axis=1)
        dead = np.asarray(sliding_window_view(~live, features.window_s).any(axis=1))
        return ScoredStretch(
            stretch=stretch.for_label(label),
            logits=by_second.ravel(),
            probabilities=calibration.scores(highest) * ~dead,
            dead=dead,
        )

    def labelled(self, window_s: int) -> LabelledScores:
        stretch = self.stretch
        doubtful = stretch.touching_doubtful
        if stretch.audio.recording.is_sorted_clip and (stretch.audio.calls or not len(doubtful)):
            return clip_scores(self.probabilities, bool(stretch.audio.calls), self.dead)
        return window_scores(self.probabilities, window_s, stretch.touching_calls, self.dead, doubtful)


@dataclass(frozen=True, kw_only=True)
class Validation:
    """What networks made of one label in audio that they were not fitted to."""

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
        rules = ScoringRules(self.rules, self.window_s, default_overlap(self.window_s))
        return [
            judge(each.probabilities, stretch.duration_s, stretch.calls, rules, stretch.not_counted)
            for each, stretch in zip(self.scored, self.stretches, strict=True)
        ]

    @property
    def auc(self) -> float:
        return auc(self.scores) or 0.0

    @cached_property
    def figures(self) -> ValidationFigures | None:
        """None unless there are both calls and other audio."""
        if auc(self.scores) is None:
            return None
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
        return min(background_windows(self.stretches), len(self.scores.negatives))


def choose_call_rules(
    scored: Sequence[ScoredStretch], calibration: Calibration, steps_per_s: int
) -> CallRules:
    """Those under which the held-out calls match their boxes best, for a network with this calibration.

    Without boxes, a network marks only the most telling notes of a call. The longest pause then joins them,
    or one call would be counted as several.
    """
    boxed = [
        each for each in scored if len(each.stretch.calls) and not each.stretch.audio.recording.is_sorted_clip
    ]
    scores = [calibration.scores(each.logits) for each in boxed]
    threshold = float(calibration.scores(THRESHOLD_LOGIT))

    def f1(rules: CallRules) -> float:
        counts = (
            match_calls(spans_of(find_calls(own, rules, threshold, steps_per_s)), each.stretch.calls)
            for each, own in zip(boxed, scores, strict=True)
        )
        return CallCounts.total(counts).f1 or 0

    choices = (
        CallRules(edge=round(float(calibration.scores(THRESHOLD_LOGIT - below)), 2), gap_s=gap / steps_per_s)
        for below, gap in product(_EDGES_BELOW_THRESHOLD, _GAP_STEPS if boxed else [max(_GAP_STEPS)])
    )
    return max(choices, key=f1)
