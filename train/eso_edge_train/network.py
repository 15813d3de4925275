"""The detector's network, in the form in which torch can fit it.

Three small convolutions each halve the rows and the frames, and a fourth is as high as the rows that are
left. That describes each step. Three dilated convolutions then set each step among its neighbours.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from eso_edge.core.settings import FeatureSettings, Floats
from eso_edge_export.network import Convolution, Dense, Pair
from eso_edge_export.streaming_network import StepConvolution, StreamingNetwork
from eso_edge_train.device import as_array, prepare_torch
from eso_edge_train.marks import Kinds
from eso_edge_train.resolution import USUAL_FRAMES_PER_STEP, frames_per_step
from eso_edge_train.spectrograms import Spectrogram

# Multiples of 16 suit the back ends' kernels.
_FILTERS = (16, 32, 64)
_KERNELS = (4, 3, 3)
CHANNELS = 96
_DILATIONS = (1, 2, 4)
_NO_POOL = (1, 1)
# Most steps hold no call, and a network that starts from there learns sooner.
_FIRST_LOGIT = -4.0
_STEPS_SCORED_AT_ONCE = 600


class _Layer(nn.Module):  # type: ignore[misc]
    """A convolution that pads only the rows, a batch norm, and a ReLU."""

    def __init__(
        self,
        shape: tuple[int, int, int, int],
        random: np.random.Generator,
        *,
        stride: Pair = (1, 1),
        row_padding: int = 0,
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(random_weight(shape, random).to(memory_format=torch.channels_last))
        self.norm = nn.BatchNorm2d(shape[0])
        self.stride = stride
        self.padding = (row_padding, 0)
        self.dilation = dilation

    def forward(self, values: Any) -> Any:
        values = functional.conv2d(values, self.weight, None, self.stride, self.padding, (1, self.dilation))
        return self.norm(values).relu_()

    def folded(self) -> tuple[Floats, Floats]:
        """The weight and the bias that need no norm."""
        scale = self.norm.weight * (self.norm.running_var + self.norm.eps).rsqrt()
        bias = self.norm.bias - self.norm.running_mean * scale
        return as_array(self.weight * scale[:, None, None, None]), as_array(bias)


class StepNetwork(nn.Module):  # type: ignore[misc]
    """Gives the log odds of each kind of sound at each step."""

    def __init__(self, features: FeatureSettings, kinds: Kinds, random: np.random.Generator) -> None:
        super().__init__()
        self.features = features
        self.label_count = len(kinds.labels)
        self._frames_per_step = frames_per_step(features)
        self.frame_layers = nn.ModuleList(_frame_layers(features, random))
        # With fewer frames to a step, the dilations grow, so that the network hears as many frames.
        stretch = USUAL_FRAMES_PER_STEP // self._frames_per_step
        self.step_layers = nn.ModuleList(
            _Layer((CHANNELS, CHANNELS, 1, 3), random, dilation=stretch * dilation) for dilation in _DILATIONS
        )
        self.head_weight = nn.Parameter(random_weight((len(kinds), CHANNELS), random))
        self.head_bias = nn.Parameter(torch.full((len(kinds),), _FIRST_LOGIT))
        self.device = prepare_torch()
        self.to(self.device)

        plain = self.to_network()
        reach_frames = plain.reach_steps * self._frames_per_step
        self._frames_before = reach_frames + plain.overlap_frames // 2
        self._context_frames = 2 * reach_frames + plain.overlap_frames

    @property
    def hidden_weights(self) -> list[Any]:
        """Those of every convolution but the first."""
        return [layer.weight for layer in (*self.frame_layers[1:], *self.step_layers)]

    def describe(self, crops: Sequence[Floats]) -> Any:
        """From crops (rows, frames) to the channels of all their steps, as (steps, channels).

        The crops go through end to end, which wastes no work on padding.
        """
        return self._describe(self._padded(np.concatenate(crops, axis=1)))

    def decide(self, described: Any) -> Any:
        """From (..., channels) to the log odds (..., kinds)."""
        return functional.linear(described, self.head_weight, self.head_bias)

    def logits(self, frames: Floats) -> Floats:
        """Score (rows, frames) as the runtime would, and give (steps, labels)."""
        padded = self._padded(frames)
        at_once = _STEPS_SCORED_AT_ONCE * self._frames_per_step
        was_training = self.training
        self.eval()
        with torch.inference_mode():
            parts = [
                self.decide(self._describe(padded[:, first : first + at_once + self._context_frames]))
                for first in range(0, frames.shape[1], at_once)
            ]
        self.train(was_training)
        return as_array(torch.cat(parts)[:, : self.label_count])

    def logits_of_crops(self, frames: Floats) -> Floats:
        """From (crops, rows, frames) to (crops, steps, labels)."""
        return self.logits(np.concatenate(frames, axis=1)).reshape(len(frames), -1, self.label_count)

    def logits_of_recordings(self, spectrograms: Sequence[Spectrogram]) -> Iterator[Floats]:
        """(steps, labels) for each. Short ones go through together, since torch is slow on a few steps."""
        gap_steps = math.ceil(self._context_frames / self._frames_per_step)
        gap = np.zeros((len(self.features.rows), gap_steps * self._frames_per_step), np.float32)
        waiting: list[Floats] = []
        for spectrogram in spectrograms:
            waiting += [spectrogram.network_input(self.features), gap]
            ends = np.cumsum([part.shape[1] // self._frames_per_step for part in waiting])
            if ends[-1] >= _STEPS_SCORED_AT_ONCE or spectrogram is spectrograms[-1]:
                yield from np.split(self.logits(np.concatenate(waiting, axis=1)), ends[:-1])[::2]
                waiting = []

    def to_network(self) -> StreamingNetwork:
        """The weights as they now are, with the outputs of the labels alone."""
        frame_layers = []
        for layer in self.frame_layers:
            weight, bias = layer.folded()
            frame_layers.append(Convolution(weight, bias, layer.padding, _NO_POOL, _NO_POOL, layer.stride))
        step_layers = []
        for layer in self.step_layers:
            weight, bias = layer.folded()
            step_layers.append(StepConvolution(weight[:, :, 0], bias, layer.dilation, residual=True))
        labels = slice(self.label_count)
        head = Dense(weight=as_array(self.head_weight[labels]), bias=as_array(self.head_bias[labels]))
        return StreamingNetwork(len(self.features.rows), tuple(frame_layers), tuple(step_layers), head)

    def _padded(self, frames: Floats) -> Floats:
        return np.pad(frames, [(0, 0), (self._frames_before, self._context_frames - self._frames_before)])

    def _describe(self, padded: Floats) -> Any:
        # With channels last, the backward pass is three times faster.
        values = torch.from_numpy(padded)[None, None].to(self.device, memory_format=torch.channels_last)
        for layer in self.frame_layers:
            values = layer(values)
        for layer in self.step_layers:
            values = layer(values) + values[..., layer.dilation : -layer.dilation]
        return values[0, :, 0].T


def _frame_layers(features: FeatureSettings, random: np.random.Generator) -> Iterator[_Layer]:
    rows = len(features.rows)
    channels = 1
    frames_left = frames_per_step(features)
    for filters, kernel in zip(_FILTERS, _KERNELS, strict=True):
        stride = (2, min(2, frames_left))
        yield _Layer((filters, channels, kernel, kernel), random, stride=stride, row_padding=1)
        rows = (rows + 2 - kernel) // 2 + 1
        channels = filters
        frames_left //= stride[1]
    yield _Layer((CHANNELS, channels, rows, 1), random)


def random_weight(shape: tuple[int, ...], random: np.random.Generator) -> Any:
    """From our own generator, so that a seed gives the same weights on any thread."""
    limit = 1 / math.sqrt(math.prod(shape[1:]))
    return torch.from_numpy(random.uniform(-limit, limit, shape).astype(np.float32))
