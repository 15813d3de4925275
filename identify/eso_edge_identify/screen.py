"""The screen: upper bounds on every cosine similarity, from an 8-bit matrix product.

With m the references' mean, x = q - m and y = r - m:    q.r = x.y + m.y + m.x + m.m
Rounding x and y to 8 bits gives X and Y, and then:      x.y = X.Y + (x - X).y + X.(y - Y)
By Cauchy-Schwarz, the last two terms are at most:       |x - X| |y| + |X| |y - Y|

The rounding errors are measured for each vector, so the bound assumes nothing about the data.
Centring, and a rotation that spreads large values, only make it tighter.
"""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from eso_edge_identify.features import Floats, Indices
from eso_edge_identify.onnx_product import is_never_too_small, multiply, to_columns, to_unsigned
from eso_edge_identify.rounding import FLOAT32_ROUNDOFF, approximate_mean, padded_size, round_vectors

_REFERENCES_PER_TILE = 1024
# Our own float32 arithmetic at its worst. Rotating moves x and y by under 65 roundoffs of their
# lengths, which are at most 2, so x.y by under 520. The two dozen other steps add under 400.
_ARITHMETIC_ALLOWANCE = 1000 * FLOAT32_ROUNDOFF


class Screen:
    """The references in 8 bits, in the given order, ready to be multiplied by queries."""

    def __init__(self, vectors: Floats, order: Indices, pool: Executor, *, limit_pair_sums: bool) -> None:
        self._mean = approximate_mean(vectors)
        self._mean_squared = np.square(self._mean, dtype=np.float64).sum()
        self._steps = np.empty(len(order), np.float32)
        # Besides X.Y, the bound is a sum of four products of a query's term and a reference's.
        self._reference_terms = np.empty((4, len(order)), np.float32)

        def prepare_tile(first_column: int) -> tuple[slice, NDArray[np.int8]]:
            columns = slice(first_column, first_column + _REFERENCES_PER_TILE)
            references = round_vectors(vectors, order[columns], self._mean, limit_pair_sums=limit_pair_sums)
            self._steps[columns] = references.step
            self._reference_terms[0, columns] = references.length
            self._reference_terms[1, columns] = references.error_length
            self._reference_terms[2, columns] = references.product_with_mean
            self._reference_terms[3, columns] = 1
            return columns, to_columns(references.integers)

        self._tiles = list(pool.map(prepare_tile, range(0, len(order), _REFERENCES_PER_TILE)))

    def upper_bounds(self, queries: Floats) -> Iterator[Floats]:
        """For each query, a number for each reference that their cosine similarity does not exceed."""
        rounded = round_vectors(queries, np.arange(len(queries)), self._mean, limit_pair_sums=False)
        unsigned_queries = to_unsigned(rounded.integers)
        products = np.empty((len(queries), len(self._steps)), np.int32)
        for columns, tile in self._tiles:
            products[:, columns] = multiply(unsigned_queries, tile)

        query_terms = np.empty((len(queries), 4), np.float32)
        query_terms[:, 0] = rounded.error_length  # times |y|
        query_terms[:, 1] = rounded.length + rounded.error_length  # at least |X|, times |y - Y|
        query_terms[:, 2] = 1  # times m.y
        query_terms[:, 3] = rounded.product_with_mean + self._mean_squared + _ARITHMETIC_ALLOWANCE

        # One query at a time, so that its bounds are still in the cache when they are searched.
        for row in range(len(queries)):
            bounds = products[row].astype(np.float32)
            bounds *= self._steps
            bounds *= rounded.step[row]
            bounds += query_terms[row].dot(self._reference_terms)
            yield bounds


def build_screen(vectors: Floats, order: Indices, pool: Executor) -> Screen | None:
    """A screen with the finest rounding that is safe on this computer, or None if no rounding is."""
    for limit_pair_sums in (False, True):
        if is_never_too_small(padded_size(vectors.shape[1]), limit_pair_sums=limit_pair_sums):
            return Screen(vectors, order, pool, limit_pair_sums=limit_pair_sums)
    return None
