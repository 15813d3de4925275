"""Read a .npy stream, pickled or not, without running code from it."""

import math
import pickle
import re
from functools import lru_cache
from io import BufferedIOBase
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from eso_edge.files.pickles import load_pickle
from eso_edge_identify.features import check_fits_in_memory

_PLAIN_TYPE = re.compile(r"[<>|=][fiubUSO]\d{1,6}")


@lru_cache(maxsize=256)
def _plain_dtype(code: str) -> np.dtype[Any]:
    if not _PLAIN_TYPE.fullmatch(code):
        raise pickle.UnpicklingError("it holds an array that is neither numbers nor text")
    return np.dtype(object if code[1] == "O" else code)


class _Dtype:
    """Stands in for numpy's dtype, whose own state can declare raw bytes to be object pointers."""

    def __init__(self, code: str, *_options: object) -> None:
        self._code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = _plain_dtype("".join((state[1], self._code)))


class _Array:
    """Stands in for ndarray. Its `value` is a view of the pickled bytes, or a list of objects."""

    value: Any = None

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _version, shape, element, fortran_order, data = state
        if element.dtype.hasobject:
            self.value = data
        else:
            self.value = np.frombuffer(data, element.dtype).reshape(
                shape, order="F" if fortran_order else "C"
            )


def _scalar(element: _Dtype, data: bytes) -> object:
    return np.frombuffer(data, element.dtype).item() if data else ""


_STAND_INS: dict[tuple[str, str], object] = {
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Dtype,
    ("collections", "OrderedDict"): dict,
    # Numpy 1 and numpy 2 keep these in different modules.
    **{(f"numpy.{core}.multiarray", "_reconstruct"): _Array for core in ("core", "_core")},
    **{(f"numpy.{core}.multiarray", "scalar"): _scalar for core in ("core", "_core")},
}


class _Slab:
    """One allocation for all vectors. Thousands of small ones would never go back to the system."""

    def __init__(self, file: BufferedIOBase, size_bytes: int) -> None:
        self._file = file
        self._free = np.empty(size_bytes, np.uint8).data

    def read(self, size: int) -> memoryview:
        part, self._free = self._free[:size], self._free[size:]
        self._file.readinto(part)
        return part


def _unwrap(item: object) -> Any:
    return item.value if isinstance(item, _Array) else item


def read_npy(file: BufferedIOBase, size_bytes: int, source: str) -> NDArray[Any] | list[Any] | dict[Any, Any]:
    """A plain array; or, from a pickle, the dict that `np.save` was given or a list of the objects."""
    check_fits_in_memory(source, size_bytes)
    version = npy_format.read_magic(file)
    read_header = npy_format.read_array_header_1_0 if version == (1, 0) else npy_format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if not dtype.hasobject:
        check_fits_in_memory(source, math.prod(shape) * max(dtype.itemsize, 1))
        file.seek(0)
        return npy_format.read_array(file, allow_pickle=False)
    items = _unwrap(load_pickle(cast(BinaryIO, file), _STAND_INS, read_bytes=_Slab(file, size_bytes).read))
    if not isinstance(items, list):
        raise pickle.UnpicklingError("its pickle is not an array")
    if len(items) == 1 and isinstance(items[0], dict):
        return {name: _unwrap(vector) for name, vector in items[0].items()}
    return [_unwrap(item) for item in items]
