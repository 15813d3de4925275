"""Load pyseter's .npy feature files, and .npz files of names and a matrix."""

import os
from io import BufferedIOBase, BufferedReader, FileIO
from typing import Any, cast
from zipfile import ZipFile

import numpy as np

from eso_edge.errors import EsoEdgeError, describe
from eso_edge_identify.features import Features
from eso_edge_identify.npy import read_npy

_HOW_TO_SAVE = "save with np.savez(path, names=names, features=matrix)"
_BUFFER_BYTES = 1 << 18  # A dozen vectors. By default, each would take two system calls.


def load_features(path: str | os.PathLike[str]) -> Features:
    """Read and check a feature file. No code from the file runs."""
    source = os.fspath(path)
    with BufferedReader(FileIO(source), _BUFFER_BYTES) as file:
        try:
            names, vectors = _read(file, source)
        except EsoEdgeError:
            raise
        except Exception as error:  # zipfile, zlib and numpy's header parser raise a dozen kinds.
            cause = describe(error).partition("\n")[0][:200] or "it is damaged or cut short"
            raise EsoEdgeError(f"{source}: cannot be read as features: {cause}") from error
    return Features(names, vectors, source)


def _read(file: BufferedIOBase, source: str) -> tuple[Any, Any]:
    start = file.read(6)
    file.seek(0)
    if start.startswith(b"PK"):
        return _read_npz(file, source)
    if start != b"\x93NUMPY":
        raise EsoEdgeError(f"{source}: is not a .npy or .npz feature file")
    content = read_npy(file, os.fstat(file.fileno()).st_size, source)
    if not isinstance(content, dict):
        raise EsoEdgeError(f"{source}: holds an array, not a dict from image name to vector; {_HOW_TO_SAVE}")
    return content.keys(), content.values()


def _read_npz(file: BufferedIOBase, source: str) -> tuple[Any, Any]:
    with ZipFile(file) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        if {"names.npy", "features.npy"} <= set(members):
            members = ["names.npy", "features.npy"]
        if len(members) != 2:
            raise EsoEdgeError(
                f"{source}: holds {len(members)} arrays, not names and a matrix; {_HOW_TO_SAVE}"
            )
        arrays = []
        for member in members:
            with archive.open(member) as stream:
                arrays.append(
                    read_npy(cast(BufferedIOBase, stream), archive.getinfo(member).file_size, source)
                )
    for names, matrix in arrays, arrays[::-1]:
        if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.size:
            if isinstance(names, list):
                return names, matrix
            if (
                isinstance(names, np.ndarray)
                and names.ndim == 1
                and names.dtype.kind in "US"
                and names.nbytes
            ):
                return (np.char.decode(names, "utf-8") if names.dtype.kind == "S" else names).tolist(), matrix
    raise EsoEdgeError(
        f"{source}: needs a list of names as text and a matrix with a row each; {_HOW_TO_SAVE}"
    )
