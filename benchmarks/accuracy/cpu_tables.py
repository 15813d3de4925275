"""What the trained models cost to run, beside BirdNET. All are timed in turns, on one thread."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from birdnet import PEER_BIRDNET, WINDOW_S, model_file
from inputs import recording
from measure import ESO_EDGE, measure, print_table
from replay import DECODING_ALONE, Job, us_per_second, with_ratio
from scipy.signal import resample_poly
from trained import BOOBOOK, EIGHT_BIRDS, SCRATCH, SEEDS, TEN_BIRDS, TWELVE_TRIALS, Recipe, Training
from twelve_trials import unfamiliar_files

from eso_edge import Detectors
from eso_edge.scorer import Scorer

_RECORDER_RATE_HZ = 48_000
_ROUNDS = 3
# The teacher is slow, so it is timed on a part of the audio, from all over it.
_LONGEST_S = 1200


@dataclass(frozen=True)
class _Timing:
    """What one bundle took for one recording."""

    us: float
    """CPU time for each second of audio."""
    share_passed: float


def print_cpu_times() -> None:
    wav = _unfamiliar_wav()
    header = ["Trial", "`baseline`", "`eso`", "Times as fast as BirdNET"]
    print_table("CPU µs for a second of unfamiliar audio as 48 kHz WAV", header, _alone_rows(wav))

    header = ["Audio", "Trials", "Alone", "With the teacher", "Share passed", "Times as fast as BirdNET"]
    rows = [
        ["Unfamiliar", *_second_opinion_cells(TWELVE_TRIALS, wav)],
        ["`nips4b`", *_second_opinion_cells(EIGHT_BIRDS, _nips4b_wav())],
    ]
    print_table("The same for taught models: the median of the trials, and their range", header, rows)
    print(f"\nBirdNET 2.4, with a window every {WINDOW_S} s: {_birdnet_us():,.0f}")


def print_compressed_times() -> None:
    trainings = [Training(trials, SEEDS[0]) for trials in ((BOOBOOK,), EIGHT_BIRDS[:1], TEN_BIRDS)]
    commands = [[ESO_EDGE, "replay", each.models() / "eso", "--jobs", 1] for each in trainings]
    rows = []
    for suffix in ("flac", "mp3"):
        jobs = [
            Job(command, _RECORDER_RATE_HZ, suffix, extra_s=1800) for command in (DECODING_ALONE, *commands)
        ]
        decoding_us, *ours_us = us_per_second(*jobs)
        rows.append(
            [suffix.upper(), f"{decoding_us:.0f}", *(with_ratio(us, us / decoding_us) for us in ours_us)]
        )
    header = ["Format", "Decoding alone", *(each.name for each in trainings)]
    print_table("CPU µs for a second of 48 kHz audio, over 30 minutes", header, rows)


def _alone_rows(wav: Path) -> Iterator[list[object]]:
    groups = [*((trial,) for trial in TWELVE_TRIALS), EIGHT_BIRDS, TEN_BIRDS]
    trainings = [Training(trials, SEEDS[0]) for trials in groups]
    baselines = _time([Detectors(each.models() / "baseline") for each in trainings], wav)
    timings = _time([Detectors(each.models() / "eso") for each in trainings], wav)
    for training, baseline, eso in zip(trainings, baselines, timings, strict=True):
        yield [training.name, f"{baseline.us:.0f}", f"{eso.us:.0f}", f"{_birdnet_us() / eso.us:.0f}"]
    usual_us = median(each.us for each in timings[: len(TWELVE_TRIALS)])
    yield ["The median of the twelve", "", f"{usual_us:.0f}", f"{_birdnet_us() / usual_us:.0f}"]


def _second_opinion_cells(trials: Sequence[object], wav: Path) -> list[object]:
    bundles = [Training((trial,), SEEDS[0], Recipe.TAUGHT).models() / "eso" for trial in trials]
    alone_us = median(each.us for each in _time([Detectors(bundle) for bundle in bundles], wav))
    timings = _time([Detectors(bundle, teacher=model_file()) for bundle in bundles], wav, rounds=1)
    joint_us = [each.us for each in timings]
    shares = [each.share_passed for each in timings]
    return [
        len(trials),
        f"{alone_us:.0f}",
        f"{median(joint_us):,.0f} ({min(joint_us):,.0f}–{max(joint_us):,.0f})",
        f"{median(shares):.1%} ({min(shares):.1%}–{max(shares):.1%})",
        f"{_birdnet_us() / alone_us:.0f}, {_birdnet_us() / median(joint_us):.1f}",
    ]


def _time(bundles: Sequence[Detectors], wav: Path, rounds: int = _ROUNDS) -> list[_Timing]:
    """The quickest round of each. Scoring is that of `replay`, with decoding and without start-up."""
    duration_s = soundfile.info(wav).duration

    def once(detectors: Detectors) -> _Timing:
        began_s = time.process_time()
        scores = Scorer(list(detectors.values()), bouts_only=True).score_file(wav)
        return _Timing((time.process_time() - began_s) / duration_s * 1e6, scores.passed_s / duration_s)

    by_round = [[once(detectors) for detectors in bundles] for _ in range(rounds)]
    return [min(timings, key=lambda each: each.us) for timings in zip(*by_round, strict=True)]


@cache
def _birdnet_us() -> float:
    """A whole process's time without its start-up, which is taken to be that for a minute of audio."""
    longer_by_s = 600
    with TemporaryDirectory() as scratch:
        command = [*PEER_BIRDNET, WINDOW_S, Path(scratch, "out.npz"), BOOBOOK.birdnet_species]
        short = measure(*command, recording(_RECORDER_RATE_HZ, 60), repeats=_ROUNDS)
        long = measure(*command, recording(_RECORDER_RATE_HZ, 60 + longer_by_s), repeats=_ROUNDS)
    return (long.cpu_s - short.cpu_s) / longer_by_s * 1e6


def _unfamiliar_wav() -> Path:
    return _as_one_wav("unfamiliar", unfamiliar_files())


def _nips4b_wav() -> Path:
    return _as_one_wav("nips4b", [each.audio for each in EIGHT_BIRDS[0].test_part().recordings])


def _as_one_wav(name: str, paths: Sequence[Path]) -> Path:
    """Up to 30 s of each recording in random order, until it is long enough. It is kept for the next run."""
    wav = SCRATCH / f"{name}.wav"
    if wav.exists():
        return wav
    partial = wav.with_stem("partial")
    with soundfile.SoundFile(partial, "w", _RECORDER_RATE_HZ, 1) as file:
        for index in np.random.default_rng(0).permutation(len(paths)):
            channels, rate_hz = soundfile.read(paths[index], dtype="float32", always_2d=True)
            samples = resample_poly(channels[: 30 * rate_hz].mean(axis=1), _RECORDER_RATE_HZ, rate_hz)
            file.write(np.clip(samples, -1, 1))
            if file.frames >= _LONGEST_S * _RECORDER_RATE_HZ:
                break
    return partial.rename(wav)
