"""Options of the commands that read data folders."""

import argparse
from pathlib import Path


def add_archive_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--archive",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="where a replayed archive is now, if it has moved; may be repeated",
    )
