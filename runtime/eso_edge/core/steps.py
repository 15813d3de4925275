"""Run a streaming model: every frame is computed once, and every label gets a score at every step.

Each stage needs a little of what follows, so each runs a fixed time behind the one before. It keeps the end
of its input for the next batch, and for every second that comes in, a second of scores goes out:

    audio          ----------------------------------------------->|
    log power      ------------------------------------------->|        a frame reaches past its second
    frame layers   -------------------------------->|                   the level, and their overlap
    step layers    ---------------------->|                             their reach
                                          |<-------- lag_s ------->|

Before a recording's start and after its end there are dead seconds, whose frames are 0.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.core.ring import RingBuffer, rows_in_place
from eso_edge.core.row_mean_features import MelPower, take_logarithm
from eso_edge.core.running_level import (
    frame_lead,
    less_running_level,
    level_steps,
    live_frames,
    overhanging_frames,
)
from eso_edge.core.second_opinion import SecondOpinion, TeacherDesk
from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge.core.windows import ScoredWindows

StepBackend = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From `frames` (rows, whole seconds and the overlap) and `memory`, to scores (labels, steps) and new memory.

The memory holds the frame layers' latest outputs. The scores lag `reach_steps` behind the frames.
"""

# A batch is large enough to hide the cost of each call, and the FFT takes it in parts that stay in cache.
_MAX_BATCH_SAMPLES = 800_000
_MAX_BATCH_S = 16
_SAMPLES_PER_FFT_CALL = 1 << 17
# A teacher's window reaches up to 1.5 s past a second that it serves.
_MIN_LAG_S = 2

LIVE_BATCH_S = 3
"""A recorder scores this many seconds at a time, since most of its cost is in waking up."""


@dataclass(frozen=True)
class StepNetwork:
    """A loaded streaming network. It holds no stream's state."""

    run: StepBackend
    label_count: int
    resting_memory: Floats
    """The memory after nothing but frames of 0."""

    @staticmethod
    def at_rest(run: StepBackend, memory_shape: tuple[int, ...], settings: FeatureSettings) -> "StepNetwork":
        assert settings.steps is not None
        seconds = 1 + 2 * settings.steps.reach_steps // settings.steps_per_s
        frame_count = seconds * settings.frames_per_s + settings.steps.overlap_frames
        frames = np.zeros((len(settings.rows), frame_count), np.float32)
        scores, memory = run(frames, np.zeros((1, *memory_shape), np.float32))
        return StepNetwork(run, len(scores), memory)


def step_batch_s(settings: FeatureSettings, source_rate_hz: int) -> int:
    """The seconds that go through fastest at a time."""
    return max(1, min(_MAX_BATCH_S, _MAX_BATCH_SAMPLES // max(source_rate_hz, settings.rate_hz)))


def lag_s(settings: FeatureSettings) -> int:
    """The whole seconds on either side of a second that decide its scores. 0 for a model of windows."""
    if not settings.steps:
        return 0
    overhang_steps = math.ceil(overhanging_frames(settings) / settings.steps.frames_per_step)
    lag_steps = overhang_steps + _context_steps(settings) + settings.steps.reach_steps
    return max(_MIN_LAG_S, math.ceil(lag_steps / settings.steps_per_s))


def _context_steps(settings: FeatureSettings) -> int:
    """The steps of log power that the frame layers need on either side of a step."""
    assert settings.steps is not None
    return level_steps(settings) + math.ceil(
        settings.steps.overlap_frames / 2 / settings.steps.frames_per_step
    )


class StepFeatures:
    """Turns whole seconds of audio into the frames that the network takes, a fixed time behind them."""

    def __init__(self, settings: FeatureSettings, batch_s: int) -> None:
        assert settings.steps is not None
        self._settings = settings
        self._lag_s = lag_s(settings)
        frames_per_step = settings.steps.frames_per_step
        self._overlap_frames = settings.steps.overlap_frames
        self._context_frames = _context_steps(settings) * frames_per_step
        # The log power waits for as long as makes the whole lag a whole number of seconds.
        later_frames = self._context_frames + settings.steps.reach_steps * frames_per_step
        self._delay_frames = self._lag_s * settings.frames_per_s - later_frames

        kept_samples = self._delay_frames * settings.hop + frame_lead(settings)
        self._audio = RingBuffer(
            kept_samples + (batch_s + 1) * settings.rate_hz + settings.n_fft, kept_samples
        )
        self._frames_per_call = max(4, _SAMPLES_PER_FFT_CALL // settings.n_fft // 4 * 4)
        self._mel_power = MelPower(settings, self._frames_per_call)
        self._kept_log_power: Floats = np.zeros((len(settings.rows), 2 * self._context_frames), np.float32)
        self._history_s = 2 * self._lag_s + 1
        self.restart()

    def restart(self) -> None:
        self._audio.clear()
        self._live_seconds = [False] * self._history_s
        """Those that the kept frames lie in, and then those that wait."""

    def take_in(self, samples: Floats, dead: Flags) -> None:
        self._audio.append(samples)
        self._live_seconds += (~dead).tolist()

    def end(self) -> None:
        """Add the dead seconds that bring the last real ones through. They need no audio."""
        self._live_seconds += [False] * self._lag_s

    @property
    def waiting_s(self) -> int:
        return len(self._live_seconds) - self._history_s

    def compute(self) -> tuple[Floats, Flags]:
        """The frames for as many seconds as wait, and which of the seconds that they get scored are live."""
        settings = self._settings
        count = self.waiting_s
        kept_count = 2 * self._context_frames
        frame_count = kept_count + count * settings.frames_per_s
        live_seconds = np.array(self._live_seconds)
        live_stop = len(live_seconds) * settings.frames_per_s - self._delay_frames
        live = live_frames(live_seconds, settings)[live_stop - frame_count : live_stop]

        log_power = np.zeros((len(self._kept_log_power), frame_count), np.float32)
        log_power[:, :kept_count] = self._kept_log_power
        self._fill(log_power[:, kept_count:], live[kept_count:])
        self._kept_log_power = log_power[:, frame_count - kept_count :]
        self._audio.drop(min(self._audio.filled, count * settings.rate_hz))
        del self._live_seconds[:count]

        first = self._context_frames - self._overlap_frames // 2
        stop = first + count * settings.frames_per_s + self._overlap_frames
        first_scored = self._history_s - self._lag_s
        frames = less_running_level(log_power, live, settings)[:, first:stop]
        return frames, live_seconds[first_scored : first_scored + count]

    def _fill(self, log_power: Floats, live: Flags) -> None:
        """Compute the new frames, from the first that is live to the last."""
        (live_places,) = live.nonzero()
        if not len(live_places):
            return
        start = int(live_places[0])
        stop = int(live_places[-1]) + 1
        with rows_in_place():
            for first in range(start, stop, self._frames_per_call):
                part = log_power[:, first : min(first + self._frames_per_call, stop)]
                self._mel_power.compute(self._audio.samples, first * self._settings.hop, out=part)
            take_logarithm(log_power[:, start:stop])


class StepScorer:
    """Scores a recording's steps, and gives each window the highest score of its steps.

    With a `desk`, the labels that have one of the `opinions` get their joint scores. Fewer seconds than
    `min_batch_s` wait for more.
    """

    prefers_more_windows = False

    def __init__(
        self,
        settings: FeatureSettings,
        network: StepNetwork,
        batch_s: int,
        min_batch_s: int,
        desk: TeacherDesk | None,
        opinions: Mapping[int, SecondOpinion],
    ) -> None:
        self._min_batch_s = min_batch_s
        self._desk = desk
        self._opinions = opinions
        self.lag_s = lag_s(settings)
        self._settings = settings
        self._network = network
        self._features = StepFeatures(settings, batch_s + min_batch_s - 1)
        self.restart(0)

    def restart(self, first_second: int) -> None:
        self._features.restart()
        self._memory = self._network.resting_memory
        self._seconds_before_start = self.lag_s
        self._next_window = first_second
        # The scored seconds whose own windows are not complete yet.
        self._highest: Floats = np.empty((self._network.label_count, 0), np.float32)
        self._live: Flags = np.empty(0, np.bool_)

    def take_in(self, samples: Floats, dead: Flags) -> None:
        self._features.take_in(samples, dead)

    @property
    def next_score_s(self) -> int:
        """How far the whole seconds must reach before another window is scored."""
        computed_s = self._next_window + len(self._live) + self.lag_s - self._seconds_before_start
        first_complete_s = self._next_window + self._settings.window_s + self.lag_s
        return max(first_complete_s, computed_s + self._min_batch_s)

    def score(self, has_ended: bool) -> list[ScoredWindows]:
        """For each label, the windows and steps that the seconds so far decide."""
        if has_ended:
            self._features.end()
        elif self._features.waiting_s < self._min_batch_s:
            nothing = ScoredWindows(self._next_window, np.empty(0, np.float32), np.empty(0, np.bool_))
            return [nothing] * self._network.label_count
        steps, live = self._score_steps()
        candidates = {}
        if self._desk and self._opinions:
            candidates = self._desk.revise(steps, self._next_window + len(self._live), self._opinions)
        window_s = self._settings.window_s
        highest = np.concatenate([self._highest, steps.max(axis=2)], axis=1)
        live = np.concatenate([self._live, live])
        count = max(0, len(live) - window_s + 1)
        self._highest = highest[:, count:]
        self._live = live[count:]
        first_second = self._next_window
        self._next_window += count

        probabilities = highest[:, :count]
        dead = ~live[:count]
        if count and window_s > 1:
            dead = np.convolve(~live, np.ones(window_s), "valid") > 0
            probabilities = sliding_window_view(highest, window_s, axis=1).max(axis=2)
            probabilities[:, dead] = 0
        return [
            ScoredWindows(
                first_second, probabilities[label], dead, of_label.reshape(-1), candidates.get(label, {})
            )
            for label, of_label in enumerate(steps)
        ]

    def _score_steps(self) -> tuple[Floats, Flags]:
        """The scores (labels, seconds, steps of a second), and which of the seconds are live."""
        shape = (self._network.label_count, self._features.waiting_s, self._settings.steps_per_s)
        frames, live = self._features.compute()
        scores, self._memory = self._network.run(frames, self._memory)
        by_second = scores.reshape(shape) * live[:, None]
        too_early = min(self._seconds_before_start, len(live))
        self._seconds_before_start -= too_early
        return by_second[:, too_early:], live[too_early:]
