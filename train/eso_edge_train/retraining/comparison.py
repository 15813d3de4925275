"""Run the earlier bundle and the new one over audio that neither was fitted to, and say which is better."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eso_edge import Detector
from eso_edge.console import counted, progress
from eso_edge.core.bouts import find_bouts
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.scorer import Scorer
from eso_edge.spans import overlap_any, spans_of
from eso_edge_datasets.counting import ScoringRules, default_overlap, judge
from eso_edge_train.retraining.earlier import EarlierModel
from eso_edge_train.stretches import Stretch, count_calls, total_s

AudioKind = Literal["unseen", "reviewed", "validation"]

_TITLES: dict[AudioKind, str] = {
    "unseen": "annotated audio that neither model saw",
    "reviewed": "reviewed bouts that neither model saw",
    "validation": "the validation audio of both models",
}
_TITLES_IF_UNKNOWN: dict[AudioKind, str] = {
    "unseen": "annotated audio that the new model did not see",
    "reviewed": "reviewed bouts that the new model did not see",
}
_REMARKS: dict[AudioKind, str] = {
    "unseen": "",
    "reviewed": (
        "Only audio with a verdict counts, so calls that the reviewed model missed, and false alarms "
        "anywhere else, are unknown. The rates spread the rejected bouts over the time listened, "
        "and are lower limits."
    ),
    "validation": "Neither was fitted to it, but it chose the bands and the calibration of both.",
}


@dataclass(kw_only=True)
class Outcome:
    """What one model made of some audio."""

    calls_found: int = 0
    false_alarms: int = 0


@dataclass(frozen=True, kw_only=True)
class ComparedAudio:
    """Both models' outcomes on one kind of audio."""

    kind: AudioKind
    title: str
    duration_s: int
    calls: int
    hours: float
    """The listening that its false alarms stand for. 0 if it can hold none, or if that is not known."""
    before: Outcome
    after: Outcome

    @property
    def remark(self) -> str:
        return _REMARKS[self.kind]

    def describe_calls(self, outcome: Outcome) -> str:
        return f"{outcome.calls_found} of {self.calls}" if self.calls else "no calls here"

    def describe_false_alarms(self, outcome: Outcome) -> str:
        if not self.hours:
            return str(outcome.false_alarms)
        return f"{outcome.false_alarms} ({outcome.false_alarms / self.hours:,.1f} an hour)"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The earlier model against the new one."""

    earlier: EarlierModel
    parts: list[ComparedAudio]
    failures: list[str]

    @property
    def losses(self) -> list[str]:
        """The kinds of audio are never added up, or many rejected bouts would hide a loss elsewhere."""
        losses = []
        for part in self.parts:
            if part.after.calls_found < part.before.calls_found:
                losses.append(_change_in_calls(part))
            if part.after.false_alarms > part.before.false_alarms:
                losses.append(_change_in_false_alarms(part))
        return losses

    @property
    def gains(self) -> list[str]:
        gains = []
        for part in self.parts:
            if part.after.calls_found > part.before.calls_found:
                gains.append(_change_in_calls(part))
            if part.after.false_alarms < part.before.false_alarms:
                gains.append(_change_in_false_alarms(part))
        return gains

    @property
    def conclusion(self) -> str:
        losses = "; ".join(self.losses)
        gains = "; ".join(self.gains)
        if not self.parts:
            return "The models were not compared: there is no audio that neither has learned from."
        if losses and gains:
            return f"The new model is worse in part: {losses}. It is better in that {gains}."
        if losses:
            return f"The new model is worse: {losses}."
        if not gains:
            return "The new model is no better and no worse on this audio."
        if not any(part.calls for part in self.parts):
            return f"Whether the new model still finds the calls is not known, but {gains}."
        return f"The new model is better: {gains}."

    @property
    def limits(self) -> list[str]:
        """What the comparison cannot show, in whole sentences."""
        limits = []
        if self.earlier.used is None:
            limits.append(
                "The earlier bundle does not list what it was trained on. "
                "If it learned from this audio, these figures flatter it."
            )
        if not any(part.kind == "unseen" and part.calls for part in self.parts):
            limits.append(
                "There are no annotated calls that neither model saw, or too few to set some aside. "
                "For an independent test, run `eso-edge evaluate` with each model on other recordings."
            )
        if self.gains or self.losses:
            limits.append("A difference of one or two may be luck: another --seed can give as much.")
        return limits

    def describe(self) -> str:
        lines = [f"Before ({self.earlier.bundle}) and after"]
        for part in self.parts:
            rows = [
                ("", "before", "after"),
                ("calls found", part.describe_calls(part.before), part.describe_calls(part.after)),
                (
                    "false alarms",
                    part.describe_false_alarms(part.before),
                    part.describe_false_alarms(part.after),
                ),
            ]
            lines.append(f"  On {part.title}, {part.duration_s / 60:.1f} min. {part.remark}".rstrip())
            lines += [f"    {name:<14}{before:<24}{after}" for name, before, after in rows]
        lines += [f"  {limit}" for limit in self.limits]
        lines.append(self.conclusion)
        return "\n".join(lines)


def _change_in_calls(part: ComparedAudio) -> str:
    return (
        f"in {part.title} it finds {part.after.calls_found} of {counted(part.calls, 'call')}, "
        f"against {part.before.calls_found} before"
    )


def _change_in_false_alarms(part: ComparedAudio) -> str:
    return (
        f"in {part.title} it gives {counted(part.after.false_alarms, 'false alarm')}, "
        f"against {part.before.false_alarms} before"
    )


def compare(
    earlier: EarlierModel,
    new: Detector,
    *,
    set_aside: Sequence[Stretch],
    validation: Sequence[Stretch],
    listened_s_per_rejection: float,
) -> Comparison:
    """Each bundle runs as it would be deployed, under its own bout rules."""
    shared_validation = earlier.validated_on(validation)
    stretches_by_kind: dict[AudioKind, list[Stretch]] = {
        "unseen": [stretch for stretch in set_aside if not stretch.audio.is_reviewed],
        "reviewed": [stretch for stretch in set_aside if stretch.audio.is_reviewed],
        "validation": [stretch for stretch in shared_validation if not stretch.audio.is_reviewed],
    }
    titles = _TITLES if earlier.used else _TITLES_IF_UNKNOWN
    pair = _ModelPair(earlier.detector, new)
    parts = []
    for kind, stretches in stretches_by_kind.items():
        before = Outcome()
        after = Outcome()
        scored = pair.count(stretches, before, after)
        if not scored:
            continue
        listened_s: float = total_s(scored)
        if kind == "reviewed":
            listened_s = listened_s_per_rejection * sum(not stretch.audio.calls for stretch in scored)
        part = ComparedAudio(
            kind=kind,
            title=titles[kind],
            duration_s=total_s(scored),
            calls=count_calls(scored),
            hours=listened_s / 3600,
            before=before,
            after=after,
        )
        parts.append(part)
    return Comparison(earlier=earlier, parts=parts, failures=list(dict.fromkeys(pair.failures)))


class _ModelPair:
    """Scores stretches with two detectors, from one decoding."""

    def __init__(self, before: Detector, after: Detector) -> None:
        self.failures: list[str] = []
        self._detectors = [before, after]
        self._scorer = Scorer(self._detectors)
        # Around a reviewed bout, so that a model that needs a longer run of windows has room for it.
        self._context_s = max(
            detector.manifest.features.window_s + detector.manifest.rules.min_windows
            for detector in self._detectors
        )

    def count(self, stretches: Sequence[Stretch], before: Outcome, after: Outcome) -> list[Stretch]:
        """Add to the outcomes, and give the stretches that could be read."""
        scored = []
        with progress(total_s(stretches), " s", "comparing") as advance:
            for stretch in stretches:
                advance(stretch.duration_s)
                context_s = self._context_s if stretch.audio.is_reviewed else 0
                first_s = max(0, stretch.start_s - context_s)
                try:
                    with stretch.audio.open() as file:
                        scores = self._scorer.score(file, first_s, stretch.stop_s + context_s)
                except EsoEdgeError as error:
                    self.failures.append(f"{error}; it is left out of the comparison")
                    continue
                scored.append(stretch)
                for outcome, detector, probabilities in zip(
                    (before, after), self._detectors, scores.probabilities, strict=True
                ):
                    if stretch.audio.is_reviewed:
                        _count_reviewed(outcome, detector, probabilities, stretch, first_s)
                    else:
                        _count_annotated(outcome, detector, probabilities, stretch)
        return scored


def _count_annotated(outcome: Outcome, detector: Detector, probabilities: Floats, stretch: Stretch) -> None:
    window_s = detector.manifest.features.window_s
    rules = ScoringRules(detector.manifest.rules, window_s, default_overlap(window_s))
    within = probabilities[: max(0, stretch.duration_s - window_s + 1)]
    counts = judge(within, stretch.duration_s, stretch.calls, rules).counts
    outcome.calls_found += counts.calls_found
    outcome.false_alarms += counts.fp


def _count_reviewed(
    outcome: Outcome, detector: Detector, probabilities: Floats, bout: Stretch, first_s: int
) -> None:
    """A reviewed bout is found again if a new one shares a whole window with it, and not only an edge."""
    window_s = detector.manifest.features.window_s
    found = spans_of(find_bouts(probabilities.tolist(), detector.manifest.rules, window_s)) + first_s
    reviewed = np.array([[bout.start_s, bout.stop_s]], np.float64)
    if not overlap_any(reviewed, found, min(window_s, bout.duration_s) - 0.5)[0]:
        return
    if bout.audio.calls:
        outcome.calls_found += 1
    else:
        outcome.false_alarms += 1
