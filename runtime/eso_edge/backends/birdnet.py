"""BirdNET 2.4 as a teacher: all that is particular to that model. The user brings its TFLite file."""

import struct

from eso_edge.backends.tflite import TfliteVectorBackend

NAME = "BirdNET 2.4"
RATE_HZ = 48_000
WINDOW_S = 3
EMBEDDING_SIZE = 1024
WANTED_FILE = "BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite"

# The places of fields in the tables of TFLite's schema.
_SUBGRAPHS_OF_MODEL = 2
_OUTPUTS_OF_SUBGRAPH = 2
_OPERATORS_OF_SUBGRAPH = 3
_INPUTS_OF_OPERATOR = 1
_NUMBER = struct.Struct("<i")
_FIELD_OFFSET = struct.Struct("<H")


def load_embedder(model: bytes, threads: int) -> TfliteVectorBackend:
    """From a window's samples to its embedding. Raises `ValueError` if the file is another model."""
    if model[4:8] != b"TFL3":
        raise ValueError("it is not a TFLite file")
    try:
        embedder = TfliteVectorBackend(_without_last_operator(model), threads)
    except struct.error:
        raise ValueError("it is damaged or cut short") from None
    if embedder.input_shapes != [(RATE_HZ * WINDOW_S,)] or embedder.output_size != EMBEDDING_SIZE:
        raise ValueError(f"it does not turn {WINDOW_S} s of audio into {EMBEDDING_SIZE:,} values")
    return embedder


def _without_last_operator(model: bytes) -> bytes:
    """The last operator scores 6,522 species from the embedding, so its input becomes the model's output.

    Two numbers of the flatbuffer change. That needs no schema library, which `tflite-runtime` lacks.
    """
    subgraph = _follow(model, _vector(model, _follow(model, 0), _SUBGRAPHS_OF_MODEL) + _NUMBER.size)
    operators = _vector(model, subgraph, _OPERATORS_OF_SUBGRAPH)
    operator_count = _number(model, operators)
    last_operator = _follow(model, operators + operator_count * _NUMBER.size)
    embedding = _number(model, _vector(model, last_operator, _INPUTS_OF_OPERATOR) + _NUMBER.size)
    changed = bytearray(model)
    _NUMBER.pack_into(changed, _vector(model, subgraph, _OUTPUTS_OF_SUBGRAPH) + _NUMBER.size, embedding)
    _NUMBER.pack_into(changed, operators, operator_count - 1)
    return bytes(changed)


def _vector(model: bytes, table: int, field: int) -> int:
    """Where a table's vector starts: with its length, and then its items."""
    field_offsets = table - _number(model, table) + 2 * _FIELD_OFFSET.size
    (offset,) = _FIELD_OFFSET.unpack_from(model, field_offsets + field * _FIELD_OFFSET.size)
    return _follow(model, table + offset)


def _follow(model: bytes, place: int) -> int:
    return place + _number(model, place)


def _number(model: bytes, place: int) -> int:
    return int(_NUMBER.unpack_from(model, place)[0])
