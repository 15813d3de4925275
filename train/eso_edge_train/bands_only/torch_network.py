"""An exported CNN, in the form in which torch can fit it."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from eso_edge.core.settings import Floats
from eso_edge_export.network import Network
from eso_edge_train.device import as_array, prepare_torch


class TorchNetwork(nn.Module):  # type: ignore[misc]
    """A `Network` whose weights torch can fit. It gives the log odds of presence."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network
        self._weights = nn.ParameterList(torch.tensor(layer.weight) for layer in network.layers)
        self._biases = nn.ParameterList(torch.tensor(layer.bias) for layer in network.layers)
        self.device = prepare_torch()
        self.to(self.device)

    def forward(self, images: Floats) -> Any:
        # With channels last, the backward pass is three times faster.
        values = torch.from_numpy(images).to(self.device, memory_format=torch.channels_last)
        for index, layer in enumerate(self._network.convolutions):
            weight = self._weights[index].to(memory_format=torch.channels_last)
            values = functional.conv2d(values, weight, stride=layer.stride, padding=layer.padding)
            values = functional.max_pool2d(values, layer.pool, layer.pool_stride)
            values = (values + self._biases[index][:, None, None]).relu()
        values = values.flatten(1)
        for index in range(len(self._network.convolutions), len(self._weights) - 1):
            values = functional.linear(values, self._weights[index], self._biases[index]).relu()
        absent, present = functional.linear(values, self._weights[-1], self._biases[-1]).unbind(1)
        return present - absent

    def to_network(self) -> Network:
        """The weights as they now are."""
        layers: list[Any] = [
            replace(layer, weight=as_array(weight), bias=as_array(bias))
            for layer, weight, bias in zip(self._network.layers, self._weights, self._biases, strict=True)
        ]
        count = len(self._network.convolutions)
        return replace(self._network, convolutions=tuple(layers[:count]), dense=tuple(layers[count:]))
