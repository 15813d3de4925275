"""Run detectors over a dataset, decoding each recording once, and judge their bouts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eso_edge.console import progress, some_of
from eso_edge.core.settings import Floats
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.formats.rows import Source
from eso_edge.scorer import Scorer
from eso_edge_bench.annotations import Box
from eso_edge_bench.dataset.calls import select_calls
from eso_edge_bench.dataset.folder import Dataset, Recording
from eso_edge_bench.scoring.counting import (
    Counting,
    Counts,
    Judgement,
    ScoringRules,
    default_overlap,
    judge,
    sweep,
)
from eso_edge_bench.scoring.intervals import ENOUGH_FILES
from eso_edge_bench.scoring.spans import longer_than, spans_of

_THRESHOLDS = (*(step / 100 for step in range(1, 100)), 0.995, 0.999)


@dataclass(frozen=True)
class Choices:
    counting: Counting = "documented"
    overlap: float | None = None
    channel: int | None = None
    any_label: bool = False
    allow_no_calls: bool = False


@dataclass(frozen=True)
class FileResult:
    source: Source
    calls: list[Box]
    probabilities: Floats
    verdict: Judgement


class ModelResult:
    """One detector's results, as they grow file by file."""

    def __init__(self, detector: Detector, choices: Choices) -> None:
        self.detector, self.manifest = detector, detector.manifest
        window_s = self.manifest.features.window_s
        overlap = default_overlap(window_s) if choices.overlap is None else choices.overlap
        self.rules = ScoringRules(self.manifest.rules, window_s, overlap, choices.counting)
        self.thresholds = sorted({*_THRESHOLDS, self.manifest.rules.threshold})
        self.files: list[FileResult] = []
        self._swept: NDArray[np.int64] = np.zeros((len(self.thresholds), len(Counts._fields)), np.int64)

    def add(self, source: Source, calls: list[Box], probabilities: Floats) -> None:
        recording = (probabilities, source.duration_s, spans_of(calls), self.rules)
        self.files.append(FileResult(source, calls, probabilities, judge(*recording)))
        self._swept += sweep(*recording, self.thresholds)

    @property
    def by_file(self) -> list[Counts]:
        return [file.verdict.counts for file in self.files]

    @property
    def by_threshold(self) -> dict[float, Counts]:
        return dict(zip(self.thresholds, map(Counts._make, self._swept.tolist()), strict=True))

    def short_calls(self) -> list[str]:
        """Where the calls are that can never qualify."""
        return [
            f"{file.source.file} at {file.calls[index].start_s:.1f} s"
            for file in self.files
            for index in np.flatnonzero(~longer_than(spans_of(file.calls), self.rules.minimum_overlap_s))
        ]


@dataclass
class Evaluation:
    models: dict[str, ModelResult]
    notices: list[str]
    failures: list[str] = field(default_factory=list)

    @property
    def reference(self) -> ModelResult:
        """The first, which the others are compared with."""
        return next(iter(self.models.values()))

    @property
    def sources(self) -> list[Source]:
        return [file.source for file in self.reference.files]

    @property
    def paths(self) -> list[Path]:
        return [source.path for source in self.sources if source.path]


def evaluate(detectors: Mapping[str, Detector], dataset: Dataset, choices: Choices) -> Evaluation:
    """A recording that cannot be judged is left out for all detectors, and named in `failures`."""
    models = {name: ModelResult(detector, choices) for name, detector in detectors.items()}
    evaluation = Evaluation(models, list(dataset.notices))
    calls = {}
    for label in dict.fromkeys(model.manifest.label for model in models.values()):
        wanted = None if choices.any_label else label
        calls[label], notices = select_calls(dataset, wanted, choices.allow_no_calls)
        evaluation.notices += notices
    files_by_notice: dict[str, list[str]] = {}
    scorer = Scorer(list(detectors.values()))
    with progress(len(dataset.recordings), "file") as advance:
        for recording in dataset.recordings:
            try:
                scores = scorer.score_file(recording.audio, choices.channel)
                duration_s = scores.frames / scores.rate_hz
                _refuse_late_boxes(recording, duration_s)
            except EsoEdgeError as error:
                evaluation.failures.append(f"{error}; the recording is left out")
                continue
            finally:
                advance(1)
            source = Source(
                recording.name, duration_s, scores.rate_hz, channel=scores.channel, path=recording.audio
            )
            for model, probabilities in zip(models.values(), scores.probabilities, strict=True):
                model.add(source, calls[model.manifest.label][recording.name], probabilities)
            for notice in scores.notices:
                files_by_notice.setdefault(notice, []).append(recording.name)
    if not evaluation.sources:
        raise EsoEdgeError(f"{dataset.folder}: nothing could be evaluated: {some_of(evaluation.failures)}")
    evaluation.notices += [f"{some_of(names)}: {notice}" for notice, names in files_by_notice.items()]
    evaluation.notices += _cautions(evaluation)
    return evaluation


def _refuse_late_boxes(recording: Recording, duration_s: float) -> None:
    latest_s = max((box.start_s for box in recording.boxes), default=0)
    if latest_s > duration_s:
        raise EsoEdgeError(
            f"{recording.annotations}: has a box at {latest_s:g} s, but {recording.name} ends at "
            f"{duration_s:g} s (times must be seconds from its start)"
        )


def _cautions(evaluation: Evaluation) -> list[str]:
    cautions = [
        f"{len(short)} of {Counts.total(model.by_file).calls} calls are too short ever to qualify, at "
        f"{model.rules.minimum_overlap_s:g} s or less (a lower --overlap admits more): {some_of(short, 3)}"
        for model in evaluation.models.values()
        if model.rules.counting == "eso" and (short := model.short_calls())
    ]
    for name, model in evaluation.models.items():
        counts = Counts.total(model.by_file)
        if not counts.windows_in_bouts:
            highest = max(float(file.probabilities.max(initial=0)) for file in model.files)
            cautions.append(
                f"{name} found no bout at all; its highest probability is {highest:.2f}, and a bout needs "
                f"{model.rules.bouts.min_windows} in a row above {model.rules.bouts.threshold:g}"
            )
        elif counts.windows_in_bouts > counts.windows / 2:
            cautions.append(
                f"{name} has {counts.windows_in_bouts / counts.windows:.0%} of all windows in bouts; "
                "a long bout counts once, so precision and F1 may flatter it"
            )
    if (files := len(evaluation.sources)) < ENOUGH_FILES:
        cautions.append(
            f"intervals need {ENOUGH_FILES} files or more to be trusted, and this test has {files}"
        )
    return list(dict.fromkeys(cautions))
