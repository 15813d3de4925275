"""Merge any number of sorted streams of rows, with few files open and in little memory."""

import heapq
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

# Windows has no limit that matters here.
_MAX_DESCRIPTORS = sys.maxsize if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
# An open database takes three, and one stream of a merge may be a merge itself. The rest are spare.
_DESCRIPTORS_PER_STREAM = 8
MAX_OPEN_STREAMS = max(2, min(128, _MAX_DESCRIPTORS // _DESCRIPTORS_PER_STREAM))
_ROWS_PER_BLOCK = 200

Item = TypeVar("Item")


def merge_sorted(streams: Sequence[Iterator[Item]], key: Callable[[Item], Any]) -> Iterator[Item]:
    """Each stream must open its file only when it is first read, and close it at its end."""
    if len(streams) == 1:
        return streams[0]
    if len(streams) <= MAX_OPEN_STREAMS:
        return heapq.merge(*streams, key=key)
    return _merge_through_a_file(streams, key)


def _merge_through_a_file(streams: Sequence[Iterator[Item]], key: Callable[[Item], Any]) -> Iterator[Item]:
    with TemporaryFile() as file:
        merged_groups = []
        for first in range(0, len(streams), MAX_OPEN_STREAMS):
            rows = heapq.merge(*streams[first : first + MAX_OPEN_STREAMS], key=key)
            block_places = []
            while block := list(islice(rows, _ROWS_PER_BLOCK)):
                block_places.append(file.tell())
                pickle.dump(block, file)
            merged_groups.append(_read_back(file, block_places))
        yield from heapq.merge(*merged_groups, key=key)


def _read_back(file: IO[bytes], block_places: list[int]) -> Iterator[Any]:
    """The file has no name, so it holds only what this process wrote."""
    for place in block_places:
        file.seek(place)
        yield from pickle.load(file)
