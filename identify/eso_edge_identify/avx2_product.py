"""A product of 8-bit matrices that is never too small, for AVX2 processors without VNNI.

ONNX Runtime widens each pair of products to 32 bits, which takes a second multiplication. Here a
whole run is summed in 16 bits first. By Cauchy-Schwarz, a short enough run cannot overflow them.
A pair that saturates at the bottom rises, but stays negative, so that cannot overflow them either.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge_identify.jit import Kernel
from eso_edge_identify.rounding import (
    LEFT_ZERO,
    MOST_UNSATURATED_PAIR,
    PAIRS_A_RUN,
    Limits,
    Rounded,
    unsigned,
)

ROWS_A_PANEL, COLUMNS_A_PANEL = 5, 16  # Their sums take 10 of the 16 vector registers.
_CACHE_LINE_BYTES = 64


class Avx2Product:
    # 208 x 157 is under 2^15. The left has one step for all its runs, so it needs more of the room.
    left_limits = Limits(most_run_length=208)
    right_limits = Limits(MOST_UNSATURATED_PAIR, most_run_length=157, scales_runs=True)

    def __init__(self, right: Rounded) -> None:
        sums = right.integers.reshape(len(right.integers), PAIRS_A_RUN, -1).sum(axis=1, dtype=np.int16)
        # Each run starts from minus what the left's zero will add. Both wrap around, and cancel.
        starts = (sums[:, ::2] + sums[:, 1::2]) * np.int16(-LEFT_ZERO)
        self._arrays = [
            _panels(right.integers, COLUMNS_A_PANEL, PAIRS_A_RUN),
            _panels(starts, COLUMNS_A_PANEL),
            _panels(right.run_scales, COLUMNS_A_PANEL),
        ]

    @staticmethod
    def prepare(left: NDArray[np.int8]) -> NDArray[np.uint8]:
        return _panels(unsigned(left), ROWS_A_PANEL, PAIRS_A_RUN)

    def __call__(self, left: NDArray[np.uint8], out: NDArray[np.int32]) -> None:
        _multiply(left, *self._arrays, out=out.reshape(len(left), ROWS_A_PANEL, -1, COLUMNS_A_PANEL))


def _panels(matrix: NDArray[Any], rows: int, parts: int = 1) -> NDArray[Any]:
    """In the order of reading: a panel of rows gives 4 bytes each, for two runs side by side."""
    words = matrix.view(np.int32).reshape(len(matrix) // rows, rows, parts, -1).transpose(0, 3, 2, 1)
    space = np.empty(matrix.nbytes + _CACHE_LINE_BYTES, np.uint8)
    aligned = space[-space.ctypes.data % _CACHE_LINE_BYTES :][: matrix.nbytes]
    aligned.view(np.int32).reshape(words.shape)[:] = words
    return aligned.view(matrix.dtype).reshape(len(words), -1, 4 * rows // matrix.itemsize)


@Kernel
def _multiply(hl: Any) -> tuple[Any, list[Any]]:
    def panels(element: Any, width: int) -> Any:
        array = hl.ImageParam(element, 3)
        array.dim(0).set_bounds(0, width).dim(1).set_min(0).set_stride(width)
        return array

    left, right = panels(hl.UInt(8), 4 * ROWS_A_PANEL), panels(hl.Int(8), 4 * COLUMNS_A_PANEL)
    starts, scales = (panels(hl.Int(16), 2 * COLUMNS_A_PANEL) for _ in range(2))
    # A lane is one of a column's two runs, and `twin` counts such twos.
    lane, column, row, word, twin, column_panel, row_panel = (hl.Var() for _ in range(7))
    tile = [column_panel, row, row_panel]
    pair, run, total, result = (hl.Func() for _ in range(4))

    in_pair = hl.RDom([hl.Range(0, 2)]).x
    byte = 2 * lane + in_pair
    term = hl.i16(left[4 * row + byte % 4, word, row_panel]) * hl.i16(right[byte, word, column_panel])
    pair[(lane, word, *tile)] = hl.i16(0)
    pair[(lane, word, *tile)] = hl.saturating_add(pair[(lane, word, *tile)], term)

    in_run = hl.RDom([hl.Range(0, PAIRS_A_RUN)]).x
    run[(lane, twin, *tile)] = starts[lane, twin, column_panel]
    run[(lane, twin, *tile)] += pair[(lane, twin * PAIRS_A_RUN + in_run, *tile)]

    runs = hl.RDom([hl.Range(0, 2), hl.Range(0, starts.height())])
    place = 2 * column + runs.x, runs.y
    total[(column, *tile)] = 0
    total[(column, *tile)] += hl.i32(run[(*place, *tile)]) * hl.i32(scales[(*place, column_panel)])
    result[(column, *tile)] = total[(column, *tile)]

    # The rest changes only the speed. It yields vpmaddubsw for a pair, and vpmaddwd for a twin.
    result.bound(column, 0, COLUMNS_A_PANEL).bound(row, 0, ROWS_A_PANEL)
    result.reorder(column, row, row_panel, column_panel).vectorize(column)
    total.compute_at(result, row_panel).vectorize(column).unroll(row)
    adding = total.update().reorder(runs.x, column, row, runs.y).atomic().vectorize(runs.x)
    adding.vectorize(column, 8).unroll(column).unroll(row)
    run.compute_at(total, runs.y).vectorize(lane, 16).unroll(lane).unroll(row)
    run.update().reorder(lane, row, in_run).vectorize(lane, 16).unroll(lane).unroll(row)
    pair.compute_at(run, lane).vectorize(lane)
    pair.update().atomic(True).reorder(in_pair, lane).vectorize(in_pair).vectorize(lane)
    return result, [left, right, starts, scales]
