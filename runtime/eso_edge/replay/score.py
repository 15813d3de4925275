"""Step 3 of a replay: run the tasks on the workers, and hand each file its scores, in order."""

import math
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eso_edge.audio.joined import DecodingOutcome
from eso_edge.board.cores import usable_cores
from eso_edge.console import progress, say
from eso_edge.replay.plan import Piece, PlannedPiece, Task
from eso_edge.replay.recording import RecordingHeader, ScoredRecording
from eso_edge.replay.workers import (
    ScoredPiece,
    ScoringSetup,
    ScoringWorkers,
    dask_cluster,
    pool_size,
    process_pool,
    this_process,
)
from eso_edge.scorer import Scores

if TYPE_CHECKING:
    from eso_edge.replay.checkpoint import Checkpoint

ScoreStream = Callable[[RecordingHeader], Iterator[ScoredRecording]]


@contextmanager
def scoring(
    tasks: Iterator[Task],
    setup: ScoringSetup,
    score_stream: ScoreStream,
    *,
    file_count: int,
    jobs: int | None,
    scheduler: str | None,
    checkpoint_path: Path | None,
    on_resume: Callable[[], None],
) -> Iterator[Iterator[ScoredRecording]]:
    """Give the scored files, with only such workers and checkpoint as the job is large enough to need."""
    jobs = jobs or usable_cores()
    first_tasks = list(islice(tasks, max(2, jobs)))
    processes = pool_size(jobs, len(first_tasks))
    with ExitStack() as stack:
        checkpoint = None
        if checkpoint_path and len(first_tasks) > 1:
            from eso_edge.replay.checkpoint import open_checkpoint  # A short run needs no SQLite.

            is_resuming = checkpoint_path.exists()
            checkpoint = stack.enter_context(open_checkpoint(checkpoint_path, setup))
            if is_resuming:
                say(f"{checkpoint_path}: resuming; what was scored with the same models and settings is kept")
                on_resume()
        if scheduler:
            workers = stack.enter_context(dask_cluster(setup, scheduler))
        elif processes > 1:
            workers = stack.enter_context(process_pool(setup, processes))
        else:
            workers = stack.enter_context(this_process(setup))
        advance = stack.enter_context(progress(file_count, " files"))
        yield score_archive(chain(first_tasks, tasks), workers, checkpoint, score_stream, advance)


def score_archive(
    tasks: Iterable[Task],
    workers: ScoringWorkers,
    checkpoint: "Checkpoint | None",
    score_stream: ScoreStream,
    advance: Callable[[float], object],
) -> Iterator[ScoredRecording]:
    """Pipes go to `score_stream`, in this process. `advance` is told each share of a file that is done."""
    series = None
    for planned, scored in _finish_in_order(tasks, workers, checkpoint):
        if planned.piece is None or scored is None:
            (header,) = planned.headers
            if header.stream:
                yield from score_stream(header)
            else:
                yield ScoredRecording(header)
            advance(1)
            continue
        if series is None:
            series = _SeriesScores(scored.scores.steps_per_s)
        advance(sum(_share_in_piece(header, planned.piece) for header in planned.headers))
        yield from series.add(planned.headers, planned.piece, scored)
        if planned.piece.stop_s is None:
            series = None


def _finish_in_order(
    tasks: Iterable[Task], workers: ScoringWorkers, checkpoint: "Checkpoint | None"
) -> Iterator[tuple[PlannedPiece, ScoredPiece | None]]:
    started: deque[_StartedTask] = deque()
    for task in tasks:
        started.append(_StartedTask(task, workers, checkpoint))
        if len(started) > workers.tasks_ahead():
            yield from started.popleft().finish()
    while started:
        yield from started.popleft().finish()


class _StartedTask:
    """A task whose pieces are with a worker, except those that the checkpoint holds."""

    def __init__(self, task: Task, workers: ScoringWorkers, checkpoint: "Checkpoint | None") -> None:
        self._task = task
        self._checkpoint = checkpoint
        self._scored: dict[int, ScoredPiece] = {}
        self._submitted: dict[int, Piece] = {}
        for index, planned in enumerate(task):
            if planned.piece is None:
                continue
            if checkpoint and (saved := checkpoint.get(planned.piece)):
                self._scored[index] = saved
            else:
                self._submitted[index] = planned.piece
        self._wait_for_scores = workers.submit(list(self._submitted.values())) if self._submitted else None

    def finish(self) -> Iterator[tuple[PlannedPiece, ScoredPiece | None]]:
        if self._wait_for_scores:
            fresh = self._wait_for_scores()
            self._scored.update(zip(self._submitted, fresh, strict=True))
            if self._checkpoint:
                self._checkpoint.put(zip(self._submitted.values(), fresh, strict=True))
        for index, planned in enumerate(self._task):
            yield planned, self._scored.get(index)


class _SeriesScores:
    """Holds the scores of a series' pieces until the files that they belong to are complete."""

    def __init__(self, steps_per_s: Sequence[int]) -> None:
        self._steps_per_s = steps_per_s
        # All of these start at the first file that has not been handed out.
        self._probabilities = [array("f") for _ in steps_per_s]
        self._steps = [array("f") for _ in steps_per_s]
        self._dead = [bytearray() for _ in steps_per_s]
        self._dead_seconds: list[int] = []
        self._passed_s = 0
        self._outcomes: dict[RecordingHeader, DecodingOutcome] = {}

    def add(
        self, headers: tuple[RecordingHeader, ...], piece: Piece, scored: ScoredPiece
    ) -> Iterator[ScoredRecording]:
        """Take the next piece, and yield the files that it completes."""
        self._append(piece, scored.scores)
        rate_hz = piece.audio_format.rate_hz
        series_frames = scored.scores.frames
        for header, outcome in zip(headers, scored.outcomes, strict=True):
            was_handed_out = piece.first_s > 0 and header.end_frames <= piece.first_s * rate_hz
            if was_handed_out:
                continue
            self._note(header, outcome)
            if piece.stop_s is None or header.end_frames <= piece.stop_s * rate_hz:
                yield self._take(header, series_frames)

    def _append(self, piece: Piece, scores: Scores) -> None:
        for index, probabilities in enumerate(scores.probabilities):
            self._probabilities[index].frombytes(probabilities.tobytes())
            self._dead[index] += scores.dead[index].tobytes()
            self._steps[index].frombytes(scores.steps[index].tobytes())
            if piece.stop_s is not None:
                # Where damage ended a piece early, the next must still start in its own place.
                unscored = piece.stop_s - piece.first_s - len(probabilities)
                self._probabilities[index].extend([math.nan] * unscored)
                self._dead[index] += bytes(unscored)
                step_count = (piece.stop_s - piece.first_s) * self._steps_per_s[index]
                self._steps[index].extend([math.nan] * (step_count - len(scores.steps[index])))
        self._dead_seconds += scores.dead_seconds
        self._passed_s += scores.passed_s

    def _note(self, header: RecordingHeader, outcome: DecodingOutcome) -> None:
        so_far = self._outcomes.setdefault(header, outcome)
        so_far.frames = max(so_far.frames, outcome.frames)
        so_far.damage = so_far.damage or outcome.damage
        so_far.error = so_far.error or outcome.error

    def _take(self, header: RecordingHeader, series_frames: int) -> ScoredRecording:
        outcome = self._outcomes.pop(header)
        # Within a series, silence stood in for whatever a file lacked.
        frames = outcome.frames if header.ends_series else header.end_frames - header.offset_frames
        stop_s = header.next_whole_second(header.offset_frames + frames)
        count = stop_s - header.first_window_s
        probabilities = [np.frombuffer(part[:count], np.float32) for part in self._probabilities]
        dead = [np.frombuffer(part[:count], np.bool_) for part in self._dead]
        dead_s = bisect_left(self._dead_seconds, stop_s)
        steps = []
        for index, steps_per_s in enumerate(self._steps_per_s):
            steps.append(np.frombuffer(self._steps[index][: count * steps_per_s], np.float32))
            del self._steps[index][: count * steps_per_s]
            del self._probabilities[index][:count]
            del self._dead[index][:count]
        del self._dead_seconds[:dead_s]
        passed_s = self._passed_s
        self._passed_s = 0

        header.error = outcome.error
        if header.error:
            return ScoredRecording(header)
        return ScoredRecording(
            header=header,
            frames=frames,
            probabilities=probabilities,
            dead=dead,
            steps=steps,
            dead_s=dead_s,
            passed_s=passed_s,
            damage=outcome.damage,
            series_frames=series_frames,
        )


def _share_in_piece(header: RecordingHeader, piece: Piece) -> float:
    if not header.frames:
        return 1.0
    start = max(header.offset_frames, piece.first_s * header.rate_hz)
    stop = header.end_frames
    if piece.stop_s is not None:
        stop = min(stop, piece.stop_s * header.rate_hz)
    return max(0, stop - start) / header.frames
