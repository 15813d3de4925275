"""Write a network as an ONNX model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper

from eso_edge_export.folding import fold_rows
from eso_edge_export.network import Convolution, Network, Shape

# Old enough for the ONNX Runtime builds that Jetsons come with.
_OPSET = 13
_IR_VERSION = 7
_FILTERS_AT_ONCE = 32


class _Graph:
    """A chain of operators, each fed by the one before."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.tip = "image"

    def add(self, operator: str, *constants: NDArray[Any], output: str = "", **attributes: Any) -> None:
        output = output or f"{operator}_{len(self.nodes)}"
        names = [f"{output}_{index}" for index in range(len(constants))]
        self.constants += map(numpy_helper.from_array, constants, names)
        self.nodes.append(helper.make_node(operator, [self.tip, *names], [output], **attributes))
        self.tip = output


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
    graph = _Graph()
    for layer, output_shape in zip(network.convolutions, network.shapes[1:], strict=True):
        _add_convolution(graph, layer, output_shape)
    graph.add("Flatten")
    for dense in network.dense:
        graph.add("Gemm", dense.weight, dense.bias, transB=1)
        if dense is not network.dense[-1]:
            graph.add("Relu")
    graph.add("Softmax", output="probabilities")
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["windows", *network.input_shape])
    probabilities = helper.make_tensor_value_info(graph.tip, TensorProto.FLOAT, ["windows", 2])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "eso", [image], [probabilities], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="eso-edge",
    )
    checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())
