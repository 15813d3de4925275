"""The clips folder, under a size budget and a floor of free space."""

import os
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eso_edge.files.atomic import PARTIAL_SUFFIX
from eso_edge.recorder.config.file import Clips
from eso_edge.store.clip_files import CLIP_NAME

WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_DATABASE_ROOM_BYTES = 2e6


def wav_header(rate_hz: int, channels: int, sample_bytes: int, data_bytes: int) -> bytes:
    frame_bytes = channels * sample_bytes
    layout = (1, channels, rate_hz, rate_hz * frame_bytes, frame_bytes, 8 * sample_bytes)
    return WAV_HEADER.pack(b"RIFF", 36 + data_bytes, b"WAVEfmt ", 16, *layout, b"data", data_bytes)


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}{PARTIAL_SUFFIX}")


def complete(path: Path) -> None:
    """Give a clip's partial file its true length and its name."""
    with partial_of(path).open("rb+") as file:
        header = WAV_HEADER.unpack(file.read(WAV_HEADER.size))
        channels, rate_hz, frame_bytes = header[5], header[6], header[8]
        frames = (file.seek(0, os.SEEK_END) - WAV_HEADER.size) // frame_bytes
        file.truncate(WAV_HEADER.size + frames * frame_bytes)
        file.seek(0)
        file.write(wav_header(rate_hz, channels, frame_bytes // channels, frames * frame_bytes))
        file.flush()
        os.fsync(file.fileno())
    partial_of(path).rename(path)


def free_bytes(folder: Path) -> int | None:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return None


class ClipFolder:
    """The oldest clips give way. Files with other names are left alone."""

    def __init__(self, folder: Path, settings: Clips) -> None:
        self.folder = folder
        self._budget_bytes = settings.budget_mb * 1e6
        self._floor_bytes = max(_DATABASE_ROOM_BYTES, settings.keep_free_mb * 1e6)
        self.used_bytes = self._last_number = 0
        self.unfinished_bytes = 0
        self._oldest: Iterator[Path] = iter(())
        with suppress(OSError):
            self._salvage()
        self._count()

    def _salvage(self) -> None:
        """Keep the clips that a power failure cut short, as far as they got."""
        for partial in list(self.folder.glob(f"*/.*.wav{PARTIAL_SUFFIX}")):
            with suppress(OSError, struct.error, ZeroDivisionError):
                if partial.stat().st_size > WAV_HEADER.size:
                    complete(partial.with_name(partial.name[1 : -len(PARTIAL_SUFFIX)]))
            partial.unlink(missing_ok=True)

    def _clips(self) -> Iterator[Path]:
        for group in sorted(self.folder.glob("[0-9]" * 6)):
            with suppress(OSError):
                names = sorted(os.listdir(group))  # noqa: PTH208 (a thousand Paths at once cost memory)
                yield from (group / name for name in names if CLIP_NAME.fullmatch(f"{group.name}/{name}"))

    def _count(self) -> None:
        self.used_bytes = 0
        for path in self._clips():
            with suppress(OSError):
                self.used_bytes += path.stat().st_size
            self._last_number = max(self._last_number, int(path.name[:9]))

    def next_name(self, description: str) -> str:
        self._last_number += 1
        plain = re.sub(r"[^\w-]+", "-", description, flags=re.ASCII)[:100]
        return f"{self._last_number // 1000:06}/{self._last_number:09}_{plain}.wav"

    def make_room(self, more_bytes: int = 0) -> bool:
        """Remove old clips until this much more fits. False if it cannot."""
        if self.unfinished_bytes + more_bytes > self._budget_bytes:
            return False
        # A budget of nothing turns clips off, and is no order to delete those that are there.
        while (
            self._budget_bytes and self.used_bytes + self.unfinished_bytes + more_bytes > self._budget_bytes
        ):
            if not self._remove_oldest():
                return False
        while (free := free_bytes(self.folder.parent)) is not None and free - more_bytes < self._floor_bytes:
            if not self._remove_oldest():
                return False
        return True

    def _remove_oldest(self) -> bool:
        try:
            path = next(self._oldest, None)
            if path is None:
                self._oldest = self._clips()
                path = next(self._oldest)
            size = path.stat().st_size
            path.unlink()
        except FileNotFoundError:  # Someone has carried clips off.
            self._oldest = iter(())
            counted = self.used_bytes
            self._count()
            return self.used_bytes < counted
        except StopIteration:
            counted, self.used_bytes = self.used_bytes, 0
            return counted > 0
        except OSError:
            return False
        self.used_bytes -= size
        with suppress(OSError):
            path.parent.rmdir()
        return True
