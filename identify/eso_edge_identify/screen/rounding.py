"""Round vectors to 8 bits, and measure what that loses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eso_edge_identify.features import Floats, Indices

FLOAT32_ROUNDOFF = 2.0**-24
MAXIMUM_INTEGER = 127
# Without VNNI, x86 processors add each two neighbouring products in 16 bits, and saturate. At the
# bottom that only raises the result, which an upper bound can bear. It stays clear of the top while
# 255 times the sum of two neighbours in a reference does.
MAXIMUM_UNSATURATED_PAIR_SUM = 128

_MEAN_FROM_VECTORS = 1024
_MINIMUM_STEP = 1e-12
_ROWS_IN_CACHE = 16
_PAD_TO_MULTIPLE_OF = 64


def _rotation() -> Floats:
    """A Hadamard matrix of 16 rows, which is exactly orthogonal in float32."""
    hadamard_2 = np.array([[1, 1], [1, -1]])
    hadamard_4 = np.kron(hadamard_2, hadamard_2)
    hadamard_16 = np.kron(hadamard_4, hadamard_4)
    # The signs keep a level vector from collapsing into one number.
    signs = np.random.default_rng(0).choice([-1, 1], (16, 1))
    return np.asarray(signs * hadamard_16 / 4, np.float32)


ROTATION = _rotation()
"""Mixes each 16 neighbouring numbers. That spreads a large value, and so allows a finer step."""


@dataclass(frozen=True)
class RoundedVectors:
    """Centred, rotated vectors as `integers * step`, with upper bounds on three sizes of each."""

    integers: NDArray[np.int8]
    step: Floats
    length: Floats
    error_length: Floats
    product_with_mean: Floats


def approximate_mean(vectors: Floats) -> Floats:
    """The mean of a sample. Any centre gives true bounds; a good one makes them tight."""
    sample = vectors[:: max(1, len(vectors) // _MEAN_FROM_VECTORS)]
    return np.asarray(sample.mean(axis=0, dtype=np.float64), np.float32)


def padded_size(vector_size: int) -> int:
    """A rounded vector's size. Zeros fill it up to whole rotations and whole cache lines."""
    return vector_size + -vector_size % _PAD_TO_MULTIPLE_OF


def round_vectors(vectors: Floats, rows: Indices, mean: Floats, *, limit_pair_sums: bool) -> RoundedVectors:
    """Round these rows of `vectors`. With `limit_pair_sums`, they are safe where products saturate."""
    size = vectors.shape[1]
    integers = np.empty((len(rows), padded_size(size)), np.int8)
    step = np.empty(len(rows), np.float32)
    length = np.empty(len(rows), np.float32)
    error_length = np.empty(len(rows), np.float32)
    product_with_mean = np.empty(len(rows), np.float32)

    workspace = np.zeros((_ROWS_IN_CACHE, padded_size(size)), np.float32)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        block = slice(start, start + _ROWS_IN_CACHE)
        centred = workspace[: len(rows[block])]
        for place, row in enumerate(rows[block].tolist()):
            np.subtract(vectors[row], mean, out=centred[place, :size])
        product_with_mean[block] = centred[:, :size] @ mean
        rotated = (centred.reshape(-1, len(ROTATION)) @ ROTATION).reshape(centred.shape)
        length[block] = _lengths(rotated)
        step[block] = _finest_steps(rotated, limit_pair_sums)
        rounded = rotated * (1 / step[block, None])
        np.rint(rounded, out=rounded)
        integers[block] = rounded
        rounded *= step[block, None]
        error_length[block] = _lengths(np.subtract(rotated, rounded, out=rotated))

    # A float32 sum of n terms can come out too small, by n roundoffs of the sum of their sizes.
    allowance = (padded_size(size) + 8) * FLOAT32_ROUNDOFF
    length *= 1 + allowance
    error_length *= 1 + allowance
    product_with_mean += allowance * float(np.linalg.norm(mean)) * length
    return RoundedVectors(
        integers=integers,
        step=step,
        length=length,
        error_length=error_length,
        product_with_mean=product_with_mean,
    )


def _finest_steps(vectors: Floats, limit_pair_sums: bool) -> Floats:
    """For each vector, the finest step that keeps its integers within their limits."""
    steps = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / MAXIMUM_INTEGER
    if limit_pair_sums:
        pair_sums = vectors[:, 0::2] + vectors[:, 1::2]
        # Rounding adds at most 1 to a pair's sum.
        steps = np.maximum(steps, pair_sums.max(axis=1) / (MAXIMUM_UNSATURATED_PAIR_SUM - 1))
    return np.asarray(np.maximum(steps, _MINIMUM_STEP), np.float32)


def _lengths(vectors: Floats) -> Floats:
    # Each row times itself. As a stack of matrix products it needs no array of squares.
    squared_lengths = vectors[:, None, :] @ vectors[:, :, None]
    return np.asarray(np.sqrt(squared_lengths.ravel()), np.float32)
