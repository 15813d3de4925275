"""An exact rewrite that keeps a CPU's vector lanes full.

A convolution with few filters leaves lanes idle. Rows of output that fall into one pool can be
computed as extra filters instead: shifted copies of the kernel, applied with a stride.
"""

from dataclasses import replace

import numpy as np

from eso_edge_export.network import Convolution


def fold_rows(layer: Convolution, max_filters: int) -> tuple[Convolution, int]:
    """The folded layer, and its number of copies.

    The maximum over the copies of each filter completes the pool.
    """
    pool_rows, pool_columns = layer.pool
    stride_rows, stride_columns = layer.pool_stride
    max_copies = max(1, max_filters // len(layer.weight)) if layer.groups == 1 else 1
    copies = max(n for n in range(1, max_copies + 1) if pool_rows % n == stride_rows % n == 0)
    shifts = range(0, copies * layer.stride[0], layer.stride[0])
    shifted = [
        np.pad(layer.weight, [(0, 0), (0, 0), (shift, shifts[-1] - shift), (0, 0)]) for shift in shifts
    ]
    folded = replace(
        layer,
        weight=np.concatenate(shifted),
        bias=np.tile(layer.bias, copies),
        stride=(layer.stride[0] * copies, layer.stride[1]),
        pool=(pool_rows // copies, pool_columns),
        pool_stride=(stride_rows // copies, stride_columns),
    )
    return folded, copies
