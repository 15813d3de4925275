"""Read sysfs files and vendors' tools. Whatever is absent or fails gives None."""

import os
import subprocess
from pathlib import Path
from select import select

TOOL_TIMEOUT_S = 2.0


def sysfs_root() -> Path:
    """`/sys`, or where `ESO_EDGE_SYSFS` says that it is mounted, as in a container."""
    return Path(os.environ.get("ESO_EDGE_SYSFS", "/sys"))


def read_text(path: Path) -> str | None:
    try:
        # Unbuffered, since a sensor that is asleep answers EAGAIN, which a buffer mishandles.
        with path.open("rb", buffering=0) as file:
            return (file.read(4096) or b"").decode(errors="replace").strip("\0 \n")
    except OSError:
        return None


def read_integer(path: Path, base: int = 10) -> int | None:
    try:
        return int(read_text(path) or "", base)
    except ValueError:
        return None


def tool_output(*command: str) -> str | None:
    try:
        finished = subprocess.run(command, capture_output=True, timeout=TOOL_TIMEOUT_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return finished.stdout.decode(errors="replace")


def tool_first_line(*command: str) -> str | None:
    """The first line of a tool that would print for ever. Only Linux boards have such tools."""
    try:
        tool = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError:
        return None
    with tool:
        assert tool.stdout
        try:
            readable, _, _ = select([tool.stdout], [], [], TOOL_TIMEOUT_S)
            if not readable:
                return None
            return os.read(tool.stdout.fileno(), 4096).decode(errors="replace")
        finally:
            tool.kill()
