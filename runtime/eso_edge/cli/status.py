"""`eso-edge status`."""

import argparse
import json
from pathlib import Path

_ANSWER_S = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.status.health import health_of, readings

    health = health_of(load_config(arguments.config), _ANSWER_S, try_a_write=True)
    if arguments.json:
        print(json.dumps(health, indent=2))
    else:
        last = health["last_bout"]
        bouts = f"{sum(health['bouts'].values()):,}" + (f", the last at {last['start_time']}" if last else "")
        lines = [
            *(("PROBLEM", problem) for problem in health["problems"]),
            *(("notice", notice) for notice in health["notices"]),
            *([("source", health["detail"])] if health["state"] == "listening" else []),
            ("bouts", bouts),
            *readings(health).items(),
        ]
        print(f"{health['recorder']}: {health['state'] if health['healthy'] else 'NOT WORKING'}")
        print("\n".join(f"  {name:<8} {text}" for name, text in lines))
    return 0 if health["healthy"] else 1
