"""Score a recording, or a piece of one, with several detectors from one decoding."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile
from eso_edge.bundle.manifest import Manifest
from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.core.second_opinion import served_with
from eso_edge.core.settings import Flags, Floats
from eso_edge.core.skipping import stride_for
from eso_edge.core.steps import lag_s
from eso_edge.core.stream import SETTLING_S, LabelModel, Result, StreamGroup
from eso_edge.formats.rows import scored_channel

# Read after a piece's last window, for the filters that look ahead.
_LOOKAHEAD_S = 1


class LoadedModel(Protocol):
    """What can score one label: a `Detector`."""

    manifest: Manifest

    @property
    def model(self) -> LabelModel: ...


class Audio(Protocol):
    """What can be scored: an `AudioFile` or a `JoinedAudio`."""

    rate_hz: int
    bits: int | None

    def blocks(self, block_frames: int, start: int, stop: int | None) -> Iterator[NDArray[Any]]: ...

    def padding_s(self) -> list[tuple[float, float]]: ...


@dataclass(frozen=True)
class Scores:
    """What the detectors made of a recording, or of a piece of one."""

    rate_hz: int
    frames: int
    """How far into the recording the decoding got."""
    probabilities: list[Floats]
    """For each detector, one for each second at which a window starts."""
    dead: list[Flags]
    """For each of those windows, whether it holds dead audio, and so has probability 0."""
    dead_seconds: list[int]
    """The start of each second that is dead, in order."""
    steps: list[Floats] = field(default_factory=list)
    """For each detector, the score of each step of those seconds. A model of windows has none."""
    steps_per_s: Sequence[int] = ()
    """For each detector. 0 if it has no steps, or they were not kept."""
    checked_seconds: list[list[int]] = field(default_factory=list)
    """For each detector, the seconds that have the joint score of a second opinion."""
    passed_s: int = 0
    """How many seconds the teacher's windows served."""
    notices: list[str] = field(default_factory=list)
    """What to tell the user, if the scores are from `score_file`."""
    channel: int | None = None
    """The channel that results name, if the scores are from `score_file`."""

    @property
    def dead_s(self) -> int:
        return len(self.dead_seconds)


@dataclass(frozen=True)
class ReadMargins:
    """How much audio around the starts of some windows decides their scores."""

    before_s: int
    after_s: int

    def seconds_read(self, first_s: int, stop_s: int) -> range:
        """For the windows that start from `first_s` up to `stop_s`."""
        return range(max(0, first_s - self.before_s), stop_s + self.after_s)


class ScoringPass:
    """One pass through a recording from `start_s` on, which gathers its windows' scores."""

    def __init__(self, streams: StreamGroup, steps_per_s: Sequence[int], rate_hz: int, start_s: int) -> None:
        """`steps_per_s` is 0 for each detector whose steps are not to be kept."""
        self.block_frames = streams.block_frames
        self._streams = streams
        self._steps_per_s = steps_per_s
        self._rate_hz = rate_hz
        self._start_s = start_s
        self._frames = start_s * rate_hz
        self._probabilities = [array("f") for _ in steps_per_s]
        self._steps = [array("f") for _ in steps_per_s]
        self._dead = [bytearray() for _ in steps_per_s]
        self._dead_seconds: set[float] = set()
        self._checked_seconds: list[list[int]] = [[] for _ in steps_per_s]
        streams.seek(start_s)

    def mark_padding(self, start_s: float, end_s: float) -> None:
        self._streams.mark_padding(start_s, end_s)

    def push(self, block: NDArray[Any], *, whole_batches: bool = False) -> list[Result]:
        """Give, for each detector, the windows that this block completes."""
        self._frames += len(block)
        results = self._streams.push(block, whole_batches=whole_batches)
        self._keep(results)
        return results

    def finish(self, first_s: int = 0, stop_s: int | None = None) -> Scores:
        """End the audio, and give the scores of the windows that start from `first_s` up to `stop_s`."""
        self._keep(self._streams.end())
        wanted = slice(first_s - self._start_s, None if stop_s is None else stop_s - self._start_s)
        seconds = range(first_s, min(stop_s or self._frames, self._frames // self._rate_hz))
        dead_seconds = [second for second in sorted(map(int, self._dead_seconds)) if second in seconds]
        served = {
            each for of_one in self._checked_seconds for second in of_one for each in served_with(second)
        }
        return Scores(
            rate_hz=self._rate_hz,
            frames=self._frames,
            probabilities=[np.frombuffer(part, np.float32)[wanted] for part in self._probabilities],
            dead=[np.frombuffer(part, np.bool_)[wanted] for part in self._dead],
            dead_seconds=dead_seconds,
            checked_seconds=[
                [second for second in each if second in seconds] for each in self._checked_seconds
            ],
            passed_s=sum(second in seconds for second in served),
            steps_per_s=self._steps_per_s,
            steps=[
                np.frombuffer(part, np.float32).reshape(-1, per_s or 1)[wanted].reshape(-1)
                for part, per_s in zip(self._steps, self._steps_per_s, strict=True)
            ],
        )

    def _keep(self, results: list[Result]) -> None:
        for index, result in enumerate(results):
            self._probabilities[index].frombytes(result.probabilities.tobytes())
            self._dead[index] += result.dead.tobytes()
            self._dead_seconds.update(result.dead_seconds)
            self._checked_seconds[index] += map(int, result.checked_seconds)
            if self._steps_per_s[index]:
                self._steps[index].frombytes(result.steps.tobytes())


class Scorer:
    """Scores recordings with some detectors, and keeps its buffers between them. Use it from one thread.

    With `bouts_only`, the windows that cannot belong to a bout are skipped, and their probability is NaN.
    Without `keeps_steps`, the scores take a tenth of the memory, but give no calls.
    """

    def __init__(
        self, detectors: Sequence[LoadedModel], bouts_only: bool = False, keeps_steps: bool = True
    ) -> None:
        self._steps_per_s = [each.manifest.features.steps_per_s if keeps_steps else 0 for each in detectors]
        self._detectors = detectors
        self._bouts_only = bouts_only
        longest_window_s = max(detector.manifest.features.window_s for detector in detectors)
        # Whether a window is skipped depends on its neighbours, so their scores must be right too.
        neighbours = 0
        if bouts_only:
            neighbours = max(stride_for(detector.manifest.rules) for detector in detectors) - 1
        reach_s = max(neighbours, *(lag_s(detector.manifest.features) for detector in detectors))
        self.margins = ReadMargins(
            before_s=SETTLING_S + reach_s, after_s=reach_s + longest_window_s - 1 + _LOOKAHEAD_S
        )
        self._streams: StreamGroup | None = None
        self._streams_made_for: tuple[int, int | None] | None = None

    def score_file(self, path: str | Path, channel: int | None = None) -> Scores:
        """Score a whole recording in this process. Raises `EsoEdgeError` unless all of it decodes."""
        with AudioFile(path, channel) as audio:
            scores = self.score(audio)
        notices = audio.notices + self._notices(scores)
        return replace(scores, notices=notices, channel=scored_channel(channel, audio.channels))

    def score(self, audio: Audio, first_s: int = 0, stop_s: int | None = None) -> Scores:
        """Score the windows that start from `first_s` up to `stop_s`, as in the whole recording."""
        seconds = self.margins.seconds_read(first_s, stop_s or first_s)
        start = seconds.start * audio.rate_hz
        stop = None if stop_s is None else seconds.stop * audio.rate_hz
        scoring = self.start_pass(audio, seconds.start)
        paddings_marked = 0
        for block in audio.blocks(scoring.block_frames, start, stop):
            # Joined files tell their padding as each of them is reached.
            for start_s, end_s in audio.padding_s()[paddings_marked:]:
                scoring.mark_padding(start_s, end_s)
                paddings_marked += 1
            scoring.push(block, whole_batches=True)
        return scoring.finish(first_s, stop_s)

    def start_pass(self, audio: Audio, start_s: int = 0) -> ScoringPass:
        """Start on audio that the caller pushes. That ends any earlier pass."""
        if self._streams is None or self._streams_made_for != (audio.rate_hz, audio.bits):
            models = [detector.model for detector in self._detectors]
            self._streams = StreamGroup(models, audio.rate_hz, audio.bits, self._bouts_only)
            self._streams_made_for = (audio.rate_hz, audio.bits)
        return ScoringPass(self._streams, self._steps_per_s, audio.rate_hz, start_s)

    def _notices(self, scores: Scores) -> list[str]:
        notices = []
        for detector, probabilities in zip(self._detectors, scores.probabilities, strict=True):
            if unheard := unheard_bands_notice(detector.manifest, scores.rate_hz):
                notices.append(unheard)
            if not len(probabilities):
                notices.append(no_window_notice(detector.manifest.features.window_s))
        if scores.dead_s:
            notices.append(dead_time_notice(scores.dead_s))
        return list(dict.fromkeys(notices))


def no_window_notice(window_s: int) -> str:
    return f"it is shorter than one window of {window_s} s, so nothing is scored"


def dead_time_notice(dead_s: int) -> str:
    return f"{dead_s} s are dead (silent, constant, a dropout, NaN or infinite); no call can be found there"
