"""The errors that reach users as one line, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class EsoEdgeError(Exception):
    """Bad input. The message names the file and the cause. Exit status 1."""


class UsageError(EsoEdgeError):
    """Options that cannot work together. Exit status 2."""


def describe(error: Exception) -> str:
    """One line for an error, with the file's name in front where the system gave one."""
    if isinstance(error, OSError) and error.strerror:
        if error.filename:
            return f"{error.filename}: {error.strerror}"
        return error.strerror
    return str(error)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports of optional libraries, so that a missing one gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EsoEdgeError(
            f"this needs the '{extra}' extra ({error.name} is missing): "
            f'in the eso-edge checkout, run pip install ".[{extra}]"'
        ) from error
