"""`eso-edge service`: print a systemd unit."""

import argparse
import getpass
import os
import re
import sys
from pathlib import Path

from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument("--serve", action="store_true", help="print the unit of the status page instead")
    parser.add_argument("--user", help="the account to run as (default: yours)")


def run(arguments: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise EsoEdgeError("a unit holds the recorder's own paths, so print it on the recorder")
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.daemon.unit import listen_unit, serve_unit, uses_sound_server

    config = load_config(arguments.config)
    user = arguments.user or os.environ.get("SUDO_USER") or getpass.getuser()
    if not re.fullmatch(r"\w[\w.@-]*", user, re.ASCII):
        raise UsageError(f"--user: {user!r} is not the name of an account")
    make_unit = serve_unit if arguments.serve else listen_unit
    print(make_unit(config, arguments.config, user), end="")
    if not config.data_dir.is_dir():
        say(f"{config.data_dir} must exist before the service starts: run `eso-edge doctor` as {user}")
    if not arguments.serve and uses_sound_server(config):
        say(f"the sound server must run without a login: run `sudo loginctl enable-linger {user}`")
    return 0
