"""Have a teacher check the seconds in which a streaming model may have heard a call.

The teacher's windows lie on a fixed grid, so the split into blocks cannot matter. Each serves two seconds,
for all labels, and is computed only if one of them is a candidate:

    second      0       1       2       3       4
                |-------|-------|-------|-------|
    window 0 [=======================)
    window 1                [=======================)
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eso_edge.core.intake import MAX_SAMPLE, check_block, mix_to_mono
from eso_edge.core.polyphase import PolyphaseFilter, sinc_filter
from eso_edge.core.settings import Doubles, Floats

SECONDS_PER_WINDOW = 2
_LEAD_S = 0.5
# A float32 score cannot tell larger log odds apart.
_MAX_STUDENT_LOGIT = 15
_STOPBAND_DB = 90
_TRANSITION_SHARE_OF_RATE = 1 / 16


def served_with(second: int) -> range:
    """All the seconds that have the same window of the teacher as this one."""
    first = second - second % SECONDS_PER_WINDOW
    return range(first, first + SECONDS_PER_WINDOW)


def teacher_window_start_s(second: int) -> float:
    """Where the teacher's window starts that serves this second."""
    return served_with(second).start - _LEAD_S


def student_logit(score: ArrayLike) -> Doubles:
    """The log odds of a student's score, as the joint score takes them."""
    doubles = np.asarray(score, np.float64)
    with np.errstate(divide="ignore"):
        return np.asarray(
            np.clip(np.log(doubles) - np.log1p(-doubles), -_MAX_STUDENT_LOGIT, _MAX_STUDENT_LOGIT)
        )


def square_roots(embedding: Floats) -> Floats:
    """An embedding as the classifier takes it, in which a few large values cannot outweigh the rest."""
    return np.sqrt(np.maximum(embedding, 0))


@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """One label's linear classifier on the teacher's embedding and the student's score."""

    weights: Floats
    bias: float
    student_weight: float
    candidate_above: float
    """A second goes to the teacher if the student's score is above this."""

    def joint_score(self, embedding: Floats, student_score: ArrayLike) -> Doubles:
        """For one second, or for rows of embeddings and a score for each."""
        logit = square_roots(embedding) @ self.weights + self.bias
        logit = logit + self.student_weight * student_logit(student_score)
        return np.asarray(0.5 + 0.5 * np.tanh(logit / 2))


class HeldAudio:
    """The latest stretch of a recording, in mono at its own rate, from which windows are cut."""

    def __init__(self, rate_hz: int, first_sample: int = 0) -> None:
        self._rate_hz = rate_hz
        self._blocks: deque[Floats] = deque()
        self._first_sample = first_sample
        self._stop_sample = first_sample

    @property
    def end_s(self) -> float:
        return self._stop_sample / self._rate_hz

    def append(self, block: NDArray[Any]) -> None:
        check_block(block)
        mono = np.empty(len(block), np.float32)
        with np.errstate(all="ignore"):
            mix_to_mono(block, mono)
        self._blocks.append(mono)
        self._stop_sample += len(mono)

    def forget_before(self, time_s: float) -> None:
        while self._blocks and self._first_sample + len(self._blocks[0]) <= time_s * self._rate_hz:
            self._first_sample += len(self._blocks.popleft())

    def window(self, start_s: float, duration_s: int, rate_hz: int) -> Floats:
        """Resampled to this rate, with silence where there is no audio."""
        first = round(start_s * self._rate_hz)
        if rate_hz == self._rate_hz:
            return self._samples(first, duration_s * rate_hz)
        fir = _filter(self._rate_hz, rate_hz)
        source = self._samples(
            first - fir.reach, duration_s * self._rate_hz + 2 * fir.reach + fir.overrun + 1
        )
        resampled = np.empty(duration_s * rate_hz + fir.overrun, np.float32)
        fir.apply(source, fir.reach, duration_s * rate_hz, resampled)
        return resampled[: duration_s * rate_hz]

    def _samples(self, first: int, count: int) -> Floats:
        samples = np.zeros(count, np.float32)
        place = self._first_sample - first
        for block in self._blocks:
            part = block[max(0, -place) : max(0, count - place)]
            samples[max(0, place) :][: len(part)] = part
            place += len(block)
        samples[~(np.abs(samples) < MAX_SAMPLE)] = 0
        return samples


@lru_cache(maxsize=4)
def _filter(source_rate_hz: int, rate_hz: int) -> PolyphaseFilter:
    ratio = Fraction(rate_hz, source_rate_hz)
    transition = _TRANSITION_SHARE_OF_RATE * min(source_rate_hz, rate_hz) / source_rate_hz
    return sinc_filter(ratio.numerator, ratio.denominator, transition, _STOPBAND_DB, exact_at_dc=True)


class Embedder(Protocol):
    """A teacher."""

    def embed(self, audio: HeldAudio, start_s: float) -> Floats | None:
        """None if it has no time for this window."""


class TeacherDesk:
    """Holds one stream's audio for a teacher, and asks for each window once, however many labels want it."""

    def __init__(self, teacher: Embedder, rate_hz: int) -> None:
        self._teacher = teacher
        self._rate_hz = rate_hz
        self.restart(0)

    def restart(self, first_second: int) -> None:
        self.audio = HeldAudio(self._rate_hz, first_second * self._rate_hz)
        self._embeddings: dict[float, Floats | None] = {}

    def forget_before(self, second: int) -> None:
        """No earlier second will be checked."""
        start_s = teacher_window_start_s(second)
        self.audio.forget_before(start_s - _LEAD_S)
        self._embeddings = {key: each for key, each in self._embeddings.items() if key >= start_s}

    def revise(
        self, steps: Floats, first_second: int, opinions: Mapping[int, SecondOpinion]
    ) -> dict[int, dict[int, bool]]:
        """Change the candidates' `steps` (labels, seconds, steps) in place. `opinions` are by label.

        A second's highest step gets the joint score, and its other steps change in proportion, since only the
        student knows where in the second a call lies. Gives, for each label's candidates, which were checked.
        """
        highest = steps.max(axis=2)
        candidates = [
            (index, label)
            for label, opinion in opinions.items()
            for index in np.flatnonzero(highest[label] > opinion.candidate_above).tolist()
        ]
        was_checked: dict[int, dict[int, bool]] = {label: {} for label in opinions}
        for index, label in sorted(candidates):
            embedding = self._embedding(first_second + index)
            was_checked[label][first_second + index] = embedding is not None
            if embedding is not None:
                steps[label, index] /= highest[label, index]
                steps[label, index] *= np.float32(
                    opinions[label].joint_score(embedding, highest[label, index])
                )
        return was_checked

    def _embedding(self, second: int) -> Floats | None:
        start_s = teacher_window_start_s(second)
        if start_s not in self._embeddings:
            embedding = self._teacher.embed(self.audio, start_s)
            is_usable = embedding is not None and np.isfinite(embedding).all()
            self._embeddings[start_s] = embedding if is_usable else None
        return self._embeddings[start_s]
