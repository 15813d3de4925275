"""Rank the known individuals for each query image, exactly."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from eso_edge.board.cores import usable_cores
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge_identify.catalogue import Catalogue
from eso_edge_identify.features import Features, Floats
from eso_edge_identify.jit import worth_compiling
from eso_edge_identify.pairs import COMPILED_PAIR_COST, LONE_PAIR_COST
from eso_edge_identify.proposals import DEFAULT_NEW_BELOW, MOST_PROPOSALS, SCORED_RANKS, Proposal
from eso_edge_identify.screen import Screen, fastest_method

_MOST_QUERIES_A_BLOCK = 480
_MOST_PAIRS_A_BLOCK = 1 << 24
_MOST_PAIRS_AT_ONCE = 1 << 28
# Below these sizes, preparing the screen costs more than it saves.
SCREEN_FROM_QUERIES, SCREEN_FROM_REFERENCES, SCREEN_FROM_NUMBERS = 1200, 2000, 1024
_TRIAL_QUERIES = 32


def identify(
    references: Features | Mapping[str, Any],
    queries: Features | Mapping[str, Any],
    ids: Mapping[str, str],
    *,
    top: int = SCORED_RANKS,
    new_below: float = DEFAULT_NEW_BELOW,
    jobs: int | None = None,
    advance: Callable[[int], object] = lambda _queries: None,
) -> dict[str, list[Proposal]]:
    """For each query, the `top` individuals by best cosine similarity, with new_individual among them.

    Features may be dicts from image name to vector. `ids` gives each reference image's individual.
    `jobs` defaults to OMP_NUM_THREADS, or else all cores. `advance` is told of finished queries.

    >>> identify({"a.jpg": [1, 0], "b.jpg": [0, 1]}, {"q.jpg": [2, 0]}, {"a.jpg": "A", "b.jpg": "B"}, top=1)
    {'q.jpg': [Proposal(rank=1, predicted_id='A', score=1.0)]}
    """
    if not (1 <= top <= MOST_PROPOSALS and -1 <= new_below <= 1 and (jobs is None or jobs >= 1)):
        raise UsageError(
            f"top must be from 1 to {MOST_PROPOSALS}, new_below from -1 to 1, and jobs at least 1"
        )
    references, queries = _as_features(references, "references"), _as_features(queries, "queries")
    if references.vectors.shape[1] != queries.vectors.shape[1]:
        raise EsoEdgeError(
            f"{queries.source}: vectors have {queries.vectors.shape[1]} numbers, "
            f"but those in {references.source} have {references.vectors.shape[1]}"
        )
    catalogue = Catalogue(references, ids, top, float(new_below))
    rows = max(1, min(_MOST_QUERIES_A_BLOCK, _MOST_PAIRS_A_BLOCK // len(references.names)))
    blocks = [queries.vectors[start : start + rows] for start in range(0, len(queries.names), rows)]
    most_jobs = max(1, _MOST_PAIRS_AT_ONCE // (rows * len(references.names)))
    rankings: list[list[Proposal]] = []
    threads = min(jobs or default_jobs(), most_jobs)
    pool = ThreadPoolExecutor(threads)
    tasks: list[Future[list[list[Proposal]]]] = []
    try:
        rank = _fastest_ranker(catalogue, queries.vectors, pool, threads)
        tasks = [pool.submit(rank, block) for block in blocks]
        for task in tasks:
            rankings += task.result()
            advance(len(task.result()))
    finally:
        # A second Ctrl-C during a join makes Python 3.11 exit under a running thread, which aborts Halide.
        pool.shutdown(wait=False, cancel_futures=True)
        wait(task for task in tasks if task.running())
    return dict(zip(queries.names, rankings, strict=True))


def default_jobs() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    return usable_cores()


def _as_features(features: Features | Mapping[str, Any], source: str) -> Features:
    return features if isinstance(features, Features) else Features(features, features.values(), source)


def _fastest_ranker(
    catalogue: Catalogue, queries: Floats, pool: Executor, threads: int
) -> Callable[[Floats], list[list[Proposal]]]:
    references, numbers = catalogue.vectors.shape
    plainly = partial(_rank_plainly, catalogue)
    if (
        len(queries) < SCREEN_FROM_QUERIES
        or references < SCREEN_FROM_REFERENCES
        or numbers < SCREEN_FROM_NUMBERS
    ):
        return plainly
    may_compile = worth_compiling(references * queries.size / threads)
    if (method := fastest_method(numbers, may_compile)) is None:
        return plainly
    screen = Screen(catalogue.vectors, catalogue.order, method, pool)
    most_rescored = references // (COMPILED_PAIR_COST if may_compile else LONE_PAIR_COST)

    def screened(block: Floats) -> list[list[Proposal]]:
        settled = catalogue.rank_by_bounds(block, screen.upper_bounds(block), most_rescored, may_compile)
        others = iter(plainly(block[[ranking is None for ranking in settled]]))
        return [ranking or next(others) for ranking in settled]

    # The screen saves at least half of the plain product. Near-ties can cost more than that to settle.
    trial = queries[:: max(1, len(queries) // _TRIAL_QUERIES)]
    settled = catalogue.rank_by_bounds(trial, screen.upper_bounds(trial), most_rescored // 2, may_compile)
    return screened if settled.count(None) <= len(trial) / 2 else plainly


def _rank_plainly(catalogue: Catalogue, queries: Floats) -> list[list[Proposal]]:
    return [
        catalogue.rank_by_scores(query, scores.take(catalogue.order))
        for query, scores in zip(queries, queries @ catalogue.vectors.T, strict=True)
    ]
