"""Compare a source's audio with the clock: where its samples lie in time, and whether its rate is right.

Raw PCM has no other way to show a wrong rate.
"""

import math
from collections import deque
from dataclasses import dataclass

_REVIEW_EVERY_S = 10.0
_TOLERATED_DRIFT_S = 0.3
_READ_AT_ONCE_S = 2.0
DELIVERY_EVERY_S = 0.25  # arecord's period.
MIN_LIVE_SPEED = 0.8
MAX_LIVE_SPEED = 1.2

_KEPT_PERIODS = 30
_COMMON_RATES_HZ = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000, 384000)
_RATE_TOLERANCE = 0.015


class Pace:
    """Counts time in samples from `origin_s`, which follows a sound card's drift.

    A source that is faster than real time keeps its own spacing, so its times run into the future.
    """

    def __init__(self, origin_s: float, rate_hz: int, now_s: float) -> None:
        self.origin_s = origin_s
        self.frames = 0
        self._rate_hz = rate_hz
        self._minimum_lag_s = math.inf
        self._start_review(now_s)

    @property
    def duration_s(self) -> float:
        return self.frames / self._rate_hz

    @property
    def end_s(self) -> float:
        return self.origin_s + self.duration_s

    def rest_s(self, now_s: float, wanted_s: float) -> float:
        """How long until the stretch will be `wanted_s` long. Waking up costs more than scoring."""
        if self.duration_s < _READ_AT_ONCE_S or self.end_s - now_s > _READ_AT_ONCE_S:
            return 0  # It may be faster than real time.
        arrives_s = min(now_s, self.end_s) + wanted_s - self.duration_s + DELIVERY_EVERY_S
        return max(0, arrives_s - now_s)

    def measure_drift_s(self, now_s: float) -> float:
        """How far `origin_s` should move; mostly 0. Call it when all that has arrived is read.

        Deliveries are late by varying amounts, so the promptest one shows where the audio lies.
        """
        self._minimum_lag_s = min(self._minimum_lag_s, now_s - self.end_s)
        elapsed_s = now_s - self._review_start_s
        if elapsed_s < _REVIEW_EVERY_S:
            return 0
        lag_s = self._minimum_lag_s
        speed = (self.duration_s - self._duration_at_review_start_s) / elapsed_s
        self._start_review(now_s)
        if MIN_LIVE_SPEED < speed < MAX_LIVE_SPEED and abs(lag_s) > _TOLERATED_DRIFT_S:
            return lag_s
        return 0

    def _start_review(self, now_s: float) -> None:
        self._review_start_s = now_s
        self._duration_at_review_start_s = self.duration_s
        self._minimum_lag_s = math.inf


@dataclass(frozen=True)
class _Delivery:
    """By `at_s`, this much audio had arrived in all."""

    at_s: float
    audio_s: float

    @property
    def lag_s(self) -> float:
        return self.at_s - self.audio_s


class SpeedMeter:
    """Measures seconds of audio per second, between the promptest deliveries of the last 30 periods."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._elapsed_s: deque[float] = deque(maxlen=_KEPT_PERIODS)
        self._received_s: deque[float] = deque(maxlen=_KEPT_PERIODS)
        self.restart()

    def restart(self) -> None:
        """Call after a gap, so that it does not count as slowness. Earlier measurements stay."""
        self._audio_s = 0.0
        self._period_end_s = 0.0
        self._promptest: _Delivery | None = None
        self._previous: _Delivery | None = None

    def add(self, now_s: float, audio_s: float) -> None:
        """This much more audio has arrived."""
        self._audio_s += audio_s
        delivery = _Delivery(now_s, self._audio_s)
        if self._promptest is None:
            self._period_end_s = now_s + self._period_s
        if self._promptest is None or delivery.lag_s < self._promptest.lag_s:
            self._promptest = delivery
        if now_s < self._period_end_s:
            return
        if self._previous:
            self._elapsed_s.append(self._promptest.at_s - self._previous.at_s)
            self._received_s.append(self._promptest.audio_s - self._previous.audio_s)
        self._previous = self._promptest
        self._promptest = None

    @property
    def missing_s(self) -> float:
        """How much less audio came than time passed. Negative if more came."""
        return sum(self._elapsed_s) - sum(self._received_s)

    @property
    def speed(self) -> float | None:
        elapsed_s = sum(self._elapsed_s)
        return sum(self._received_s) / elapsed_s if elapsed_s else None


def describe_wrong_speed(source_name: str, speed: float, rate_hz: int) -> str:
    """Name the likely cause of a source that does not keep time.

    >>> describe_wrong_speed("the command", speed=0.919, rate_hz=48000)
    'the command gives about 44100 samples per second, but its rate is set to 48000'
    """
    true_rate_hz = speed * rate_hz
    nearest_hz = min(_COMMON_RATES_HZ, key=lambda common_hz: abs(common_hz - true_rate_hz))
    if nearest_hz != rate_hz and abs(true_rate_hz / nearest_hz - 1) < _RATE_TOLERANCE:
        return f"{source_name} gives about {nearest_hz} samples per second, but its rate is set to {rate_hz}"
    if speed < 1:
        return f"{source_name} loses {1 - speed:.0%} of its audio, or its rate is below {rate_hz} Hz"
    return f"{source_name} gives {speed - 1:.0%} more audio than time passes; check its rate and channels"
