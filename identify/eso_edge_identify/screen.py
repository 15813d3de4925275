"""Upper bounds on every cosine similarity, from an 8-bit matrix product.

With m the references' mean, x = q - m and y = r - m:    q.r = x.y + m.y + m.x + m.m
Rounding x and y to 8 bits gives X and Y, and then:      x.y = X.Y + (x - X).y + X.(y - Y)
By Cauchy-Schwarz, the last two terms are at most:       |x - X| |y| + |X| |y - Y|

The rounding errors are measured for each vector, so the bound assumes nothing about the data.
Centring, and a rotation that spreads large values, only make it tighter.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from eso_edge_identify.avx2_product import COLUMNS_A_PANEL, ROWS_A_PANEL, Avx2Product
from eso_edge_identify.features import Floats, Indices
from eso_edge_identify.onnx_product import OnnxProduct, safe_limits
from eso_edge_identify.rounding import ROUNDOFF, Limits, padded_size, round_rows

_TILE_REFERENCES = 1024
# Our own float32 arithmetic at its worst. Rotating moves x and y by under 65 roundoffs of their
# lengths, which are at most 2, so x.y by under 520. The two dozen other steps add under 400.
_SLACK = 1000 * ROUNDOFF


class Method(NamedTuple):
    """A product, and the limits on its two sides within which it is never too small."""

    product: type[Avx2Product] | type[OnnxProduct]
    left: Limits
    right: Limits


AVX2 = Method(Avx2Product, Avx2Product.left_limits, Avx2Product.right_limits)


def fastest_method(size: int, may_compile: bool) -> Method | None:
    """None where this computer has no 8-bit product that passes the trial."""
    try:
        limits = safe_limits(padded_size(size))
    except ModuleNotFoundError:  # ONNX Runtime has no 32-bit ARM build.
        return None
    # A processor that needs no limits has a dot-product instruction, which ONNX Runtime uses.
    if may_compile and limits != Limits():
        return AVX2
    return None if limits is None else Method(OnnxProduct, Limits(), limits)


class Screen:
    """The references, in the given order, ready to be multiplied by queries."""

    def __init__(self, vectors: Floats, order: Indices, method: Method, pool: Executor) -> None:
        self._method, self._count = method, len(order)
        self._mean = (
            vectors[:: max(1, len(vectors) // 1024)].mean(axis=0, dtype=np.float64).astype(np.float32)
        )
        self._mean_square = np.square(self._mean, dtype=np.float64).sum()
        order = _filled(order, COLUMNS_A_PANEL)
        self._steps = np.empty(len(order), np.float32)
        self._terms = np.ones((4, len(order)), np.float32)

        def tile(start: int) -> tuple[slice, Avx2Product | OnnxProduct]:
            columns = slice(start, start + _TILE_REFERENCES)
            y = round_rows(vectors, order[columns], self._mean, method.right)
            self._steps[columns] = y.step
            self._terms[:3, columns] = y.length, y.error, y.along_mean
            return columns, method.product(y)

        self._tiles = list(pool.map(tile, range(0, len(order), _TILE_REFERENCES)))

    def upper_bounds(self, queries: Floats) -> Iterator[Floats]:
        """For each query, a number for each reference that their cosine similarity does not exceed."""
        x = round_rows(queries, _filled(np.arange(len(queries)), ROWS_A_PANEL), self._mean, self._method.left)
        left = self._method.product.prepare(x.integers)
        products = np.empty((len(x.integers), len(self._steps)), np.int32)
        for columns, product in self._tiles:
            product(left, products[:, columns])
        constant = x.along_mean + self._mean_square + _SLACK
        weights = np.array([x.error, x.length + x.error, np.ones_like(x.step), constant], np.float32).T.copy()
        # One query at a time, so that its bounds are still in the cache when they are searched.
        for row in range(len(queries)):
            bounds = products[row].astype(np.float32)
            bounds *= self._steps
            bounds *= x.step[row]
            bounds += weights[row].dot(self._terms)
            yield bounds[: self._count]


def _filled(rows: Indices, multiple: int) -> Indices:
    """Repeat the last row to fill the last panel."""
    return np.pad(rows, (0, -len(rows) % multiple), "edge")
