"""The `eso-edge` command: run one subcommand, load no other, and turn errors into one line."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError, describe

_INTERRUPTED_STATUS = 130


class Command(NamedTuple):
    """A subcommand. Its module has `add_arguments(parser)` and `run(arguments)`."""

    module: str
    summary: str


# Each module imports its heavy libraries inside `run`, so that help is instant.
COMMANDS = {
    "train": Command("eso_edge_train.command", "train a detector on annotated recordings"),
    "export": Command("eso_edge_export.command", "turn an ESO run folder into bundles"),
    "inspect": Command("eso_edge.cli.inspect", "describe a bundle"),
    "replay": Command("eso_edge.cli.replay", "find bouts in recordings"),
    "listen": Command("eso_edge.cli.listen", "run a recorder: detect live, and keep bouts, clips and effort"),
    "doctor": Command("eso_edge.cli.doctor", "check a recorder's microphone, model, disk and clock"),
    "status": Command("eso_edge.cli.status", "say whether a recorder works"),
    "detections": Command("eso_edge.cli.detections", "export the bouts or effort of one or many recorders"),
    "serve": Command("eso_edge.cli.serve", "serve a recorder's status page, JSON and metrics"),
    "review": Command("eso_edge.cli.review", "verify bouts in a browser, and measure their precision"),
    "service": Command("eso_edge.cli.service", "print a systemd unit for a recorder"),
    "survey": Command("eso_edge_survey.command", "turn data folders into tables by site, and a report"),
    "evaluate": Command("eso_edge_bench.evaluate_command", "score bundles against annotations"),
    "bench": Command("eso_edge_bench.bench_command", "compare bundles' accuracy, time, memory and energy"),
    "identify": Command("eso_edge_identify.identify_command", "rank known individuals for photographs"),
    "score-ids": Command("eso_edge_identify.score_command", "score photo-identification with MAP@5"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Exit status: 0 done, 1 some input failed, 2 wrong usage."""
    # Our matrices are small: BLAS threads would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _prepare_standard_streams()
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        arguments = _parse(words)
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


def _parse(words: list[str]) -> argparse.Namespace:
    if words and words[0] in COMMANDS:
        return _parse_command(words[0], words[1:])
    parser = argparse.ArgumentParser(prog="eso-edge", description="Run ESO detectors in the field.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparsers.add_parser(name, help=command.summary)
    if not parser.parse_args(words).version:
        parser.error("name a command; --help lists them")
    return argparse.Namespace(run=_print_version)


def _parse_command(name: str, words: list[str]) -> argparse.Namespace:
    command = COMMANDS[name]
    module = import_module(command.module)
    parser = argparse.ArgumentParser(prog=f"eso-edge {name}", description=command.summary)
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    return parser.parse_intermixed_args(words)


def _print_version(_arguments: argparse.Namespace) -> int:
    from importlib.metadata import version  # Slow to import.

    print(version("eso-edge"))
    return 0
