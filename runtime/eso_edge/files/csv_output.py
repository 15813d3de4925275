"""Write CSV in the form of UTF-8 that Excel, R and pandas all read.

Excel takes a file for UTF-8 only if it starts with a byte order mark, which R and pandas skip. Plain
ASCII needs no mark, and some programs trip over one, so only text with other characters gets it.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from typing import IO, TextIO, cast

from eso_edge.files.atomic import atomic_path, open_for_text

BYTE_ORDER_MARK = "\ufeff"

_BLOCK_BYTES = 1 << 16


@contextmanager
def open_for_csv(path: Path) -> Iterator[TextIO]:
    """Open a new CSV file. It gets its mark, if it needs one, when the block ends."""
    with open_for_text(path) as file:
        if not path.is_file():
            with marked_unless_ascii(file) as marked:
                yield marked
            return
        yield file
    if not _is_ascii(path):
        _insert_mark(path)


def _is_ascii(path: Path) -> bool:
    with path.open("rb") as file:
        while content := file.read(_BLOCK_BYTES):
            if not content.isascii():
                return False
    return True


def _insert_mark(path: Path) -> None:
    with atomic_path(path) as partial, partial.open("wb") as marked, path.open("rb") as unmarked:
        marked.write(BYTE_ORDER_MARK.encode())
        copyfileobj(unmarked, marked)


class _MarkingWriter(io.TextIOBase):
    """Holds text back until the first character outside ASCII, and from then on passes it through."""

    def __init__(self, file: TextIO, held: IO[str]) -> None:
        self._file = file
        self._held = held
        self.is_holding = True

    def write(self, text: str) -> int:
        if self.is_holding:
            if text.isascii():
                return self._held.write(text)
            self._file.write(BYTE_ORDER_MARK)
            self.release()
        return self._file.write(text)

    def release(self) -> None:
        self.is_holding = False
        self._held.seek(0)
        copyfileobj(self._held, self._file)


@contextmanager
def marked_unless_ascii(file: TextIO) -> Iterator[TextIO]:
    """For a stream, which cannot be rewritten: give a file whose text reaches it with the mark if needed."""
    if file.isatty():
        yield file
        return

    from tempfile import SpooledTemporaryFile  # Most runs need none, and it loads `random`.

    with SpooledTemporaryFile(_BLOCK_BYTES, "w+", encoding="ascii", newline="") as held:
        writer = _MarkingWriter(file, held)
        try:
            yield cast(TextIO, writer)
        finally:
            if writer.is_holding:
                writer.release()
