"""Build a network from the architecture and weights that the `eso` package saved."""

from pathlib import Path
from typing import Any

import numpy as np

from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge_export.network import Convolution, Dense, Network, Pair
from eso_edge_export.pickles import read_checkpoint


def read_network(path: Path) -> Network:
    checkpoint = read_checkpoint(path)
    try:
        return _network(checkpoint["architecture"], dict(checkpoint["state_dict"]))
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        cause = str(error)
        if isinstance(error, KeyError):
            cause = f"it has no {error}"
        raise EsoEdgeError(f"{path}: holds no usable ESO CNN ({cause}); copy or train it again") from error


def _network(architecture: Any, tensors: dict[str, Any]) -> Network:
    """Takes each layer's arrays out of `tensors`, so that any left over are noticed."""
    pool = _pair(architecture["max_pooling_size"], minimum=1)
    # The package gives its padding and its pool's stride to the first convolution alone.
    padding = _pair(architecture.get("conv_padding") or 0, minimum=0)
    pool_stride = _pair(architecture.get("stride_maxpool") or pool, minimum=1)
    convolutions = []
    for index in range(max(1, architecture["conv_layers"])):
        weight, bias = _take_layer(tensors, f"conv_layers.conv{index}", dimensions=4)
        convolutions.append(Convolution(weight, bias, padding=padding, pool=pool, pool_stride=pool_stride))
        padding = (0, 0)
        pool_stride = pool

    dense = []
    for index in range(architecture["fc_layers"]):
        dense.append(Dense(*_take_layer(tensors, f"fc_layers.fc{index}", dimensions=2)))
    dense.append(Dense(*_take_layer(tensors, "output_layer", dimensions=2)))

    if tensors:
        raise ValueError(f"its architecture has no place for {next(iter(tensors))}")
    channels, rows, frames = map(int, architecture["input_shape"])
    return Network(input_shape=(channels, rows, frames), convolutions=tuple(convolutions), dense=tuple(dense))


def _take_layer(tensors: dict[str, Any], name: str, dimensions: int) -> tuple[Floats, Floats]:
    weight = np.ascontiguousarray(tensors.pop(f"{name}.weight"), np.float32)
    bias = np.ascontiguousarray(tensors.pop(f"{name}.bias"), np.float32)
    if weight.ndim != dimensions:
        raise ValueError(f"{name} has the shape {weight.shape}")
    return weight, bias


def _pair(value: Any, minimum: int) -> Pair:
    """Rows and columns, from two numbers or from one for both."""
    sizes = value if isinstance(value, tuple | list) else (value, value)
    rows, columns = map(int, sizes)
    if min(rows, columns) < minimum:
        raise ValueError(f"a padding, pool or stride of {value}")
    return rows, columns
