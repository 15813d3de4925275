"""Time `eso-edge replay --jobs 1` beside its peers: whole processes, one thread, decoding included.

    python benchmarks/speed/replay.py ESO_PYTHON [package] [peers] [cases] [compressed] [bands-only] [start]

A figure is CPU time per second of audio, without start-up: a one-minute recording's time is subtracted.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from inputs import SHAPES, SHARED, model_rate_hz, models, recording
from measure import ESO_EDGE, measure, measure_in_turns, print_table

from eso_edge.core.settings import BoutRules
from eso_edge_export.bundles import write_bundles
from eso_edge_export.run_folder import read_trained_model
from eso_edge_train.bands_only.lean_settings import lean_model

HERE = Path(__file__).parent
HOUR_S = 3600
# With a bout of one window, none can be skipped.
EVERY_WINDOW = ["--min-windows", 1]
DECODING_ALONE = [sys.executable, HERE / "peer_decoding.py"]

Command = list[object]
Rows = Iterator[list[object]]


def ours(run: str, kind: str = "eso", backend: str = "onnx") -> Command:
    return [ESO_EDGE, "replay", models(run) / kind, "--jobs", 1, "--backend", backend]


def package(run: str, kind: str = "eso") -> Command:
    return [sys.argv[1], HERE / "peer_eso.py", SHARED / "runs" / run, kind]


def plain_peer(run: str, front_end: str) -> Command:
    return [sys.executable, HERE / "peer_plain.py", front_end, models(run) / "eso"]


@dataclass(frozen=True)
class Job:
    """A command, and the audio to time it on: a minute, and then `extra_s` more."""

    command: Command
    rate_hz: int
    suffix: str = "wav"
    field_of: str = ""
    extra_s: int = HOUR_S

    def command_for(self, duration_s: int) -> Command:
        return [*self.command, recording(self.rate_hz, duration_s, self.suffix, self.field_of)]


def us_per_second(*jobs: Job, rounds: int = 3) -> list[float]:
    commands = []
    for job in jobs:
        commands += [job.command_for(60), job.command_for(60 + job.extra_s)]
    costs = measure_in_turns(commands, rounds)
    return [
        (long.cpu_s - short.cpu_s) / job.extra_s * 1e6
        for job, short, long in zip(jobs, costs[::2], costs[1::2], strict=True)
    ]


def with_ratio(time_us: float, ratio: float) -> str:
    decimals = 2 if ratio < 2 else 1
    return f"{time_us:,.0f} ({ratio:.{decimals}f}×)"


def against_the_package() -> Rows:
    for run in (*SHAPES, "boobook", "stacked", "deep"):
        rate_hz = model_rate_hz(run)
        package_us, *ours_us = us_per_second(
            Job(package(run), rate_hz),
            Job(ours(run), rate_hz, field_of=run),
            Job(ours(run), rate_hz),
            Job([*ours(run), *EVERY_WINDOW], rate_hz),
        )
        yield [run, f"{package_us:,.0f}", *(with_ratio(each_us, package_us / each_us) for each_us in ours_us)]


def against_other_peers() -> Rows:
    for run in SHAPES:
        rate_hz = model_rate_hz(run)
        onnx_us, *others_us = us_per_second(
            Job([*ours(run), *EVERY_WINDOW], rate_hz),
            Job([*ours(run, backend="tflite"), *EVERY_WINDOW], rate_hz),
            Job(plain_peer(run, "numpy"), rate_hz, extra_s=900),
            Job(plain_peer(run, "psf"), rate_hz, extra_s=900),
        )
        peaks_mb = [measure(*ours(run), recording(rate_hz, 60 + extra_s)).peak_mb for extra_s in (0, HOUR_S)]
        yield [
            run,
            f"{onnx_us:.0f}",
            *(with_ratio(each_us, each_us / onnx_us) for each_us in others_us),
            " / ".join(f"{peak_mb:.0f}" for peak_mb in peaks_mb),
        ]


def other_cases() -> Rows:
    cases = [
        *((run, "baseline", 48_000) for run in SHAPES),
        *((run, "eso", 44_100) for run in SHAPES),
        ("gibbon-shape", "eso", 48_000),
        ("gibbon-shape", "eso", 192_000),
    ]
    for run, kind, rate_hz in cases:
        package_us, ours_us = us_per_second(
            Job(package(run, kind), rate_hz, extra_s=600),
            Job(ours(run, kind), rate_hz, extra_s=1800),
            rounds=2,
        )
        yield [
            f"{run} {kind}",
            f"{rate_hz / 1000:g}",
            f"{package_us:,.0f}",
            with_ratio(ours_us, package_us / ours_us),
        ]


def compressed() -> Rows:
    run = "gibbon-shape"
    for suffix in ("flac", "mp3"):
        commands = [DECODING_ALONE, ours(run), [*ours(run), *EVERY_WINDOW]]
        jobs = [Job(command, 48_000, suffix, field_of=run, extra_s=1800) for command in commands]
        decoding_us, *ours_us = us_per_second(*jobs, rounds=7)
        yield [suffix.upper(), f"{decoding_us:.0f}", *(with_ratio(us, us / decoding_us) for us in ours_us)]


def bands_only() -> Rows:
    """Tuning changes the weights and not the time, so the bundle keeps the exact model's."""
    for run in SHAPES:
        exact = read_trained_model(SHARED / "runs" / run, "eso")
        features, network = lean_model(exact.features, exact.network)
        untuned = replace(exact, kind="bands-only", features=features, network=network)
        with tempfile.TemporaryDirectory() as scratch:
            (bundle,) = write_bundles([untuned], BoutRules(0.8, min_windows=1), Path(scratch))
            lean_us, exact_us = us_per_second(
                Job([ESO_EDGE, "replay", bundle, "--jobs", 1], 48_000),
                Job([*ours(run), *EVERY_WINDOW], 48_000),
            )
        spectrogram = f"{features.rate_hz:,} Hz, {features.n_fft}, {features.hop}"
        yield [run, spectrogram, f"{exact_us:.0f}", with_ratio(lean_us, exact_us / lean_us)]


def start() -> Rows:
    audio = recording(24_000, 30)
    ours_s = measure(*ours("gibbon-shape"), audio, repeats=3).wall_s
    package_s = measure(*package("gibbon-shape"), audio, repeats=3).wall_s
    yield ["gibbon-shape", f"{package_s:.2f}", f"{ours_s:.2f} ({package_s / ours_s:.0f}×)"]


@dataclass(frozen=True)
class Table:
    """One table of the speed page."""

    title: str
    header: list[str]
    rows: Callable[[], Rows]


TABLES = {
    "package": Table(
        "CPU µs per second of 16-bit WAV at the model's rate, over an hour",
        ["ESO model", "`eso` package", "Field audio", "Full of calls", "Every window"],
        against_the_package,
    ),
    "peers": Table(
        "The same for every window, beside other ways to compute it (the last two over 15 minutes)",
        ["ESO model", "ONNX", "TFLite", "Plain numpy", "`python_speech_features`", "Peak MB, minute / hour"],
        against_other_peers,
    ),
    "cases": Table(
        "CPU µs per second of WAV that is full of calls, over 30 minutes (the package: 10)",
        ["Model", "kHz", "`eso` package", "eso-edge"],
        other_cases,
    ),
    "compressed": Table(
        "CPU µs per second of field audio at 48 kHz with gibbon-shape, over 30 minutes",
        ["Format", "Decoding alone", "Replay", "Every window"],
        compressed,
    ),
    "bands-only": Table(
        "CPU µs per second of 48 kHz WAV, for every window of an hour",
        ["Run", "Rate, FFT, hop", "Exact", "Bands-only"],
        bands_only,
    ),
    "start": Table(
        "Seconds from starting to the result for a 30 s file", ["Model", "`eso` package", "eso-edge"], start
    ),
}

if __name__ == "__main__":
    measure(*package("gibbon-shape"), recording(24_000, 30))  # Its first run compiles numba's code.
    for name in sys.argv[2:] or TABLES:
        table = TABLES[name]
        print_table(table.title, table.header, table.rows())
