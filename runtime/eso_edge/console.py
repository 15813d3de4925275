"""Messages and progress bars, on standard error."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

_STANDARD_ERROR = 2

_shown_bars: list[Any] = []


def say(message: str) -> None:
    """Print one line, above any progress bar."""
    # The bar clears itself, since Windows's console would print an escape code as text.
    for bar in _shown_bars:
        bar.clear(nolock=True)
    print(message, file=sys.stderr, flush=True)


def some_of(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are.

    >>> some_of("abcd", 2)
    'a, b and 2 more'
    """
    remaining = iter(names)
    shown = ", ".join(str(name) for name in islice(remaining, most))
    more = sum(1 for _ in remaining)
    return f"{shown} and {more} more" if more else shown


def counted(count: int, noun: str) -> str:
    """A number and its noun, which must have a regular plural.

    >>> counted(1, "bout"), counted(1200, "bout")
    ('1 bout', '1,200 bouts')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@contextmanager
def progress(total: float | None, unit: str, title: str = "") -> Iterator[Callable[[float], object]]:
    """Give a function that advances a bar. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _amount: None
        return

    from tqdm import tqdm  # Slow to import.

    tqdm.monitor_interval = 0  # No thread, so that workers can be forked safely.
    with tqdm(total=total, unit=unit, desc=title, unit_scale=True, leave=False) as bar:
        _shown_bars.append(bar)
        try:
            yield bar.update
        finally:
            _shown_bars.pop()


@contextmanager
def without_native_messages() -> Iterator[None]:
    """Drop what a C library prints to standard error, for those that have no switch for it."""
    if threading.current_thread() is not threading.main_thread():
        yield  # The descriptor is shared: two threads would restore each other's.
        return
    saved = os.dup(_STANDARD_ERROR)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, _STANDARD_ERROR)
        yield
    finally:
        os.dup2(saved, _STANDARD_ERROR)
        os.close(saved)
        os.close(nowhere)
