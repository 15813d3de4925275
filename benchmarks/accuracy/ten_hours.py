"""The time and memory of a training on ten annotated hours, and on a hundred unlabelled ones."""

import wave
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from measure import ESO_EDGE, measure, print_table
from scipy.signal import resample_poly
from trained import BOOBOOK, SCRATCH

from eso_edge.bundle.folder import read_manifest
from eso_edge_datasets.loading import load_training_set
from eso_edge_datasets.options import DatasetOptions

_HOURS = 10
_RATE_HZ = 48_000
_PARTS_PER_HOUR = 120


def print_ten_hours() -> None:
    header = ["CPU s", "Peak MB", "Learned from"]
    print_table("Training on ten hours of 48 kHz WAV", header, _rows(_dataset()))


def print_hundred_unlabelled_hours() -> None:
    models = SCRATCH / "models" / "hundred-hours"
    command = [ESO_EDGE, "train", BOOBOOK.folder, "--label", BOOBOOK.label, "-o", models, "--overwrite"]
    with TemporaryDirectory() as archive:
        # Noise at 8 kHz and 8 bits keeps the archive to 3 GB.
        random = np.random.default_rng(0)
        for hour in range(100):
            with wave.open(f"{archive}/{hour}.wav", "wb") as file:
                file.setparams((1, 1, 8000, 0, "NONE", ""))
                file.writeframes(random.bytes(3600 * 8000))
        cost = measure(*command, "--unlabelled", archive)
    print_table(
        "The boobook, with 100 unlabelled hours",
        ["CPU s", "Peak MB"],
        [[f"{cost.cpu_s:.0f}", f"{cost.peak_mb:,.0f}"]],
    )


def _rows(dataset: Path) -> Iterator[list[object]]:
    models = SCRATCH / "models" / "ten-hours"
    command = [ESO_EDGE, "train", dataset, "--label", BOOBOOK.label, "-o", models, "--overwrite"]
    cost = measure(*command)
    learned_from = read_manifest(models / "eso").training.trained_on.describe()
    yield [f"{cost.cpu_s:.0f}", f"{cost.peak_mb:,.0f}", learned_from]


def _dataset() -> Path:
    """The boobook's training recordings, over and over. They take 3.5 GB, and are kept for the next run."""
    folder = SCRATCH / "ten-hours"
    if folder.exists():
        return folder
    data = load_training_set([BOOBOOK.folder], [BOOBOOK.label], DatasetOptions())
    parts = []
    for recording in data.train + data.validation:
        samples, rate_hz = soundfile.read(recording.audio, dtype="float32")
        parts.append((np.clip(resample_poly(samples, _RATE_HZ, rate_hz), -1, 1), data.calls[recording.name]))

    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    for hour in range(_HOURS):
        rows = ["Begin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies"]
        with soundfile.SoundFile(partial / f"hour{hour}.wav", "w", _RATE_HZ, 1) as file:
            for samples, calls in islice(cycle(parts), _PARTS_PER_HOUR):
                offset_s = file.frames / _RATE_HZ
                for call in calls:
                    cells = [offset_s + call.start_s, offset_s + call.end_s, *call.band_hz, BOOBOOK.label]
                    rows.append("\t".join(map(str, cells)))
                file.write(samples)
        (partial / f"hour{hour}.Table.1.selections.txt").write_text("\n".join(rows), encoding="utf-8")
    return partial.rename(folder)
