"""The float32 similarities of chosen pairs of a query and a reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eso_edge_identify.features import Floats, Indices
from eso_edge_identify.jit import Kernel

# Scoring a pair alone takes about as long as this many pairs in a float32 matrix product.
LONE_PAIR_COST, COMPILED_PAIR_COST = 12, 4
# With fewer pairs in a block of queries, compiling would take longer than it saves.
COMPILE_FROM_PAIRS = 20_000
_ROWS_IN_CACHE = 12
_PAIRS_AT_ONCE, _LANES = 4, 16


def similarities(
    queries: Floats, references: Floats, chosen: Sequence[Indices], may_compile: bool
) -> list[Floats]:
    """For each query, its similarity to the rows of `references` that were chosen for it."""
    counts = [len(rows) for rows in chosen]
    if not may_compile or sum(counts) < COMPILE_FROM_PAIRS:
        return [_of_one_query(query, references, rows) for query, rows in zip(queries, chosen, strict=True)]
    query_rows = np.arange(len(queries), dtype=np.int32).repeat(counts)
    reference_rows = np.concatenate(chosen, dtype=np.int32)
    # The queries fit in the cache. In this order, each reference comes from memory only once.
    order = reference_rows.argsort()
    in_order, scores = np.empty((2, len(order)), np.float32)
    _multiply(queries, references, query_rows[order], reference_rows[order], out=in_order)
    scores[order] = in_order
    return np.split(scores, np.cumsum(counts[:-1]))


def _of_one_query(query: Floats, references: Floats, rows: Indices) -> Floats:
    scores = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        references.take(rows[part], axis=0).dot(query, out=scores[part])
    return scores


@Kernel
def _multiply(hl: Any) -> tuple[Any, list[Any]]:
    queries, references = (hl.ImageParam(hl.Float(32), 2) for _ in range(2))
    query_rows, reference_rows = (hl.ImageParam(hl.Int(32), 1) for _ in range(2))
    lane, pair, in_group = (hl.Var() for _ in range(3))

    def term(number: Any) -> Any:
        query = hl.clamp(query_rows[pair], 0, queries.height() - 1)
        reference = hl.clamp(reference_rows[pair], 0, references.height() - 1)
        return queries[number, query] * references[number, reference]

    size = queries.width()
    steps, lanes, rest = (hl.RDom([hl.Range(0, n)]).x for n in (size // _LANES, _LANES, size % _LANES))
    sums, total = hl.Func(), hl.Func()
    sums[lane, pair] = hl.f32(0)
    sums[lane, pair] += term(steps * _LANES + lane)
    total[pair] = hl.sum(sums[lanes, pair]) + hl.sum(term(size - 1 - rest))

    # Neighbouring pairs mostly share a reference, which is then read once for them all.
    total.split(pair, pair, in_group, _PAIRS_AT_ONCE)
    sums.compute_at(total, pair).vectorize(lane).unroll(pair)
    sums.update().reorder(lane, pair, steps).vectorize(lane).unroll(pair)
    return total, [queries, references, query_rows, reference_rows]
