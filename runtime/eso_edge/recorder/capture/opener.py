"""Start the config's microphone or command, as often as it takes."""

from pathlib import Path
from typing import Protocol

from eso_edge.recorder.capture import alsa
from eso_edge.recorder.capture.pcm import PcmFormat
from eso_edge.recorder.capture.process import Capture, CaptureProcess
from eso_edge.recorder.config.file import SourceConfig

QUICK_START_S = 4.0
_SLOW_START_S = 20.0
_SLOW_START_EVERY_ATTEMPTS = 4


class Opener(Protocol):
    """Makes a new `Capture` for each attempt."""

    @property
    def start_timeout_s(self) -> float:
        """How long the first samples of this attempt may take."""

    @property
    def has_untried_formats(self) -> bool:
        """Whether the next attempt will try something that has not failed yet."""

    def open(self) -> Capture:
        """Raises `SourceError`."""

    def note_success(self, start_delay_s: float) -> None:
        """The first samples have come, this long after `open`."""


class DeviceOpener:
    """Finds a microphone by name each time. A format that fails gives way to the next on offer."""

    start_timeout_s = QUICK_START_S

    def __init__(self, source: SourceConfig, minimum_rate_hz: int, is_stopping: alsa.IsStopping) -> None:
        self._source = source
        self._minimum_rate_hz = minimum_rate_hz
        self._is_stopping = is_stopping
        self._untried: list[PcmFormat] = []

    @property
    def has_untried_formats(self) -> bool:
        return bool(self._untried)

    def open(self) -> Capture:
        untried = self._untried
        self._untried = []
        microphone, offered = alsa.find_microphone(self._source, self._minimum_rate_hz, self._is_stopping)
        formats = [pcm for pcm in offered if pcm in untried] or offered
        self._untried = formats[1:]
        return alsa.ArecordProcess(microphone, formats[0])

    def note_success(self, start_delay_s: float) -> None:
        self._untried = []


class CommandOpener:
    """Runs the config's command in `folder`."""

    has_untried_formats = False

    def __init__(self, source: SourceConfig, folder: Path) -> None:
        self._source = source
        self._folder = folder
        self._last_start_delay_s: float | None = None
        self._attempts = 0

    @property
    def start_timeout_s(self) -> float:
        """A network stream can be slow to connect, so the first attempts and a few later ones wait longer."""
        if self._last_start_delay_s is None:
            return _SLOW_START_S
        if self._attempts % _SLOW_START_EVERY_ATTEMPTS == 0:
            return max(_SLOW_START_S, 2 * self._last_start_delay_s)
        return max(QUICK_START_S, 2 * self._last_start_delay_s)

    def open(self) -> Capture:
        assert self._source.rate
        self._attempts += 1
        pcm = PcmFormat(self._source.rate, self._source.channels or 1)
        return CaptureProcess(self._source.command_words(self._folder), pcm, self._folder)

    def note_success(self, start_delay_s: float) -> None:
        self._attempts = 0
        self._last_start_delay_s = start_delay_s


def make_opener(
    source: SourceConfig, folder: Path, minimum_rate_hz: int, is_stopping: alsa.IsStopping = lambda: False
) -> Opener:
    if source.command:
        return CommandOpener(source, folder)
    return DeviceOpener(source, minimum_rate_hz, is_stopping)
