"""Harmless stand-ins for the names with which numpy pickles its arrays and scalars.

Numpy's own classes are not safe here: a pickled dtype can declare raw bytes to be object pointers.
"""

import pickle
import re
from functools import lru_cache
from typing import Any

import numpy as np

from eso_edge.files.pickles import StandIns

# A byte order, a kind (float, integer, unsigned, boolean, text, bytes or object) and a size.
_PLAIN_TYPE_CODE = re.compile(r"[<>|=][fiubUSO]\d{1,6}")


class _PickledDtype:
    """Stands in for numpy's dtype. Only its type code and its byte order are believed."""

    def __init__(self, type_code: str, *_options: object) -> None:
        self._type_code = type_code
        self._byte_order = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._byte_order = state[1]

    def to_numpy(self) -> np.dtype[Any]:
        return _plain_dtype(self._byte_order + self._type_code)


class PickledArray:
    """Stands in for numpy's ndarray. Nothing is made of its state until `contents` is called."""

    def __init__(self, *_arguments: object) -> None:
        self._state: Any = None

    def __setstate__(self, state: object) -> None:
        self._state = state

    def contents(self) -> Any:
        """An array that views the pickled bytes, or for an array of objects a flat list of them."""
        _version, shape, pickled_dtype, is_fortran_order, data = self._state
        dtype = pickled_dtype.to_numpy()
        if dtype.hasobject:
            return data
        return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran_order else "C")


@lru_cache(maxsize=256)
def _plain_dtype(code: str) -> np.dtype[Any]:
    if not _PLAIN_TYPE_CODE.fullmatch(code):
        raise pickle.UnpicklingError("it holds an array that is neither numbers nor text")
    if code[1] == "O":
        return np.dtype(object)
    return np.dtype(code)


def _scalar(pickled_dtype: _PickledDtype, data: bytes) -> object:
    """A numpy scalar as the Python number or text of the same value."""
    if not data:
        return ""
    return np.frombuffer(data, pickled_dtype.to_numpy()).item()


def _bytes_from_text(text: str, _codec: object) -> bytes:
    """Pickle's protocol 2 has no opcode for bytes, and writes them as Latin-1 text."""
    return text.encode("latin-1")


NUMPY_STAND_INS: StandIns = {
    ("numpy", "ndarray"): PickledArray,
    ("numpy", "dtype"): _PickledDtype,
    ("_codecs", "encode"): _bytes_from_text,
    # Numpy 1
    ("numpy.core.multiarray", "_reconstruct"): PickledArray,
    ("numpy.core.multiarray", "scalar"): _scalar,
    # Numpy 2
    ("numpy._core.multiarray", "_reconstruct"): PickledArray,
    ("numpy._core.multiarray", "scalar"): _scalar,
}
