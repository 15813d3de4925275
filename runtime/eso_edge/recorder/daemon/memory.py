"""Keep glibc from holding on to memory that the daemon does not use. Elsewhere, these do nothing."""

import ctypes
import gc
import platform

_M_MMAP_THRESHOLD = -3
_PR_SET_THP_DISABLE = 41
_LARGE_BLOCK_BYTES = 128 * 1024


def map_large_blocks_apart() -> None:
    """Give each large array its own mapping, in which only the pages that are used take memory.

    glibc starts that way, but stops for good once a large block is freed, as loading a model does.
    Huge pages are turned off, since each would take 2 MB for the first byte that is used of it.
    """
    if _has_glibc():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        libc.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def release_freed_memory() -> None:
    """Loading a model frees megabytes, which would otherwise be kept for the whole season."""
    if _has_glibc():
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
