"""The seeded recordings that `tests/data/references.npz` has the `eso` package's probabilities for."""

import sys
from pathlib import Path

import numpy as np
import soundfile

RATES_HZ = (16_000, 44_100)
DURATION_S = 40


def reference_recording(rate_hz):
    """Whistles that swell out of noise, so that probabilities cover the range in which errors show."""
    times_s = np.arange(DURATION_S * rate_hz) / rate_hz
    in_note_s = times_s % 0.5
    sweep = np.sin(2 * np.pi * (1000 + 500 / 0.7 * in_note_s) * in_note_s)
    notes = sweep * np.sin(np.pi * np.minimum(in_note_s / 0.35, 1)) ** 2
    # The legacy generator's numbers are frozen across numpy releases.
    noise = np.random.RandomState(7).normal(size=len(times_s))
    audio = 0.01 * noise + notes * np.geomspace(0.0005, 0.005, len(times_s)) + 0.01
    return np.round(audio * 32767).astype(np.int16)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for rate_hz in RATES_HZ:
        soundfile.write(folder / f"{rate_hz}.wav", reference_recording(rate_hz), rate_hz)
