"""A buffer of fixed size for a stream of samples, and views that read it without a copy."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from eso_edge.core.settings import Floats

_BYTES_PER_SAMPLE = 4
_SHORT_NUMPY_BUFFER = 128


class RingBuffer:
    """A ring that is kept unrolled, so that FFTs and matrix products can read it in place.

    `samples[:filled]` is the stream's latest stretch. What follows is finite but stale: filters
    may read it under zero weights, or overrun into it.
    """

    def __init__(self, size: int, leading_zeros: int) -> None:
        self.samples: Floats = np.zeros(size, np.float32)
        self.filled = leading_zeros
        self._leading_zeros = leading_zeros

    def clear(self) -> None:
        self.filled = self._leading_zeros
        self.samples[: self.filled] = 0

    def append(self, samples: Floats) -> None:
        self.samples[self.filled : self.filled + len(samples)] = samples
        self.filled += len(samples)

    def drop(self, count: int) -> None:
        """Forget the oldest samples."""
        self.samples[: self.filled - count] = self.samples[count : self.filled]
        self.filled -= count


def strided(samples: Floats, start: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Floats:
    """A view from `samples[start]` on, whose rows may overlap. `steps` are in samples, one for each axis.

    Unlike numpy's `as_strided`, it is checked against the array's end.

    >>> strided(np.arange(6, dtype=np.float32), start=1, shape=(2, 3), steps=(2, 1)).tolist()
    [[1.0, 2.0, 3.0], [3.0, 4.0, 5.0]]
    """
    steps_bytes = [step * _BYTES_PER_SAMPLE for step in steps]
    return np.ndarray(shape, np.float32, samples.data, start * _BYTES_PER_SAMPLE, steps_bytes)


@contextmanager
def rows_in_place() -> Iterator[None]:
    """Numpy copies strided rows that are shorter than its buffer, which here costs more than it saves."""
    usual_size = np.setbufsize(_SHORT_NUMPY_BUFFER)
    try:
        yield
    finally:
        np.setbufsize(usual_size)
