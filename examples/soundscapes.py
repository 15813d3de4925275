"""Make the synthetic example dataset: an invented whistle in noise, in ESO's layout.

Usage: python examples/soundscapes.py FOLDER [train validation test]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from eso_edge.core.bouts import Bout
from eso_edge.formats import write_detections
from eso_edge.formats.rows import Detection, Source

LABEL = "whistler"
BACKGROUND_LABEL = "no-whistler"
RATE_HZ = 16_000
DURATION_S = 60
CALL_BAND_HZ = (900, 1600)
SPLITS = {"train": 30, "validation": 6, "test": 10}
SLOT_S = 12


def _note(start_hz: float, end_hz: float, duration_s: float) -> np.ndarray:
    frequencies_hz = np.linspace(start_hz, end_hz, int(duration_s * RATE_HZ))
    return np.sin(2 * np.pi * np.cumsum(frequencies_hz) / RATE_HZ) * np.hanning(len(frequencies_hz))


def phrase(notes: int, start_hz: float, end_hz: float, note_s: float, pause_s: float) -> np.ndarray:
    """A note that glides from one frequency to another, repeated with pauses."""
    return np.tile(np.pad(_note(start_hz, end_hz, note_s), (0, int(pause_s * RATE_HZ))), notes)


def wind(random: np.random.Generator) -> np.ndarray:
    """A recording's length of noise that is loudest at low frequencies."""
    spectrum = np.fft.rfft(random.normal(size=DURATION_S * RATE_HZ))
    frequencies_hz = np.fft.rfftfreq(DURATION_S * RATE_HZ, 1 / RATE_HZ)
    noise = np.fft.irfft(spectrum / np.sqrt(1 + frequencies_hz / 200))
    return noise / noise.std() * 0.02


def soundscape(seed: int) -> tuple[np.ndarray, list[tuple[float, float, str]]]:
    """16-bit samples, and the start, end and label of each call and of some stretches without one."""
    random = np.random.default_rng(seed)
    audio = wind(random)
    boxes = []
    for slot, has_call in enumerate(random.permutation([True, True, True, False, False])):
        start_s = slot * SLOT_S + random.uniform(2, 5)
        pitch = random.uniform(0.95, 1.05)
        if has_call:
            sound = phrase(random.integers(7, 10), 1000 * pitch, 1500 * pitch, note_s=0.35, pause_s=0.15)
            boxes.append((start_s, start_s + len(sound) / RATE_HZ, LABEL))
        else:  # Another animal, lower or higher, that the model must learn to ignore.
            end_hz = random.choice([400, 3000]) * pitch
            sound = phrase(10, end_hz * 1.2, end_hz, note_s=0.2, pause_s=0.2)
            boxes.append((slot * SLOT_S, (slot + 1) * SLOT_S - 1, BACKGROUND_LABEL))
        first = int(start_s * RATE_HZ)
        audio[first : first + len(sound)] += sound * random.uniform(0.015, 0.08)
    return np.round(audio * 32767).astype(np.int16), boxes


def write_dataset(folder: Path, splits: Sequence[str] = ("test",)) -> None:
    for part in ("Audio", "Annotations", "DataFiles"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for split in splits:
        split_number = list(SPLITS).index(split)
        names = [f"{split}_{number + 1:02}" for number in range(SPLITS[split])]
        for number, name in enumerate(names):
            samples, boxes = soundscape(seed=100 * split_number + number)
            soundfile.write(folder / "Audio" / f"{name}.wav", samples, RATE_HZ)
            calls = [
                Detection(
                    Bout(start, end, windows=1, max_probability=1, mean_probability=1),
                    label=label,
                    model="",
                    band_hz=CALL_BAND_HZ,
                )
                for start, end, label in boxes
            ]
            with (folder / "Annotations" / f"{name}.svl").open("w", encoding="utf-8") as file:
                write_detections(file, "svl", [(Source(name, DURATION_S, RATE_HZ), calls)])
        (folder / "DataFiles" / f"{split}.txt").write_text(
            "".join(f"{name}\n" for name in names), encoding="utf-8"
        )


if __name__ == "__main__":
    write_dataset(Path(sys.argv[1]), sys.argv[2:] or ["test"])
