"""Run detectors over a dataset, decoding each recording once, and judge their bouts and windows."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eso_edge.console import some_of
from eso_edge.core.settings import Flags, Floats
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.formats.rows import Source
from eso_edge.replay.scored import ScoredRecording
from eso_edge.spans import spans_of
from eso_edge_bench.scoring.audio_scores import PoolRequest, notices_about, score_recordings
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.counting import Counting, Judgement, ScoringRules, default_overlap, judge
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset, Recording, refuse_late_boxes
from eso_edge_datasets.windows import LabelledScores, clip_scores, window_scores


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """How to score the recordings and count the results."""

    counting: Counting
    overlap: float | None
    """None means the paper's, for each model's window."""
    channel: int | None
    dataset: DatasetOptions


@dataclass(frozen=True, kw_only=True)
class FileResult:
    """What one detector made of one recording."""

    recording: Recording
    source: Source
    listened_s: float
    """The recording's length, less dead audio."""
    calls: list[Box]
    counted: Flags
    """For each call. One that runs through several recordings is counted in only one of them."""
    probabilities: Floats
    dead: Flags
    """For each window."""
    judgement: Judgement
    labelled_scores: LabelledScores


@dataclass(frozen=True, kw_only=True)
class ModelResult:
    """What one detector made of each recording."""

    detector: Detector
    rules: ScoringRules
    files: list[FileResult]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Several detectors' results on the same recordings. The first is the one to compare the others with."""

    models: dict[str, ModelResult]
    is_clips: bool
    """Whether each recording is labelled only as a whole."""
    notices: list[str]
    failures: list[str]

    @property
    def reference(self) -> ModelResult:
        return next(iter(self.models.values()))

    @property
    def audio_paths(self) -> list[Path]:
        return [file.recording.audio for file in self.reference.files]

    @property
    def audio_s(self) -> float:
        return sum(file.source.duration_s for file in self.reference.files)


def evaluate(
    detectors: Mapping[str, Detector],
    dataset: Dataset,
    options: EvaluationOptions,
    pool: PoolRequest | None = None,
) -> Evaluation:
    """A recording that cannot be judged is left out for all detectors, and named in `failures`."""
    labels = dict.fromkeys(detector.manifest.label for detector in detectors.values())
    # The package takes a box labelled `predicted` for a call.
    as_package = options.counting == "eso"
    calls_by_label = {
        label: find_calls(dataset, label, options.dataset, predicted_is_call=as_package) for label in labels
    }
    is_clips = any(box.whole_clip for recording in dataset.recordings for box in recording.boxes)
    models = {
        name: ModelResult(detector=detector, rules=_rules_for(detector, options), files=[])
        for name, detector in detectors.items()
    }
    failures = []
    names_by_notice = defaultdict(list)
    detector_list = list(detectors.values())
    paths = [recording.audio for recording in dataset.recordings]

    with closing(score_recordings(paths, detector_list, options.channel, pool)) as all_scores:
        for recording, scored in zip(dataset.recordings, all_scores, strict=True):
            try:
                source = _checked_source(recording, scored)
            except EsoEdgeError as error:
                failures.append(f"{error}; the recording is left out")
                continue
            for notice in notices_about(scored, detector_list):
                names_by_notice[notice].append(recording.name)
            for index, model in enumerate(models.values()):
                probabilities = scored.probabilities[index]
                dead = scored.dead[index]
                calls = calls_by_label[model.detector.manifest.label].by_recording[recording.name]
                call_spans = spans_of(calls)
                if is_clips:
                    labelled_scores = clip_scores(probabilities, bool(calls), dead)
                else:
                    labelled_scores = window_scores(probabilities, model.rules.window_s, call_spans, dead)
                result = FileResult(
                    recording=recording,
                    source=source,
                    listened_s=source.duration_s - (scored.dead_s or 0),
                    calls=calls,
                    counted=np.ones(len(calls), np.bool_),
                    probabilities=probabilities,
                    dead=dead,
                    judgement=judge(probabilities, source.duration_s, call_spans, model.rules),
                    labelled_scores=labelled_scores,
                )
                model.files.append(result)

    if len(failures) == len(dataset.recordings):
        raise EsoEdgeError(f"{dataset.folder}: nothing could be evaluated: {some_of(failures)}")
    for model in models.values():
        _count_each_call_once(model)
    notices = list(dataset.notices)
    for label_calls in calls_by_label.values():
        notices += label_calls.notices
    notices += [f"{some_of(names)}: {notice}" for notice, names in names_by_notice.items()]
    return Evaluation(models=models, is_clips=is_clips, notices=notices, failures=failures)


def _checked_source(recording: Recording, scored: ScoredRecording) -> Source:
    """Raises `EsoEdgeError` unless all of the recording was decoded, and its boxes lie within it."""
    header = scored.header
    if header.error or scored.damage:
        raise EsoEdgeError(header.error or scored.damage)
    duration_s = scored.frames / header.rate_hz
    refuse_late_boxes(recording, duration_s)
    return Source(
        file=recording.name,
        duration_s=duration_s,
        rate_hz=header.rate_hz,
        channel=header.channel,
        path=recording.audio,
    )


def _count_each_call_once(model: ModelResult) -> None:
    """Of a call that runs through several recordings, count only the part on which the model did best."""
    best_by_call_id: dict[str, Box] = {}
    merit_by_call_id: dict[str, int] = {}
    for file in model.files:
        for index, call in enumerate(file.calls):
            merit = int(file.judgement.found[index]) - int(file.judgement.false_negative[index])
            if call.call_id and merit > merit_by_call_id.get(call.call_id, -2):
                best_by_call_id[call.call_id] = call
                merit_by_call_id[call.call_id] = merit

    for index, file in enumerate(model.files):
        counted = np.array([best_by_call_id.get(call.call_id, call) is call for call in file.calls], np.bool_)
        if not counted.all():
            duration_s = file.source.duration_s
            judgement = judge(file.probabilities, duration_s, spans_of(file.calls), model.rules, counted)
            model.files[index] = replace(file, counted=counted, judgement=judgement)


def _rules_for(detector: Detector, options: EvaluationOptions) -> ScoringRules:
    window_s = detector.manifest.features.window_s
    overlap = options.overlap
    if overlap is None:
        overlap = default_overlap(window_s)
    return ScoringRules(
        bouts=detector.manifest.rules, window_s=window_s, overlap=overlap, counting=options.counting
    )
