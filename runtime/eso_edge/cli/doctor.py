"""`eso-edge doctor`."""

import argparse
from pathlib import Path

from eso_edge.cli.options import bounded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, nargs="?", metavar="CONFIG", help="without it, list microphones")
    parser.add_argument(
        "--seconds", type=bounded(float, 1, 120), default=5, help="how long to record (default: 5)"
    )


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.status.doctor import FAIL, examine, list_microphones

    path, has_failed = arguments.config, False
    findings = (
        examine(load_config(path), path.absolute().parent, arguments.seconds) if path else list_microphones()
    )
    for verdict, subject, text in findings:
        print(f"{verdict:<5} {subject:<12} {text}", flush=True)
        has_failed |= verdict == FAIL
    return int(has_failed)
