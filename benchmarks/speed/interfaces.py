"""Time the other ways in: the Python interface with blocks of each size, export and evaluate."""

import time
from collections.abc import Iterator

from inputs import DATASET, SCRATCH, SHAPES, SHARED, model_rate_hz, models, real_audio
from measure import ESO_EDGE, measure, print_table

from eso_edge import Detector

BLOCKS_S = (0.01, 0.1, 1, 10, 810)
REPEATS = 3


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


def command_rows() -> Iterator[list[str]]:
    export = ["export", SHARED / "runs" / "gibbon-shape", "-o", SCRATCH / "exported", "--overwrite"]
    evaluate = ["evaluate", models("gibbon-shape"), DATASET, "-o", SCRATCH / "evaluated", "--overwrite"]
    commands = {
        "`--help`": ["--help"],
        "`export` gibbon-shape": export,
        "`evaluate` gibbon-shape, 7 files, with its report": evaluate,
    }
    for title, words in commands.items():
        cost = measure(ESO_EDGE, *words, repeats=REPEATS)
        yield [title, f"{cost.wall_s:.2f}", f"{cost.peak_mb:.0f}"]


if __name__ == "__main__":
    header = ["ESO model", *(f"{block_s:g} s" for block_s in BLOCKS_S)]
    print_table("`Stream.push`: CPU µs for each second of audio, by block length", header, block_rows())
    print_table("Whole commands", ["Command", "Seconds", "Peak MB"], command_rows())
