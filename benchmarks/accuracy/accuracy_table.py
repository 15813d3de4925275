"""The trained models and BirdNET on the test parts, counted as `eso-edge evaluate` counts."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measure import print_table
from trained import KINDS, SEEDS, SETS, ReferenceSet, with_range

from eso_edge import Detector
from eso_edge.core.settings import BoutRules
from eso_edge.scorer import Scorer
from eso_edge.spans import spans_of
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.counting import Counts, ScoringRules, default_overlap, judge
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset
from eso_edge_datasets.windows import LabelledScores, auc, average_precision, clip_scores, window_scores

PEER_BIRDNET = Path(__file__).with_name("peer_birdnet.py")

_BIRDNET_WINDOW_S = 3
# BirdNET-Analyzer reports each window above this confidence.
_BIRDNET_RULES = BoutRules(threshold=0.25, min_windows=1)


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How one model did on one test part."""

    auc: float
    average_precision: float
    counts: Counts


def print_accuracy(birdnet_python: Path) -> None:
    header = ["Set", "Model", "Window AUC", "Average precision", "F1", "Calls found", "False alarms"]
    print_table("Accuracy on the test parts", header, _rows(birdnet_python))


def _rows(birdnet_python: Path) -> Iterator[list[object]]:
    for reference in SETS:
        for kind in KINDS:
            by_seed = [_test_bundle(reference, reference.models(seed) / kind) for seed in SEEDS]
            yield [reference.name, f"`{kind}`", *_cells(by_seed)]
        yield [reference.name, "BirdNET 2.4", *_cells([_test_birdnet(reference, birdnet_python)])]


def _cells(by_seed: Sequence[Figures]) -> list[str]:
    calls_found = with_range([figures.counts.calls_found for figures in by_seed], "d")
    return [
        with_range([figures.auc for figures in by_seed], ".3f"),
        with_range([figures.average_precision for figures in by_seed], ".2f"),
        with_range([100 * (figures.counts.f1 or 0) for figures in by_seed], ".0f"),
        f"{calls_found} of {by_seed[0].counts.calls}",
        with_range([figures.counts.fp for figures in by_seed], "d"),
    ]


def _test_bundle(reference: ReferenceSet, bundle: Path) -> Figures:
    detector = Detector(bundle)
    scorer = Scorer([detector])
    dataset = reference.test_part()
    probabilities = [scorer.score_file(recording.audio).probabilities[0] for recording in dataset.recordings]
    manifest = detector.manifest
    return _figures(dataset, reference.label, probabilities, manifest.features.window_s, manifest.rules)


def _test_birdnet(reference: ReferenceSet, birdnet_python: Path) -> Figures:
    """With a window every second, as ours have, and not only every third."""
    dataset = reference.test_part()
    paths = [recording.audio for recording in dataset.recordings]
    command = [birdnet_python, PEER_BIRDNET, reference.birdnet_species, "1", *paths]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    probabilities = [np.array(json.loads(line), np.float32) for line in lines]
    return _figures(dataset, reference.label, probabilities, _BIRDNET_WINDOW_S, _BIRDNET_RULES)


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
