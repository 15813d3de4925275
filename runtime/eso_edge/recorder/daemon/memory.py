"""Give back the memory that only the start needed."""

import ctypes
import gc
import mmap
import re
import sys
from pathlib import Path

_READ_ONLY_FILE = re.compile(rb"([0-9a-f]+)-([0-9a-f]+) r-.p \S+ \S+ [1-9]")


def release_startup_memory() -> None:
    """Unmap library code that has run once, such as ONNX Runtime's graph optimiser, and free the heap.

    The pages are unchanged copies of files, so the kernel maps again those that are still used.
    """
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    gc.collect()
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
    unchanged, mapping = [], None
    with Path("/proc/self/smaps").open("rb") as lines:
        for line in lines:
            if found := _READ_ONLY_FILE.match(line):
                mapping, changed_kb = (int(found[1], 16), int(found[2], 16)), 0
            elif mapping and line.startswith((b"Anonymous:", b"Swap:")):
                # Relocated pages differ from their file, whether in memory or in swap, and must stay.
                changed_kb += int(line.split()[1])
                if line.startswith(b"Swap:"):
                    unchanged += [] if changed_kb else [mapping]
                    mapping = None
    for start, end in unchanged:
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
