"""Models from three clips, before and after 40 verdicts, beside those from all the annotations.

The rest of the training part stands for the user's archive, and its annotations give the verdicts.
"""

import csv
import io
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from birdnet import model_file
from measure import print_table
from trained import MODELS, SEEDS, TWELVE_TRIALS, Recipe, Training, Trial, eso_edge, train_once
from twelve_trials import try_model

from eso_edge_datasets.annotations import Box

_CLIPS = 3
_CLIP_S = 3
_VERDICTS = 40
# As in the command that `train` prints for finding more.
_THRESHOLD = 0.5


def print_few_examples() -> None:
    header = ["Trial", "Confirmed", "Three clips", "After the verdicts", "All the annotations"]
    print_table("AP of the student alone, and with a second opinion", header, _rows())


def _rows() -> Iterator[list[object]]:
    by_trial = []
    for trial in TWELVE_TRIALS:
        first, second = from_three_clips(trial)
        annotated = Training((trial,), SEEDS[0], Recipe.TAUGHT).models()
        by_trial.append([_average_precisions(models, trial) for models in (first, second, annotated)])
        confirmed = (first.parent / "data" / "verdicts.csv").read_text(encoding="utf-8").count(",yes")
        yield [trial.name, confirmed, *("{:.2f}, {:.2f}".format(*each) for each in by_trial[-1])]
    yield ["Mean", "", *("{:.3f}, {:.3f}".format(*each) for each in np.mean(by_trial, axis=0))]


def _average_precisions(models: Path, trial: Trial) -> list[float]:
    return [
        try_model(models, [trial], second_opinion=each)[trial].average_precision for each in (False, True)
    ]


def from_three_clips(trial: Trial) -> tuple[Path, Path]:
    """The models before and after the verdicts."""
    folder = MODELS / trial.folder_name / "three-clips"
    examples, archive, data = folder / "examples", folder / "archive", folder / "data"
    calls_by_file = _lay_out(trial, examples, archive)
    options = ["--label", trial.label, "--unlabelled", archive, *Recipe.TAUGHT.options()]
    train_once(folder / "first", examples, *options)
    if not (data / "verdicts.csv").exists():
        _review(folder / "first" / "eso", archive, data, calls_by_file)
    train_once(folder / "second", examples, data, *options)
    return folder / "first", folder / "second"


def _lay_out(trial: Trial, examples: Path, archive: Path) -> dict[str, list[Box]]:
    """Cut a clip from each of three random recordings, and copy the others. Gives the calls in those."""
    part = trial.training_part()
    recordings = part.train + part.validation
    random = np.random.default_rng(SEEDS[0])
    with_calls = [index for index, each in enumerate(recordings) if part.calls[each.name]]
    chosen = random.choice(with_calls, _CLIPS, replace=False)
    (examples / trial.label).mkdir(parents=True, exist_ok=True)
    archive.mkdir(exist_ok=True)
    calls_by_file = {}
    for index, recording in enumerate(recordings):
        calls = part.calls[recording.name]
        if index in chosen:
            _cut_clip(recording.audio, calls[0], examples / trial.label / f"{index}.wav")
        else:
            copy = shutil.copy2(recording.audio, archive / f"{index}{recording.audio.suffix}")
            calls_by_file[copy.name] = calls
    return calls_by_file


def _cut_clip(audio: Path, call: Box, clip: Path) -> None:
    samples, rate_hz = soundfile.read(audio)
    if not call.whole_clip:
        latest_start_s = len(samples) / rate_hz - _CLIP_S
        start_s = max(0, min((call.start_s + call.end_s - _CLIP_S) / 2, latest_start_s))
        samples = samples[round(start_s * rate_hz) :][: _CLIP_S * rate_hz]
    soundfile.write(clip, samples, rate_hz, "FLOAT")


def _review(bundle: Path, archive: Path, data: Path, calls_by_file: dict[str, list[Box]]) -> None:
    """A bout gets a yes if it touches a call."""
    eso_edge(
        "replay", bundle, archive, "--data-dir", data, "--teacher", model_file(), "--threshold", _THRESHOLD
    )
    bouts = list(csv.DictReader(io.StringIO(eso_edge("detections", data))))
    bouts.sort(key=lambda bout: float(bout["max_probability"]), reverse=True)
    lines = ["id,verdict"]
    for bout in bouts[:_VERDICTS]:
        start_s, end_s = float(bout["start_s"]), float(bout["end_s"])
        calls = calls_by_file[Path(bout["file"]).name]
        is_true = any(call.start_s < end_s and start_s < call.end_s for call in calls)
        lines.append(f"{bout['id']},{'yes' if is_true else 'no'}")
    (data / "verdicts.csv").write_text("\n".join(lines), encoding="utf-8")
