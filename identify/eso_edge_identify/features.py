"""Named feature vectors, checked and scaled to unit length, from pyseter's .npy files or from .npz files."""

import math
import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, describe
from eso_edge.files.pickles import NUMPY_STAND_INS, PickledArray, StandIns, load_pickle
from eso_edge_identify.spelling import visible_text

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

MAXIMUM_VECTOR_SIZE = 65_536
_BYTES_PER_NUMBER = 4

_HOW_TO_SAVE = "save with np.savez(path, names=names, features=matrix)"
_ZIP_SIGNATURE = b"PK"
_STAND_INS: StandIns = {**NUMPY_STAND_INS, ("collections", "OrderedDict"): dict}


def check_fits_in_memory(source: str, size_bytes: int) -> None:
    total_bytes = psutil.virtual_memory().total
    if size_bytes > total_bytes:
        raise EsoEdgeError(
            f"{source}: needs {size_bytes / 1e9:.1f} GB, "
            f"but this computer has {total_bytes / 1e9:.1f} GB of memory"
        )


class Features:
    """Image names, and a float32 matrix with a unit vector for each. `source` names them in messages.

    >>> Features(["a.jpg"], [[0, 2]]).vectors.tolist()
    [[0.0, 1.0]]
    """

    def __init__(self, names: Iterable[str], vectors: Iterable[Any], source: str = "features") -> None:
        self.source = source
        self.names = [self._checked_name(name) for name in names]
        rows = list(vectors)
        if len(rows) != len(self.names):
            raise EsoEdgeError(f"{source}: has {len(self.names)} names for {len(rows)} vectors")
        if not rows:
            raise EsoEdgeError(f"{source}: holds no images")
        name_counts = Counter(visible_text(name) for name in self.names)
        self._refuse("duplicate names", [name for name, count in name_counts.items() if count > 1])
        self.vectors = self._unit_vectors(rows, self._common_size(rows))

    def _checked_name(self, name: object) -> str:
        if not isinstance(name, str):
            raise EsoEdgeError(f"{self.source}: image names must be text, not {type(name).__name__}")
        if not name.strip():
            raise EsoEdgeError(f"{self.source}: an image has an empty name")
        # Tables are read with their cells stripped, so the names must be too.
        return str(name).strip()

    def _refuse(self, fault: str, names: Sequence[str]) -> None:
        """Stop if any images have this fault."""
        if names:
            raise EsoEdgeError(f"{self.source}: {fault}: {some_of(names)}")

    def _common_size(self, rows: list[Any]) -> int:
        """How many numbers each vector has. They must all have as many."""
        names_by_size: dict[int, list[str]] = defaultdict(list)
        for name, row in zip(self.names, rows, strict=True):
            names_by_size[_vector_size(row)].append(name)
        self._refuse("not a vector of numbers", names_by_size.get(0, []))
        usual_size = max(names_by_size, key=lambda size: len(names_by_size[size]))
        unusual = []
        for size, names in names_by_size.items():
            if size != usual_size:
                unusual += [f"{name} ({size})" for name in names]
        self._refuse(f"most vectors have {usual_size} numbers, but these differ", unusual)
        if usual_size > MAXIMUM_VECTOR_SIZE:
            raise EsoEdgeError(
                f"{self.source}: vectors have {usual_size} numbers, and the limit is {MAXIMUM_VECTOR_SIZE}"
            )
        return usual_size

    def _unit_vectors(self, rows: list[Any], size: int) -> Floats:
        check_fits_in_memory(self.source, _BYTES_PER_NUMBER * len(rows) * size)
        unit_vectors = np.empty((len(rows), size), np.float32)
        lengths = np.empty(len(rows))
        vector = np.empty(size, np.float64)  # In float64, no float32's square overflows or vanishes.
        with np.errstate(all="ignore"):
            for index, row in enumerate(rows):
                vector[:] = row
                lengths[index] = np.sqrt(vector.dot(vector))
                vector *= 1 / lengths[index]
                unit_vectors[index] = vector
        self._refuse("NaN or infinite values", self._names_where(~np.isfinite(lengths)))
        self._refuse("zero vectors", self._names_where(lengths == 0))
        return unit_vectors

    def _names_where(self, is_chosen: NDArray[np.bool_]) -> list[str]:
        return [self.names[index] for index in np.flatnonzero(is_chosen)]


def _vector_size(row: object) -> int:
    """How many numbers a vector has, or 0 if it is something else. A matrix of one row counts."""
    if isinstance(row, list | tuple) and all(map(_is_number, row)):
        return len(row)
    if isinstance(row, np.ndarray) and row.dtype.kind in "fiu" and row.shape[-1:] == (row.size,):
        return row.size
    return 0


def _is_number(value: object) -> bool:
    if isinstance(value, int):
        return value.bit_length() <= 64
    return isinstance(value, float | np.floating | np.integer)


def load_features(path: str | os.PathLike[str]) -> Features:
    """Read and check a feature file. No code from the file runs."""
    source = os.fspath(path)
    # With a buffer, reading the rest of the file would hold it in memory twice.
    with Path(path).open("rb", buffering=0) as file:
        try:
            names, vectors = _read_names_and_vectors(file, source)
        except EsoEdgeError:
            raise
        except Exception as error:  # zipfile, zlib and numpy's header parser raise a dozen kinds.
            first_line = describe(error).partition("\n")[0]
            cause = first_line[:200] or "it is damaged or cut short"
            raise EsoEdgeError(f"{source}: cannot be read as features: {cause}") from error
    return Features(names, vectors, source)


def _read_names_and_vectors(file: IO[bytes], source: str) -> tuple[Iterable[Any], Iterable[Any]]:
    signature = file.read(len(npy_format.MAGIC_PREFIX))
    file.seek(0)
    if signature.startswith(_ZIP_SIGNATURE):
        return _read_npz(file, source)
    if signature == npy_format.MAGIC_PREFIX:
        return _read_npy(file, source)
    raise EsoEdgeError(f"{source}: is not a .npy or .npz feature file")


def _read_npy(file: IO[bytes], source: str) -> tuple[Iterable[Any], Iterable[Any]]:
    """`np.save` stores a dict as a pickled array of one object."""
    check_fits_in_memory(source, os.fstat(file.fileno()).st_size)
    _shape, dtype = _read_header(file)
    objects = _read_pickled_objects(file) if dtype.hasobject else []
    if len(objects) != 1 or not isinstance(objects[0], dict):
        raise EsoEdgeError(f"{source}: holds an array, not a dict from image name to vector; {_HOW_TO_SAVE}")
    vectors_by_name = objects[0]
    return vectors_by_name.keys(), [_unwrapped(vector) for vector in vectors_by_name.values()]


def _read_npz(file: IO[bytes], source: str) -> tuple[Iterable[Any], Iterable[Any]]:
    with np.load(file, allow_pickle=False) as archive:
        members = [member for member in archive.zip.namelist() if member.endswith(".npy")]
        if "names.npy" in members and "features.npy" in members:
            members = ["names.npy", "features.npy"]
        if len(members) != 2:
            raise EsoEdgeError(
                f"{source}: holds {len(members)} arrays, not names and a matrix; {_HOW_TO_SAVE}"
            )
        names, matrix = [_read_member(archive, member, source) for member in members]
    if _is_matrix(names):
        names, matrix = matrix, names
    if not _is_matrix(matrix) or not _is_list_of_names(names):
        raise EsoEdgeError(
            f"{source}: needs a list of names as text and a matrix with a row each; {_HOW_TO_SAVE}"
        )
    if isinstance(names, np.ndarray) and names.dtype.kind == "S":
        names = np.char.decode(names, "utf-8")
    return names, matrix


def _read_member(archive: Any, member: str, source: str) -> Any:
    """One array of an .npz file. Names from pandas are pickled, and `np.load` would run a pickle's code."""
    check_fits_in_memory(source, archive.zip.getinfo(member).file_size)
    with archive.zip.open(member) as file:
        shape, dtype = _read_header(file)
        if dtype.hasobject:
            return _read_pickled_objects(file)
    check_fits_in_memory(source, math.prod(shape) * max(dtype.itemsize, 1))
    return archive[member]


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    if npy_format.read_magic(file) == (1, 0):
        shape, _is_fortran_order, dtype = npy_format.read_array_header_1_0(file)
    else:
        shape, _is_fortran_order, dtype = npy_format.read_array_header_2_0(file)
    return shape, dtype


def _read_pickled_objects(file: IO[bytes]) -> list[Any]:
    """The items of the array of objects that follows the header."""
    objects = _unwrapped(load_pickle(file.read(), _STAND_INS))
    if not isinstance(objects, list):
        raise pickle.UnpicklingError("its pickle is not an array")
    return objects


def _unwrapped(item: object) -> Any:
    return item.contents() if isinstance(item, PickledArray) else item


def _is_matrix(array: object) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 2 and array.size > 0


def _is_list_of_names(array: object) -> bool:
    if isinstance(array, np.ndarray):
        return array.ndim == 1 and array.dtype.kind in "US" and array.nbytes > 0
    return isinstance(array, list)
