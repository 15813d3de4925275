"""Where tasks run: in this process, on this machine's cores, or on a Dask cluster.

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
from typing import TYPE_CHECKING, Any

from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.replay.piece_scoring import ScoredPiece, ScoringSetup, score_pieces
from eso_edge.replay.plan import Piece

if TYPE_CHECKING:
    from concurrent.futures import Executor

WaitForScores = Callable[[], list[ScoredPiece]]

WORKERS_ARE_FORKED = sys.platform == "linux"
"""A forked worker has the libraries and models loaded already, and shares their memory."""

_TASKS_AHEAD_PER_WORKER = 4
# More than can start, so that a cluster that scales with its load sees some.
_TASKS_AHEAD_OF_A_CLUSTER = 16
_CONNECT_TIMEOUT_S = 15
# Windows lets a process wait for 63 things at once, and the pool needs two of them for itself.
_MAX_WORKERS_ON_WINDOWS = 61
_HOW_TO_RESUME = "run the command again to go on"


@dataclass(frozen=True)
class ScoringWorkers:
    """Whatever scores the pieces."""

    submit: Callable[[Sequence[Piece]], WaitForScores]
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
