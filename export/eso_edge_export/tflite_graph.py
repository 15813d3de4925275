"""Build a TFLite flatbuffer as a chain of operators."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

VALID = schema.Padding.VALID
RELU = schema.ActivationFunctionType.RELU
NO_ACTIVATION = schema.ActivationFunctionType.NONE


def _table(table_name: str, **fields: object) -> Any:
    table = getattr(schema, f"{table_name}T")()
    for name, value in fields.items():
        getattr(table, name)  # A misspelt field would otherwise be dropped silently.
        setattr(table, name, value)
    return table


class TfliteGraph:
    """A model in which each operator is fed by the tensor at the `tip`, and moves the tip to its output."""

    def __init__(self, input_shape: Sequence[int], input_name: str = "image") -> None:
        self._buffers = [_table("Buffer")]
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[int] = []
        self._inputs: list[int] = []
        self._outputs: list[int] = []
        self.tip = self.add_input(input_name, input_shape)

    @property
    def shape(self) -> list[int]:
        """The shape of the tensor at the tip."""
        return list(self._tensors[self.tip].shape)

    def add_input(self, name: str, shape: Sequence[int]) -> int:
        self._inputs.append(self._tensor(name, shape))
        return self._inputs[-1]

    def mark_output(self, name: str) -> None:
        self._tensors[self.tip].name = name
        self._outputs.append(self.tip)

    def add(
        self,
        operator: str,
        output_shape: Sequence[int],
        *operands: NDArray[Any] | int,
        options: str = "",
        **fields: object,
    ) -> None:
        """Append an operator, whose further operands are constants or earlier tips.

        `options` names its options table in the schema, and `fields` fill it.
        """
        code = getattr(schema.BuiltinOperator, operator)
        if code not in self._codes:
            self._codes.append(code)
        inputs = [self.tip, *(each if isinstance(each, int) else self._constant(each) for each in operands)]
        self.tip = self._tensor(f"{operator.lower()}_{len(self._operators)}", output_shape)
        node = _table("Operator", opcodeIndex=self._codes.index(code), inputs=inputs, outputs=[self.tip])
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            node.builtinOptions = _table(options, **fields)
        self._operators.append(node)

    def reshape(self, shape: Sequence[int]) -> None:
        if list(shape) != self.shape:
            self.add("RESHAPE", shape, np.array(shape, np.int32))

    def to_bytes(self) -> bytes:
        graph = _table(
            "SubGraph",
            tensors=self._tensors,
            inputs=self._inputs,
            outputs=self._outputs,
            operators=self._operators,
        )
        codes = [_table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in self._codes]
        model = _table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, name: str, shape: Sequence[int], **fields: object) -> int:
        self._tensors.append(_table("Tensor", name=name, shape=list(shape), **fields))
        return len(self._tensors) - 1

    def _constant(self, array: NDArray[Any]) -> int:
        kind = schema.TensorType.INT32 if array.dtype == np.int32 else schema.TensorType.FLOAT32
        self._buffers.append(_table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        return self._tensor(
            f"constant_{len(self._buffers)}", array.shape, type=kind, buffer=len(self._buffers) - 1
        )
