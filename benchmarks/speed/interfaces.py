"""Time the other ways in: the Python interface, `export`, `train` and `evaluate`.

Name some of the tables to run only those: blocks, detect, commands, evaluate.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from inputs import DATASET, SCRATCH, SHAPES, SHARED, model_rate_hz, models, real_audio, recording
from measure import ESO_EDGE, measure, print_table

from eso_edge import Detector
from eso_edge.board.cores import usable_cores

BLOCKS_S = (0.01, 0.1, 1, 10, 810)
REPEATS = 3
FILE_S = 1800
DATASET_RATE_HZ = 24_000
# The number of recordings, and the seconds in each.
DATASET_SIZES = ((120, 300), (2000, 8), (1, 36_000))
CALL_EVERY_S = 23


def cpu_us_per_second(detector: Detector, rate_hz: int, block_s: float) -> float:
    samples = real_audio(rate_hz)
    stream = detector.stream(rate_hz)
    block_frames = round(block_s * rate_hz)
    began_s = time.process_time()
    for start in range(0, len(samples), block_frames):
        stream.push(samples[start : start + block_frames])
    stream.end()
    cpu_s = time.process_time() - began_s
    audio_s = len(samples) / rate_hz
    return 1e6 * cpu_s / audio_s


def block_rows() -> Iterator[list[str]]:
    runs_and_rates = [(run, model_rate_hz(run)) for run in SHAPES]
    runs_and_rates.append(("gibbon-shape", 48_000))
    for run, rate_hz in runs_and_rates:
        detector = Detector(models(run) / "eso")
        row = [f"{run}, {rate_hz / 1000:g} kHz"]
        for block_s in BLOCKS_S:
            fastest_us = min(cpu_us_per_second(detector, rate_hz, block_s) for _ in range(REPEATS))
            row.append(f"{fastest_us:,.0f}")
        yield row


def fastest_cpu_s(work: Callable[[], object]) -> float:
    times_s = []
    for _ in range(REPEATS):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return min(times_s)


def detect_rows() -> Iterator[list[str]]:
    for run in ("gibbon-shape", "whydah-shape", "boobook"):
        detector = Detector(models(run) / "eso")
        path = recording(model_rate_hz(run), FILE_S, field_of=run)
        samples, rate_hz = soundfile.read(path, dtype="int16")
        row = [run]
        for detect in (partial(detector.detect, samples, rate_hz), partial(detector.detect_file, path)):
            for bouts_only in (False, True):
                cpu_s = fastest_cpu_s(partial(detect, bouts_only=bouts_only))
                row.append(f"{1e6 * cpu_s / FILE_S:,.0f}")
        yield row


def command_rows() -> Iterator[list[str]]:
    export = ["export", SHARED / "runs" / "gibbon-shape", "-o", SCRATCH / "exported", "--overwrite"]
    train = ["train", DATASET, "--label", "boobook", "-o", SCRATCH / "trained", "--overwrite"]
    titles_words_and_repeats = [
        ("`--help`", ["--help"], REPEATS),
        ("`export` gibbon-shape", export, REPEATS),
        ("`train` on boobook, `--generations 1`", [*train, "--generations", 1], 1),
    ]
    for title, words, repeats in titles_words_and_repeats:
        cost = measure(ESO_EDGE, *words, repeats=repeats)
        yield [title, f"{cost.wall_s:.2f}", f"{cost.cpu_s:.2f}", f"{cost.peak_mb:.0f}"]


def write_dataset(folder: Path, count: int, duration_s: int) -> None:
    """Real audio, repeated. The boxes are made up, so the figures of accuracy mean nothing."""
    seconds = real_audio(DATASET_RATE_HZ).reshape(-1, DATASET_RATE_HZ)
    for number in range(count):
        with soundfile.SoundFile(folder / f"{number}.wav", "w", DATASET_RATE_HZ, 1) as file:
            for second in 7 * number + np.arange(duration_s):
                file.write(seconds[second % len(seconds)])
        starts_s = range(number % 11, duration_s - 2, CALL_EVERY_S)
        rows = [f"{start_s},{start_s + 1.5},boobook\n" for start_s in starts_s]
        (folder / f"{number}.csv").write_text("start_s,end_s,label\n" + "".join(rows), encoding="utf-8")


def evaluate_row(title: str, dataset: Path, repeats: int) -> list[str]:
    command = [ESO_EDGE, "evaluate", models("gibbon-shape"), dataset, "-o", SCRATCH / "evaluated"]
    one_core = measure(*command, "--overwrite", "--jobs", 1, repeats=repeats)
    all_cores = measure(*command, "--overwrite", repeats=repeats)
    return [
        title,
        f"{one_core.wall_s:.1f}",
        f"{all_cores.wall_s:.1f}",
        f"{one_core.wall_s / all_cores.wall_s:.2f}",
        f"{one_core.peak_mb:.0f}",
        f"{all_cores.peak_mb:.0f}",
    ]


def evaluate_rows() -> Iterator[list[str]]:
    yield evaluate_row("boobook, 7 x 30 s", DATASET, REPEATS)
    for count, duration_s in DATASET_SIZES:
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            write_dataset(Path(folder), count, duration_s)
            yield evaluate_row(f"{count:,} x {duration_s:,} s", Path(folder), repeats=1)


def main(tables: list[str]) -> None:
    if "blocks" in tables:
        header = ["ESO model", *(f"{block_s:g} s" for block_s in BLOCKS_S)]
        print_table("`Stream.push`: CPU µs for each second of audio, by block length", header, block_rows())
    if "detect" in tables:
        header = ["ESO model", "`detect`", "with `bouts_only`", "`detect_file`", "with `bouts_only`"]
        print_table("Whole recordings: CPU µs for each second of field audio", header, detect_rows())
    if "commands" in tables:
        print_table("Whole commands", ["Command", "Seconds", "CPU seconds", "Peak MB"], command_rows())
    if "evaluate" in tables:
        cores = f"{usable_cores()} cores"
        header = ["Recordings", "Seconds, 1 core", cores, "Times as fast", "Peak MB, 1 core", cores]
        title = "`evaluate` with its report, both gibbon-shape models; memory is that of the largest process"
        print_table(title, header, evaluate_rows())


if __name__ == "__main__":
    main(sys.argv[1:] or ["blocks", "detect", "commands", "evaluate"])
