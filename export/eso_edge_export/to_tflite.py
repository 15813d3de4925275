"""Write a network as a TFLite model, which works on (1, rows, frames, channels) inside."""

from typing import Any

import numpy as np

from eso_edge.core.settings import Floats
from eso_edge_export.folding import fold_rows
from eso_edge_export.network import Convolution, Network, Pair, Shape
from eso_edge_export.streaming_network import StepLayer, StepMaximum, StreamingNetwork
from eso_edge_export.tflite_graph import NO_ACTIVATION, RELU, VALID, TfliteGraph

_FILTERS_AT_ONCE = 16


def _add_filters(graph: TfliteGraph, layer: Convolution, dilation: int = 1, has_relu: bool = True) -> None:
    """A layer's padding, convolution and ReLU."""
    _, rows, columns, channels = graph.shape
    top, left = layer.padding
    if top or left:
        rows += 2 * top
        columns += 2 * left
        margins = np.array([[0, 0], [top, top], [left, left], [0, 0]], np.int32)
        graph.add("PAD", [1, rows, columns, channels], margins)
    filters, _, kernel_rows, kernel_columns = layer.weight.shape
    rows = (rows - kernel_rows) // layer.stride[0] + 1
    columns = (columns - (kernel_columns - 1) * dilation - 1) // layer.stride[1] + 1
    fields: dict[str, Any] = {
        "padding": VALID,
        "strideH": layer.stride[0],
        "strideW": layer.stride[1],
        "dilationWFactor": dilation,
        "fusedActivationFunction": RELU if has_relu else NO_ACTIVATION,
    }
    shape = [1, rows, columns, filters]
    if 1 < layer.groups == channels:
        weight = layer.weight.transpose(1, 2, 3, 0)
        fields["depthMultiplier"] = filters // channels
        graph.add("DEPTHWISE_CONV_2D", shape, weight, layer.bias, options="DepthwiseConv2DOptions", **fields)
    else:
        weight = layer.weight.transpose(0, 2, 3, 1)
        graph.add("CONV_2D", shape, weight, layer.bias, options="Conv2DOptions", **fields)


def _add_max_pool(graph: TfliteGraph, size: Pair, stride: Pair) -> None:
    _, rows, columns, channels = graph.shape
    graph.add(
        "MAX_POOL_2D",
        [1, (rows - size[0]) // stride[0] + 1, (columns - size[1]) // stride[1] + 1, channels],
        options="Pool2DOptions",
        padding=VALID,
        filterHeight=size[0],
        filterWidth=size[1],
        strideH=stride[0],
        strideW=stride[1],
    )


def _add_columns(graph: TfliteGraph, first: int, count: int) -> None:
    """Keep only these columns."""
    shape = graph.shape
    shape[2] = count
    graph.add("SLICE", shape, np.array([0, 0, first, 0], np.int32), np.array(shape, np.int32))


def _add_convolution(graph: TfliteGraph, layer: Convolution, output_shape: Shape) -> None:
    layer, copies = fold_rows(layer, _FILTERS_AT_ONCE)
    filters = output_shape[0]
    _add_filters(graph, layer)
    _, rows, columns, _ = graph.shape
    # Read as neighbouring columns, the copies of a filter fall into one pool.
    graph.reshape([1, rows, columns * copies, filters])
    pool = (layer.pool[0], layer.pool[1] * copies)
    _add_max_pool(graph, pool, stride=(layer.pool_stride[0], layer.pool_stride[1] * copies))


def to_tflite(network: Network) -> bytes:
    """`image` is (1, channels, rows, frames); `probabilities` is (1, [absent, present])."""
    channels, rows, frames = network.input_shape
    graph = TfliteGraph([1, channels, rows, frames])
    if channels == 1:
        graph.reshape([1, rows, frames, 1])
    else:
        graph.add("TRANSPOSE", [1, rows, frames, channels], np.array([0, 2, 3, 1], np.int32))
    for layer, output_shape in zip(network.convolutions, network.shapes[1:], strict=True):
        _add_convolution(graph, layer, output_shape)
    graph.reshape([1, network.dense[0].weight.shape[1]])
    for dense in network.dense:
        weight = dense.weight
        if dense is network.dense[0]:  # It was trained on values flattened channel first.
            weight = weight.reshape(-1, *network.shapes[-1]).transpose(0, 2, 3, 1).reshape(weight.shape)
        activation = {} if dense is network.dense[-1] else {"fusedActivationFunction": RELU}
        graph.add(
            "FULLY_CONNECTED",
            [1, len(weight)],
            weight,
            dense.bias,
            options="FullyConnectedOptions",
            **activation,
        )
    graph.add("SOFTMAX", [1, 2], options="SoftmaxOptions", beta=1.0)
    graph.mark_output("probabilities")
    return graph.to_bytes()


def _add_step_layer(graph: TfliteGraph, layer: StepLayer) -> None:
    if isinstance(layer, StepMaximum):
        _add_max_pool(graph, (1, layer.steps), stride=(1, 1))
        return
    layer_input = graph.tip
    _add_filters(graph, _over_steps(layer.weight, layer.bias, layer.groups), layer.dilation)
    if layer.residual:
        convolved = graph.tip
        shape = graph.shape
        graph.tip = layer_input
        _add_columns(graph, layer.reach, shape[2])
        graph.add("ADD", shape, convolved, options="AddOptions")


def _over_steps(weight: Floats, bias: Floats, groups: int = 1) -> Convolution:
    return Convolution(
        weight[:, :, None], bias, padding=(0, 0), pool=(1, 1), pool_stride=(1, 1), groups=groups
    )


def streaming_to_tflite(network: StreamingNetwork, steps_per_s: int) -> bytes:
    """It takes one second: `frames` (1, rows, frames, 1) and `memory` (1, 1, steps, channels).

    It gives `scores` (1, 1, steps, labels) and `next_memory`.
    """
    frame_count = steps_per_s * network.frames_per_step + network.overlap_frames
    graph = TfliteGraph([1, network.rows, frame_count, 1], "frames")
    memory_steps = 2 * network.reach_steps
    memory = graph.add_input("memory", [1, 1, memory_steps, network.memory_channels])
    for layer in network.frame_layers:
        _add_filters(graph, layer)
        if layer.pool != (1, 1):
            _add_max_pool(graph, layer.pool, layer.pool_stride)
    new_steps = graph.tip
    graph.tip = memory
    shape = [1, 1, memory_steps + steps_per_s, network.memory_channels]
    graph.add("CONCATENATION", shape, new_steps, options="ConcatenationOptions", axis=2)
    all_steps = graph.tip
    for step_layer in network.step_layers:
        _add_step_layer(graph, step_layer)
    _add_filters(graph, _over_steps(network.head.weight[:, :, None], network.head.bias), has_relu=False)
    graph.add("LOGISTIC", graph.shape)
    graph.mark_output("scores")
    graph.tip = all_steps
    _add_columns(graph, steps_per_s, memory_steps)
    graph.mark_output("next_memory")
    return graph.to_bytes()
