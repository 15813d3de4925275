"""The process that gets measured. It loads what a replay loads, and no measuring tool.

It reads one JSON line of `WorkerSettings`, and answers with its process ID. After that each line names
a method of `MeasuredDetector` and its argument, and is answered with a line.
"""

import json
import math
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import cycle, islice
from typing import Any

from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile
from eso_edge.core.skipping import stride_for
from eso_edge.core.stream import Stream
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError, describe
from eso_edge.scorer import Scorer
from eso_edge_bench.footprint.stages import StageTimes, Stopwatch, time_stages

# Recordings whose formats alternate may never complete a window.
_MAX_SECONDS_PER_LATENCY = 100


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    """Which detector to measure, on which recordings."""

    bundle: str
    detector_options: dict[str, Any]
    """Keyword arguments for `Detector`."""
    files: list[str]
    channel: int | None = None
    cores: int | None = None


@dataclass(frozen=True, kw_only=True)
class PassTimes:
    """How often the test set was scored, and the mean time of one pass."""

    passes: int
    wall_s: float
    cpu_s: float


class MeasuredDetector:
    """The tasks that the bench can ask for."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._files = settings.files
        self._channel = settings.channel
        self._detector = Detector(settings.bundle, **settings.detector_options)
        self._scorer = Scorer([self._detector])
        self._heard_seconds: Iterator[tuple[Stream, NDArray[Any]]] = iter(())

    def score(self, minimum_s: float) -> PassTimes:
        """Go through the test set, again if need be until `minimum_s` have passed."""
        began_s = time.perf_counter()
        began_cpu_s = time.process_time()
        passes = 0
        while passes == 0 or time.perf_counter() - began_s < minimum_s:
            for file in self._files:
                self._scorer.score_file(file, self._channel)
            passes += 1
        return PassTimes(
            passes=passes,
            wall_s=(time.perf_counter() - began_s) / passes,
            cpu_s=(time.process_time() - began_cpu_s) / passes,
        )

    def stages(self, maximum_audio_s: float) -> StageTimes:
        return time_stages(self._detector, self._files, self._channel, maximum_audio_s)

    def latencies(self, windows: int) -> list[float]:
        """Seconds from handing over the second of audio that completes a window to having its score."""
        latencies_s: list[float] = []
        seconds = self._endless_seconds(bouts_only=False)
        for stream, block in islice(seconds, _MAX_SECONDS_PER_LATENCY * windows):
            began_s = time.perf_counter()
            result = stream.push(block)
            took_s = time.perf_counter() - began_s
            if len(result.probabilities):
                latencies_s.append(took_s)
            if len(latencies_s) == windows:
                break
        return latencies_s

    def start_listening(self, skip_s: int) -> None:
        """Start a stream as the recorder does, and hurry through its first window and `skip_s` more."""
        self._heard_seconds = self._endless_seconds(bouts_only=True)
        window_s = self._detector.manifest.features.window_s
        for stream, block in islice(self._heard_seconds, window_s + 1 + skip_s):
            stream.push(block)

    def listen(self, minimum_s: int) -> float:
        """Take audio at its true pace, as from a microphone, and give the share of one core that it took.

        A microphone needs no decoding, so that is not counted.
        """
        # Outside a bout only one window in each stride is scored, so listen for whole strides.
        stride_s = stride_for(self._detector.manifest.rules)
        seconds = stride_s * math.ceil(minimum_s / stride_s)
        began_s = time.monotonic()
        stopwatch = Stopwatch()
        for second, (stream, block) in enumerate(islice(self._heard_seconds, seconds), 1):
            time.sleep(max(0.0, began_s + second - time.monotonic()))
            with stopwatch:
                stream.push(block)
        return stopwatch.total_s / seconds

    def _endless_seconds(self, *, bouts_only: bool) -> Iterator[tuple[Stream, NDArray[Any]]]:
        """The test set a second at a time, as one endless recording where the files' formats agree."""
        stream = None
        stream_format = None
        for file in cycle(self._files):
            with AudioFile(file, self._channel) as audio:
                file_format = (audio.rate_hz, audio.bits, audio.channels)
                if stream is None or file_format != stream_format:
                    stream = self._detector.stream(audio.rate_hz, bits=audio.bits, bouts_only=bouts_only)
                    stream_format = file_format
                for block in audio.blocks(audio.rate_hz):
                    yield stream, block


def _answer(**answer: object) -> None:
    print(json.dumps(answer, default=asdict), flush=True)


def main() -> None:
    settings = WorkerSettings(**json.loads(sys.stdin.readline()))
    # Before the back end starts its threads, which inherit it.
    if settings.cores and hasattr(os, "sched_setaffinity"):
        allowed = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, allowed[: settings.cores])
    try:
        measured = MeasuredDetector(settings)
        _answer(result=os.getpid())
        for line in sys.stdin:
            task, argument = json.loads(line)
            _answer(result=getattr(measured, task)(argument))
    except (EsoEdgeError, OSError) as error:
        _answer(error=describe(error))


if __name__ == "__main__":
    main()
