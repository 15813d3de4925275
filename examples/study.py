"""Make the tutorial's synthetic study: three clips, annotated recordings, and an archive from four sites.

Usage: python examples/study.py FOLDER
"""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from soundscapes import CALL_BAND_HZ, LABEL, RATE_HZ, phrase, wind

SLOT_S = 10
ANNOTATED_RECORDINGS = {"train": 8, "test": 10}
MORNINGS = 6
EXAMPLE_CLIPS = 3
CLIP_S = 3

# Each recording has six slots, and these are the animals that fill them.
ANNOTATED_ANIMALS = [LABEL, LABEL, LABEL, LABEL, "dove", "wren"]
ANIMALS_BY_SITE = {
    "ridge": [LABEL, LABEL, LABEL, "dove", "wren", "wren"],
    "creek": [LABEL, "dove", "dove", "dove", "wren", "wren"],
    "pond": [LABEL, LABEL, "frog", "frog", "dove", "wren"],
    "gully": ["frog", "frog", "frog", "dove", "dove", "wren"],
}

SITES_CSV = """\
site,latitude,longitude,timezone
ridge,-27.432,152.969,Australia/Brisbane
creek,-27.401,152.941,Australia/Brisbane
pond,-27.418,152.925,Australia/Brisbane
gully,-27.388,152.993,Australia/Brisbane
"""

RECORDER_YAML = """\
model: models-2/eso
data_dir: card
source: {command: [cat, recordings/pond/20250501_060000.wav], rate: 16000}
"""


@dataclass(frozen=True)
class Call:
    """When the whistler calls in a recording."""

    start_s: float
    end_s: float


def _sound_of(animal: str, pitch: float) -> np.ndarray:
    if animal == LABEL:
        return phrase(3, 1000 * pitch, 1500 * pitch, note_s=0.35, pause_s=0.15)
    if animal == "frog":
        # It has the whistler's notes with a falling croak after each, and is in no annotated recording.
        croaks = phrase(3, 1400 * pitch, 1100 * pitch, note_s=0.125, pause_s=0.375)
        return _sound_of(LABEL, pitch) + np.roll(croaks, int(0.36 * RATE_HZ))
    if animal == "dove":
        return phrase(4, 480 * pitch, 400 * pitch, note_s=0.3, pause_s=0.2)
    return phrase(10, 3600 * pitch, 3000 * pitch, note_s=0.1, pause_s=0.1)


def write_recording(path: Path, animals: list[str], random: np.random.Generator) -> list[Call]:
    """Write a minute in which these animals call in a random order, and give the whistler's calls."""
    audio = wind(random)
    calls = []
    for slot, animal in enumerate(random.permutation(animals)):
        sound = _sound_of(animal, pitch=random.uniform(0.95, 1.05))
        start_s = slot * SLOT_S + random.uniform(2, 6)
        first = int(start_s * RATE_HZ)
        audio[first : first + len(sound)] += sound * random.uniform(0.015, 0.06)
        if animal == LABEL:
            calls.append(Call(start_s, start_s + len(sound) / RATE_HZ))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, RATE_HZ)
    return calls


def write_raven_table(path: Path, calls: list[Call]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t")
        table.writerow(
            ["Selection", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)", "Species"]
        )
        for number, call in enumerate(calls, start=1):
            table.writerow([number, f"{call.start_s:.2f}", f"{call.end_s:.2f}", *CALL_BAND_HZ, LABEL])


def write_annotated(folder: Path, random: np.random.Generator) -> None:
    for part, count in ANNOTATED_RECORDINGS.items():
        for number in range(1, count + 1):
            path = folder / part / f"{part}{number:02}.wav"
            calls = write_recording(path, ANNOTATED_ANIMALS, random)
            write_raven_table(path.with_suffix(".Table.1.selections.txt"), calls)


def write_archive(folder: Path, answers_path: Path, random: np.random.Generator) -> None:
    """A minute from each site and morning. The true calls go to `answers_path`, for fill_verdicts.py."""
    with answers_path.open("w", encoding="utf-8", newline="") as file:
        answers = csv.writer(file)
        answers.writerow(["site", "name", "start_s", "end_s"])
        for site, animals in ANIMALS_BY_SITE.items():
            for day in range(1, MORNINGS + 1):
                name = f"202505{day:02}_060000.wav"
                for call in write_recording(folder / site / name, animals, random):
                    answers.writerow([site, name, f"{call.start_s:.2f}", f"{call.end_s:.2f}"])


def write_clips(folder: Path, random: np.random.Generator) -> None:
    """Short clips with one call each."""
    folder.mkdir(parents=True)
    for number in range(1, EXAMPLE_CLIPS + 1):
        audio = wind(random)[: CLIP_S * RATE_HZ]
        sound = _sound_of(LABEL, pitch=random.uniform(0.95, 1.05))
        first = (len(audio) - len(sound)) // 2
        audio[first : first + len(sound)] += sound * random.uniform(0.015, 0.06)
        soundfile.write(folder / f"clip{number}.wav", audio, RATE_HZ)


def write_study(folder: Path) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists already; delete it, or name another folder")
    random = np.random.default_rng(0)
    write_annotated(folder / "annotated", random)
    write_archive(folder / "recordings", folder / "answers.csv", random)
    write_clips(folder / "clips" / LABEL, random)
    (folder / "sites.csv").write_text(SITES_CSV, encoding="utf-8")
    (folder / "recorder.yaml").write_text(RECORDER_YAML, encoding="utf-8")
    minutes = round(sum(soundfile.info(path).duration for path in folder.rglob("*.wav")) / 60)
    print(f"wrote {minutes} minutes of synthetic audio to {folder}")


if __name__ == "__main__":
    write_study(Path(sys.argv[1]))
