"""Run the earlier bundle and the new one over audio that neither was fitted to, and say what changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge import Detector
from eso_edge.console import counted, progress
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.scorer import Scorer
from eso_edge_datasets.counting import Counts, ScoringRules, judge
from eso_edge_train.retraining.earlier import EarlierModel
from eso_edge_train.stretches import Stretch, total_s


@dataclass(frozen=True, kw_only=True)
class ComparedAudio:
    """Both models' counts on one kind of audio."""

    title: str
    duration_s: int
    before: Counts
    after: Counts

    @property
    def has_a_loss(self) -> bool:
        return self.after.calls_found < self.before.calls_found or self.after.fp > self.before.fp

    def describe_calls(self, counts: Counts) -> str:
        return f"{counts.calls_found} of {counts.calls}" if counts.calls else "no calls here"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The earlier model against the new one."""

    earlier: EarlierModel
    annotated: ComparedAudio | None
    reviewed: ComparedAudio | None
    failures: list[str]

    @property
    def parts(self) -> list[ComparedAudio]:
        return [part for part in (self.annotated, self.reviewed) if part]

    @property
    def has_a_loss(self) -> bool:
        return any(part.has_a_loss for part in self.parts)

    @property
    def conclusion(self) -> str:
        if not self.parts:
            return "The models were not compared: too little of the audio is new to the earlier one."
        before = Counts.total(part.before for part in self.parts)
        after = Counts.total(part.after for part in self.parts)
        false_alarms = f"{counted(after.fp, 'false alarm')} (was {before.fp})"
        if not after.calls:
            return f"The new model gives {false_alarms}, on audio without calls."
        found = f"{after.calls_found} of {counted(after.calls, 'call')} (was {before.calls_found})"
        return f"The new model finds {found}, with {false_alarms}."

    @property
    def limits(self) -> list[str]:
        """What the comparison cannot show, in whole sentences."""
        limits = []
        if self.earlier.used is None:
            limits.append(
                "The earlier bundle does not list what it was trained on. "
                "If it learned from this audio, these figures flatter it."
            )
        if self.reviewed:
            limits.append(
                "Only audio with a verdict counts among the bouts, so calls that the reviewed model missed, "
                "and false alarms anywhere else, are unknown."
            )
        if not (self.annotated and self.annotated.after.calls):
            limits.append(
                "There are no annotated calls that neither model saw, or too few to set some aside. "
                "For an independent test, run `eso-edge evaluate` with each model on other recordings."
            )
        if any(part.before != part.after for part in self.parts):
            limits.append("A difference of one or two may be luck: another --seed can give as much.")
        return limits

    def describe(self) -> str:
        lines = [f"Before ({self.earlier.bundle}) and after"]
        for part in self.parts:
            rows = [
                ("", "before", "after"),
                ("calls found", part.describe_calls(part.before), part.describe_calls(part.after)),
                ("false alarms", part.before.fp, part.after.fp),
            ]
            lines.append(f"  On {part.title}, {part.duration_s / 60:.1f} min")
            lines += [f"    {name:<14}{before:<16}{after}" for name, before, after in rows]
        lines += [f"  {limit}" for limit in self.limits]
        lines.append(self.conclusion)
        return "\n".join(lines)


def compare(
    earlier: EarlierModel,
    before: Mapping[str, Detector],
    after: Mapping[str, Detector],
    set_aside: Sequence[Stretch],
) -> Comparison:
    """On all the labels that both have. Each bundle runs as deployed, and is counted as by `evaluate`."""
    detectors = {label: (before[label], after[label]) for label in before if label in after}
    failures: list[str] = []
    seen_by = "neither model saw" if earlier.used else "the new model did not see"
    annotated = [stretch for stretch in set_aside if not stretch.audio.is_reviewed]
    reviewed = [stretch for stretch in set_aside if stretch.audio.is_reviewed]
    return Comparison(
        earlier=earlier,
        annotated=_compare_on(annotated, f"annotated audio that {seen_by}", detectors, failures),
        reviewed=_compare_on(reviewed, f"reviewed bouts that {seen_by}", detectors, failures),
        failures=list(dict.fromkeys(failures)),
    )


def _compare_on(
    stretches: Sequence[Stretch],
    title: str,
    pairs: Mapping[str, tuple[Detector, Detector]],
    failures: list[str],
) -> ComparedAudio | None:
    """None if none of the stretches can be read."""
    detectors = [detector for pair in pairs.values() for detector in pair]
    stretches = [stretch for stretch in stretches if any(map(stretch.tells_of, pairs))]
    if not stretches:
        return None
    scorer = Scorer(detectors)
    rules = [ScoringRules.for_model(detector.manifest) for detector in detectors]
    # A model that needs a longer run of windows than a reviewed bout has must have room for it.
    context_s = max(each.window_s + each.bouts.min_windows for each in rules)
    before = []
    after = []
    duration_s = 0
    with progress(total_s(stretches), " s", "comparing") as advance:
        for stretch in stretches:
            advance(stretch.duration_s)
            margin_s = context_s if stretch.audio.is_reviewed else 0
            heard = range(max(0, stretch.start_s - margin_s), stretch.stop_s + margin_s)
            try:
                with stretch.audio.open() as file:
                    probabilities = scorer.score(file, heard.start, heard.stop).probabilities
            except EsoEdgeError as error:
                failures.append(f"{error}; it is left out of the comparison")
                continue
            for first, label in zip(range(0, len(detectors), 2), pairs, strict=True):
                if stretch.tells_of(label):
                    own = stretch.for_label(label)
                    before.append(_count(probabilities[first], heard, own, rules[first]))
                    after.append(_count(probabilities[first + 1], heard, own, rules[first + 1]))
            duration_s += stretch.duration_s
    if not duration_s:
        return None
    return ComparedAudio(
        title=title, duration_s=duration_s, before=Counts.total(before), after=Counts.total(after)
    )


def _count(probabilities: Floats, heard: range, stretch: Stretch, rules: ScoringRules) -> Counts:
    """`probabilities` start with the seconds that were `heard`, which may reach past the stretch."""
    lead_s = stretch.start_s - heard.start
    within = probabilities[: max(0, len(heard) - rules.window_s + 1)]
    calls = stretch.calls + lead_s
    doubtful = stretch.not_counted + lead_s
    counts = judge(within, len(heard), calls, rules, doubtful).counts
    if not stretch.audio.is_reviewed:
        return counts
    # Nothing is known of the audio around a bout. A rejected bout that is found again is one false alarm.
    bout = np.array([[lead_s, lead_s + stretch.duration_s]], np.float64)
    found_again = judge(within, len(heard), bout, rules).counts.calls_found
    return Counts(calls=counts.calls, calls_found=counts.calls_found, fp=0 if counts.calls else found_again)
