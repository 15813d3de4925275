"""Named feature vectors, checked and scaled to unit length."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_identify.spelling import visible_text

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

MAXIMUM_VECTOR_SIZE = 65_536
_BYTES_PER_NUMBER = 4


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
