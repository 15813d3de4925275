"""The trained models and BirdNET on three test parts, counted as `eso-edge evaluate` counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import birdnet
import numpy as np
from measure import print_table
from trained import SEEDS, THREE_SETS, WARBLER, Training, Trial, with_range

from eso_edge import Detector
from eso_edge.core.calls import Call
from eso_edge.core.settings import BoutRules
from eso_edge.scorer import Scorer
from eso_edge.spans import spans_of
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.call_matching import CallCounts, match_calls
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.counting import Counts, ScoringRules, default_overlap, judge
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset
from eso_edge_datasets.windows import LabelledScores, auc, average_precision, clip_scores, window_scores

_BIRDNET_RULES = BoutRules(threshold=birdnet.THRESHOLD, min_windows=1)


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How one model did on one test part."""

    auc: float
    average_precision: float
    counts: Counts


def print_accuracy() -> None:
    header = ["Set", "Model", "Window AUC", "Average precision", "F1", "Calls found", "False alarms"]
    print_table("Accuracy on the test parts", header, _rows())


def print_single_calls() -> None:
    rows = []
    for seed in SEEDS:
        detector = Detector(Training((WARBLER,), seed).models() / "eso")
        dataset = WARBLER.test_part()
        boxes = find_calls(dataset, WARBLER.label, DatasetOptions()).by_recording
        counts = CallCounts.total(
            match_calls(_times_s(detector.detect_file(each.audio).calls), _times_s(boxes[each.name]))
            for each in dataset.recordings
        )
        rows.append([seed, *counts, f"{100 * counts.f1:.0f}"])
    print_table("The warbler's single songs", ["Seed", "Calls", "Boxes", "Matched", "F1"], rows)


def _times_s(calls: Sequence[Call | Box]) -> np.ndarray:
    return np.array([(call.start_s, call.end_s) for call in calls]).reshape(-1, 2)


def _rows() -> Iterator[list[object]]:
    for trial in THREE_SETS:
        for kind in ("baseline", "eso"):
            by_seed = [_test_bundle(trial, Training((trial,), seed).models() / kind) for seed in SEEDS]
            yield [trial.name, f"`{kind}`", *_cells(by_seed)]
        yield [trial.name, "BirdNET 2.4", *_cells([_test_birdnet(trial)])]


def _cells(by_seed: Sequence[Figures]) -> list[str]:
    calls_found = with_range([figures.counts.calls_found for figures in by_seed], ".0f")
    return [
        with_range([figures.auc for figures in by_seed], ".3f"),
        with_range([figures.average_precision for figures in by_seed], ".2f"),
        with_range([100 * (figures.counts.f1 or 0) for figures in by_seed], ".0f"),
        f"{calls_found} of {by_seed[0].counts.calls}",
        with_range([figures.counts.fp for figures in by_seed], ".0f"),
    ]


def _test_bundle(trial: Trial, bundle: Path) -> Figures:
    detector = Detector(bundle)
    scorer = Scorer([detector])
    dataset = trial.test_part()
    probabilities = [scorer.score_file(recording.audio).probabilities[0] for recording in dataset.recordings]
    manifest = detector.manifest
    return _figures(dataset, trial.label, probabilities, manifest.features.window_s, manifest.rules)


def _test_birdnet(trial: Trial) -> Figures:
    dataset = trial.test_part()
    windows = birdnet.on_dataset(trial.folder)
    probabilities = [windows[each.audio].confidences(trial.birdnet_species) for each in dataset.recordings]
    return _figures(dataset, trial.label, probabilities, birdnet.WINDOW_S, _BIRDNET_RULES)


def _figures(
    dataset: Dataset, label: str, by_recording: Sequence[np.ndarray], window_s: int, bouts: BoutRules
) -> Figures:
    calls_by_name = find_calls(dataset, label, DatasetOptions()).by_recording
    rules = ScoringRules(bouts, window_s, default_overlap(window_s))
    scores = []
    counts = []
    for recording, probabilities in zip(dataset.recordings, by_recording, strict=True):
        calls = spans_of(calls_by_name[recording.name])
        if any(box.whole_clip for box in recording.boxes):
            scores.append(clip_scores(probabilities, has_call=len(calls) > 0))
        else:
            scores.append(window_scores(probabilities, window_s, calls))
        counts.append(judge(probabilities, len(probabilities) - 1 + window_s, calls, rules).counts)
    joined = LabelledScores.join(scores)
    return Figures(auc=auc(joined), average_precision=average_precision(joined), counts=Counts.total(counts))
