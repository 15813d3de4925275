"""What the trained models cost to run, beside their baselines, BirdNET and the `eso` package."""

import time
import timeit
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np
from accuracy_table import PEER_BIRDNET
from inputs import CHECKOUT, SHARED, real_audio, recording
from measure import ESO_EDGE, measure, print_table
from trained import BOOBOOK, SEEDS, SETS, with_range

from eso_edge import Detector
from eso_edge.audio.reader import AudioFile

_RECORDER_RATE_HZ = 48_000
_DETECTED_S = 300
_REPEATS = 5


def print_cpu_times(birdnet_python: Path) -> None:
    header = ["Set", "Audio", "`baseline`", "`eso`", "`eso` as a share of `baseline`"]
    print_table("CPU µs a second of audio, from samples to bouts", header, _detection_rows())
    birdnet = [birdnet_python, PEER_BIRDNET, BOOBOOK.birdnet_species, 3]
    print(f"\nBirdNET 2.4, at 48 kHz with a window every 3 s: {_process_us(birdnet, 600, repeats=2):,.0f}")


def print_replay_speed(eso_python: Path) -> None:
    peer_eso = CHECKOUT / "benchmarks" / "speed" / "peer_eso.py"
    package_us = _process_us([eso_python, peer_eso, SHARED / "runs" / "gibbon-shape", "eso"], 900, repeats=2)
    commands = [[ESO_EDGE, "replay", BOOBOOK.models(seed) / "eso", "--jobs", 1] for seed in SEEDS]
    replay_us = [_process_us(command, 3600, repeats=3) for command in commands]
    header = ["`replay`, trained boobook model", "`eso` package, gibbon-shape", "Times as fast"]
    row = [with_range(replay_us, ".0f"), f"{package_us:,.0f}", f"{package_us / median(replay_us):.0f}"]
    print_table("CPU µs a second of 48 kHz WAV, decoding included", header, [row])


def _detection_rows() -> Iterator[list[object]]:
    for reference in SETS:
        with AudioFile(reference.test_part().recordings[0].audio) as audio:
            own_rate_hz = audio.rate_hz
        for rate_hz in (own_rate_hz, _RECORDER_RATE_HZ):
            samples = real_audio(rate_hz)[: _DETECTED_S * rate_hz]
            baseline_us = [
                _detect_us(reference.models(seed) / "baseline", samples, rate_hz) for seed in SEEDS
            ]
            eso_us = [_detect_us(reference.models(seed) / "eso", samples, rate_hz) for seed in SEEDS]
            yield [
                reference.name,
                f"{rate_hz / 1000:g} kHz",
                f"{median(baseline_us):.0f}",
                with_range(eso_us, ".0f"),
                with_range(np.divide(eso_us, baseline_us).tolist(), ".2f"),
            ]


def _detect_us(bundle: Path, samples: np.ndarray, rate_hz: int) -> float:
    """Resampling, features and the CNN, for every window."""
    detector = Detector(bundle)
    times_s = timeit.repeat(
        lambda: detector.detect(samples, rate_hz), timer=time.process_time, number=1, repeat=_REPEATS
    )
    return min(times_s) / _DETECTED_S * 1e6


def _process_us(command: Sequence[object], longer_by_s: int, repeats: int) -> float:
    """A whole process's time without its start-up, which is taken to be that for a minute of audio."""
    short = measure(*command, recording(_RECORDER_RATE_HZ, 60), repeats=repeats)
    long = measure(*command, recording(_RECORDER_RATE_HZ, 60 + longer_by_s), repeats=repeats)
    return (long.cpu_s - short.cpu_s) / longer_by_s * 1e6
