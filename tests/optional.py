"""Marks for tests that need what the dev extra leaves out, or what not every system has."""

import ctypes
import os
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

# In CI they must run, so there a missing torch is a failure.
HAS_TORCH = find_spec("torch") is not None or bool(os.environ.get("CI"))
needs_torch = pytest.mark.skipif(
    not HAS_TORCH, reason="torch, of the train and tune extras, is not installed"
)


def _can_make_symlinks():
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        link = Path(folder, "link")
        link.symlink_to("target")
        return link.is_symlink()  # Wine reports success, but makes nothing.
    return False


HAS_SYMLINKS = os.name == "posix" or _can_make_symlinks()
needs_symlinks = pytest.mark.skipif(
    not HAS_SYMLINKS, reason="outside POSIX, symbolic links need a privilege that this account lacks"
)

_IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
needs_dask = pytest.mark.skipif(
    _IS_WINE,
    reason="Dask waits for Windows's clock to stand still, which Wine's finer POSIX clock never does",
)
