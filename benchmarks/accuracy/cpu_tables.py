"""What the trained models cost to run, beside their baselines, BirdNET and the `eso` package."""

import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from birdnet import PEER_BIRDNET
from inputs import CHECKOUT, SHARED, real_audio, recording
from measure import ESO_EDGE, measure, print_table
from trained import BOOBOOK, SEEDS, TWELVE_TRIALS, WARBLER, Training, with_range

from eso_edge import Detector
from eso_edge.scorer import Scorer

_RECORDER_RATE_HZ = 48_000
_DETECTED_S = 120
_REPEATS = 3


def print_cpu_times(birdnet_python: Path) -> None:
    header = ["Trial", "`baseline`", "`eso`", "`eso` as a share of `baseline`", "`eso`, from a WAV file"]
    print_table("CPU µs a second of 48 kHz audio, for every window", header, _detection_rows())
    with TemporaryDirectory() as scratch:
        birdnet = [birdnet_python, PEER_BIRDNET, 3, Path(scratch, "out.npz"), BOOBOOK.birdnet_species]
        print(f"\nBirdNET 2.4, with a window every 3 s: {_process_us(birdnet, 600, repeats=2):,.0f}")


def print_replay_speed(eso_python: Path) -> None:
    peer_eso = CHECKOUT / "benchmarks" / "speed" / "peer_eso.py"
    package_us = _process_us([eso_python, peer_eso, SHARED / "runs" / "gibbon-shape", "eso"], 900, repeats=2)
    commands = [[ESO_EDGE, "replay", Training(BOOBOOK, seed).models() / "eso", "--jobs", 1] for seed in SEEDS]
    replay_us = [_process_us(command, 3600, repeats=3) for command in commands]
    header = ["`replay`, trained boobook model", "`eso` package, gibbon-shape", "Times as fast"]
    row = [with_range(replay_us, ".0f"), f"{package_us:,.0f}", f"{package_us / median(replay_us):.0f}"]
    print_table("CPU µs a second of 48 kHz WAV, decoding included", header, [row])


def _detection_rows() -> Iterator[list[object]]:
    samples = real_audio(_RECORDER_RATE_HZ)[: _DETECTED_S * _RECORDER_RATE_HZ]
    wav = recording(_RECORDER_RATE_HZ, _DETECTED_S)
    for trial in (*TWELVE_TRIALS, WARBLER, BOOBOOK):
        folders = [Training(trial, seed).models() for seed in SEEDS]
        baselines = [Detector(folder / "baseline") for folder in folders]
        detectors = [Detector(folder / "eso") for folder in folders]
        baseline_us = median(_us(each.detect, samples, _RECORDER_RATE_HZ) for each in baselines)
        eso_us = median(_us(each.detect, samples, _RECORDER_RATE_HZ) for each in detectors)
        from_wav_us = [_us(Scorer([each]).score_file, wav) for each in detectors]
        yield [
            trial.name,
            f"{baseline_us:.0f}",
            f"{eso_us:.0f}",
            f"{eso_us / baseline_us:.2f}",
            with_range(from_wav_us, ".0f"),
        ]


def _us(job: Callable[..., object], *arguments: object) -> float:
    """The least CPU time for each second of audio."""
    times_s = timeit.repeat(lambda: job(*arguments), timer=time.process_time, number=1, repeat=_REPEATS)
    return min(times_s) / _DETECTED_S * 1e6


def _process_us(command: Sequence[object], longer_by_s: int, repeats: int) -> float:
    """A whole process's time without its start-up, which is taken to be that for a minute of audio."""
    short = measure(*command, recording(_RECORDER_RATE_HZ, 60), repeats=repeats)
    long = measure(*command, recording(_RECORDER_RATE_HZ, 60 + longer_by_s), repeats=repeats)
    return (long.cpu_s - short.cpu_s) / longer_by_s * 1e6
