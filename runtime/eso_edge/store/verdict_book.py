"""The verdicts on some data folders, for a program that runs while others write them too."""

import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from eso_edge.store.verdict_writer import append_verdict
from eso_edge.store.verdicts import (
    VERDICTS_NAME,
    FileVersion,
    VerdictRow,
    Verdicts,
    file_version,
    named_verdict_file,
    read_verdicts,
)


class VerdictBook:
    """Reads the files again whenever somebody else has changed one. Threads may share it.

    Each folder's own file is read, and so is the one `elsewhere`, which then takes all new verdicts.
    """

    def __init__(
        self, folders: Sequence[Path], elsewhere: Path | None, bout_ids: Callable[[], Iterable[str]]
    ) -> None:
        self._elsewhere = None if elsewhere is None else named_verdict_file(elsewhere)
        self._paths = [folder / VERDICTS_NAME for folder in folders]
        if self._elsewhere:
            self._paths.append(self._elsewhere)
        self._bout_ids = bout_ids
        self._lock = threading.Lock()
        self._versions: dict[Path, FileVersion] = {}
        self._verdicts = Verdicts()

    def path_for(self, folder: Path) -> Path:
        """Where verdicts on this folder's bouts are written."""
        return self._elsewhere or folder / VERDICTS_NAME

    def current(self) -> Verdicts:
        with self._lock:
            versions = {path: file_version(path) for path in self._paths}
            if versions != self._versions:
                files = [path for path, version in versions.items() if version]
                self._verdicts = read_verdicts(files, self._bout_ids())
                self._versions = versions
            return self._verdicts

    def add(self, folder: Path, row: VerdictRow) -> None:
        """Write a verdict on a bout of this folder. It is on disk when this returns."""
        path = self.path_for(folder)
        with self._lock:
            appended = append_verdict(path, row)
            if self._versions and appended.before == self._versions[path]:
                self._verdicts.add(row)
                self._versions[path] = appended.after
