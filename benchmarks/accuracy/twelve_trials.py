"""The twelve trials: what each detector finds in the test clips, and how often it fires at unfamiliar sound.

A clip's score is its highest. A false alarm is a slot of 3 s in the unfamiliar audio with a score above the
threshold, so that models with other windows can be compared.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from statistics import mean, median

import birdnet
import numpy as np
import soundfile
from inputs import SHARED
from measure import print_table
from trained import EIGHT_BIRDS, SEEDS, TWELVE_TRIALS, Recipe, Training, Trial

from eso_edge import Detectors
from eso_edge.core.settings import DEFAULT_THRESHOLD
from eso_edge.scorer import Scorer, Scores
from eso_edge.spans import spans_of
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.windows import NEGATIVE, POSITIVE, LabelledScores, average_precision, label_windows

_UNFAMILIAR = SHARED / "trials" / "unfamiliar"
_SLOT_S = 3
_ALLOWED_AN_HOUR = 10


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How one detector did in one trial."""

    average_precision: float
    found_at_ten: float
    found: float
    false_alarms_an_hour: float


_HEADER = ["Detector", "AP", "Found at ten", "Found", "False alarms an hour"]


def print_twelve_trials() -> None:
    """A row is the mean of its seeds, each of which is a mean of the trials, or for false alarms a median."""
    known = [trial for trial in TWELVE_TRIALS if trial.birdnet_species]
    by_detector = {
        "`train`": _each_alone(TWELVE_TRIALS, Recipe.PLAIN),
        "`--unlabelled`": _each_alone(TWELVE_TRIALS, Recipe.UNLABELLED),
        "Taught": _each_alone(TWELVE_TRIALS, Recipe.TAUGHT),
        "Second opinion": _each_alone(TWELVE_TRIALS, Recipe.TAUGHT, second_opinion=True),
        "The rival": [{trial: _rival(trial) for trial in TWELVE_TRIALS}],
        "BirdNET 2.4": [{trial: _off_the_shelf(trial) for trial in known}],
    }
    rows = ([name, *_summary(by_seed)] for name, by_seed in by_detector.items())
    print_table("The twelve trials, with each seed's figure in brackets", _HEADER, rows)
    title = "AP, found at ten; found, false alarms an hour"
    print_table(title, ["Trial", "Test clips with it", *by_detector], _trial_rows(list(by_detector.values())))


def print_eight_birds() -> None:
    together = [try_model(Training(EIGHT_BIRDS, seed).models(), EIGHT_BIRDS) for seed in SEEDS]
    rows = [
        ["One bundle", *_summary(together)],
        ["Eight bundles", *_summary(_each_alone(EIGHT_BIRDS, Recipe.PLAIN))],
    ]
    print_table("The eight birds, with each seed's figure in brackets", _HEADER, rows)


def _summary(by_seed: Sequence[dict[Trial, Figures]]) -> list[str]:
    def cell(field: str, of_trials: Callable[[list[float]], float], style: str) -> str:
        values = [of_trials([getattr(figures, field) for figures in seed.values()]) for seed in by_seed]
        each = ", ".join(format(value, style) for value in values)
        return f"{mean(values):{style}} ({each})" if len(values) > 1 else each

    shares = [cell(field, mean, ".3f") for field in ("average_precision", "found_at_ten", "found")]
    return [*shares, cell("false_alarms_an_hour", median, ".1f")]


def _trial_rows(detectors: Sequence[Sequence[dict[Trial, Figures]]]) -> Iterator[list[object]]:
    for trial in TWELVE_TRIALS:
        row: list[object] = [trial.name, _test_clips(trial)[1].sum()]
        for by_seed in detectors:
            values = [list(vars(seed[trial]).values()) for seed in by_seed if trial in seed]
            row.append("{:.2f}, {:.2f}; {:.2f}, {:.0f}".format(*np.mean(values, axis=0)) if values else "")
        yield row


def _figures(trial: Trial, clips: np.ndarray, slots: np.ndarray, threshold: float) -> Figures:
    has_call = _test_clips(trial)[1]
    hours = _unfamiliar_hours()
    threshold_for_ten = np.sort(slots)[::-1][int(_ALLOWED_AN_HOUR * hours)]
    return Figures(
        average_precision=average_precision(LabelledScores(clips[has_call], clips[~has_call])),
        found_at_ten=float(np.mean(clips[has_call] > threshold_for_ten)),
        found=float(np.mean(clips[has_call] > threshold)),
        false_alarms_an_hour=float(np.sum(slots > threshold) / hours),
    )


@cache
def _test_clips(trial: Trial) -> tuple[list[Path], np.ndarray]:
    """The clips, and whether each holds the species."""
    dataset = trial.test_part()
    calls = find_calls(dataset, trial.label, DatasetOptions()).by_recording
    has_call = np.array([bool(calls[recording.name]) for recording in dataset.recordings])
    return [recording.audio for recording in dataset.recordings], has_call


def unfamiliar_files() -> list[Path]:
    return sorted(_UNFAMILIAR.rglob("*.ogg"))


@cache
def _unfamiliar_hours() -> float:
    return sum(soundfile.info(path).duration for path in unfamiliar_files()) / 3600


def _each_alone(
    trials: Sequence[Trial], recipe: Recipe, *, second_opinion: bool = False
) -> list[dict[Trial, Figures]]:
    """For each seed, with a bundle for each trial."""
    by_seed = []
    for seed in SEEDS:
        figures = {}
        for trial in trials:
            models = Training((trial,), seed, recipe).models()
            figures |= try_model(models, [trial], second_opinion=second_opinion)
        by_seed.append(figures)
    return by_seed


def try_model(models: Path, trials: Sequence[Trial], *, second_opinion: bool = False) -> dict[Trial, Figures]:
    """For trials that share their test clips. The figures are kept beside the model, for the next run."""
    kept = models / ("figures-with-teacher.json" if second_opinion else "figures.json")
    if not kept.exists():
        detectors = Detectors(models / "eso", teacher=birdnet.model_file() if second_opinion else None)
        scorer = Scorer([detectors[trial.label] for trial in trials])
        of_clips = [scorer.score_file(path) for path in _test_clips(trials[0])[0]]
        of_unfamiliar = [scorer.score_file(path) for path in unfamiliar_files()]
        figures = []
        for index, trial in enumerate(trials):
            clips = np.array([scores.probabilities[index].max(initial=0) for scores in of_clips])
            slots = np.concatenate([_slots(scores, index) for scores in of_unfamiliar])
            figures.append(asdict(_figures(trial, clips, slots, DEFAULT_THRESHOLD)))
        kept.write_text(json.dumps(figures), encoding="utf-8")
    figures = json.loads(kept.read_text(encoding="utf-8"))
    return {trial: Figures(**each) for trial, each in zip(trials, figures, strict=True)}


def _slots(scores: Scores, index: int) -> np.ndarray:
    by_second = scores.probabilities[index]
    return np.maximum.reduceat(by_second, np.arange(0, len(by_second), _SLOT_S))


def _off_the_shelf(trial: Trial) -> Figures:
    return _on_birdnet(trial, lambda each: each.confidences(trial.birdnet_species), birdnet.THRESHOLD)


def _rival(trial: Trial) -> Figures:
    part = trial.training_part()
    windows_by_path = birdnet.on_dataset(trial.folder)
    embeddings = []
    labels = []
    for recording in part.train + part.validation:
        embeddings.append(windows_by_path[recording.audio].embeddings)
        calls = spans_of(part.calls[recording.name])
        labels.append(label_windows(np.arange(len(embeddings[-1])), birdnet.WINDOW_S, calls))
    embeddings = np.concatenate(embeddings)
    labels = np.concatenate(labels)
    rival = birdnet.fit_rival(embeddings[labels == POSITIVE], embeddings[labels == NEGATIVE])
    return _on_birdnet(trial, rival.probabilities, birdnet.RIVAL_THRESHOLD)


def _on_birdnet(
    trial: Trial, score: Callable[[birdnet.BirdnetWindows], np.ndarray], threshold: float
) -> Figures:
    """Clips get a window every second, as ours do. The unfamiliar audio gets one for each slot."""
    windows_by_path = birdnet.on_dataset(trial.folder)
    clips = np.array([score(windows_by_path[path]).max() for path in _test_clips(trial)[0]])
    unfamiliar = birdnet.run_birdnet(unfamiliar_files(), step_s=_SLOT_S)
    return _figures(trial, clips, np.concatenate([score(windows) for windows in unfamiliar]), threshold)
