"""Merge any number of sorted streams of rows, with few files open and in little memory."""

import heapq
import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

# An open database takes three file descriptors, and macOS allows a process 256.
MAX_OPEN_STREAMS = 32
_ROWS_PER_BLOCK = 500

Item = TypeVar("Item")


def merge_sorted(streams: Sequence[Iterator[Item]], key: Callable[[Item], Any]) -> Iterator[Item]:
    """Each stream must open its file only when it is first read, and close it at its end."""
    if len(streams) == 1:
        return streams[0]
    if len(streams) <= MAX_OPEN_STREAMS:
        return heapq.merge(*streams, key=key)
    merged_groups = []
    for first in range(0, len(streams), MAX_OPEN_STREAMS):
        file = TemporaryFile()  # noqa: SIM115 (reading it back closes it)
        rows = heapq.merge(*streams[first : first + MAX_OPEN_STREAMS], key=key)
        while block := list(islice(rows, _ROWS_PER_BLOCK)):
            pickle.dump(block, file)
        pickle.dump([], file)
        merged_groups.append(_read_back(file))
    return merge_sorted(merged_groups, key)


def _read_back(file: IO[bytes]) -> Iterator[Any]:
    """The file has no name, so it holds only what this process wrote."""
    with file:
        file.seek(0)
        while block := pickle.load(file):
            yield from block
