"""Find out where a detector's CPU time goes: decoding, resampling, features or the CNN."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

from eso_edge.audio.reader import AudioFile
from eso_edge.core.intake import Intake
from eso_edge.core.second_opinion import Embedder, HeldAudio
from eso_edge.core.settings import Floats
from eso_edge.core.stream import LabelModel, StreamGroup, batch_s_for, with_networks_wrapped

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
    models: Sequence[LabelModel], files: Sequence[str], channel: int | None, maximum_audio_s: float
) -> StageTimes:
    """Take the first recordings through one bundle's stream, with a stopwatch around its network and teacher.

    The core knows no clock. So a second intake resamples the same audio alone, and the features took what
    is left of the stream's time.
    """
    decoding = Stopwatch()
    resampling = Stopwatch()
    streaming = Stopwatch()
    cnn = Stopwatch()
    teacher = models[0].teacher and _TimedTeacher(models[0].teacher, cnn)
    timed_models = [replace(model, teacher=teacher) for model in with_networks_wrapped(models, cnn.around)]
    settings = models[0].settings

    @lru_cache(maxsize=1)
    def parts_for(rate_hz: int, bits: int | None) -> tuple[StreamGroup, Intake]:
        intake = Intake(settings, rate_hz, bits, batch_s_for(settings, rate_hz))
        return StreamGroup(timed_models, rate_hz, bits), intake

    audio_s = 0.0
    for file in files:
        if audio_s >= maximum_audio_s:
            break
        with decoding:
            audio = AudioFile(file, channel)
        with audio:
            streams, intake = parts_for(audio.rate_hz, audio.bits)
            for block in _timed(audio.blocks(streams.block_frames), decoding):
                with resampling:
                    for ready_s in intake.push(block):
                        intake.take_seconds(ready_s)
                with streaming:
                    streams.push(block)
                audio_s += len(block) / audio.rate_hz
                if audio_s >= maximum_audio_s:
                    break
        with resampling:
            for ready_s in intake.flush():
                intake.take_seconds(ready_s)
        with streaming:
            streams.end()
        intake.restart()
    return StageTimes(
        audio_s=audio_s,
        decoding_s=decoding.total_s,
        resampling_s=resampling.total_s,
        features_s=max(0.0, streaming.total_s - resampling.total_s - cnn.total_s),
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

    def around(self, function: Callable[..., T]) -> Callable[..., T]:
        def timed(*arguments: object) -> T:
            with self:
                return function(*arguments)

        return timed


def _timed(items: Iterator[T], stopwatch: Stopwatch) -> Iterator[T]:
    """Count the time that it takes to make each item, and not the time that the caller spends on it."""
    while True:
        with stopwatch:
            item = next(items, None)
        if item is None:
            return
        yield item


class _TimedTeacher:
    """A teacher whose time counts toward a stopwatch."""

    def __init__(self, teacher: Embedder, stopwatch: Stopwatch) -> None:
        self._teacher = teacher
        self._stopwatch = stopwatch

    def embed(self, audio: HeldAudio, start_s: float) -> Floats | None:
        with self._stopwatch:
            return self._teacher.embed(audio, start_s)
