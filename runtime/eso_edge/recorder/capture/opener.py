"""Start the config's source."""

from dataclasses import replace
from pathlib import Path

from eso_edge.recorder.capture import alsa
from eso_edge.recorder.capture.child import Capture, Opening
from eso_edge.recorder.capture.clock import steady_s
from eso_edge.recorder.capture.pcm import PcmFormat
from eso_edge.recorder.config.file import Source

QUICK_START_S, _SLOW_START_S = 4.0, 20.0
_PATIENT_EVERY = 4


class Opener:
    """A device that fails in one format is tried in the next that it offers."""

    def __init__(self, source: Source, folder: Path, least_rate_hz: int, stopping: alsa.Stopping) -> None:
        self._source, self._folder, self._least_rate_hz = source, folder, least_rate_hz
        self._stopping = stopping
        self._untried: list[PcmFormat] = []
        self.name = ""
        self._usual_start_s: float | None = None
        self._tries = 0

    @property
    def start_s(self) -> float:
        """How long the first samples may take. A network stream can be slow to connect."""
        allowed_s = QUICK_START_S
        if self._source.command:
            is_patient = self._usual_start_s is None or self._tries % _PATIENT_EVERY == 0
            allowed_s = max(_SLOW_START_S if is_patient else allowed_s, 2 * (self._usual_start_s or 0))
        return max(allowed_s, self._source.stall_s)

    @property
    def has_untried(self) -> bool:
        return bool(self._untried)

    def open(self, known: Opening | None = None) -> Capture:
        """Raises `SourceError`."""
        source = self._source
        self._tries += 1
        if source.command:
            assert source.rate
            words = source.words(self._folder)
            self.name = Path(words[0]).name
            return Capture(words, PcmFormat(source.rate, source.channels or 1), self._folder, known)
        untried, self._untried = self._untried, []
        microphone, formats = alsa.find(source, self._least_rate_hz, self._stopping)
        pcm, *self._untried = [pcm for pcm in formats if pcm in untried] or formats
        self.name = str(microphone)
        return Capture(alsa.record_words(microphone, pcm), pcm, self._folder)

    def confirm(self, capture: Capture) -> None:
        """Call when the first samples have come."""
        if not self._tries:
            return
        self._untried, self._tries, self._usual_start_s = [], 0, steady_s() - capture.opened_s
        if self._source.device and (rate_hz := alsa.granted_rate_hz(capture.messages())):
            capture.pcm = replace(capture.pcm, rate_hz=rate_hz)
