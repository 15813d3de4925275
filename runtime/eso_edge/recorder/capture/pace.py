"""Where a stretch of samples lies in steady time, and when to read more of it."""

import math

_REVIEW_EVERY_S = 10.0
_TOLERATED_DRIFT_S = 0.3
_READ_AT_ONCE_S = 2.0
DELIVERY_EVERY_S = 0.25  # arecord's period.
MIN_LIVE_SPEED = 0.8
MAX_LIVE_SPEED = 1.2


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
