"""Keep glibc from holding on to memory that the daemon does not use. Elsewhere, these do nothing."""

import ctypes
import gc
import platform

_M_MMAP_THRESHOLD = -3
_LARGE_BLOCK_BYTES = 128 * 1024


def map_large_blocks_apart() -> None:
    """Give each large array its own mapping, in which only the pages that are used take memory.

    glibc starts that way, but stops for good once a large block is freed, as loading a model does.
    """
    if _has_glibc():
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)


def release_freed_memory() -> None:
    """Loading a model frees megabytes, which would otherwise be kept for the whole season."""
    if _has_glibc():
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
