"""How long `eso-edge import` takes on a combined BirdNET table, beside reading its recordings once.

Usage: python benchmarks/speed/importing.py [--files N ...] [--labels N] [--keep DIR]

Each recording is a minute of noise at 8 kHz, and has a hundred rows. Labels are drawn as 1 / rank, as the
species of a place roughly are. The times are CPU seconds.
"""

import argparse
import os
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile

from eso_edge.audio.reader import AudioFile

RATE_HZ = 8000
SEGMENTS = 20
ROWS_PER_SEGMENT = 5
SITES = 20


def write_study(folder: Path, files: int, labels: int) -> None:
    random = np.random.default_rng(0)
    noise = random.integers(-300, 300, 3 * SEGMENTS * RATE_HZ + files, np.int16)
    with (folder / "BirdNET_CombinedTable.csv").open("w", encoding="utf-8") as table:
        table.write("Start (s),End (s),Scientific name,Common name,Confidence,File\n")
        for number in range(files):
            start = datetime(2025, 4, 1) + timedelta(hours=4 * (number // SITES))
            name = f"site{number % SITES}/{start:%Y%m%d_%H%M%S}.wav"
            (folder / "audio" / name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / "audio" / name, noise[number : number + 3 * SEGMENTS * RATE_HZ], RATE_HZ)
            # The first few of a race, in which each label's speed is 1 / rank.
            times = random.exponential(np.arange(1, labels + 1), (SEGMENTS, labels))
            for segment, ranks in enumerate(np.argsort(times)[:, :ROWS_PER_SEGMENT].tolist()):
                for rank in ranks:
                    cells = f"{3 * segment}.0,{3 * segment + 3}.0,Avis number{rank},Common Bird {rank}"
                    table.write(f"{cells},{random.uniform(0.1, 1):.4f},D:\\survey\\{name}\n")


def reading_s(folder: Path) -> float:
    started_s = time.process_time()
    for path in folder.rglob("*.wav"):
        with AudioFile(path) as audio:
            for _block in audio.blocks(1 << 16):
                pass
    return time.process_time() - started_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--labels", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="make the studies here, and leave them")
    arguments = parser.parse_args()

    print("files  rows  import s  reading s  peak MB  folder MB")
    for files in arguments.files:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)) / str(files)
            folder.mkdir(parents=True)
            write_study(folder, files, arguments.labels)
            words = ["import", folder / "BirdNET_CombinedTable.csv", "--recordings", folder / "audio"]
            words += ["--data-dir", folder / "data", "--timezone", "UTC", "--jobs", "1"]
            process = os.posix_spawn(sys.executable, [sys.executable, "-m", "eso_edge", *words], os.environ)
            _process, status, usage = os.wait4(process, 0)
            assert status == 0
            folder_mb = sum(path.stat().st_size for path in (folder / "data").iterdir()) / 1e6
            print(
                f"{files:,}  {files * SEGMENTS * ROWS_PER_SEGMENT:,}  {usage.ru_utime + usage.ru_stime:.1f}  "
                f"{reading_s(folder / 'audio'):.1f}  {usage.ru_maxrss / 1000:.0f}  {folder_mb:.0f}"
            )


if __name__ == "__main__":
    main()
