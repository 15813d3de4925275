"""Read a run's `.pth` and `.pkl` files, without torch and without running code from them."""

import io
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
from eso_edge.files.pickles import load_pickle

MAX_FILE_BYTES = 512 << 20
_STORAGE_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}


class _Inert:
    """Stands for any class or function that a pickle names. It keeps its state and does nothing."""

    state: Any = None

    def __init__(self, *_arguments: object, **_keywords: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, _key: object, _value: object) -> None:
        pass

    def append(self, _item: object) -> None:
        pass


def _numpy_scalar(dtype: str, content: bytes | str) -> Any:
    return np.frombuffer(content.encode("latin-1") if isinstance(content, str) else content, dtype).item()


class _DtypeName(str):
    def __new__(cls, name: str, *_flags: object) -> "_DtypeName":
        return super().__new__(cls, name)

    def __setstate__(self, _state: object) -> None:
        pass


def _tensor(
    storage: Floats, offset: int, shape: tuple[int, ...], steps: tuple[int, ...], *_rest: object
) -> Floats:
    if math.prod(shape) > len(storage):
        raise ValueError("a tensor is larger than its storage")
    return strided(storage, offset, shape, steps)


_STAND_INS: dict[tuple[str, str], object] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("numpy", "dtype"): _DtypeName,
    ("numpy.core.multiarray", "scalar"): _numpy_scalar,
    ("numpy._core.multiarray", "scalar"): _numpy_scalar,
    ("_codecs", "encode"): lambda text, _codec: text,
}
_CHECKPOINT_STAND_INS = {
    **_STAND_INS,
    ("torch", "Size"): tuple,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    **{("torch", name): dtype for name, dtype in _STORAGE_TYPES.items()},
}


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise EsoEdgeError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")


def read_checkpoint(path: Path) -> Any:
    """What `torch.save` wrote, with tensors as float32 arrays."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
            root = archive.namelist()[0].split("/")[0]

            @cache
            def storage(reference: tuple[Any, ...]) -> Floats:
                _, dtype, key, _device, _count = reference
                return np.frombuffer(archive.read(f"{root}/data/{key}"), dtype).astype(np.float32)

            content = io.BytesIO(archive.read(f"{root}/data.pkl"))
            return load_pickle(content, _CHECKPOINT_STAND_INS, persistent_load=storage)
    except (
        zipfile.BadZipFile,
        zlib.error,
        pickle.UnpicklingError,
        LookupError,
        RuntimeError,
        ValueError,
        EOFError,
    ) as error:
        raise EsoEdgeError(
            f"{path}: is not a checkpoint of ESO's ({error}); copy it from the run again"
        ) from error


def read_chromosome(path: Path) -> tuple[list[tuple[int, int]], bool]:
    """Each gene's position and height, and `stack`. The weights in this file are stale, and left alone."""
    _check_size(path, path.stat().st_size)
    try:
        with path.open("rb") as file:
            chromosome = load_pickle(file, _STAND_INS, unknown=_Inert).state
        genes = [
            (int(gene.state["band_position"]), int(gene.state["band_height"]))
            for gene in chromosome["_genes"]
        ]
        return genes, bool(chromosome["stack"])
    except (
        pickle.UnpicklingError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
    ) as error:
        cause = error if isinstance(error, pickle.UnpicklingError) else "it holds no genes"
        raise EsoEdgeError(
            f"{path}: is not a chromosome of ESO's ({cause}); copy it from the run again"
        ) from error
