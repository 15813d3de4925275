"""A product of 8-bit matrices that is never too small, from ONNX Runtime."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.backends.onnx import import_onnxruntime
from eso_edge_identify.rounding import LEFT_ZERO, MOST_UNSATURATED_PAIR, Limits, Rounded, unsigned

_UINT8, _INT8, _INT32 = 2, 3, 6  # ONNX's element types.


class OnnxProduct:
    def __init__(self, right: Rounded) -> None:
        self._session = _session(right.integers)

    prepare = staticmethod(unsigned)

    def __call__(self, left: NDArray[np.uint8], out: NDArray[np.int32]) -> None:
        out[:] = self._session.run(None, {"left": left})[0]


@cache
def safe_limits(length: int) -> Limits | None:
    """The widest limits on the right within which this computer's product is never too small, if any."""
    return next(
        (limits for limits in (Limits(), Limits(MOST_UNSATURATED_PAIR)) if _is_safe(length, limits)), None
    )


def _is_safe(length: int, limits: Limits) -> bool:
    """Try the worst cases: the left at its top, with the right's pairs at their top and their bottom."""
    pair = np.array([127, min(127, limits.most_pair_sum - 127)], np.int8)
    right = np.random.default_rng(0).permuted(np.tile(pair, (35, length // 2, 1)), axis=2).reshape(-1, length)
    right[1] = -127
    session, expected = _session(right), 127 * right.sum(axis=1, dtype=np.int64)
    # One row and many rows can take different kernels.
    lefts = (unsigned(np.full((rows, length), 127, np.int8)) for rows in (1, 67))
    return all((session.run(None, {"left": left})[0] >= expected).all() for left in lefts)


def _session(right: NDArray[np.int8]) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    weights = onnxruntime.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(right.T))
    options.add_external_initializers(["right"], [weights])
    return onnxruntime.InferenceSession(_model(right.T.shape), options, ["CPUExecutionProvider"])


def _model(right_shape: tuple[int, ...]) -> bytes:
    """A model of one MatMulInteger, with `right` as a constant so that it is packed only once.

    The numbers are those of the fields in onnx.proto. Writing them here spares users the onnx package.
    """

    def constant(name: str, kind: int, *fields: bytes) -> bytes:
        return _field(5, _field(2, kind), _field(8, name), *fields)

    def port(number: int, name: str, kind: int) -> bytes:
        return _field(number, _field(1, name), _field(2, _field(1, _field(1, kind))))

    inputs = (_field(1, name) for name in ("left", "right", "left_zero"))
    external = _field(13, _field(1, "location"), _field(2, "memory")) + _field(14, 1)
    graph = _field(
        7,
        _field(1, *inputs, _field(2, "product"), _field(4, "MatMulInteger")),
        _field(2, "screen"),
        constant("right", _INT8, *(_field(1, size) for size in right_shape), external),
        constant("left_zero", _UINT8, _field(9, bytes([LEFT_ZERO]))),
        port(11, "left", _UINT8),
        port(12, "product", _INT32),
    )
    ir_version, operator_set = _field(1, 7), _field(8, _field(2, 13))
    return b"".join((ir_version, graph, operator_set))


def _field(number: int, *parts: int | str | bytes) -> bytes:
    """One protobuf field: an integer, or text and bytes joined."""
    if isinstance(parts[0], int):
        return _varint(number << 3) + _varint(parts[0])
    chunks = [part if isinstance(part, bytes) else str(part).encode() for part in parts]
    return b"".join((_varint(number << 3 | 2), _varint(sum(map(len, chunks))), *chunks))


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
