"""Decide which clips are deleted first, so that what stays is the best evidence and a fair sample.

Clips are ranked by score within their local day and label. They go in this order:

    1. those that are not among the best few, by lot
    2. the best few, lowest rank first, so that each day loses its fifth best before any loses its fourth
    3. the very best of each day and label, by lot. The folder asks for these only to save the database

A clip's lot is a hash of its name, and never changes. So the clips that survive step 1 are a uniform
sample of the whole season: an early clip is no more likely to go than a late one.
"""

import zlib
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

# An array takes 32 bytes for a clip, where objects would take ten times that.
_COLUMNS = np.dtype(
    [
        ("number", np.uint32),
        ("size_bytes", np.uint32),
        ("lot", np.uint32),
        ("label", np.uint32),
        ("day", np.int32),
        ("score", np.float32),
        ("start_utc", np.float64),
    ]
)


@dataclass(frozen=True)
class ClipContent:
    """The bout that a clip holds."""

    start_utc: float
    label: str
    score: float


def clip_number(name: str) -> int:
    """From a name such as `000001/000001234_....flac`."""
    return int(name.partition("/")[2].partition("_")[0])


class ClipIndex:
    """The complete clips of a folder, sorted by number. With a `keep_best` of 0, all go by lot."""

    def __init__(self, keep_best: int, zone: tzinfo | None) -> None:
        self._keep_best = keep_best
        self._zone = zone
        self._table = np.zeros(0, _COLUMNS)
        self._count = 0

    @property
    def numbers(self) -> NDArray[np.uint32]:
        return self._table["number"][: self._count]

    def add(self, name: str, size_bytes: int, content: ClipContent) -> None:
        if self._count == len(self._table):
            self._table = np.resize(self._table, self._count + self._count // 4 + 100)
        position = self._position_of(name)
        self._table[position + 1 : self._count + 1] = self._table[position : self._count]
        self._count += 1
        self._table["number"][position] = clip_number(name)
        self._table["size_bytes"][position] = size_bytes
        self._table["lot"][position] = zlib.crc32(name.encode())
        self._describe_row(position, content)

    def describe(self, name: str, content: ClipContent) -> None:
        """Bring a clip's content up to date, if it is here."""
        position = self._position_of(name)
        if position < self._count and self.numbers[position] == clip_number(name):
            self._describe_row(position, content)

    def move_in_time(self, first_number: int, step_s: float) -> None:
        """The clock was wrong by `step_s` for the clips from this number on."""
        for position in np.flatnonzero(self.numbers >= first_number).tolist():
            self._set_time(position, float(self._table["start_utc"][position]) + step_s)

    def remove(self, numbers: list[int]) -> int:
        """Give the bytes that they took."""
        clips = self._table[: self._count]
        is_removed = np.isin(clips["number"], numbers)
        removed_bytes = int(clips["size_bytes"][is_removed].sum(dtype=np.int64))
        kept = clips[~is_removed]
        self._count = len(kept)
        self._table[: self._count] = kept
        return removed_bytes

    def choose_to_delete(self, wanted_bytes: float, *, may_take_the_best: bool) -> tuple[list[int], int]:
        """The numbers of the first clips in the order above that free this much, and their bytes.

        If they cannot free that much, it is all that may be deleted.
        """
        clips = self._table[: self._count]
        ranks = np.minimum(self._ranks(), self._keep_best)
        order = np.lexsort((clips["lot"], -ranks))
        if self._keep_best and not may_take_the_best:
            order = order[ranks[order] > 0]
        freed_bytes = np.cumsum(clips["size_bytes"][order], dtype=np.int64)
        chosen = order[: np.searchsorted(freed_bytes, wanted_bytes) + 1]
        return clips["number"][chosen].tolist(), int(clips["size_bytes"][chosen].sum(dtype=np.int64))

    def _position_of(self, name: str) -> int:
        """Where this clip is, or belongs."""
        return bisect_left(self.numbers, clip_number(name))

    def _ranks(self) -> NDArray[np.int32]:
        """0 for the best clip of each day and label, 1 for the next, and so on."""
        clips = self._table[: self._count]
        order = np.lexsort((clips["number"], -clips["score"], clips["label"], clips["day"]))
        days = clips["day"][order]
        labels = clips["label"][order]
        starts_a_group = np.ones(self._count, np.bool_)
        starts_a_group[1:] = (days[1:] != days[:-1]) | (labels[1:] != labels[:-1])
        positions = np.arange(self._count, dtype=np.int32)
        group_starts = np.maximum.accumulate(np.where(starts_a_group, positions, 0))
        ranks = np.empty(self._count, np.int32)
        ranks[order] = positions - group_starts
        return ranks

    def _describe_row(self, position: int, content: ClipContent) -> None:
        self._table["label"][position] = zlib.crc32(content.label.encode(errors="replace"))
        self._table["score"][position] = content.score
        self._set_time(position, content.start_utc)

    def _set_time(self, position: int, start_utc: float) -> None:
        self._table["start_utc"][position] = start_utc
        self._table["day"][position] = datetime.fromtimestamp(start_utc, self._zone).toordinal()
