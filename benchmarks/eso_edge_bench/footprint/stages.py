"""Find out where a detector's CPU time goes: decoding, resampling, features or the CNN."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eso_edge.audio.reader import AudioFile
from eso_edge.core.intake import Intake
from eso_edge.core.windows import WindowBatch, WindowCutter
from eso_edge.detector import Detector

T = TypeVar("T")

# Windows counts CPU time in steps of 16 ms, which is longer than any stage. There the wall clock stands in.
_read_clock_s = time.perf_counter if sys.platform == "win32" else time.process_time


@dataclass(frozen=True, kw_only=True)
class StageTimes:
    """The CPU time of each stage, for some audio."""

    audio_s: float
    decoding_s: float
    resampling_s: float
    features_s: float
    cnn_s: float


def time_stages(
    detector: Detector, files: Sequence[str], channel: int | None, maximum_audio_s: float
) -> StageTimes:
    """Take the first recordings through the core's own parts, with a stopwatch around each.

    The core knows no clock, and its window cutter both resamples and computes features. So a second
    intake resamples the same audio alone, and the features took what is left of the cutter's time.
    """
    decoding = Stopwatch()
    resampling = Stopwatch()
    cutting = Stopwatch()
    cnn = Stopwatch()
    audio_s = 0.0
    parts: _CoreParts | None = None
    for file in files:
        if audio_s >= maximum_audio_s:
            break
        with decoding:
            audio = AudioFile(file, channel)
        with audio:
            if parts is None or not parts.suits(audio):
                parts = _CoreParts(detector, audio)
            for block in _timed(audio.blocks(parts.block_frames), decoding):
                with resampling:
                    parts.resample(parts.intake.push(block))
                for batch in _timed(parts.cutter.push(block), cutting):
                    _score(detector, batch, cnn)
                audio_s += len(block) / audio.rate_hz
                if audio_s >= maximum_audio_s:
                    break
        with resampling:
            parts.resample(parts.intake.flush())
        for batch in _timed(parts.cutter.flush(), cutting):
            _score(detector, batch, cnn)
        parts.intake.restart()
        parts.cutter.restart()
    return StageTimes(
        audio_s=audio_s,
        decoding_s=decoding.total_s,
        resampling_s=resampling.total_s,
        features_s=max(0.0, cutting.total_s - resampling.total_s),
        cnn_s=cnn.total_s,
    )


class Stopwatch:
    """Adds up the CPU time spent inside its `with` blocks."""

    def __init__(self) -> None:
        self.total_s = 0.0
        self._began_s = 0.0

    def __enter__(self) -> None:
        self._began_s = _read_clock_s()

    def __exit__(self, *_error: object) -> None:
        self.total_s += _read_clock_s() - self._began_s


def _timed(items: Iterator[T], stopwatch: Stopwatch) -> Iterator[T]:
    """Count the time that it takes to make each item, and not the time that the caller spends on it."""
    while True:
        with stopwatch:
            item = next(items, None)
        if item is None:
            return
        yield item


def _score(detector: Detector, batch: WindowBatch, stopwatch: Stopwatch) -> None:
    with stopwatch:
        detector.network(batch.images)


class _CoreParts:
    """A window cutter, and an intake like the one inside it, for audio of one format."""

    def __init__(self, detector: Detector, audio: AudioFile) -> None:
        features = detector.manifest.features
        self._format = (audio.rate_hz, audio.bits)
        self.cutter = WindowCutter(features, audio.rate_hz, audio.bits)
        batch_s = self.cutter.batch_s
        self.intake = Intake(features, audio.rate_hz, audio.bits, batch_s)
        self.block_frames = batch_s * audio.rate_hz
        self._resampled = np.zeros(batch_s * features.rate_hz + self.intake.overrun, np.float32)

    def suits(self, audio: AudioFile) -> bool:
        return self._format == (audio.rate_hz, audio.bits)

    def resample(self, ready_seconds: Iterator[int]) -> None:
        for count in ready_seconds:
            self.intake.take(count, self._resampled)
