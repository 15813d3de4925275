"""The way into the core: push samples, and get scores and bouts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.bouts import Bout, BoutTracker
from eso_edge.core.offset import HOLD_S
from eso_edge.core.settings import BoutRules, Doubles, FeatureSettings, Flags, Floats
from eso_edge.core.skipping import Backend, WindowScorer, stride_for
from eso_edge.core.windows import WindowCutter

SETTLING_S = HOLD_S + 2
"""The audio that a stream needs after `seek` before its scores are those of the whole recording."""


@dataclass(frozen=True, slots=True)
class Result:
    """The windows that one call completed, and the bouts that it closed."""

    start_s: Doubles
    probabilities: Floats
    """NaN for a window that a stream with `bouts_only` has skipped."""
    dead: Flags
    """For each window, whether it holds a dead second, and so has probability 0."""
    bouts: tuple[Bout, ...]
    dead_seconds: tuple[float, ...] = ()
    """The start of each second of audio that was found dead."""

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

    def __init__(
        self,
        settings: FeatureSettings,
        rules: BoutRules,
        backend: Backend,
        rate_hz: int,
        bits: int | None,
        bouts_only: bool = False,
    ) -> None:
        stride = stride_for(rules) if bouts_only else 1
        self._cutter = WindowCutter(settings, rate_hz, bits, stride)
        self._scorer = WindowScorer(self._cutter, backend, settings, rules.threshold, stride)
        self._window_s = settings.window_s
        self._tracker = BoutTracker(rules, settings.window_s)
        self._rate_hz = rate_hz
        self._origin_s = 0.0
        self._has_unscored_audio = False
        self._unreported_dead_seconds: list[int] = []
        self.dead_s = 0
        """How many seconds of audio were dead, since the stream was made."""

    @property
    def position_s(self) -> float:
        """The time of the next sample: all audio so far, and all gaps."""
        return self._origin_s + self._cutter.intake.length / self._rate_hz

    @property
    def lookahead_s(self) -> float:
        """How much audio must come after a window before it is scored."""
        return self._cutter.intake.lookahead / self._rate_hz

    @property
    def next_score_s(self) -> float:
        """The position that the audio must reach before another window is scored."""
        window_end_s = self._cutter.first_second + self._scorer.next_probe + self._window_s
        return self._origin_s + window_end_s + self.lookahead_s

    @property
    def open_bout(self) -> Bout | None:
        """The bout in progress, as far as it has got."""
        return self._tracker.open_bout

    @property
    def block_frames(self) -> int:
        """The block size that goes through fastest."""
        return self._cutter.batch_s * self._rate_hz

    def push(self, samples: NDArray[Any], *, whole_batches: bool = False) -> Result:
        """Take the next samples: floats with full scale 1, or signed integers; mono or (frames, channels).

        With `whole_batches`, windows wait for more audio or for `end`, which is faster.
        """
        parts = []
        for ready_s in self._cutter.intake.push(np.asarray(samples), whole_batches):
            self._take_in(ready_s)
            if not self._scorer.prefers_more_windows:
                parts.append(self._score(has_ended=False))
        if self._has_unscored_audio and not whole_batches:
            parts.append(self._score(has_ended=False))
        return Result.join(parts)

    def mark_padding(self, start_s: float, end_s: float) -> None:
        """Say, before its audio comes, that silence in this span is an MP3's padding and no dropout."""
        start = round((start_s - self._origin_s) * self._rate_hz)
        stop = round((end_s - self._origin_s) * self._rate_hz)
        self._cutter.intake.mark_padding(range(start, stop))

    def gap(self, duration_s: float = 0.0) -> Result:
        """Mark missing audio. No window or bout spans it, and windows start afresh after it."""
        if not 0 <= duration_s < math.inf:
            raise ValueError(f"a gap cannot last {duration_s} s")
        resumes_s = self.position_s + duration_s
        result = self.end()
        self._origin_s = resumes_s
        return result

    def end(self) -> Result:
        """Score what is left and close the open bout. The stream can then take another recording."""
        parts = []
        for ready_s in self._cutter.intake.flush():
            self._take_in(ready_s)
            if not self._scorer.prefers_more_windows and not self._cutter.intake.is_exhausted:
                parts.append(self._score(has_ended=False))
        parts.append(self._score(has_ended=True))
        parts.append(replace(_NOTHING, bouts=tuple(self._tracker.close())))
        self.seek(0)
        return Result.join(parts)

    def seek(self, second: int) -> None:
        """Forget all audio so far, and take what follows as a recording from this second on.

        From `SETTLING_S` seconds later, the scores are those of the whole recording.
        """
        self._cutter.restart(second)
        self._scorer.restart()
        self._tracker.close()
        self._origin_s = 0.0
        self._has_unscored_audio = False
        self._unreported_dead_seconds = []

    def _take_in(self, ready_s: int) -> None:
        dead_seconds = self._cutter.take_in(ready_s)
        self.dead_s += len(dead_seconds)
        self._unreported_dead_seconds += dead_seconds
        self._has_unscored_audio = True

    def _score(self, has_ended: bool) -> Result:
        windows = self._scorer.score(has_ended)
        dead_seconds = self._unreported_dead_seconds
        self._unreported_dead_seconds = []
        self._has_unscored_audio = False
        seconds = windows.first_second + np.arange(len(windows.probabilities), dtype=np.float64)
        starts_s = self._origin_s + seconds
        return Result(
            start_s=starts_s,
            probabilities=windows.probabilities,
            dead=windows.dead,
            bouts=tuple(self._tracker.push(starts_s.tolist(), windows.probabilities.tolist())),
            dead_seconds=tuple(self._origin_s + second for second in dead_seconds),
        )
