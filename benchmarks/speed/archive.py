"""How replay scales with cores, files and hours. The model is gibbon-shape's, at its own rate."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from inputs import SCRATCH, models, recording
from measure import ESO_EDGE, ONE_THREAD, Cost, measure, print_table

RATE_HZ = 9600
HOUR_S = 3600
FILES_PER_FOLDER = 1000
FIRST_START = datetime(2026, 1, 1)


def archive_of(folder: Path, count: int, duration_s: int, pause_s: int) -> Path:
    """Hard links, which take little room. The times in their names make them different recordings."""
    top = folder / f"{count}x{duration_s}s"
    content = recording(RATE_HZ, duration_s).read_bytes()
    for first in range(0, count, FILES_PER_FOLDER):
        last = min(count, first + FILES_PER_FOLDER)
        starts = [FIRST_START + timedelta(seconds=n * (duration_s + pause_s)) for n in range(first, last)]
        day_folder = top / f"{starts[0]:%Y%m%d}"
        day_folder.mkdir(parents=True, exist_ok=True)
        original, *links = (day_folder / f"{start:%Y%m%d_%H%M%S}.wav" for start in starts)
        original.write_bytes(content)
        for link in links:
            link.hardlink_to(original)
    return top


def first_result_s(command: list[object]) -> float:
    words = [str(word) for word in command]
    began = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD) as process:
        process.stdout.readline()  # The header.
        assert process.stdout.readline(), "no bout was found"
        process.kill()
    return time.perf_counter() - began


def time_and_memory(cost: Cost) -> str:
    return f"{cost.cpu_s:.2f} s and {cost.peak_mb:.0f} MB"


def rows(folder: Path) -> Iterator[list[str]]:
    replay = [ESO_EDGE, "replay", models("gibbon-shape") / "eso"]
    to_file = [*replay, "-o", folder / "bouts.csv", "--overwrite"]

    one_hour = measure(*to_file, recording(RATE_HZ, HOUR_S), "--jobs", 1, repeats=3)
    ten_hours = measure(*to_file, recording(RATE_HZ, 10 * HOUR_S), "--jobs", 1, repeats=3)
    yield ["One hour; ten hours", f"{time_and_memory(one_hour)}; {time_and_memory(ten_hours)}"]
    on_two_cores = measure(*to_file, recording(RATE_HZ, 10 * HOUR_S), "--jobs", 2, repeats=3)
    speedup = ten_hours.wall_s / on_two_cores.wall_s
    yield ["Two cores against one, one file of ten hours", f"{speedup:.2f} times"]

    minutes = archive_of(folder, count=2000, duration_s=60, pause_s=0)
    on_one_core = measure(*to_file, minutes, "--jobs", 1)
    on_two_cores = measure(*to_file, minutes, "--jobs", 2)
    speedup = on_one_core.wall_s / on_two_cores.wall_s
    yield ["Two cores against one, 2,000 gapless files of a minute", f"{speedup:.2f} times"]
    in_one_file = measure(*to_file, recording(RATE_HZ, 2000 * 60), "--jobs", 1)
    cost_ratio = on_one_core.cpu_s / in_one_file.cpu_s
    yield ["Those files against the same length in one file", f"{cost_ratio:.2f} times the CPU time"]

    for count in (10_000, 100_000):
        files = archive_of(folder, count, duration_s=6, pause_s=54)
        cost = measure(*to_file, files, "--threshold", 0)
        first_s = first_result_s([*replay, files, "--threshold", 0])
        result = f"{cost.wall_s:.0f} s and {cost.peak_mb:.0f} MB; first result after {first_s:.1f} s"
        yield [f"{count:,} files of 6 s", result]


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        print_table(
            "Replay at scale; memory is the largest process's peak", ["Case", "Result"], rows(Path(scratch))
        )
