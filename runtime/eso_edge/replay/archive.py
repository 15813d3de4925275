"""Run an archive's tasks on the workers, and give back whole recordings in their order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from eso_edge.errors import EsoEdgeError
from eso_edge.replay.plan import Piece, Recording, Task
from eso_edge.replay.worker import Job, scorer_for
from eso_edge.replay.workers import Workers
from eso_edge.scorer import Scores, join_pieces

if TYPE_CHECKING:
    from eso_edge.replay.checkpoint import Checkpoint


@dataclass(frozen=True)
class Scored:
    """A recording and its scores, which are None if `recording.error` says why."""

    recording: Recording
    scores: Scores | None


class _StartedTask:
    def __init__(self, task: Task, job: Job, workers: Workers, checkpoint: "Checkpoint | None") -> None:
        self._task, self._job, self._checkpoint = task, job, checkpoint
        self._outcomes: dict[int, Scores | str] = {}
        self._submitted: dict[int, Piece] = {}
        for index, (recording, piece) in enumerate(task):
            if recording.error:
                self._outcomes[index] = recording.error
            elif not recording.stream:
                if checkpoint and (saved := checkpoint.get(piece)):
                    self._outcomes[index] = saved
                else:
                    self._submitted[index] = piece
        self._pending = workers.submit(list(self._submitted.values())) if self._submitted else list

    def finish(self) -> Iterator[tuple[Recording, Piece, Scores | str]]:
        fresh = self._pending()
        self._outcomes.update(zip(self._submitted, fresh, strict=True))
        if self._checkpoint:
            self._checkpoint.put(zip(self._submitted.values(), fresh, strict=True))
        for index, (recording, piece) in enumerate(self._task):
            if recording.stream:
                try:
                    with recording.stream as audio:
                        self._outcomes[index] = scorer_for(self._job).score(audio)
                except EsoEdgeError as error:
                    self._outcomes[index] = str(error)
            yield recording, piece, self._outcomes[index]


def _finish_in_order(
    tasks: Iterable[Task], job: Job, workers: Workers, checkpoint: "Checkpoint | None"
) -> Iterator[tuple[Recording, Piece, Scores | str]]:
    started: deque[_StartedTask] = deque()
    for task in tasks:
        started.append(_StartedTask(task, job, workers, checkpoint))
        if len(started) > workers.tasks_ahead():
            yield from started.popleft().finish()
    while started:
        yield from started.popleft().finish()


def score_archive(
    tasks: Iterable[Task],
    job: Job,
    workers: Workers,
    checkpoint: "Checkpoint | None",
    advance: Callable[[float], object],
) -> Iterator[Scored]:
    """`advance` is told each share of a recording that is done."""
    pieces: list[Scores] = []
    done = 0.0
    for recording, piece, outcome in _finish_in_order(tasks, job, workers, checkpoint):
        if isinstance(outcome, str):
            recording.error = recording.error or outcome
        else:
            pieces.append(outcome)
        if piece.stop_s is None:
            advance(1 - done)
            yield Scored(recording, None if recording.error else join_pieces(pieces, recording.piece_s))
            pieces, done = [], 0.0
        else:
            share = recording.piece_s * recording.rate_hz / (recording.frames or 1)
            advance(share)
            done += share
