"""What a worker does with its pieces, and where: in this process, on this machine's cores, or on a cluster.

Each way imports its libraries itself, so that a small run does not wait for them.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eso_edge.audio.joined import DecodingOutcome, JoinedAudio
from eso_edge.bundle.manifest import Manifest
from eso_edge.detector import detectors_for
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.replay.plan import Piece
from eso_edge.scorer import Scorer, Scores

if TYPE_CHECKING:
    from concurrent.futures import Executor

WORKERS_ARE_FORKED = sys.platform == "linux"
"""A forked worker has the libraries and models loaded already, and shares their memory."""

_TASKS_AHEAD_PER_WORKER = 4
# More than can start, so that a cluster that scales with its load sees some.
_TASKS_AHEAD_OF_A_CLUSTER = 16
_CONNECT_TIMEOUT_S = 15
# Windows lets a process wait for 63 things at once, and the pool needs two of them for itself.
_MAX_WORKERS_ON_WINDOWS = 61
_HOW_TO_RESUME = "run the command again to go on"

_this_thread = threading.local()


@dataclass(frozen=True)
class ScoringSetup:
    """All that decides a window's probability, apart from the audio."""

    bundles: tuple[Path, ...]
    manifests: tuple[Manifest, ...]
    """The labels of those bundles to score, with the user's rules."""
    backend: str
    channel: int | None
    teacher: Path | None
    bouts_only: bool
    """Whether only the windows that can belong to a bout are scored."""
    keeps_steps: bool
    """Whether the scores of a streaming model's steps are needed, for its calls."""


@dataclass(frozen=True, slots=True)
class ScoredPiece:
    """A piece's scores, and how the decoding of each of its files went."""

    scores: Scores
    outcomes: list[DecodingOutcome]


def score_pieces(setup: ScoringSetup, pieces: Sequence[Piece]) -> list[ScoredPiece]:
    scorer = scorer_for(setup)
    scored = []
    for piece in pieces:
        with JoinedAudio(piece.files, piece.audio_format, setup.channel) as audio:
            scores = scorer.score(audio, piece.first_s, piece.stop_s)
        scored.append(ScoredPiece(with_skipped_as_zero(scores), audio.outcomes))
    return scored


def with_skipped_as_zero(scores: Scores) -> Scores:
    """A skipped window was listened to and is in no bout. NaN is left to mean that there was no audio."""
    for probabilities in scores.probabilities:
        probabilities[np.isnan(probabilities)] = 0
    return scores


def scorer_for(setup: ScoringSetup) -> Scorer:
    """Each thread loads the models once."""
    if getattr(_this_thread, "setup", None) != setup:
        load_models(setup)
    scorer: Scorer = _this_thread.scorer
    return scorer


def load_models(setup: ScoringSetup) -> None:
    """Load them for this thread. Raises `EsoEdgeError` for a bundle that is damaged or has changed."""
    detectors = detectors_for(setup.bundles, setup.manifests, setup.teacher, backend=setup.backend)
    _this_thread.scorer = Scorer(detectors, setup.bouts_only, setup.keeps_steps)
    _this_thread.setup = setup


@dataclass(frozen=True)
class ScoringWorkers:
    """Whatever scores the pieces."""

    submit: Callable[[Sequence[Piece]], Callable[[], list[ScoredPiece]]]
    """Hands out pieces, and gives a function that waits for their scores."""
    tasks_ahead: Callable[[], int]
    """How many tasks to hand out before waiting for the first. It bounds the memory."""


def pool_size(jobs: int, tasks: int, platform: str = sys.platform) -> int:
    """How many processes to score with. With 1, no other is started."""
    size = min(jobs, tasks)
    if platform == "win32":
        size = min(size, _MAX_WORKERS_ON_WINDOWS)
    return max(1, size)


@contextmanager
def this_process(setup: ScoringSetup) -> Iterator[ScoringWorkers]:
    yield ScoringWorkers(submit=lambda pieces: partial(score_pieces, setup, pieces), tasks_ahead=lambda: 0)


@contextmanager
def process_pool(setup: ScoringSetup, size: int) -> Iterator[ScoringWorkers]:
    with worker_processes(size) as pool:
        yield ScoringWorkers(
            submit=lambda pieces: pool.submit(score_pieces, setup, pieces).result,
            tasks_ahead=lambda: _TASKS_AHEAD_PER_WORKER * size,
        )


@contextmanager
def worker_processes(size: int) -> Iterator["Executor"]:
    """Processes that leave Ctrl-C to this one, and end when it does."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if WORKERS_ARE_FORKED else "spawn")
    pool = ProcessPoolExecutor(size, context, initializer=_start_worker)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise EsoEdgeError(f"a worker was killed, perhaps for lack of memory; {_HOW_TO_RESUME}") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C for all.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def dask_cluster(setup: ScoringSetup, address: str) -> Iterator[ScoringWorkers]:
    """The scheduler hands the tasks of a worker that dies to another."""
    with needs_extra("cluster"):
        import distributed
    from concurrent.futures import CancelledError

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EsoEdgeError(f"{address}: no Dask scheduler answers there ({error})") from error

    def tasks_ahead() -> int:
        threads: int = sum(client.nthreads().values())
        return _TASKS_AHEAD_OF_A_CLUSTER + _TASKS_AHEAD_PER_WORKER * threads

    try:
        yield ScoringWorkers(
            submit=lambda pieces: client.submit(score_pieces, setup, pieces, pure=False).result,
            tasks_ahead=tasks_ahead,
        )
    except (dask.KilledWorker, dask.comm.CommClosedError, CancelledError) as error:
        cause = type(error).__name__
        raise EsoEdgeError(f"{address}: the cluster failed ({cause}); {_HOW_TO_RESUME}") from error
    finally:
        client.close()
