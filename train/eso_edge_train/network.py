"""The detector's CNN: its first, random weights, and the form in which torch can fit any `Network`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from eso_edge.core.settings import Floats
from eso_edge_export.network import Convolution, Dense, Network, Shape

_EARLY_FILTERS = (8, 16)
_LAST_FILTERS = 32
# In pooled frames. With the layers before it, the last one sees 38 frames: about a second of a song.
_LAST_KERNEL_FRAMES = 7
_SCORED_AT_ONCE = 64


def random_network(input_shape: Shape, random: np.random.Generator) -> Network:
    """Two small convolutions, a third as high as the rows that are left, and its maximum over time."""
    convolutions = []
    shape = input_shape
    for filters in _EARLY_FILTERS:
        layer = Convolution(
            weight=_random_weight((filters, shape[0], 3, 3), random),
            bias=np.zeros(filters, np.float32),
            padding=(1, 1),
            pool=(2, 2),
            pool_stride=(2, 2),
        )
        convolutions.append(layer)
        shape = layer.output_shape(shape)

    channels, rows, frames = shape
    last = Convolution(
        weight=_random_weight((_LAST_FILTERS, channels, rows, _LAST_KERNEL_FRAMES), random),
        bias=np.zeros(_LAST_FILTERS, np.float32),
        padding=(0, _LAST_KERNEL_FRAMES // 2),
        pool=(1, frames),
        pool_stride=(1, frames),
    )
    decision = Dense(weight=_random_weight((2, _LAST_FILTERS), random), bias=np.zeros(2, np.float32))
    return Network(input_shape, convolutions=(*convolutions, last), dense=(decision,))


def _random_weight(shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    limit = 1 / math.sqrt(math.prod(shape[1:]))
    return random.uniform(-limit, limit, shape).astype(np.float32)


def prepare_torch() -> Any:
    """Make torch's results repeatable, and give the device to use: a GPU, if there is one."""
    # Sums that are split over threads round differently on each number of cores. Whole networks
    # are fitted side by side instead, which is also quicker for networks this small.
    torch.set_num_threads(1)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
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
            values = functional.conv2d(values, weight, padding=layer.padding)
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


def _as_array(tensor: Any) -> Floats:
    return np.array(tensor.detach().cpu().numpy(), np.float32, order="C")
