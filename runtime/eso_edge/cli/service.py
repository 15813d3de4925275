"""`eso-edge service`."""

import argparse
import getpass
import os
import re
from pathlib import Path

from eso_edge.console import say
from eso_edge.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument("--serve", action="store_true", help="print the unit of the status page instead")
    parser.add_argument("--user", help="the account to run as (default: yours)")


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.daemon.unit import unit_text

    config = load_config(arguments.config)
    user = arguments.user or os.environ.get("SUDO_USER") or getpass.getuser()
    if not re.fullmatch(r"\w[\w.@-]*", user, re.ASCII):
        raise UsageError(f"--user: {user!r} is not the name of an account")
    print(unit_text(config, arguments.config, "serve" if arguments.serve else "listen", user), end="")
    if not config.data_dir.is_dir():
        say(f"{config.data_dir} must exist before the service starts: run `eso-edge doctor` as {user}")
    return 0
