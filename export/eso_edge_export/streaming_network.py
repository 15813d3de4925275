"""A streaming network as plain arrays: its reach, its size and a reference forward pass.

    frames (rows, frames) -> frame layers -> (channels, steps) -> step layers -> head -> (labels, steps)

No layer pads in time, so a step's scores depend only on the frames within a fixed reach of it.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.core.settings import Doubles, Floats
from eso_edge_export.network import Convolution, Dense, Shape, convolve


@dataclass(frozen=True)
class StepConvolution:
    """A convolution over steps, and a ReLU. `weight` is (filters, channels of a group, odd taps)."""

    weight: Floats
    bias: Floats
    dilation: int = 1
    groups: int = 1
    residual: bool = False
    """Whether the layer's input is added after the ReLU."""

    @property
    def reach(self) -> int:
        return int(self.weight.shape[2]) // 2 * self.dilation

    def apply(self, values: Doubles) -> Doubles:
        convolved = convolve(values[:, None], self.weight[:, :, None], self.groups, dilation=self.dilation)
        output: Doubles = np.maximum(convolved[:, 0] + self.bias[:, None], 0)
        if self.residual:
            output += values[:, self.reach : values.shape[1] - self.reach]
        return output


@dataclass(frozen=True)
class StepMaximum:
    """Each channel's sliding maximum over an odd number of steps."""

    steps: int

    @property
    def reach(self) -> int:
        return self.steps // 2

    def apply(self, values: Doubles) -> Doubles:
        return np.asarray(sliding_window_view(values, self.steps, axis=1).max(axis=2))


StepLayer = StepConvolution | StepMaximum


@dataclass(frozen=True)
class StreamingNetwork:
    """A fully convolutional network that ends in a sigmoid for each label."""

    rows: int
    frame_layers: tuple[Convolution, ...]
    """They pad only the rows, and the last leaves one row."""
    step_layers: tuple[StepLayer, ...]
    head: Dense
    """Its `weight` is (labels, channels)."""

    def __post_init__(self) -> None:
        self._check_frame_layers()
        self._check_step_layers()
        if any(layer.bias.shape != layer.weight.shape[:1] for layer in self._weighted_layers):
            raise ValueError("a bias does not fit its layer")
        if any(array.dtype != np.float32 for array in self.arrays):
            raise ValueError("the weights must be float32")
        if not all(np.isfinite(array).all() for array in self.arrays):
            raise ValueError("some weights are NaN or infinite, so the training failed")

    def _check_frame_layers(self) -> None:
        shapes = self._frame_shapes(steps=1)
        for layer, before, after in zip(self.frame_layers, shapes, shapes[1:], strict=False):
            if layer.groups * layer.weight.shape[1] != before[0] or min(after) < 1:
                raise ValueError(f"a frame layer does not fit its input of {before}")
            if layer.padding[1] or (layer.pool == (1, 1) and layer.pool_stride != (1, 1)):
                raise ValueError("a frame layer cannot pad in time, or have a pool's stride without a pool")
        if shapes[-1][1] != 1 or self.overlap_frames < 0:
            raise ValueError("the frame layers must leave one row, and see every frame")

    def _check_step_layers(self) -> None:
        channels = self.memory_channels
        for layer in self.step_layers:
            taps = layer.steps if isinstance(layer, StepMaximum) else layer.weight.shape[2]
            if taps % 2 == 0:
                raise ValueError("a step layer must span an odd number of steps")
            if isinstance(layer, StepConvolution):
                keeps_width = len(layer.weight) == channels
                if layer.groups * layer.weight.shape[1] != channels or (layer.residual and not keeps_width):
                    raise ValueError(f"a step layer does not fit its input of {channels} channels")
                channels = len(layer.weight)
        if self.reach_steps < 1 or self.head.weight.shape[1] != channels:
            raise ValueError("the step layers must look beyond one step, and fit the head")

    @property
    def frames_per_step(self) -> int:
        return self._frames_for(steps=2) - self._frames_for(steps=1)

    @property
    def overlap_frames(self) -> int:
        """The frames that the frame layers need besides a step's own. The smaller half comes before them."""
        return self._frames_for(steps=1) - self.frames_per_step

    @property
    def reach_steps(self) -> int:
        """The steps that the step layers need on either side."""
        return sum(layer.reach for layer in self.step_layers)

    @property
    def memory_channels(self) -> int:
        return len(self.frame_layers[-1].weight)

    @property
    def label_count(self) -> int:
        return len(self.head.weight)

    @property
    def arrays(self) -> list[Floats]:
        return [array for layer in self._weighted_layers for array in (layer.weight, layer.bias)]

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.arrays)

    @property
    def flops_per_step(self) -> int:
        """Multiply-adds for each further step of a long recording."""
        over_steps = sum(layer.weight.size for layer in self._weighted_layers[len(self.frame_layers) :])
        return self._frame_flops(steps=2) - self._frame_flops(steps=1) + over_steps

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in self.arrays)).hexdigest()[:16]

    def logits(self, frames: Floats) -> Doubles:
        """The log odds (labels, steps) for whole steps of frames (rows, frames), with 0 beyond both ends."""
        margin = self.reach_steps * self.frames_per_step
        lead = self.overlap_frames // 2
        padding = (margin + lead, margin + self.overlap_frames - lead)
        values: Doubles = np.pad(frames.astype(np.float64), [(0, 0), padding])[None]
        for frame_layer in self.frame_layers:
            values = frame_layer.apply(values)
        values = values[:, 0]
        for step_layer in self.step_layers:
            values = step_layer.apply(values)
        return np.asarray(self.head.weight @ values + self.head.bias[:, None])

    def scores(self, frames: Floats) -> Doubles:
        """The logistic function of `logits`, in a form that cannot overflow."""
        return 0.5 + 0.5 * np.tanh(self.logits(frames) / 2)

    @property
    def _weighted_layers(self) -> list[Convolution | StepConvolution | Dense]:
        step_convolutions = [layer for layer in self.step_layers if isinstance(layer, StepConvolution)]
        return [*self.frame_layers, *step_convolutions, self.head]

    def _frames_for(self, steps: int) -> int:
        """The frames from which the frame layers make this many steps."""
        count = steps
        for layer in reversed(self.frame_layers):
            count = (count - 1) * layer.pool_stride[1] + layer.pool[1]
            count = (count - 1) * layer.stride[1] + layer.weight.shape[3]
        return count

    def _frame_shapes(self, steps: int) -> list[Shape]:
        """The input of each frame layer, and then the last one's output."""
        shapes = [(1, self.rows, self._frames_for(steps))]
        for layer in self.frame_layers:
            shapes.append(layer.output_shape(shapes[-1]))
        return shapes

    def _frame_flops(self, steps: int) -> int:
        flops = 0
        for layer, shape in zip(self.frame_layers, self._frame_shapes(steps), strict=False):
            rows, columns = layer.convolved_size(shape)
            flops += layer.weight.size * rows * columns
        return flops
