"""Check the project on other systems, from an x86-64 Linux machine: ARM under qemu, and Windows under Wine.

Usage: make portability [ARGS="--only windows"]
Words that this script does not know go to pytest under Wine, such as ARGS="--only windows tests/replay -x".
"""

import argparse
import shutil
import sys
from pathlib import Path

import arm
import windows
from environments import build_wheel

_PROGRAMS_BY_SYSTEM = {"arm": arm.PROGRAMS, "windows": windows.PROGRAMS}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("models", type=Path, help="a folder of bundles")
    parser.add_argument("audio", type=Path, help="a recording to score on each system")
    parser.add_argument("--only", choices=_PROGRAMS_BY_SYSTEM, help="check one system")
    arguments, pytest_arguments = parser.parse_known_args()
    systems = [arguments.only] if arguments.only else list(_PROGRAMS_BY_SYSTEM)
    for system in systems:
        _require_programs(system)

    wheel = build_wheel()
    failed = []
    if "arm" in systems and not arm.check(wheel, arguments.models, arguments.audio):
        failed.append("arm")
    if "windows" in systems and not windows.check(wheel, arguments.models, arguments.audio, pytest_arguments):
        failed.append("windows")
    if failed:
        print(f"failed: {', '.join(failed)}")
        return 1
    print(f"passed: {', '.join(systems)}")
    return 0


def _require_programs(system: str) -> None:
    for program, source in _PROGRAMS_BY_SYSTEM[system].items():
        if shutil.which(program) is None:
            sys.exit(f"the {system} check needs {program} on the PATH, from {source}")


if __name__ == "__main__":
    sys.exit(main())
