"""Load pyseter's .npy feature files, and .npz files of names and a matrix."""

import math
import os
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from eso_edge.errors import EsoEdgeError, describe
from eso_edge.files.numpy_pickles import NUMPY_STAND_INS, PickledArray
from eso_edge.files.pickles import StandIns, load_pickle
from eso_edge_identify.features import Features, check_fits_in_memory

_HOW_TO_SAVE = "save with np.savez(path, names=names, features=matrix)"
_ZIP_SIGNATURE = b"PK"
_STAND_INS: StandIns = {**NUMPY_STAND_INS, ("collections", "OrderedDict"): dict}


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
