"""What the speed benchmarks share: timing a whole process, and printing a table."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ESO_EDGE = Path(sys.executable).with_name("eso-edge")
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
# Linux counts the parent's size in a child's peak, so a small process does the starting.
_STARTER = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    """What one run of a command took."""

    cpu_s: float
    wall_s: float
    peak_mb: float


def measure(*command: object, repeats: int = 1, folder: Path | None = None) -> Cost:
    """The least of each cost over the repeats, with one thread a process."""
    costs = [_measure_once([str(word) for word in command], folder) for _ in range(repeats)]
    return Cost(
        cpu_s=min(cost.cpu_s for cost in costs),
        wall_s=min(cost.wall_s for cost in costs),
        peak_mb=min(cost.peak_mb for cost in costs),
    )


def measure_in_turns(
    commands: Sequence[Sequence[object]], rounds: int, folder: Path | None = None
) -> list[Cost]:
    """Each command's run of least CPU time. They take turns, so that a busy spell slows them all."""
    by_round = [[measure(*command, folder=folder) for command in commands] for _ in range(rounds)]
    return [min(runs, key=lambda cost: cost.cpu_s) for runs in zip(*by_round, strict=True)]


def _measure_once(words: list[str], folder: Path | None) -> Cost:
    starter = [sys.executable, "-S", "-c", _STARTER]
    done = subprocess.run(
        starter + words, cwd=folder, env=os.environ | ONE_THREAD, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    cpu_s, wall_s, peak_mb = map(float, done.stdout.split())
    return Cost(cpu_s, wall_s, peak_mb)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time as they are measured."""
    print(f"\n{title}\n")
    print(f"| {' | '.join(header)} |")
    print(f"|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
