"""The float32 similarities of chosen pairs of a query and a reference."""

from typing import Any

import numpy as np

from eso_edge_identify.features import Floats, Indices
from eso_edge_identify.jit import Kernel

# Scoring a pair alone takes about as long as this many pairs in a float32 matrix product.
LONE_PAIR_COST, COMPILED_PAIR_COST = 12, 4
# With fewer pairs in a block of queries, compiling would take longer than it saves.
COMPILE_FROM_PAIRS = 20_000
_PAIRS_AT_ONCE, _LANES = 4, 16


def similarities(
    queries: Floats, references: Floats, query_rows: Indices, reference_rows: Indices, may_compile: bool
) -> Floats:
    """Fastest with the pairs sorted by reference, and few enough queries to stay in the cache."""
    if may_compile and len(query_rows) >= COMPILE_FROM_PAIRS:
        scores = np.empty(len(query_rows), np.float32)
        _multiply(
            queries, references, query_rows.astype(np.int32), reference_rows.astype(np.int32), out=scores
        )
        return scores
    pairs = zip(query_rows.tolist(), reference_rows.tolist(), strict=True)
    return np.fromiter((references[reference].dot(queries[query]) for query, reference in pairs), np.float32)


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

    # Neighbouring pairs mostly share a reference, which is then read from memory only once.
    total.split(pair, pair, in_group, _PAIRS_AT_ONCE)
    sums.compute_at(total, pair).vectorize(lane).unroll(pair)
    sums.update().reorder(lane, pair, steps).vectorize(lane).unroll(pair)
    return total, [queries, references, query_rows, reference_rows]
