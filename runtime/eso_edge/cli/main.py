"""The `eso-edge` command: run one subcommand, load no other, and turn errors into one line."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from eso_edge.cli.commands import COMMANDS, overview
from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError, describe

_INTERRUPTED_STATUS = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Exit status: 0 done, 1 some input failed, 2 wrong usage."""
    # Our matrices are small: BLAS threads would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _prepare_standard_streams()
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        arguments = parse(words)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except (EsoEdgeError, OSError) as error:
        if _is_broken_pipe(error):
            # The reader, such as `head`, has had enough. Spare Python's last flush the same error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        say(f"eso-edge: {describe(error)}")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        say("eso-edge: interrupted")
        return _INTERRUPTED_STATUS
    return status


def _is_broken_pipe(error: Exception) -> bool:
    if isinstance(error, BrokenPipeError):
        return True
    # Windows calls it an invalid argument, like much else. Only another write can tell.
    is_invalid_argument = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    if sys.platform == "win32" and is_invalid_argument and isinstance(sys.stdout, io.TextIOWrapper):
        try:
            print(flush=True)
        except OSError:
            return True
    return False


class _ClosedOutput(io.TextIOBase):
    """Stands in for a standard output that was closed, so that only a command that needs it fails."""

    def write(self, _text: str) -> int:
        raise EsoEdgeError("standard output is closed, so there is nowhere to print the results")


def _prepare_standard_streams() -> None:
    """Make output the same bytes on every system, and make closed streams harmless."""
    # A new file takes the lowest free descriptor. It must not become a C library's standard error.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdout is None:
        sys.stdout = _ClosedOutput()
    if sys.stderr is None:
        sys.stderr = os.fdopen(2, "w", encoding="utf-8")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file name need not be valid text.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def parse(words: list[str]) -> argparse.Namespace:
    """The arguments of a command line, with the function to call as `run`."""
    if words and words[0] in COMMANDS:
        return _parse_command(words[0], words[1:])
    parser = argparse.ArgumentParser(
        prog="eso-edge",
        usage="eso-edge COMMAND ...",
        description=overview(),
        epilog="`eso-edge COMMAND --help` gives a command's options and an example.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if words and not words[0].startswith("-"):
        parser.error(f"there is no command {words[0]!r}; choose from {', '.join(COMMANDS)}")
    if not parser.parse_args(words).version:
        parser.error("name a command; --help lists them")
    return argparse.Namespace(run=_print_version)


def _parse_command(name: str, words: list[str]) -> argparse.Namespace:
    command = COMMANDS[name]
    module = import_module(command.module)
    parser = argparse.ArgumentParser(
        prog=f"eso-edge {name}",
        description=command.summary,
        epilog=f"example:\n  {command.example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    return parser.parse_intermixed_args(words)


def _print_version(_arguments: argparse.Namespace) -> int:
    from importlib.metadata import version  # Slow to import.

    print(version("eso-edge"))
    return 0
