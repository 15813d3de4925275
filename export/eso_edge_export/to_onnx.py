"""Write a network as an ONNX model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper

from eso_edge_export.folding import fold_rows
from eso_edge_export.network import Convolution, Network, Shape
from eso_edge_export.streaming_network import StepLayer, StepMaximum, StreamingNetwork

# Old enough for the ONNX Runtime builds that Jetsons come with.
_OPSET = 13
_IR_VERSION = 7
_FILTERS_AT_ONCE = 32
_TO_THE_END = 2**31 - 1

_Shapes = Mapping[str, Sequence[int | str]]


class _Graph:
    """A chain of operators. Each is fed by the tensor at the `tip`, and moves the tip to its output."""

    def __init__(self, input_name: str) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self.tip = input_name

    def add(self, operator: str, *operands: NDArray[Any] | str, output: str = "", **attributes: Any) -> None:
        """Append an operator, whose further operands are constants or earlier tips."""
        output = output or f"{operator}_{len(self._nodes)}"
        names = [self.tip]
        for index, operand in enumerate(operands):
            if isinstance(operand, str):
                names.append(operand)
            else:
                names.append(f"{output}_{index}")
                self._constants.append(numpy_helper.from_array(operand, names[-1]))
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        self.tip = output

    def keep_columns(self, start: int, stop: int, output: str = "") -> None:
        """As in a Python slice, a negative number counts from the end."""
        self.add("Slice", *(np.array([each], np.int64) for each in (start, stop, 3)), output=output)

    def to_bytes(self, inputs: _Shapes, outputs: _Shapes) -> bytes:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
            for shapes in (inputs, outputs)
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "eso", ends[0], ends[1], self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="eso-edge",
        )
        checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())


def _add_convolution(graph: _Graph, layer: Convolution, output_shape: Shape) -> None:
    layer, copies = fold_rows(layer, _FILTERS_AT_ONCE)
    graph.add(
        "Conv", layer.weight, layer.bias, strides=layer.stride, pads=layer.padding * 2, group=layer.groups
    )
    graph.add("MaxPool", kernel_shape=layer.pool, strides=layer.pool_stride)
    if copies > 1:
        graph.add("Reshape", np.array([-1, copies, *output_shape], np.int64))
        graph.add("ReduceMax", axes=[1], keepdims=0)
    graph.add("Relu")  # It commutes with the pool, and has less to do after it.


def to_onnx(network: Network) -> bytes:
    """`image` is (windows, channels, rows, frames); `probabilities` is (windows, [absent, present])."""
    graph = _Graph("image")
    for layer, output_shape in zip(network.convolutions, network.shapes[1:], strict=True):
        _add_convolution(graph, layer, output_shape)
    graph.add("Flatten")
    for dense in network.dense:
        graph.add("Gemm", dense.weight, dense.bias, transB=1)
        if dense is not network.dense[-1]:
            graph.add("Relu")
    graph.add("Softmax", output="probabilities")
    return graph.to_bytes({"image": ["windows", *network.input_shape]}, {"probabilities": ["windows", 2]})


def _add_step_layer(graph: _Graph, layer: StepLayer) -> None:
    if isinstance(layer, StepMaximum):
        graph.add("MaxPool", kernel_shape=(1, layer.steps))
        return
    layer_input = graph.tip
    graph.add("Conv", layer.weight[:, :, None], layer.bias, dilations=(1, layer.dilation), group=layer.groups)
    graph.add("Relu")
    if layer.residual:
        convolved = graph.tip
        graph.tip = layer_input
        graph.keep_columns(layer.reach, -layer.reach or _TO_THE_END)
        graph.add("Add", convolved)


def streaming_to_onnx(network: StreamingNetwork) -> bytes:
    """It takes any number of steps: `frames` (1, 1, rows, frames) and `memory` (1, channels, 1, steps).

    It gives `scores` (1, labels, 1, steps) and `next_memory`.
    """
    graph = _Graph("frames")
    for layer in network.frame_layers:
        pads = layer.padding * 2
        graph.add("Conv", layer.weight, layer.bias, strides=layer.stride, pads=pads, group=layer.groups)
        graph.add("Relu")
        if layer.pool != (1, 1):
            graph.add("MaxPool", kernel_shape=layer.pool, strides=layer.pool_stride)
    new_steps = graph.tip
    graph.tip = "memory"
    graph.add("Concat", new_steps, axis=3)
    all_steps = graph.tip
    for step_layer in network.step_layers:
        _add_step_layer(graph, step_layer)
    graph.add("Conv", network.head.weight[:, :, None, None], network.head.bias)
    graph.add("Sigmoid", output="scores")
    graph.tip = all_steps
    graph.keep_columns(-2 * network.reach_steps, _TO_THE_END, output="next_memory")
    memory_shape = [1, network.memory_channels, 1, 2 * network.reach_steps]
    return graph.to_bytes(
        {"frames": [1, 1, network.rows, "frames"], "memory": memory_shape},
        {"scores": [1, network.label_count, 1, "steps"], "next_memory": memory_shape},
    )
