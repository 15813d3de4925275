"""Run the commands of docs/tutorial.md, in the working folder.

They are read from the page, so the two cannot drift apart. Its `sh` blocks are run. Its `shell` blocks are
not, because they install something or wait for a person.

Usage: python examples/run_tutorial.py
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "tutorial.md"
PROGRAMS = {"python": [sys.executable], "eso-edge": [sys.executable, "-m", "eso_edge"]}


def tutorial_commands() -> list[str]:
    blocks = re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


def run_tutorial() -> None:
    folder = Path.cwd()
    for command in tutorial_commands():
        program, *words = shlex.split(command)
        if words[0] == "listen" and sys.platform != "linux":
            print("\nThe last step, the recorder, needs Linux.")
            break
        print(f"\n$ {command}", flush=True)
        if program == "cd":
            folder /= words[0]
            continue
        status = subprocess.run([*PROGRAMS[program], *words], cwd=folder).returncode
        if status != 0:
            sys.exit(status)
    print(f"\nThe results are in {folder}; docs/tutorial.md explains them.")


if __name__ == "__main__":
    run_tutorial()
