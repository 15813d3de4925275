"""Give back the memory that only the start needed."""

import ctypes
import gc
import sys


def release_freed_memory() -> None:
    """Loading a model frees megabytes, which glibc would otherwise keep for the whole season."""
    if sys.platform != "linux":
        return
    gc.collect()
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
