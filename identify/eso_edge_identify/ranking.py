"""Rank the known individuals for each query image, exactly.

There are two ways to the same ranking. The plain one multiplies all queries by all references in
float32. The screen multiplies them in 8 bits, which bounds every similarity, and scores in float32
only a shortlist. A large job ranks a few queries plainly first, to see how long those lists would be.
"""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from eso_edge.board.cores import usable_cores
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.numbers import parse_number
from eso_edge_identify.catalogue import Catalogue
from eso_edge_identify.features import Features, Floats, Indices
from eso_edge_identify.proposals import (
    DEFAULT_NEW_BELOW,
    MAXIMUM_PROPOSALS,
    RANKING_METHODS,
    SCORED_RANKS,
    Proposal,
)
from eso_edge_identify.screen.costs import RankingJob, this_processor, typical_bound_margin

if TYPE_CHECKING:
    from eso_edge_identify.screen.bounds import Screen

# A block of queries is one thread's task. These limits bound the memory that its products take.
_MAXIMUM_QUERIES_PER_BLOCK = 480
_MAXIMUM_PAIRS_PER_BLOCK = 1 << 24
_MAXIMUM_PAIRS_IN_ALL_THREADS = 1 << 28
_TRIAL_QUERIES = 32

RankingByRow = dict[int, list[Proposal]]


def identify(
    references: Features | Mapping[str, Any],
    queries: Features | Mapping[str, Any],
    ids: Mapping[str, str],
    *,
    top: int = SCORED_RANKS,
    new_below: float = DEFAULT_NEW_BELOW,
    jobs: int | None = None,
    method: str = "auto",
    advance: Callable[[int], object] = lambda _queries: None,
) -> dict[str, list[Proposal]]:
    """For each query, the `top` individuals by best cosine similarity, with new_individual among them.

    Features may be dicts from image name to vector. `ids` gives each reference image's individual.
    `jobs` defaults to OMP_NUM_THREADS, or else all cores. `method` ("auto", "plain" or "screen")
    changes only the speed. `advance` is told of finished queries.

    >>> identify({"a.jpg": [1, 0], "b.jpg": [0, 1]}, {"q.jpg": [2, 0]}, {"a.jpg": "A", "b.jpg": "B"}, top=1)
    {'q.jpg': [Proposal(rank=1, predicted_id='A', score=1.0)]}
    """
    _check_options(top, new_below, jobs, method)
    references = _as_features(references, "references")
    queries = _as_features(queries, "queries")
    _check_same_vector_size(references, queries)
    catalogue = Catalogue(references, ids, top, float(new_below))

    reference_count = len(references.names)
    block_size = max(1, min(_MAXIMUM_QUERIES_PER_BLOCK, _MAXIMUM_PAIRS_PER_BLOCK // reference_count))
    maximum_threads = max(1, _MAXIMUM_PAIRS_IN_ALL_THREADS // (block_size * reference_count))
    job = RankingJob(
        references=reference_count,
        queries=len(queries.names),
        vector_size=references.vectors.shape[1],
        threads=min(jobs or default_jobs(), maximum_threads),
        processor=this_processor(),
    )
    ranker = Ranker(catalogue, queries.vectors, job)
    rankings: RankingByRow = {}
    use_screen = method == "screen"
    if method == "auto" and job.screen_wins(mean_shortlist_length=0):
        rankings, mean_shortlist_length = ranker.run_trial()
        advance(len(rankings))
        use_screen = job.screen_wins(mean_shortlist_length)

    rows = np.array([row for row in range(job.queries) if row not in rankings], np.intp)
    blocks = [rows[start : start + block_size] for start in range(0, len(rows), block_size)]
    pool = ThreadPoolExecutor(job.threads)
    try:
        if use_screen:
            ranker.prepare_screen(pool)
        for block_rankings in pool.map(ranker.rank, blocks):
            rankings.update(block_rankings)
            advance(len(block_rankings))
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, only the running blocks are finished.
    return {name: rankings[row] for row, name in enumerate(queries.names)}


def default_jobs() -> int:
    """The first count in OMP_NUM_THREADS, or else all cores."""
    asked = parse_number(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])
    if asked is not None and asked >= 1:
        return int(asked)
    return usable_cores()


class Ranker:
    """Ranks rows of the queries: plainly, or through the screen once that is prepared."""

    def __init__(self, catalogue: Catalogue, queries: Floats, job: RankingJob) -> None:
        self._catalogue = catalogue
        self._queries = queries
        self._job = job
        self._screen: Screen | None = None

    def run_trial(self) -> tuple[RankingByRow, float]:
        """Rank a sample plainly, and give also the mean length that its shortlists would have."""
        rows = range(0, len(self._queries), max(1, len(self._queries) // _TRIAL_QUERIES))
        queries = self._queries[rows]
        margin = typical_bound_margin(self._catalogue.vectors, queries, self._job.processor)
        rankings = {}
        lengths = []
        for row, query, similarities in zip(
            rows, queries, self._catalogue.similarities(queries), strict=True
        ):
            shortlist = self._catalogue.shortlist(query, similarities + margin)
            lengths.append(min(len(shortlist.columns), self._job.maximum_shortlist_length()))
            rankings[row] = self._catalogue.rank_by_similarities(query, similarities)
        return rankings, float(np.mean(lengths))

    def prepare_screen(self, pool: Executor) -> None:
        # Loading ONNX Runtime and onnx takes longer than ranking a small job.
        from eso_edge_identify.screen.bounds import build_screen

        self._screen = build_screen(self._catalogue.vectors, self._catalogue.order, pool)

    def rank(self, rows: Indices) -> RankingByRow:
        if self._screen is None:
            return self._rank_plainly(rows.tolist())
        queries = self._queries[rows]
        shortlists = {}
        rows_with_near_ties = []
        for row, query, bounds in zip(
            rows.tolist(), queries, self._screen.upper_bounds(queries), strict=True
        ):
            shortlist = self._catalogue.shortlist(query, bounds)
            if len(shortlist.columns) > self._job.maximum_shortlist_length():
                rows_with_near_ties.append(row)
            else:
                shortlists[row] = shortlist
        rankings = self._catalogue.rank_by_shortlists(list(shortlists.values()))
        return dict(zip(shortlists, rankings, strict=True)) | self._rank_plainly(rows_with_near_ties)

    def _rank_plainly(self, rows: list[int]) -> RankingByRow:
        queries = self._queries[rows]
        rankings = {}
        for row, query, similarities in zip(
            rows, queries, self._catalogue.similarities(queries), strict=True
        ):
            rankings[row] = self._catalogue.rank_by_similarities(query, similarities)
        return rankings


def _check_options(top: int, new_below: float, jobs: int | None, method: str) -> None:
    if not 1 <= top <= MAXIMUM_PROPOSALS:
        raise UsageError(f"top must be from 1 to {MAXIMUM_PROPOSALS}")
    if not -1 <= new_below <= 1:
        raise UsageError("new_below must be from -1 to 1")
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be at least 1")
    if method not in RANKING_METHODS:
        raise UsageError(f"method must be one of {', '.join(RANKING_METHODS)}")


def _as_features(features: Features | Mapping[str, Any], source: str) -> Features:
    if isinstance(features, Features):
        return features
    return Features(features.keys(), features.values(), source)


def _check_same_vector_size(references: Features, queries: Features) -> None:
    if references.vectors.shape[1] != queries.vectors.shape[1]:
        raise EsoEdgeError(
            f"{queries.source}: vectors have {queries.vectors.shape[1]} numbers, "
            f"but those in {references.source} have {references.vectors.shape[1]}"
        )
