"""Score audio as it arrives through a pipe, so that bouts are written as they close."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, Queue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.errors import EsoEdgeError
from eso_edge.replay.recording import RecordingHeader, ScoredRecording
from eso_edge.replay.workers import with_skipped_as_zero
from eso_edge.scorer import Scorer

_READ_FRAMES = 1 << 16
_MAX_WAITING_BLOCKS = 16
_CHECK_FOR_CTRL_C_S = 0.1


class PipeScorer:
    """Scores pipes in this process.

    With `ctrl_c_ends_audio`, Ctrl-C counts as the end of the pipe, so that the outputs are completed.
    """

    def __init__(self, scorer: Scorer, ctrl_c_ends_audio: bool) -> None:
        self._scorer = scorer
        self._ctrl_c_ends_audio = ctrl_c_ends_audio
        self.was_interrupted = False

    def score(self, header: RecordingHeader) -> Iterator[ScoredRecording]:
        assert header.stream is not None
        scoring = self._scorer.start_pass(header.stream)
        reader = _PipeReader(header.stream)
        with ExitStack() as stack:
            if self._ctrl_c_ends_audio and threading.current_thread() is threading.main_thread():
                stack.enter_context(self._noting_ctrl_c())
            while not reader.has_ended:
                is_last_turn = self.was_interrupted
                if (block := reader.take_block()) is not None:
                    latest = scoring.push(block)
                    yield ScoredRecording(
                        header,
                        probabilities=[result.probabilities for result in latest],
                        steps=[result.steps for result in latest],
                        is_partial=True,
                    )
                if is_last_turn:
                    break
        scores = with_skipped_as_zero(scoring.finish())

        if reader.error and not isinstance(reader.error, DamagedAudioError):
            header.error = str(reader.error)
            yield ScoredRecording(header)
            return
        yield ScoredRecording(
            header=header,
            frames=scores.frames,
            probabilities=scores.probabilities,
            dead=scores.dead,
            steps=scores.steps,
            dead_s=scores.dead_s,
            passed_s=scores.passed_s,
            damage=str(reader.error or ""),
            series_frames=scores.frames,
        )

    @contextmanager
    def _noting_ctrl_c(self) -> Iterator[None]:
        def note(*_signal_and_frame: object) -> None:
            self.was_interrupted = True
            signal.signal(signal.SIGINT, usual_handler)  # A second one stops the run at once.

        usual_handler = signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual_handler)


class _PipeReader:
    """Reads a pipe in a thread, so that waiting for audio never holds up scoring or Ctrl-C."""

    def __init__(self, audio: AudioFile) -> None:
        self.has_ended = False
        self.error: EsoEdgeError | None = None
        self._blocks: Queue[NDArray[Any] | None] = Queue(_MAX_WAITING_BLOCKS)
        threading.Thread(target=self._read, args=[audio], daemon=True).start()

    def take_block(self) -> NDArray[Any] | None:
        """All the audio that has arrived, or None after a short wait."""
        blocks = []
        with suppress(Empty):
            block = self._blocks.get(timeout=_CHECK_FOR_CTRL_C_S)
            while block is not None:
                blocks.append(block)
                if len(blocks) > _MAX_WAITING_BLOCKS:
                    break
                block = self._blocks.get_nowait()
            self.has_ended = block is None
        return np.concatenate(blocks) if blocks else None

    def _read(self, audio: AudioFile) -> None:
        try:
            with audio:
                for block in audio.blocks(_READ_FRAMES):
                    self._blocks.put(block.copy())
        except EsoEdgeError as error:
            self.error = error
        finally:
            self._blocks.put(None)
