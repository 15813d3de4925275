"""Write a network as a TFLite model, which works on (1, rows, frames, channels) inside."""

import numpy as np

from eso_edge_export.folding import fold_rows
from eso_edge_export.network import Convolution, Network, Shape
from eso_edge_export.tflite_graph import RELU, VALID, TfliteGraph

_FILTERS_AT_ONCE = 16


def _add_convolution(graph: TfliteGraph, layer: Convolution, output_shape: Shape) -> None:
    layer, copies = fold_rows(layer, _FILTERS_AT_ONCE)
    _, rows, columns, channels = graph.shape
    top, left = layer.padding
    if top or left:
        rows += 2 * top
        columns += 2 * left
        margins = np.array([[0, 0], [top, top], [left, left], [0, 0]], np.int32)
        graph.add("PAD", [1, rows, columns, channels], margins)
    filters, pooled_rows, pooled_columns = output_shape
    kernel_rows, kernel_columns = layer.weight.shape[2:]
    rows = (rows - kernel_rows) // layer.stride[0] + 1
    columns = (columns - kernel_columns) // layer.stride[1] + 1
    graph.add(
        "CONV_2D",
        [1, rows, columns, filters * copies],
        layer.weight.transpose(0, 2, 3, 1),
        layer.bias,
        options="Conv2DOptions",
        padding=VALID,
        strideH=layer.stride[0],
        strideW=layer.stride[1],
        fusedActivationFunction=RELU,
    )
    # Read as neighbouring columns, the copies of a filter fall into one pool.
    graph.reshape([1, rows, columns * copies, filters])
    graph.add(
        "MAX_POOL_2D",
        [1, pooled_rows, pooled_columns, filters],
        options="Pool2DOptions",
        padding=VALID,
        filterHeight=layer.pool[0],
        filterWidth=layer.pool[1] * copies,
        strideH=layer.pool_stride[0],
        strideW=layer.pool_stride[1] * copies,
    )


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
    return graph.to_bytes("probabilities")
