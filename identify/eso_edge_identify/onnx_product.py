"""The product of two 8-bit matrices, from ONNX Runtime."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.backends.onnx import import_onnxruntime
from eso_edge.errors import needs_extra
from eso_edge_identify.rounding import MAXIMUM_INTEGER, MAXIMUM_UNSATURATED_PAIR_SUM

with needs_extra("identify"):
    from onnx import TensorProto, helper

    onnxruntime = import_onnxruntime()

# Processors multiply unsigned by signed bytes, so queries are stored plus this.
_QUERY_ZERO_POINT = 128
# Old enough for every ONNX Runtime that eso-edge supports.
_IR_VERSION = 7
_OPERATOR_SET = 13


def multiply(unsigned_queries: NDArray[np.uint8], reference_columns: NDArray[np.int8]) -> NDArray[np.int32]:
    """The matrix product of what `to_unsigned` and `to_columns` give, computed on the calling thread."""
    inputs = {"queries": unsigned_queries, "references": reference_columns}
    products: NDArray[np.int32] = _session().run(None, inputs)[0]
    return products


def to_columns(references: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.ascontiguousarray(references.T)


def to_unsigned(queries: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Add the zero point, which for bytes is flipping the top bit."""
    return queries.view(np.uint8) ^ np.uint8(_QUERY_ZERO_POINT)


@cache
def is_never_too_small(vector_size: int, *, limit_pair_sums: bool) -> bool:
    """Whether this computer's product holds up in the worst cases, with every integer at its limit."""
    largest_pair = [MAXIMUM_INTEGER, MAXIMUM_INTEGER]
    if limit_pair_sums:
        largest_pair = [MAXIMUM_INTEGER, MAXIMUM_UNSATURATED_PAIR_SUM - MAXIMUM_INTEGER]
    # Odd counts of references and queries also reach the code for a kernel's last, partial block.
    pairs = np.tile(np.array(largest_pair, np.int8), (35, vector_size // 2, 1))
    references = np.random.default_rng(0).permuted(pairs, axis=2).reshape(-1, vector_size)
    references[1] = -MAXIMUM_INTEGER
    expected = MAXIMUM_INTEGER * references.sum(axis=1, dtype=np.int64)
    for query_count in (1, 67):
        queries = np.full((query_count, vector_size), MAXIMUM_INTEGER, np.int8)
        if (multiply(to_unsigned(queries), to_columns(references)) < expected).any():
            return False
    return True


@cache
def _session() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(_model(), options, ["CPUExecutionProvider"])


def _model() -> bytes:
    """A model of one MatMulInteger. As a constant, the references would be held in memory twice."""
    graph = helper.make_graph(
        nodes=[helper.make_node("MatMulInteger", ["queries", "references", "zero_point"], ["products"])],
        name="screen",
        inputs=[
            helper.make_tensor_value_info("queries", TensorProto.UINT8, shape=None),
            helper.make_tensor_value_info("references", TensorProto.INT8, shape=None),
        ],
        outputs=[helper.make_tensor_value_info("products", TensorProto.INT32, shape=None)],
        initializer=[helper.make_tensor("zero_point", TensorProto.UINT8, dims=[], vals=[_QUERY_ZERO_POINT])],
    )
    operator_sets = [helper.make_opsetid("", _OPERATOR_SET)]
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=operator_sets)
    return bytes(model.SerializeToString())
