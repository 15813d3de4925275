"""Read a run's `.pth` and `.pkl` files, without torch and without running code from them."""

import math
import pickle
import zipfile
import zlib
from collections import OrderedDict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from eso_edge.core.ring import strided
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.files.pickles import NUMPY_STAND_INS, StandIns, load_pickle

MAX_FILE_BYTES = 512 << 20
_DAMAGED_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    pickle.UnpicklingError,
    LookupError,
    RuntimeError,
    ValueError,
    EOFError,
)


def _tensor(
    storage: Floats, offset: int, shape: tuple[int, ...], steps: tuple[int, ...], *_rest: object
) -> Floats:
    if math.prod(shape) > len(storage):
        raise ValueError("a tensor is larger than its storage")
    return strided(storage, offset, shape, steps)


_CHECKPOINT_STAND_INS: StandIns = {
    **NUMPY_STAND_INS,
    ("collections", "OrderedDict"): OrderedDict,
    ("torch", "Size"): tuple,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    # A storage's class only says the type of its numbers.
    ("torch", "HalfStorage"): "<f2",
    ("torch", "FloatStorage"): "<f4",
    ("torch", "DoubleStorage"): "<f8",
}


def read_checkpoint(path: Path) -> Any:
    """What `torch.save` wrote, with tensors as float32 arrays."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
            return _load_archive(archive)
    except _DAMAGED_ARCHIVE_ERRORS as error:
        raise _unreadable(path, "checkpoint", str(error)) from error


def read_chromosome(path: Path) -> tuple[list[tuple[int, int]], bool]:
    """Each gene's position and height, and `stack`. The weights in this file are stale, and left alone."""
    _check_size(path, path.stat().st_size)
    try:
        chromosome = load_pickle(path.read_bytes(), NUMPY_STAND_INS, allow_unknown_names=True).state
        genes = [
            (int(gene.state["band_position"]), int(gene.state["band_height"]))
            for gene in chromosome["_genes"]
        ]
        return genes, bool(chromosome["stack"])
    except pickle.UnpicklingError as error:
        raise _unreadable(path, "chromosome", str(error)) from error
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise _unreadable(path, "chromosome", "it holds no genes") from error


def _load_archive(archive: zipfile.ZipFile) -> Any:
    """Torch's archive is one folder, with a pickle and a file of numbers for each storage."""
    folder = archive.namelist()[0].split("/")[0]

    @cache
    def read_storage(reference: tuple[Any, ...]) -> Floats:
        _kind, dtype, key, _device, _count = reference
        return np.frombuffer(archive.read(f"{folder}/data/{key}"), dtype).astype(np.float32)

    content = archive.read(f"{folder}/data.pkl")
    return load_pickle(content, _CHECKPOINT_STAND_INS, persistent_load=read_storage)


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise EsoEdgeError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")


def _unreadable(path: Path, kind: str, cause: str) -> EsoEdgeError:
    return EsoEdgeError(f"{path}: is not a {kind} of ESO's ({cause}); copy it from the run again")
