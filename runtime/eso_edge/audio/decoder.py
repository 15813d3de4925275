"""What `AudioFile` needs of the decoder of a format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

ReadBytes = Callable[[int, int], bytes]
"""Gives the bytes of a file from a place on, up to a size."""


class Decoder(ABC):
    """Reads one open recording, and closes it."""

    rate_hz: int
    channels: int
    bits: int | None
    """The depth of integer samples. None for floats and for lossy formats."""
    frames: int | None
    """The length that the header states or suggests, if any."""
    tags: dict[str, str]
    seeks_slowly = False
    blocks_per_read = 1
    """How many of a caller's blocks are best decoded at once."""
    first_lost_frame: int | None = None
    """Where the last call of `blocks` first met damage."""

    @abstractmethod
    def blocks(self, block_frames: int, start: int, stop: int | None) -> Iterator[NDArray[Any]]:
        """Yield frames `start` to `stop`, each at its true time.

        Silence stands in for damaged audio. If the times after some damage are unknown, the blocks end there.
        """

    @abstractmethod
    def close(self) -> None: ...

    def true_frames(self) -> int | None:
        """The length, checked against the file where its header may be wrong."""
        return self.frames

    def padding(self) -> list[range]:
        """The frames in which the encoder may have added silence."""
        return []


def limited(frame: int, stop: int | None) -> int:
    """This frame, or `stop` if there is one and it comes first."""
    return frame if stop is None else min(frame, stop)


def silence(frames: int, channels: int, block_frames: int) -> Iterator[NDArray[Any]]:
    """Blocks of zeros, which the core counts as dead time."""
    for done in range(0, frames, block_frames):
        yield np.zeros((min(block_frames, frames - done), channels), np.int16)
