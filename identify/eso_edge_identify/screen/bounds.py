"""The screen: upper bounds on every cosine similarity, from an 8-bit matrix product.

With m the references' mean, x = q - m and y = r - m:    q.r = x.y + m.y + m.x + m.m
Rounding x and y to 8 bits gives X and Y, and then:      x.y = X.Y + (x - X).y + X.(y - Y)
By Cauchy-Schwarz, the last two terms are at most:       |x - X| |y| + |X| |y - Y|

The rounding errors are measured for each vector, so the bound assumes nothing about the data.
Centring, and a rotation that spreads large values, only make it tighter.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.backends.onnx import import_onnxruntime
from eso_edge.errors import needs_extra
from eso_edge_identify.features import Floats, Indices
from eso_edge_identify.screen.rounding import (
    FLOAT32_ROUNDOFF,
    MAXIMUM_INTEGER,
    MAXIMUM_UNSATURATED_PAIR_SUM,
    approximate_mean,
    padded_size,
    round_vectors,
)

_REFERENCES_PER_TILE = 1024
# Our own float32 arithmetic at its worst. Rotating moves x and y by under 65 roundoffs of their
# lengths, which are at most 2, so x.y by under 520. The two dozen other steps add under 400.
_ARITHMETIC_ALLOWANCE = 1000 * FLOAT32_ROUNDOFF

with needs_extra("identify"):
    from onnx import TensorProto, helper

    onnxruntime = import_onnxruntime()

# Processors multiply unsigned by signed bytes, so queries are stored plus this.
_QUERY_ZERO_POINT = 128
# Old enough for every ONNX Runtime that eso-edge supports.
_IR_VERSION = 7
_OPERATOR_SET = 13


class Screen:
    """The references in 8 bits, in the given order, ready to be multiplied by queries."""

    def __init__(self, vectors: Floats, order: Indices, pool: Executor, *, limit_pair_sums: bool) -> None:
        self._mean = approximate_mean(vectors)
        self._mean_squared = np.square(self._mean, dtype=np.float64).sum()
        self._steps = np.empty(len(order), np.float32)
        # Besides X.Y, the bound is a sum of four products of a query's term and a reference's.
        self._reference_terms = np.empty((4, len(order)), np.float32)

        def prepare_tile(first_column: int) -> tuple[slice, NDArray[np.int8]]:
            columns = slice(first_column, first_column + _REFERENCES_PER_TILE)
            references = round_vectors(vectors, order[columns], self._mean, limit_pair_sums=limit_pair_sums)
            self._steps[columns] = references.step
            self._reference_terms[0, columns] = references.length
            self._reference_terms[1, columns] = references.error_length
            self._reference_terms[2, columns] = references.product_with_mean
            self._reference_terms[3, columns] = 1
            return columns, to_columns(references.integers)

        self._tiles = list(pool.map(prepare_tile, range(0, len(order), _REFERENCES_PER_TILE)))

    def upper_bounds(self, queries: Floats) -> Iterator[Floats]:
        """For each query, a number for each reference that their cosine similarity does not exceed."""
        rounded = round_vectors(queries, np.arange(len(queries)), self._mean, limit_pair_sums=False)
        unsigned_queries = to_unsigned(rounded.integers)
        products = np.empty((len(queries), len(self._steps)), np.int32)
        for columns, tile in self._tiles:
            products[:, columns] = multiply(unsigned_queries, tile)

        query_terms = np.empty((len(queries), 4), np.float32)
        query_terms[:, 0] = rounded.error_length  # times |y|
        query_terms[:, 1] = rounded.length + rounded.error_length  # at least |X|, times |y - Y|
        query_terms[:, 2] = 1  # times m.y
        query_terms[:, 3] = rounded.product_with_mean + self._mean_squared + _ARITHMETIC_ALLOWANCE

        # One query at a time, so that its bounds are still in the cache when they are searched.
        for row in range(len(queries)):
            bounds = products[row].astype(np.float32)
            bounds *= self._steps
            bounds *= rounded.step[row]
            bounds += query_terms[row].dot(self._reference_terms)
            yield bounds


def build_screen(vectors: Floats, order: Indices, pool: Executor) -> Screen | None:
    """A screen with the finest rounding that is safe on this computer, or None if no rounding is."""
    for limit_pair_sums in (False, True):
        if is_never_too_small(padded_size(vectors.shape[1]), limit_pair_sums=limit_pair_sums):
            return Screen(vectors, order, pool, limit_pair_sums=limit_pair_sums)
    return None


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
