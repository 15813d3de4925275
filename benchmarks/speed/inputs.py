"""Models and recordings for the speed benchmarks, made from the reference data beside the checkout."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from measure import ESO_EDGE
from scipy.signal import resample_poly

from eso_edge import Detector
from eso_edge.bundle.folder import read_manifest

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"
SCRATCH = CHECKOUT / "build" / "speed"
DATASET = SHARED / "boobook"
SHAPES = ("gibbon-shape", "thyolo-shape", "whydah-shape")
MAX_POSITIVE_SHARE_IN_THE_FIELD = 0.05

if not DATASET.is_dir():
    sys.exit(f"{SHARED}: the speed benchmarks need the reference runs and recordings there")


@cache
def models(run: str) -> Path:
    folder = SCRATCH / "models" / run
    subprocess.run(
        [ESO_EDGE, "export", SHARED / "runs" / run, "-o", folder], check=True, stdout=subprocess.DEVNULL
    )
    return folder


def model_rate_hz(run: str) -> int:
    return read_manifest(models(run) / "eso").features.rate_hz


@cache
def real_audio(rate_hz: int) -> np.ndarray:
    """All 27 recordings end to end, as 16-bit samples."""
    recordings = [soundfile.read(path, dtype="float32") for path in sorted(DATASET.glob("Audio/*.wav"))]
    parts = [resample_poly(samples, rate_hz, source_hz) for samples, source_hz in recordings]
    return np.concatenate([np.round(np.clip(part * 0.9, -1, 1) * 32767).astype(np.int16) for part in parts])


def field_audio(run: str, rate_hz: int) -> np.ndarray:
    """As many of the recordings as leave at most 5 % of windows positive for the run's ESO model."""
    detector = Detector(models(run) / "eso")
    recordings = np.split(real_audio(rate_hz), len(list(DATASET.glob("Audio/*.wav"))))

    def positive_share(samples: np.ndarray) -> float:
        return np.mean(detector.detect(samples, rate_hz).probabilities > detector.manifest.rules.threshold)

    quietest_first = sorted(range(len(recordings)), key=lambda index: positive_share(recordings[index]))
    for count in range(len(recordings), 0, -1):
        samples = np.concatenate([recordings[index] for index in sorted(quietest_first[:count])])
        if positive_share(samples) <= MAX_POSITIVE_SHARE_IN_THE_FIELD:
            return samples
    sys.exit(f"{run}: even the quietest recording has too many positive windows")


def recording(rate_hz: int, duration_s: int, suffix: str = "wav", field_of: str = "") -> Path:
    """Real audio, repeated to this length, in ESO's dataset layout. It is kept for the next run.

    It is all the recordings, or the field audio of the run `field_of`.
    """
    path = SCRATCH / "Audio" / f"{field_of or 'all'}_{rate_hz}hz_{duration_s}s.{suffix}"
    if path.exists():
        return path
    samples = field_audio(field_of, rate_hz) if field_of else real_audio(rate_hz)
    seconds = samples.reshape(-1, rate_hz)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_stem("partial")
    with soundfile.SoundFile(partial, "w", rate_hz, 1) as file:
        for second in range(duration_s):
            file.write(seconds[second % len(seconds)])
    return partial.rename(path)
