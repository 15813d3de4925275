"""List the recordings in files and folders, in an order that is the same on every machine."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from eso_edge.audio.unsupported import SIGNATURE_BYTES, conversion_advice, renaming_advice

AUDIO_SUFFIXES = (
    ".wav",
    ".flac",
    ".mp3",
    ".ogg",
    ".oga",
    ".opus",
    ".rf64",
    ".wavex",
    ".w64",
    ".aif",
    ".aiff",
)
_SYSTEM_FOLDERS = ("System Volume Information", "$RECYCLE.BIN", "lost+found", "__MACOSX", "@eaDir")


def find_audio(paths: Iterable[str | Path]) -> list[Path]:
    """The recordings that an `AudioSearch` of these files and folders finds."""
    return [Path(name) for name in AudioSearch().walk(paths)]


class AudioSearch:
    """One search for recordings. Hidden files, and the folders in `leave_out`, are passed over."""

    def __init__(self, leave_out: Iterable[Path] = ()) -> None:
        self._searched_folders = {folder.resolve() for folder in leave_out}
        self._named_files: set[tuple[Path, str]] = set()
        self.skipped: dict[str, str] = {}
        """What looks like a recording but cannot be read as it is, each with the cause and the remedy."""

    def walk(self, paths: Iterable[str | Path]) -> Iterator[str]:
        """Yield each recording once, even if the paths overlap or links make a loop.

        What is named but is no folder, and any folder that cannot be listed, is yielded as it is:
        opening it will say what is wrong. Names are text, since there can be a million of them.
        """
        for path in map(Path, paths):
            if path.is_dir():
                yield from self._walk_folder(os.fspath(path))
                continue
            folder = path.parent.resolve()
            was_found = folder in self._searched_folders and _is_named_like_audio(path.name) and path.exists()
            if not was_found and (folder, path.name) not in self._named_files:
                self._named_files.add((folder, path.name))
                self.skipped.pop(str(path), None)
                yield str(path)

    def _walk_folder(self, top: str) -> Iterator[str]:
        folders = [top]
        while folders:
            folder = folders.pop()
            real_folder = Path(folder).resolve()
            if real_folder in self._searched_folders:
                continue
            self._searched_folders.add(real_folder)
            try:
                recordings, subfolders = self._list(folder, real_folder)
            except OSError:
                yield folder
                continue
            yield from sorted(recordings)
            folders += sorted(subfolders, reverse=True)

    def _list(self, folder: str, real_folder: Path) -> tuple[list[str], list[str]]:
        """The recordings and the folders that are directly in this one."""
        recordings = []
        subfolders = []
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or (real_folder, entry.name) in self._named_files:
                    continue
                name = entry.path.removeprefix(f".{os.sep}")
                kind = _kind(entry)
                if kind == "folder":
                    if entry.name not in _SYSTEM_FOLDERS:
                        subfolders.append(name)
                elif not _is_named_like_audio(entry.name):
                    if kind == "file" and (advice := _advice_if_audio(name)):
                        self.skipped[name] = advice
                elif kind == "pipe or device":
                    self.skipped[name] = "it is a pipe or a device, which is read only if you name it"
                else:
                    recordings.append(name)
        return recordings, subfolders


def _is_named_like_audio(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES) and not name.startswith(".")


def _kind(entry: os.DirEntry[str]) -> Literal["folder", "file", "pipe or device", "broken link"]:
    try:
        if entry.is_file():
            return "file"
        if entry.is_dir():
            return "folder"
        entry.stat()
    except OSError:
        return "broken link"
    return "pipe or device"


def _advice_if_audio(name: str) -> str | None:
    start = b""
    with suppress(OSError), Path(name).open("rb", buffering=0) as file:
        start = file.read(SIGNATURE_BYTES)
    return conversion_advice(name, start) or renaming_advice(start)
