"""The process that gets measured. It loads what a replay loads, and no measuring tool.

It reads one JSON line of settings, then one line for each task, and answers each with a line.
"""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from eso_edge.audio.reader import AudioFile
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError, describe
from eso_edge.scorer import Scorer


class Worker:
    def __init__(self, files: Sequence[str], channel: int | None, **detector_options: Any) -> None:
        self._files, self._channel = files, channel
        self._detector = Detector(**detector_options)
        self._scorer = Scorer([self._detector])

    def score(self, least_s: float) -> dict[str, float]:
        """Go through the test set, again if need be until `least_s` have passed."""
        passes, began_s, began_cpu_s = 0, time.perf_counter(), time.process_time()
        while not passes or time.perf_counter() - began_s < least_s:
            for file in self._files:
                self._scorer.score_file(file, self._channel)
            passes += 1
        wall_s, cpu_s = time.perf_counter() - began_s, time.process_time() - began_cpu_s
        return {"passes": passes, "inference_s": wall_s / passes, "cpu_s": cpu_s / passes}

    def latencies(self, windows: int) -> list[float]:
        """Seconds from handing over a second of audio to having the score of the window that it ends."""
        latencies_s: list[float] = []
        for index, (took_s, scored) in enumerate(self._push_seconds()):
            if scored:
                latencies_s.append(took_s)
            if len(latencies_s) == windows or index > 100 * windows:
                break
        return latencies_s

    def listen(self, seconds: int) -> None:
        """Take the audio at its true pace, as from a microphone."""
        began_s = time.monotonic()
        for second, _ in zip(range(1, seconds + 1), self._push_seconds(), strict=False):
            time.sleep(max(0, began_s + second - time.monotonic()))

    def _push_seconds(self) -> Iterator[tuple[float, bool]]:
        """Push the test set a second at a time, as one endless recording where the formats agree."""
        stream, form = None, None
        while True:
            for file in self._files:
                with AudioFile(file, self._channel) as audio:
                    if stream is None or form != (audio.rate_hz, audio.bits, audio.channels):
                        stream = self._detector.stream(audio.rate_hz, bits=audio.bits)
                        form = (audio.rate_hz, audio.bits, audio.channels)
                    for block in audio.blocks(audio.rate_hz):
                        began_s = time.perf_counter()
                        result = stream.push(block)
                        yield time.perf_counter() - began_s, len(result.probabilities) > 0


def _answer(**answer: object) -> None:
    print(json.dumps(answer), flush=True)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    # Before the back end starts its threads, which inherit it.
    if (cores := settings.pop("cores")) and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    try:
        worker = Worker(**settings)
        _answer(result=None)
        for line in sys.stdin:
            task, amount = json.loads(line)
            _answer(result=getattr(worker, task)(amount))
    except (EsoEdgeError, OSError) as error:
        _answer(error=describe(error))


if __name__ == "__main__":
    main()
