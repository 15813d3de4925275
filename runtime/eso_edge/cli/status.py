"""`eso-edge status`: say whether a recorder works."""

import argparse
import json
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.cli.options import bounded

if TYPE_CHECKING:
    from eso_edge.recorder.status.health import Health


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")
    parser.add_argument(
        "--timeout",
        type=bounded(float, 0.01, 3600),
        default=5,
        metavar="SECONDS",
        help="how long to wait for the daemon's answer; default: 5",
    )


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help is instant.
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.status.health import health_of

    config = load_config(arguments.config)
    health = health_of(config, arguments.timeout, try_a_write=True)
    if arguments.json:
        print(json.dumps(health.to_json(), indent=2))
    else:
        _print_in_words(health, config.zone)
    return 0 if health.healthy else 1


def _print_in_words(health: "Health", zone: tzinfo | None) -> None:
    from eso_edge.recorder.status.readings import next_listening_text, readings
    from eso_edge.recorder.status.wording import local_time_text

    print(f"{health.recorder}: {health.state if health.healthy else 'NOT WORKING'}")
    for problem in health.problems:
        _print_line("PROBLEM", problem)
    for notice in health.notices:
        _print_line("notice", notice)
    if health.state == "listening":
        _print_line("source", health.detail)
    if next_listening := next_listening_text(health, zone):
        _print_line("schedule", f"listens next on {next_listening}")
    bouts = f"{sum(health.bouts.values()):,}"
    if health.last_bout and health.last_bout.timestamp is not None:
        bouts += f", the last at {local_time_text(health.last_bout.timestamp, zone)}"
    _print_line("bouts", bouts)
    for line in readings(health):
        _print_line(line.name, f"{line.figure}, {line.remark}" if line.remark else line.figure)


def _print_line(name: str, text: str) -> None:
    print(f"  {name:<8} {text}")
