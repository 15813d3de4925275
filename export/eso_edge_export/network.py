"""A detector's CNN as plain arrays: its shapes, its size and a reference forward pass."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.bundle.summary import describe_shape
from eso_edge.core.settings import Doubles, Floats

Pair = tuple[int, int]
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Convolution:
    """A convolution, a ReLU and a max-pool. `weight` is (filters, channels, rows, columns)."""

    weight: Floats
    bias: Floats
    padding: Pair
    pool: Pair
    pool_stride: Pair
    stride: Pair = (1, 1)
    groups: int = 1
    """The filters form this many groups, each of which sees only its own share of the channels."""

    def convolved_size(self, shape: Shape) -> Pair:
        _, rows, columns = shape
        _, _, kernel_rows, kernel_columns = self.weight.shape
        return (
            _positions(rows + 2 * self.padding[0], kernel_rows, self.stride[0]),
            _positions(columns + 2 * self.padding[1], kernel_columns, self.stride[1]),
        )

    def output_shape(self, shape: Shape) -> Shape:
        rows, columns = self.convolved_size(shape)
        return (
            len(self.weight),
            _positions(rows, self.pool[0], self.pool_stride[0]),
            _positions(columns, self.pool[1], self.pool_stride[1]),
        )

    def apply(self, values: Doubles) -> Doubles:
        """The plain computation, from (channels, rows, columns)."""
        padded = np.pad(values, [(0, 0), *((size, size) for size in self.padding)])
        convolved = convolve(padded, self.weight, self.groups, self.stride) + self.bias[:, None, None]
        pools = sliding_window_view(np.maximum(convolved, 0), (1, *self.pool))
        return np.asarray(pools[:, :: self.pool_stride[0], :: self.pool_stride[1]].max(axis=(3, 4, 5)))


def convolve(
    values: Doubles, weight: Floats, groups: int, stride: Pair = (1, 1), dilation: int = 1
) -> Doubles:
    """A convolution of (channels, rows, columns) without padding. The dilation is along the columns."""
    _, channels, rows, columns = weight.shape
    by_group = []
    for inputs, filters in zip(np.split(values, groups), np.split(weight, groups), strict=True):
        patches = sliding_window_view(inputs, (channels, rows, (columns - 1) * dilation + 1))[0]
        strided = patches[:: stride[0], :: stride[1], :, :, ::dilation]
        by_group.append(np.einsum("hwcij,fcij->fhw", strided, filters, optimize=True))
    return np.concatenate(by_group)


def _positions(length: int, size: int, stride: int) -> int:
    """The number of places that a kernel or a pool of this size takes along an axis."""
    return (length - size) // stride + 1


@dataclass(frozen=True)
class Dense:
    """A fully connected layer. `weight` is (outputs, inputs)."""

    weight: Floats
    bias: Floats


@dataclass(frozen=True)
class Network:
    """A CNN: convolutions, and then dense layers.

    Every dense layer but the last ends in a ReLU; the last ends in a softmax over two classes.
    """

    input_shape: Shape
    convolutions: tuple[Convolution, ...]
    dense: tuple[Dense, ...]

    def __post_init__(self) -> None:
        shapes = self.shapes
        for layer, before, after in zip(self.convolutions, shapes, shapes[1:], strict=False):
            if layer.groups * layer.weight.shape[1] != before[0] or min(after) < 1:
                raise ValueError(f"a convolution does not fit its input of {describe_shape(before)}")
        widths = [math.prod(shapes[-1]), *(len(dense.weight) for dense in self.dense)]
        if [dense.weight.shape[1] for dense in self.dense] != widths[:-1] or widths[-1] != 2:
            raise ValueError("the dense layers do not fit the architecture")
        if any(layer.bias.shape != layer.weight.shape[:1] for layer in self.layers):
            raise ValueError("a bias does not fit its layer")
        if not all(np.isfinite(array).all() for array in self.arrays):
            raise ValueError("some weights are NaN or infinite, so the training failed")

    @property
    def layers(self) -> list[Convolution | Dense]:
        return [*self.convolutions, *self.dense]

    @property
    def arrays(self) -> list[Floats]:
        return [array for layer in self.layers for array in (layer.weight, layer.bias)]

    @property
    def shapes(self) -> list[Shape]:
        """The input of each convolution, and then the last one's output."""
        shapes = [self.input_shape]
        for layer in self.convolutions:
            shapes.append(layer.output_shape(shapes[-1]))
        return shapes

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.arrays)

    @property
    def flops(self) -> int:
        """Multiply-adds a window, as fvcore counts them."""
        convolving = sum(
            layer.weight.size * math.prod(layer.convolved_size(shape))
            for layer, shape in zip(self.convolutions, self.shapes, strict=False)
        )
        return convolving + sum(layer.weight.size for layer in self.dense)

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in self.arrays)).hexdigest()[:16]

    def probability(self, image: Floats) -> float:
        """The logistic function of `logit`, in a form that cannot overflow."""
        return 0.5 + 0.5 * math.tanh(self.logit(image) / 2)

    def logit(self, image: Floats) -> float:
        """The log odds of presence, in float64, layer by layer as trained."""
        values: Doubles = image.astype(np.float64)
        for layer in self.convolutions:
            values = layer.apply(values)
        values = values.ravel()
        for dense in self.dense[:-1]:
            values = np.maximum(dense.weight @ values + dense.bias, 0)
        absent, present = self.dense[-1].weight @ values + self.dense[-1].bias
        return float(present - absent)
