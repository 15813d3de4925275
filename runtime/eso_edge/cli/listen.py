"""`eso-edge listen`: run the recorder's daemon."""

import argparse
import sys
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.daemon.wakeup import Wakeup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument("--once", action="store_true", help="exit when the source ends, as a file does")
    parser.add_argument("--resend", action="store_true", help="queue the messages that were rejected again")


def run(arguments: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise EsoEdgeError("the recorder does not run on Windows; `eso-edge replay` scores recordings there")
    # Before the slow imports, so that a stop at any moment is a clean one.
    wakeup = Wakeup()
    wakeup.catch_signals()
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.daemon.loop import Daemon

    config = load_config(arguments.config)
    if wakeup.is_stopping():
        return 0
    daemon = Daemon(config, arguments.config.absolute().parent, wakeup, once=arguments.once)
    if arguments.resend:
        daemon.store.requeue_rejected()
    return 0 if daemon.run() else 1
