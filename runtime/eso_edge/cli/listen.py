"""`eso-edge listen`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument("--once", action="store_true", help="exit when the source ends, to try it on a file")
    parser.add_argument("--resend", action="store_true", help="queue the messages that were rejected again")


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.recorder.daemon.wakeup import Wakeup

    # Before the slow imports, so that a stop at any moment is a clean one.
    alarm = Wakeup()
    alarm.catch_signals()
    from eso_edge.recorder.config.file import load_config

    config = load_config(arguments.config)
    from eso_edge.recorder.daemon.loop import Daemon

    if alarm.stopping():
        return 0
    daemon = Daemon(config, arguments.config.absolute().parent, alarm)
    if arguments.resend:
        daemon.store.requeue_rejected()
    return 0 if daemon.run(arguments.once) else 1
