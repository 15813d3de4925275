"""The daemon's messages."""

import os
import select
from contextlib import suppress

from eso_edge.formats.rows import one_line

_STDERR_FD = 2
_MAX_LINE_BYTES = 2000


def log(message: str) -> None:
    """Write one line on standard error. A log that is full, closed or unread must not stop the listening."""
    line = one_line(message).encode(errors="replace")[:_MAX_LINE_BYTES] + b"\n"
    with suppress(OSError):
        _, writable, _ = select.select([], [_STDERR_FD], [], 0)
        if writable:
            os.write(_STDERR_FD, line)
