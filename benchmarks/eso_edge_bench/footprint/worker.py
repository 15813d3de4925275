"""The process that gets measured. It loads what a replay loads, and no measuring tool.

It reads one JSON line of `WorkerSettings`, and answers with its process ID. After that each line names
a method of `MeasuredDetector` and its argument, and is answered with a line.
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile
from eso_edge.backends import birdnet
from eso_edge.backends.tflite import TfliteVectorBackend
from eso_edge.core.second_opinion import HeldAudio
from eso_edge.core.skipping import stride_for
from eso_edge.core.steps import LIVE_BATCH_S, lag_s
from eso_edge.core.stream import LabelModel, StreamGroup
from eso_edge.detector import Detectors
from eso_edge.errors import EsoEdgeError, describe
from eso_edge.scorer import Scorer
from eso_edge_bench.footprint.stages import StageTimes, Stopwatch, time_stages

# Recordings whose formats alternate may never complete a window.
_MAX_SECONDS_PER_LATENCY = 100

_Listener = Callable[[NDArray[Any]], bool]
"""Takes a second of audio, and says whether that completed a window."""


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    """Which detector to measure, on which recordings."""

    bundle: str | None
    """None for BirdNET."""
    detector_options: dict[str, Any]
    """Keyword arguments for `Detectors`, or for `_Birdnet`."""
    files: list[str]
    channel: int | None = None
    cores: int | None = None


@dataclass(frozen=True, kw_only=True)
class PassTimes:
    """How often the test set was scored, and the mean time of one pass."""

    passes: int
    wall_s: float
    cpu_s: float


class _Bundle:
    """All the chosen labels of a bundle."""

    def __init__(self, settings: WorkerSettings) -> None:
        assert settings.bundle is not None
        detectors = list(Detectors(settings.bundle, **settings.detector_options).values())
        self.models = [detector.model for detector in detectors]
        self.score_file = Scorer(detectors).score_file
        features = self.models[0].settings
        self.first_score_s = features.window_s + lag_s(features) + 1
        # Outside a bout only one window in each stride is scored, and a streaming model waits for a batch.
        self.period_s = LIVE_BATCH_S if features.steps else stride_for(self.models[0].rules)

    def listener(self, audio: AudioFile, bouts_only: bool) -> _Listener:
        streams = StreamGroup(self.models, audio.rate_hz, audio.bits, bouts_only)
        return lambda block: len(streams.push(block)[0].probabilities) > 0


class _Birdnet:
    """The whole of BirdNET on all the audio, in windows that do not overlap, as it is normally run."""

    models: Sequence[LabelModel] = ()
    first_score_s = period_s = birdnet.WINDOW_S

    def __init__(self, model_file: str, threads: int) -> None:
        self._network = TfliteVectorBackend(Path(model_file).read_bytes(), threads)

    def score_file(self, path: str, channel: int | None) -> None:
        with AudioFile(path, channel) as audio:
            hear = self.listener(audio, bouts_only=False)
            for block in audio.blocks(audio.rate_hz):
                hear(block)
            # The end of a file is scored too if it fills half a window, as birdnetlib does it.
            hear(np.zeros(birdnet.WINDOW_S * audio.rate_hz // 2, np.float32))

    def listener(self, audio: AudioFile, bouts_only: bool) -> _Listener:
        held = HeldAudio(audio.rate_hz)
        start_s = 0

        def hear(block: NDArray[Any]) -> bool:
            nonlocal start_s
            held.append(block)
            if held.end_s < start_s + birdnet.WINDOW_S:
                return False
            self._network(held.window(start_s, birdnet.WINDOW_S, birdnet.RATE_HZ))
            start_s += birdnet.WINDOW_S
            held.forget_before(start_s)
            return True

        return hear


class MeasuredDetector:
    """The tasks that the bench can ask for."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._files = settings.files
        self._channel = settings.channel
        self._subject = _Bundle(settings) if settings.bundle else _Birdnet(**settings.detector_options)
        self._heard_seconds: Iterator[tuple[_Listener, NDArray[Any]]] = iter(())

    def score(self, minimum_s: float) -> PassTimes:
        """Go through the test set, again if need be until `minimum_s` have passed."""
        began_s = time.perf_counter()
        began_cpu_s = time.process_time()
        passes = 0
        while passes == 0 or time.perf_counter() - began_s < minimum_s:
            for file in self._files:
                self._subject.score_file(file, self._channel)
            passes += 1
        return PassTimes(
            passes=passes,
            wall_s=(time.perf_counter() - began_s) / passes,
            cpu_s=(time.process_time() - began_cpu_s) / passes,
        )

    def stages(self, maximum_audio_s: float) -> StageTimes | None:
        if not self._subject.models:
            return None
        return time_stages(self._subject.models, self._files, self._channel, maximum_audio_s)

    def latencies(self, windows: int) -> list[float]:
        """Seconds from handing over the second of audio that completes a window to having its score."""
        latencies_s: list[float] = []
        if not self._subject.models:
            return latencies_s
        seconds = self._endless_seconds(bouts_only=False)
        for hear, block in islice(seconds, _MAX_SECONDS_PER_LATENCY * windows):
            began_s = time.perf_counter()
            has_scored = hear(block)
            took_s = time.perf_counter() - began_s
            if has_scored:
                latencies_s.append(took_s)
            if len(latencies_s) == windows:
                break
        return latencies_s

    def start_listening(self, skip_s: int) -> None:
        """Start a stream as the recorder does, and hurry through its first window and `skip_s` more."""
        self._heard_seconds = self._endless_seconds(bouts_only=True)
        for hear, block in islice(self._heard_seconds, self._subject.first_score_s + skip_s):
            hear(block)

    def listen(self, minimum_s: int) -> float:
        """Take audio at its true pace, as from a microphone, and give the share of one core that it took.

        A microphone needs no decoding, so that is not counted.
        """
        period_s = self._subject.period_s
        seconds = period_s * math.ceil(minimum_s / period_s)
        began_s = time.monotonic()
        stopwatch = Stopwatch()
        for second, (hear, block) in enumerate(islice(self._heard_seconds, seconds), 1):
            time.sleep(max(0.0, began_s + second - time.monotonic()))
            with stopwatch:
                hear(block)
        return stopwatch.total_s / seconds

    def _endless_seconds(self, *, bouts_only: bool) -> Iterator[tuple[_Listener, NDArray[Any]]]:
        """The test set a second at a time, as one endless recording where the files' formats agree."""
        hear = None
        stream_format = None
        for file in cycle(self._files):
            with AudioFile(file, self._channel) as audio:
                file_format = (audio.rate_hz, audio.bits, audio.channels)
                if hear is None or file_format != stream_format:
                    hear = self._subject.listener(audio, bouts_only)
                    stream_format = file_format
                for block in audio.blocks(audio.rate_hz):
                    yield hear, block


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
