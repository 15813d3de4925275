"""A folder of numbered clips, under a size budget and a floor of free space."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import tzinfo
from itertools import groupby
from pathlib import Path

from eso_edge.recorder.clips.retention import ClipContent, ClipIndex, clip_number
from eso_edge.recorder.clips.writing import salvage_clips
from eso_edge.recorder.log import log
from eso_edge.store.card.rows import BoutRow
from eso_edge.store.clips import CLIP_NAME

_DATABASE_ROOM_BYTES = 2e6
_CLIPS_PER_SUBFOLDER = 1000
_MAX_TITLE_CHARACTERS = 80

FreeBytes = Callable[[Path], int | None]


def free_bytes(folder: Path) -> int | None:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return None


class ClipFolder:
    """Keeps clips within `budget_mb` and `keep_free_mb`. Files with other names are left alone.

    `retention.py` says which clips go first.
    """

    def __init__(
        self,
        path: Path,
        *,
        budget_mb: float,
        keep_free_mb: float,
        keep_best: int,
        zone: tzinfo | None = None,
        free_bytes: FreeBytes = free_bytes,
    ) -> None:
        self.path = path
        self.budget_bytes = budget_mb * 1e6
        self._floor_bytes = max(_DATABASE_ROOM_BYTES, keep_free_mb * 1e6)
        self._free_bytes = free_bytes
        self._index = ClipIndex(keep_best, zone)
        self._deleted_for_space = 0
        self._is_below_floor = False
        self._last_number = 0
        self.used_bytes = 0
        """Of the complete clips."""
        with suppress(OSError):
            salvage_clips(path)
        self._index_files()
        self._first_movable_number = self._last_number + 1

    @property
    def notice(self) -> str | None:
        """For `status`: what a lack of free space has done in this run."""
        sentences = []
        if self._is_below_floor:
            sentences.append(f"free space is below keep_free_mb, so nothing is added to {self.path.name}/")
        if self._deleted_for_space:
            sentences.append(
                f"{self._deleted_for_space} file(s) in {self.path.name}/ were deleted for lack of free space"
            )
        return "; ".join(sentences) or None

    def read_scores(self, bouts_with_clips: Callable[[set[int]], Iterable[BoutRow]]) -> None:
        """Learn what the clips of earlier runs hold. Those without a row count as one more label."""
        numbers = set(self._index.numbers.tolist())
        if not numbers:
            return
        for bout in bouts_with_clips(numbers):
            name = bout.clip or ""
            # A number is used again after its clip was carried off, so the whole name has to match.
            if CLIP_NAME.fullmatch(name) and (self.path / name).exists():
                self.describe(name, ClipContent(bout.start_utc, bout.label, bout.max_probability))

    def next_name(self, start_utc: float, title: str, suffix: str) -> str:
        self._last_number += 1
        subfolder = _subfolder_of(self._last_number)
        stamp = time.strftime("%Y%m%d_%H%M%SZ", time.gmtime(start_utc))
        plain_title = re.sub(r"[^\w-]+", "-", title, flags=re.ASCII)[:_MAX_TITLE_CHARACTERS]
        return f"{subfolder}/{self._last_number:09}_{stamp}_{plain_title}{suffix}"

    def add(self, name: str, content: ClipContent) -> None:
        """Take note of a complete clip. Raises `OSError`."""
        size_bytes = (self.path / name).stat().st_size
        self._index.add(name, size_bytes, content)
        self.used_bytes += size_bytes

    def describe(self, name: str, content: ClipContent) -> None:
        self._index.describe(name, content)

    def correct_clock(self, step_s: float) -> None:
        """Move the clips since the start, or since `confirm_clock`, to their true days."""
        self._index.move_in_time(self._first_movable_number, step_s)

    def confirm_clock(self) -> None:
        self._first_movable_number = self._last_number + 1

    def make_room(self, unfinished_bytes: int = 0, more_bytes: int = 0) -> bool:
        """Delete clips so that `more_bytes` fit, beside what unfinished clips take. False if they cannot."""
        has_space = self._keep_floor(more_bytes)
        return has_space and self._keep_budget(unfinished_bytes + more_bytes)

    def _keep_budget(self, reserved_bytes: int) -> bool:
        # A budget of nothing turns clips off, and is no order to delete those that are there.
        if not self.budget_bytes or reserved_bytes > self.budget_bytes:
            return False
        if self.used_bytes + reserved_bytes <= self.budget_bytes:
            return True
        self._forget_missing_clips()
        excess_bytes = self.used_bytes + reserved_bytes - self.budget_bytes
        if excess_bytes > 0:
            numbers, _ = self._index.choose_to_delete(excess_bytes, may_take_the_best=False)
            self._delete(numbers, "to stay within budget_mb")
        return self.used_bytes + reserved_bytes <= self.budget_bytes

    def _keep_floor(self, more_bytes: int) -> bool:
        """Another program may have taken the space. Then deleting clips is worth it only if it is enough."""
        free = self._free_bytes(self.path.parent)
        if free is None:
            return True
        if free < _DATABASE_ROOM_BYTES:
            numbers, freed_bytes = self._index.choose_to_delete(
                _DATABASE_ROOM_BYTES - free, may_take_the_best=True
            )
            self._deleted_for_space += self._delete(numbers, "because the database needs the room")
            free += freed_bytes
        missing_bytes = self._floor_bytes + more_bytes - free
        if missing_bytes > 0:
            numbers, freed_bytes = self._index.choose_to_delete(missing_bytes, may_take_the_best=False)
            if freed_bytes < missing_bytes:
                self._note_below_floor(free)
                return False
            self._deleted_for_space += self._delete(numbers, "to keep keep_free_mb free")
        self._is_below_floor = False
        return True

    def _note_below_floor(self, free: int) -> None:
        if self.budget_bytes and not self._is_below_floor:
            self._is_below_floor = True
            log(
                f"only {free / 1e6:,.0f} MB are free, and deleting from {self.path.name}/ would not reach "
                "keep_free_mb; its files stay, and none are added"
            )

    def _delete(self, numbers: list[int], reason: str) -> int:
        """Give the number of files that were deleted."""
        deleted = []
        wanted = set(numbers)
        for subfolder, _ in groupby(sorted(numbers), _subfolder_of):
            for name in self._names_in(subfolder):
                if clip_number(name) in wanted:
                    with suppress(OSError):
                        (self.path / name).unlink()
                        deleted.append(clip_number(name))
            with suppress(OSError):
                (self.path / subfolder).rmdir()  # Only an empty one can go.
        deleted_bytes = self._index.remove(deleted)
        self.used_bytes -= deleted_bytes
        if deleted:
            amount = f"{len(deleted)} file(s), {deleted_bytes / 1e6:.1f} MB"
            log(f"deleted {amount}, from {self.path.name}/ {reason}")
        if len(deleted) < len(numbers):
            self._forget_clips_not_in(self._names())
        return len(deleted)

    def _forget_missing_clips(self) -> None:
        """Clips that were carried off free their share. The oldest and the newest show that cheaply."""
        numbers = self._index.numbers
        if len(numbers) and not (self._exists(int(numbers[0])) and self._exists(int(numbers[-1]))):
            self._forget_clips_not_in(self._names())

    def _exists(self, number: int) -> bool:
        return any(clip_number(name) == number for name in self._names_in(_subfolder_of(number)))

    def _forget_clips_not_in(self, names: Iterable[str]) -> None:
        missing = set(self._index.numbers.tolist())
        missing.difference_update(clip_number(name) for name in names)
        self.used_bytes -= self._index.remove(list(missing))

    def _index_files(self) -> None:
        for name in self._names():
            self._last_number = max(self._last_number, clip_number(name))
            with suppress(OSError):
                written_utc = (self.path / name).stat().st_mtime
                self.add(name, ClipContent(written_utc, label="", score=0))

    def _names(self) -> Iterator[str]:
        for subfolder in sorted(self.path.glob("[0-9]" * 6)):
            yield from self._names_in(subfolder.name)

    def _names_in(self, subfolder: str) -> list[str]:
        try:
            files = os.listdir(self.path / subfolder)  # noqa: PTH208 (a thousand Paths cost memory)
        except OSError:
            return []
        names = (f"{subfolder}/{file}" for file in sorted(files))
        return [name for name in names if CLIP_NAME.fullmatch(name)]


def _subfolder_of(number: int) -> str:
    return f"{number // _CLIPS_PER_SUBFOLDER:06}"
