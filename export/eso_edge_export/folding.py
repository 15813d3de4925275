"""An exact rewrite that keeps a CPU's vector lanes full.

A convolution with few filters leaves lanes idle. Rows of output that fall into one pool can be
computed as extra filters instead: shifted copies of the kernel, applied with a stride.
"""

from dataclasses import replace

import numpy as np

from eso_edge_export.network import Convolution


def fold_rows(layer: Convolution, max_filters: int) -> tuple[Convolution, int]:
    """The folded layer, and its number of copies, which is also the row stride that it needs.

    The maximum over the copies of each filter completes the pool.
    """
    pool_rows, pool_columns = layer.pool
    stride_rows, stride_columns = layer.pool_stride
    max_copies = max(1, max_filters // len(layer.weight))
    copies = max(n for n in range(1, max_copies + 1) if pool_rows % n == stride_rows % n == 0)
    shifted = [
        np.pad(layer.weight, [(0, 0), (0, 0), (row, copies - 1 - row), (0, 0)]) for row in range(copies)
    ]
    folded = replace(
        layer,
        weight=np.concatenate(shifted),
        bias=np.tile(layer.bias, copies),
        pool=(pool_rows // copies, pool_columns),
        pool_stride=(stride_rows // copies, stride_columns),
    )
    return folded, copies
