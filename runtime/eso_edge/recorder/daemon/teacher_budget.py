"""Let a recorder's teacher take only a share of the time, so that a dawn chorus cannot hold up capture."""

import time
from collections.abc import Callable

from eso_edge.console import counted
from eso_edge.core.second_opinion import SECONDS_PER_WINDOW, Embedder, HeldAudio
from eso_edge.core.settings import Floats
from eso_edge.recorder.log import log

# Scoring falls behind by no more than this and one window, which the source's pipe holds.
_MAX_SAVED_S = 2.0
_REPORT_EVERY_S = 3600


class BudgetedTeacher:
    """Each second of audio earns the teacher `share` of a second. It is asked only while it has time left."""

    def __init__(
        self, teacher: Embedder, share: float, read_clock_s: Callable[[], float] = time.monotonic
    ) -> None:
        self._teacher = teacher
        self._share = share
        self._read_clock_s = read_clock_s
        self._left_s = _MAX_SAVED_S
        # Since the last report.
        self._audio_s = 0.0
        self._checked_windows = 0
        self._skipped_windows = 0

    def earn(self, audio_s: float) -> None:
        if self._audio_s >= _REPORT_EVERY_S:
            self.report()
        self._audio_s += audio_s
        self._left_s = min(_MAX_SAVED_S, self._left_s + self._share * audio_s)

    def embed(self, audio: HeldAudio, start_s: float) -> Floats | None:
        if self._left_s <= 0:
            self._skipped_windows += 1
            return None
        began_s = self._read_clock_s()
        embedding = self._teacher.embed(audio, start_s)
        self._left_s -= self._read_clock_s() - began_s
        self._checked_windows += 1
        return embedding

    def report(self) -> None:
        if not self._audio_s:
            return
        share = min(1, SECONDS_PER_WINDOW * self._checked_windows / self._audio_s)
        text = f"the teacher checked {share:.1%} of the last {self._audio_s / 60:.0f} min"
        if self._skipped_windows:
            text += f"; its budget left {counted(self._skipped_windows, 'window')} unchecked"
        log(text)
        self._audio_s = 0.0
        self._checked_windows = 0
        self._skipped_windows = 0
