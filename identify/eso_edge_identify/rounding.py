"""Round vectors to 8 bits, as finely as a product allows, and measure what that loses.

A run is 32 numbers that a product may sum in 16 bits: one pair of neighbours from each sixteenth
of the vector. Runs may have steps of their own, as multiples of the vector's step.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eso_edge_identify.features import Floats, Indices

PAIRS_A_RUN = 16
ROUNDOFF = 2.0**-24
LEFT_ZERO = 128
# AVX2 without VNNI adds each two neighbouring products in 16 bits, and saturates. At the bottom that
# only raises the result, which an upper bound can bear. It stays clear of the top while 255 times
# the sum of two neighbours on the right does.
MOST_UNSATURATED_PAIR = 128
_ROWS_IN_CACHE = 32
_MIX = 16
_HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 4)
# Exactly orthogonal in float32. The signs keep a level vector from collapsing into one number.
ROTATION = (np.random.default_rng(0).choice([-1, 1], (_MIX, 1)) * _HADAMARD / 4).astype(np.float32)


class Limits(NamedTuple):
    """What a product asks of its integers, besides lying within 127 either way."""

    most_pair_sum: float = math.inf
    most_run_length: float = math.inf
    scales_runs: bool = False


class Rounded(NamedTuple):
    """Centred, rotated vectors as `integers * run_scales * step`. The other fields are upper bounds."""

    integers: NDArray[np.int8]
    run_scales: NDArray[np.int16]
    step: Floats
    length: Floats
    error: Floats
    along_mean: Floats


def round_rows(vectors: Floats, rows: Indices, mean: Floats, limits: Limits) -> Rounded:
    size = vectors.shape[1]
    padded = padded_size(size)
    runs = padded // (2 * PAIRS_A_RUN)
    # The scaled sums of all the runs have to fit in 32 bits.
    most_scale = (2**16 - 1) // runs if limits.scales_runs else 1
    integers, run_scales = np.empty((len(rows), padded), np.int8), np.empty((len(rows), runs), np.int16)
    step, length, error, along_mean = np.empty((4, len(rows)), np.float32)
    centred = np.zeros((_ROWS_IN_CACHE, padded), np.float32)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        block = centred[: len(rows[part])]
        for place, row in enumerate(rows[part].tolist()):
            np.subtract(vectors[row], mean, out=block[place, :size])
        along_mean[part] = block[:, :size] @ mean
        numbers = (block.reshape(-1, _MIX) @ ROTATION).reshape(len(block), PAIRS_A_RUN, -1)
        length[part] = _lengths(numbers)
        finest = _finest_steps(numbers, limits)
        step[part] = finest.max(axis=1) / most_scale
        run_scales[part] = scales = np.minimum(np.ceil(finest / step[part, None]), most_scale)
        steps = (scales * step[part, None]).repeat(2, axis=1)[:, None]
        whole = numbers * (1 / steps)
        integers[part] = np.rint(whole, out=whole).reshape(len(block), -1)
        whole *= steps
        numbers -= whole
        error[part] = _lengths(numbers)
    # A float32 sum of n terms can come out too small, by n roundoffs of the sum of their sizes.
    allowance = (padded + 8) * ROUNDOFF
    length *= 1 + allowance
    error *= 1 + allowance
    along_mean += allowance * float(np.linalg.norm(mean)) * length
    return Rounded(integers, run_scales, step, length, error, along_mean)


def padded_size(size: int) -> int:
    """Zeros make up an even number of runs."""
    return size + -size % (4 * PAIRS_A_RUN)


def unsigned(left: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Processors multiply unsigned by signed bytes, so the left side is stored plus 128."""
    return left.view(np.uint8) ^ np.uint8(LEFT_ZERO)


def _finest_steps(numbers: Floats, limits: Limits) -> Floats:
    """For each run, the finest step that keeps it within the limits after rounding."""
    squares = np.square(numbers)
    peaks, sums = squares.max(axis=1), squares.sum(axis=1)
    steps = np.sqrt(np.maximum(peaks[:, ::2], peaks[:, 1::2])) / 127
    # Rounding adds at most 1 to a pair's sum, and under 3 to a run's length.
    steps = np.maximum(steps, np.sqrt(sums[:, ::2] + sums[:, 1::2]) / (limits.most_run_length - 3))
    if limits.most_pair_sum < math.inf:
        pair_sums = numbers[..., ::2] + numbers[..., 1::2]
        steps = np.maximum(steps, pair_sums.max(axis=1) / (limits.most_pair_sum - 1))
    nonzero: Floats = np.maximum(steps, np.float32(1e-12))
    return nonzero


def _lengths(numbers: Floats) -> Floats:
    rows = numbers.reshape(len(numbers), 1, -1)
    lengths: Floats = np.sqrt(rows @ rows.transpose(0, 2, 1)).ravel()
    return lengths
