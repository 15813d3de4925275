"""Where tasks run: in this process, on this machine's cores, or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.replay.plan import Piece
from eso_edge.replay.worker import Job, score_pieces
from eso_edge.scorer import Scores

Pending = Callable[[], list[Scores | str]]
"""Waits for a task, and gives its outcomes."""
_TASKS_AHEAD_PER_WORKER = 4
_CONNECT_TIMEOUT_S = 15
_RESUME = "run the command again to go on"


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Sequence[Piece]], Pending]
    tasks_ahead: Callable[[], int]
    """How many tasks to hand out before waiting for the first. It bounds the memory."""


@contextmanager
def this_process(job: Job) -> Iterator[Workers]:
    yield Workers(lambda pieces: partial(score_pieces, job, pieces), lambda: 0)


def _follow_parent() -> None:
    import multiprocessing
    import signal
    import threading

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C for all.
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def process_pool(job: Job, count: int) -> Iterator[Workers]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # A forked worker has the libraries and models loaded already, and shares their memory.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(count, context, initializer=_follow_parent)
    try:
        yield Workers(
            lambda pieces: pool.submit(score_pieces, job, pieces).result,
            lambda: _TASKS_AHEAD_PER_WORKER * count,
        )
    except BrokenProcessPool as error:
        raise EsoEdgeError(f"a worker was killed, perhaps for lack of memory; {_RESUME}") from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def dask_cluster(job: Job, address: str) -> Iterator[Workers]:
    """The scheduler hands the tasks of a worker that dies to another."""
    with needs_extra("cluster"):
        import distributed
    from concurrent.futures import CancelledError

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EsoEdgeError(f"{address}: no Dask scheduler answers there ({error})") from error
    try:
        yield Workers(
            lambda pieces: client.submit(score_pieces, job, pieces, pure=False).result,
            # More than can start, so that a cluster that scales with its load sees some.
            lambda: 16 + _TASKS_AHEAD_PER_WORKER * sum(client.nthreads().values()),
        )
    except (dask.KilledWorker, dask.comm.CommClosedError, CancelledError) as error:
        raise EsoEdgeError(f"{address}: the cluster failed ({type(error).__name__}); {_RESUME}") from error
    finally:
        client.close()
