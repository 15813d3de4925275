"""The detector's CNN: its first, random weights, and the form in which torch can fit any `Network`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from eso_edge.console import say
from eso_edge.core.settings import Floats
from eso_edge_export.network import Convolution, Dense, Network, Pair, Shape

_FILTERS = (8, 16, 24)
_SCORED_AT_ONCE = 96


def random_network(input_shape: Shape, random: np.random.Generator) -> Network:
    """Two small convolutions, a third as high as the rows that are left, and its maximum over time.

    The first one strides, which keeps the fine detail of the frames at a sixth of the cost. The third sees
    76 frames, which is about a second of a song.
    """
    first = _random_convolution(
        input_shape, _FILTERS[0], kernel=(5, 6), padding=(2, 2), stride=(2, 3), random=random
    )
    shape = first.output_shape(input_shape)
    second = _random_convolution(
        shape, _FILTERS[1], kernel=(3, 3), padding=(1, 1), stride=(1, 1), random=random
    )
    shape = second.output_shape(shape)
    third = _random_convolution(
        shape, _FILTERS[2], kernel=(shape[1], 5), padding=(0, 2), stride=(1, 1), random=random
    )
    third = replace(third, pool=(1, shape[2]), pool_stride=(1, shape[2]))
    decision = Dense(weight=_random_weight((2, len(third.bias)), random), bias=np.zeros(2, np.float32))
    return Network(input_shape, convolutions=(first, second, third), dense=(decision,))


def _random_convolution(
    input_shape: Shape,
    filters: int,
    *,
    kernel: Pair,
    padding: Pair,
    stride: Pair,
    random: np.random.Generator,
) -> Convolution:
    """Its pool halves the rows and the frames, unless only one is left."""
    layer = Convolution(
        weight=_random_weight((filters, input_shape[0], *kernel), random),
        bias=np.zeros(filters, np.float32),
        padding=padding,
        stride=stride,
        pool=(1, 1),
        pool_stride=(1, 1),
    )
    rows, frames = layer.convolved_size(input_shape)
    pool = (min(2, rows), min(2, frames))
    return replace(layer, pool=pool, pool_stride=pool)


def _random_weight(shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    limit = 1 / math.sqrt(math.prod(shape[1:]))
    return random.uniform(-limit, limit, shape).astype(np.float32)


@cache
def prepare_torch() -> Any:
    """Make torch's results repeatable, and give the device to use: a GPU, if there is one that works."""
    # Sums that are split over threads round differently on each number of cores. Whole networks
    # are fitted side by side instead, which is also quicker for networks this small.
    torch.set_num_threads(1)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    try:
        # Torch also reports a GPU that it has no kernels for, and fails only when it is used.
        ones = torch.ones((1, 1, 3, 3), device="cuda", requires_grad=True)
        loss = functional.conv2d(ones, ones).sum()
        loss.backward()
        loss.item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        say(f"eso-edge: the CPU is used, since this torch cannot compute on the GPU: {cause}")
        return torch.device("cpu")
    return torch.device("cuda")


class TorchNetwork(nn.Module):  # type: ignore[misc]
    """A `Network` whose weights torch can fit. It gives the log odds of presence.

    With `batch_norm`, each convolution is standardised while it learns. `to_network` folds that away.
    """

    def __init__(self, network: Network, *, batch_norm: bool) -> None:
        super().__init__()
        self._network = network
        self._weights = nn.ParameterList(torch.tensor(layer.weight) for layer in network.layers)
        self._biases = nn.ParameterList(torch.tensor(layer.bias) for layer in network.layers)
        self._norms = nn.ModuleList()
        if batch_norm:
            # Without a learned scale, which could turn negative, the norm commutes with the pool.
            self._norms.extend(
                nn.BatchNorm2d(len(layer.bias), affine=False) for layer in network.convolutions
            )
        self.device = prepare_torch()
        self.to(self.device)

    def forward(self, images: Floats) -> Any:
        # With channels last, the backward pass is three times faster.
        values = torch.from_numpy(images).to(self.device, memory_format=torch.channels_last)
        for index, layer in enumerate(self._network.convolutions):
            weight = self._weights[index].to(memory_format=torch.channels_last)
            values = functional.conv2d(values, weight, stride=layer.stride, padding=layer.padding)
            values = functional.max_pool2d(values, layer.pool, layer.pool_stride)
            if self._norms:
                values = self._norms[index](values)
            values = (values + self._biases[index][:, None, None]).relu()
        values = values.flatten(1)
        for index in range(len(self._network.convolutions), len(self._weights) - 1):
            values = functional.linear(values, self._weights[index], self._biases[index]).relu()
        absent, present = functional.linear(values, self._weights[-1], self._biases[-1]).unbind(1)
        return present - absent

    def logits(self, images: Floats) -> Floats:
        """Score images without learning from them."""
        was_training = self.training
        self.eval()
        with torch.inference_mode():
            parts = [
                self(images[first : first + _SCORED_AT_ONCE]).cpu().numpy()
                for first in range(0, len(images), _SCORED_AT_ONCE)
            ]
        self.train(was_training)
        return np.concatenate(parts)

    def to_network(self) -> Network:
        """The weights as they now are."""
        layers: list[Any] = []
        for index, layer in enumerate(self._network.layers):
            weight = self._weights[index]
            bias = self._biases[index]
            if index < len(self._norms):
                norm = self._norms[index]
                scale = (norm.running_var + norm.eps).rsqrt()
                weight = weight * scale[:, None, None, None]
                bias = bias - norm.running_mean * scale
            layers.append(replace(layer, weight=_as_array(weight), bias=_as_array(bias)))
        count = len(self._network.convolutions)
        return replace(self._network, convolutions=tuple(layers[:count]), dense=tuple(layers[count:]))


def mean_logits(networks: Sequence[TorchNetwork], images: Floats) -> Floats:
    return np.asarray(np.mean([network.logits(images) for network in networks], axis=0))


def _as_array(tensor: Any) -> Floats:
    return np.array(tensor.detach().cpu().numpy(), np.float32, order="C")
