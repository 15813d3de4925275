"""The way into the core: push samples, and get scores, bouts and calls."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.bouts import Bout, BoutTracker
from eso_edge.core.calls import Call, CallTracker
from eso_edge.core.intake import Intake
from eso_edge.core.offset import HOLD_S
from eso_edge.core.resampler import resampler_design
from eso_edge.core.second_opinion import Embedder, SecondOpinion, TeacherDesk
from eso_edge.core.settings import BoutRules, CallRules, Doubles, FeatureSettings, Flags, Floats
from eso_edge.core.skipping import Backend, WindowScorer, stride_for
from eso_edge.core.steps import LIVE_BATCH_S, StepNetwork, StepScorer, step_batch_s
from eso_edge.core.windows import NO_STEPS, ScoredWindows, window_batch_s

SETTLING_S = HOLD_S + 2
"""The audio that an intake needs after `seek` before it gives the seconds of the whole recording."""


@dataclass(frozen=True)
class LabelModel:
    """All that a stream needs to follow one label. The labels of a bundle have the same `network`."""

    settings: FeatureSettings
    rules: BoutRules
    network: Backend | StepNetwork
    output: int = 0
    call_rules: CallRules | None = None
    second_opinion: SecondOpinion | None = None
    teacher: Embedder | None = None
    """The one that the second opinion needs. All labels of a stream that have one have the same."""


def with_networks_wrapped(
    models: Sequence[LabelModel], wrap: Callable[[Callable[..., Any]], Callable[..., Any]]
) -> list[LabelModel]:
    """The same models, with a function around each run of their networks, to time it or watch it."""
    wrapped: dict[int, Backend | StepNetwork] = {}
    for model in models:
        network = model.network
        wrapped[id(network)] = (
            replace(network, run=wrap(network.run)) if isinstance(network, StepNetwork) else wrap(network)
        )
    return [replace(model, network=wrapped[id(model.network)]) for model in models]


@dataclass(frozen=True, slots=True)
class Result:
    """The windows that one call completed, and the bouts and calls that it closed."""

    start_s: Doubles
    probabilities: Floats
    """NaN for a window that a stream with `bouts_only` has skipped."""
    dead: Flags
    """For each window, whether it holds a dead second, and so has probability 0."""
    bouts: tuple[Bout, ...]
    dead_seconds: tuple[float, ...] = ()
    """The start of each second of audio that was found dead."""
    calls: tuple[Call, ...] = ()
    """Only a streaming model has calls and steps."""
    steps: Floats = field(default_factory=lambda: NO_STEPS)
    """The score of each step, in whole seconds that follow those of the result before."""
    checked_seconds: tuple[float, ...] = ()
    """The start of each of those seconds that has the joint score of a second opinion."""
    unchecked_seconds: tuple[float, ...] = ()
    """Those that were for the teacher, but keep the student's score, as when a recorder's budget is spent."""

    @staticmethod
    def join(parts: "list[Result]") -> "Result":
        """One result of consecutive ones."""
        if not parts:
            return _NOTHING
        if len(parts) == 1:
            return parts[0]
        return Result(
            start_s=np.concatenate([part.start_s for part in parts]),
            probabilities=np.concatenate([part.probabilities for part in parts]),
            dead=np.concatenate([part.dead for part in parts]),
            bouts=tuple(bout for part in parts for bout in part.bouts),
            dead_seconds=tuple(second for part in parts for second in part.dead_seconds),
            calls=tuple(call for part in parts for call in part.calls),
            steps=np.concatenate([part.steps for part in parts]),
            checked_seconds=tuple(second for part in parts for second in part.checked_seconds),
            unchecked_seconds=tuple(second for part in parts for second in part.unchecked_seconds),
        )


_NOTHING = Result(
    start_s=np.empty(0), probabilities=np.empty(0, np.float32), dead=np.empty(0, np.bool_), bouts=()
)


class Stream:
    """One source's audio on its way through a detector. Times count from its first sample.

    >>> stream = Detector("models/eso").stream(rate_hz)
    >>> for start in range(0, len(samples), 4096):
    ...     for bout in stream.push(samples[start : start + 4096]).bouts:
    ...         print(bout.start_s, bout.end_s)
    26.0 33.0
    40.0 45.0
    49.0 55.0
    >>> stream.end().bouts
    ()
    """

    def __init__(self, model: LabelModel, rate_hz: int, bits: int | None, bouts_only: bool = False) -> None:
        self._group = StreamGroup([model], rate_hz, bits, bouts_only)

    @property
    def position_s(self) -> float:
        """The time of the next sample: all audio so far, and all gaps."""
        return self._group.position_s

    @property
    def lookahead_s(self) -> float:
        """How much audio must come after a window before it is scored."""
        return self._group.lookahead_s

    @property
    def next_score_s(self) -> float:
        """The position that the audio must reach before another window is scored."""
        return self._group.next_score_s

    @property
    def dead_s(self) -> int:
        """How many seconds of audio were dead, since the stream was made."""
        return self._group.dead_s

    @property
    def open_bout(self) -> Bout | None:
        """The bout in progress, as far as it has got."""
        return self._group.open_bouts[0]

    def push(self, samples: NDArray[Any], *, whole_batches: bool = False) -> Result:
        """Take the next samples: floats with full scale 1, or signed integers; mono or (frames, channels).

        With `whole_batches`, windows wait for more audio or for `end`, which is faster.
        """
        return self._group.push(samples, whole_batches=whole_batches)[0]

    def gap(self, duration_s: float = 0.0) -> Result:
        """Mark missing audio. No window, bout or call spans it, and windows start afresh after it."""
        return self._group.gap(duration_s)[0]

    def end(self) -> Result:
        """Score what is left, and close what is open. The stream can then take another recording."""
        return self._group.end()[0]

    def mark_padding(self, start_s: float, end_s: float) -> None:
        self._group.mark_padding(start_s, end_s)

    def seek(self, second: int) -> None:
        self._group.seek(second)


class StreamGroup:
    """One source's audio on its way through several labels. It gives a `Result` for each, in their order.

    It is used as a `Stream` is. Nothing is computed twice:

        samples -+-> intake -+-> network -+-> label
                 |           |            `-> label      the labels of a bundle share its network,
                 |           `-> network ---> label      and networks at one rate share an intake
                 `-> intake ---> network ---> label
    """

    def __init__(
        self, models: Sequence[LabelModel], rate_hz: int, bits: int | None, bouts_only: bool = False
    ) -> None:
        self._rate_hz = rate_hz
        self._origin_s = 0.0
        self._labels = [_Label(model) for model in models]
        by_design: dict[Hashable, list[_Label]] = {}
        for label in self._labels:
            by_design.setdefault(resampler_design(label.model.settings, rate_hz), []).append(label)
        teacher = next((model.teacher for model in models if model.teacher), None)
        self._desk = TeacherDesk(teacher, rate_hz) if teacher else None
        self._feeds = [_Feed(labels, rate_hz, bits, bouts_only, self._desk) for labels in by_design.values()]
        self.block_frames = max(feed.batch_s for feed in self._feeds) * rate_hz
        """The block size that goes through fastest."""
        self.unjudged_s = self._feeds[0].intake.lookahead / rate_hz
        """How much audio must come after a second before the first label's results say if it is dead."""
        self.lookahead_s = max(
            feed.intake.lookahead / rate_hz + network.scorer.lag_s
            for feed in self._feeds
            for network in feed.networks
        )

    @property
    def position_s(self) -> float:
        return self._origin_s + self._feeds[0].intake.length / self._rate_hz

    @property
    def next_score_s(self) -> float:
        return self._origin_s + min(
            network.scorer.next_score_s + feed.intake.lookahead / self._rate_hz
            for feed in self._feeds
            for network in feed.networks
        )

    @property
    def dead_s(self) -> int:
        return self._feeds[0].dead_s

    @property
    def open_bouts(self) -> list[Bout | None]:
        return [label.bouts.open_bout for label in self._labels]

    @property
    def calls_settled_s(self) -> list[float]:
        """For each label, the time before which no further call can start."""
        return [label.calls.settled_s if label.calls else math.inf for label in self._labels]

    def push(self, samples: NDArray[Any], *, whole_batches: bool = False) -> list[Result]:
        samples = np.asarray(samples)
        if self._desk:
            self._desk.forget_before(min(label.next_second for label in self._labels))
            self._desk.audio.append(samples)
        for feed in self._feeds:
            feed.push(samples, whole_batches)
        return [label.take_result() for label in self._labels]

    def mark_padding(self, start_s: float, end_s: float) -> None:
        """Say, before its audio comes, that silence in this span is an MP3's padding and no dropout."""
        start = round((start_s - self._origin_s) * self._rate_hz)
        stop = round((end_s - self._origin_s) * self._rate_hz)
        for feed in self._feeds:
            feed.intake.mark_padding(range(start, stop))

    def gap(self, duration_s: float = 0.0) -> list[Result]:
        if not 0 <= duration_s < math.inf:
            raise ValueError(f"a gap cannot last {duration_s} s")
        return self._end(next_origin_s=self.position_s + duration_s)

    def end(self) -> list[Result]:
        return self._end(next_origin_s=0.0)

    def seek(self, second: int) -> None:
        """Forget all audio so far, and take what follows as a recording from this second on.

        From `SETTLING_S` and a model's `lag_s` later, its scores are those of the whole recording.
        """
        self._restart(0.0, second)

    def _end(self, next_origin_s: float) -> list[Result]:
        for feed in self._feeds:
            feed.flush()
        for label in self._labels:
            label.close()
        results = [label.take_result() for label in self._labels]
        self._restart(next_origin_s, 0)
        return results

    def _restart(self, origin_s: float, second: int) -> None:
        self._origin_s = origin_s
        if self._desk:
            self._desk.restart(second)
        for feed in self._feeds:
            feed.restart(second)
        for label in self._labels:
            label.restart(origin_s, second)


class _Label:
    """Applies one label's rules to its scores, and holds the results until they are taken."""

    def __init__(self, model: LabelModel) -> None:
        self.model = model
        self.restart(0.0, 0)

    def restart(self, origin_s: float, second: int) -> None:
        model = self.model
        self._origin_s = origin_s
        self.next_second = second
        self._results: list[Result] = []
        self.bouts = BoutTracker(model.rules, model.settings.window_s)
        self.calls = None
        if model.call_rules:
            steps_per_s = model.settings.steps_per_s
            self.calls = CallTracker(model.call_rules, model.rules.threshold, steps_per_s, origin_s + second)

    def add(self, windows: ScoredWindows, dead_seconds: list[int]) -> None:
        stop_second = windows.first_second + len(windows.probabilities)
        starts_s = self._origin_s + np.arange(windows.first_second, stop_second, dtype=np.float64)
        candidates = [(self._origin_s + second, seen) for second, seen in windows.candidates.items()]
        self.next_second = stop_second
        result = Result(
            start_s=starts_s,
            probabilities=windows.probabilities,
            dead=windows.dead,
            bouts=tuple(self.bouts.push(starts_s.tolist(), windows.probabilities.tolist())),
            dead_seconds=tuple(self._origin_s + second for second in dead_seconds),
            calls=tuple(self.calls.push(windows.steps)) if self.calls else (),
            steps=windows.steps,
            checked_seconds=tuple(start_s for start_s, was_checked in candidates if was_checked),
            unchecked_seconds=tuple(start_s for start_s, was_checked in candidates if not was_checked),
        )
        self._results.append(result)

    def close(self) -> None:
        calls = tuple(self.calls.close()) if self.calls else ()
        self._results.append(replace(_NOTHING, bouts=tuple(self.bouts.close()), calls=calls))

    def take_result(self) -> Result:
        result = Result.join(self._results)
        self._results = []
        return result


class _Network:
    """One network's scorer, and the labels that it serves."""

    def __init__(
        self, labels: list[_Label], batch_s: int, bouts_only: bool, desk: TeacherDesk | None
    ) -> None:
        self._labels = labels
        model = labels[0].model
        self.scorer: StepScorer | WindowScorer
        if isinstance(model.network, StepNetwork):
            models = [label.model for label in labels]
            opinions = {each.output: each.second_opinion for each in models if each.second_opinion}
            min_batch_s = LIVE_BATCH_S if bouts_only else 1
            self.scorer = StepScorer(model.settings, model.network, batch_s, min_batch_s, desk, opinions)
        else:
            stride = stride_for(model.rules) if bouts_only else 1
            self.scorer = WindowScorer(model.settings, model.network, batch_s, model.rules.threshold, stride)
        self.restart(0)

    def restart(self, second: int) -> None:
        self.scorer.restart(second)
        self.has_unscored_audio = False
        self._unreported_dead_seconds: list[int] = []

    def take_in(self, samples: Floats, dead: Flags, dead_seconds: list[int]) -> None:
        self.scorer.take_in(samples, dead)
        self.has_unscored_audio = True
        self._unreported_dead_seconds += dead_seconds

    def score(self, has_ended: bool = False) -> None:
        by_output = self.scorer.score(has_ended)
        for label in self._labels:
            label.add(by_output[label.model.output], self._unreported_dead_seconds)
        self.has_unscored_audio = False
        self._unreported_dead_seconds = []


class _Feed:
    """One intake, and the networks that take its seconds."""

    def __init__(
        self, labels: list[_Label], rate_hz: int, bits: int | None, bouts_only: bool, desk: TeacherDesk | None
    ) -> None:
        self.batch_s = min(batch_s_for(label.model.settings, rate_hz) for label in labels)
        self.intake = Intake(labels[0].model.settings, rate_hz, bits, self.batch_s)
        by_network: dict[Hashable, list[_Label]] = {}
        for label in labels:
            # Which windows are skipped depends on a label's rules, so only streaming networks are shared.
            is_shared = isinstance(label.model.network, StepNetwork)
            key = (id(label.model.network if is_shared else label), label.model.teacher is None)
            by_network.setdefault(key, []).append(label)
        self.networks = [_Network(some, self.batch_s, bouts_only, desk) for some in by_network.values()]
        self.dead_s = 0

    def restart(self, second: int) -> None:
        self.intake.restart(second)
        for network in self.networks:
            network.restart(second)

    def push(self, samples: NDArray[Any], whole_batches: bool) -> None:
        for ready_s in self.intake.push(samples, whole_batches):
            self._pass_on(ready_s)
        for network in self.networks:
            if network.has_unscored_audio and not whole_batches:
                network.score()

    def flush(self) -> None:
        for ready_s in self.intake.flush():
            self._pass_on(ready_s)
        for network in self.networks:
            network.score(has_ended=True)

    def _pass_on(self, ready_s: int) -> None:
        seconds = range(self.intake.first_second, self.intake.first_second + ready_s)
        samples, dead = self.intake.take_seconds(ready_s)
        dead_seconds = list(compress(seconds, dead.tolist()))
        self.dead_s += len(dead_seconds)
        for network in self.networks:
            network.take_in(samples, dead, dead_seconds)
            if not network.scorer.prefers_more_windows and not self.intake.is_exhausted:
                network.score()


def batch_s_for(settings: FeatureSettings, source_rate_hz: int) -> int:
    """The seconds that go through a model fastest at a time."""
    if settings.steps:
        return step_batch_s(settings, source_rate_hz)
    return window_batch_s(settings, source_rate_hz)
