"""Run detectors over datasets, decoding each recording once, and judge their bouts and windows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from eso_edge.bundle.summary import rough_times_notice
from eso_edge.console import some_of
from eso_edge.core.calls import Call
from eso_edge.core.settings import Flags, Floats
from eso_edge.detector import Detector, calls_in
from eso_edge.errors import EsoEdgeError
from eso_edge.formats.rows import Source
from eso_edge.replay.recording import ScoredRecording
from eso_edge.spans import SECOND_MS, SpanSet, spans_of, to_ms
from eso_edge_bench.scoring.audio_scores import PoolRequest, notices_about, score_recordings
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.call_matching import CallCounts, match_calls
from eso_edge_datasets.calls import Calls, find_calls
from eso_edge_datasets.counting import Counting, Judgement, ScoringRules, judge
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset, Recording, refuse_late_boxes
from eso_edge_datasets.windows import LabelledScores, clip_scores, window_scores


class CaseKey(NamedTuple):
    """One label of one bundle."""

    part: str
    """Where a bundle has several labels, each label has results of its own. Otherwise this is empty."""
    name: str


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
    """The time in which a false alarm could be counted."""
    calls: list[Box]
    doubtful: list[Box]
    """Boxes that count neither way. A call that runs through several recordings is one in all but one."""
    probabilities: Floats
    dead: Flags
    """For each window."""
    judgement: Judgement
    labelled_scores: LabelledScores
    found_calls: list[Call]
    """The single calls of a streaming model."""

    @property
    def single_calls(self) -> CallCounts:
        """Nobody has said where in a sorted clip its calls are, so those count neither way."""
        marked = [call for call in self.calls if not call.whole_clip]
        unmarked = self.doubtful + [call for call in self.calls if call.whole_clip]
        return match_calls(spans_of(self.found_calls), spans_of(marked), spans_of(unmarked))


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
    folders: list[Path]
    """The datasets."""
    has_clips: bool
    """Whether some recordings are labelled only as a whole."""
    notices: list[str]
    failures: list[str]
    passed_s: int = 0
    """The seconds that went to the teacher, for any label."""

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
    detectors: Mapping[CaseKey, Detector],
    datasets: Sequence[Dataset],
    options: EvaluationOptions,
    pool: PoolRequest | None = None,
) -> dict[str, Evaluation]:
    """Each part's. A recording that cannot be judged is left out for all, and named in `failures`."""
    labels = list(dict.fromkeys(detector.manifest.label for detector in detectors.values()))
    calls_by_label = _calls_by_label(datasets, labels, options, has_parts=any(key.part for key in detectors))
    recordings = [recording for dataset in datasets for recording in dataset.recordings]
    # A clip that has not been sorted is still ranked as those beside it are.
    clip_names = {
        recording.name
        for dataset in datasets
        if any(recording.is_sorted_clip for recording in dataset.recordings)
        for recording in dataset.recordings
    }
    clip_lengths_s = [box.end_s for recording in recordings for box in recording.boxes if box.whole_clip]
    usual_clip_s = median(clip_lengths_s or [0])
    models = {}
    for name, detector in detectors.items():
        rules = ScoringRules.for_model(detector.manifest, options.overlap, options.counting)
        models[name] = ModelResult(detector=detector, rules=rules, files=[])
    failures = []
    passed_s = 0
    names_by_notice = defaultdict(list)
    detector_list = list(detectors.values())
    paths = [recording.audio for recording in recordings]

    with closing(score_recordings(paths, detector_list, options.channel, pool)) as all_scores:
        for recording, scored in zip(recordings, all_scores, strict=True):
            try:
                source = _checked_source(recording, scored)
            except EsoEdgeError as error:
                failures.append(f"{error}; the recording is left out")
                continue
            passed_s += scored.passed_s
            for notice in notices_about(scored, detector_list):
                names_by_notice[notice].append(recording.name)
            for index, model in enumerate(models.values()):
                result = _judge_recording(
                    recording,
                    source,
                    calls_by_label[model.detector.manifest.label],
                    model.rules,
                    probabilities=scored.probabilities[index],
                    dead=scored.dead[index],
                    found_calls=calls_in(scored.steps[index], model.detector.manifest),
                    dead_s=scored.dead_s or 0,
                    is_clip=recording.name in clip_names,
                    usual_clip_s=usual_clip_s,
                )
                model.files.append(result)

    folders = [dataset.folder for dataset in datasets]
    if len(failures) == len(recordings):
        raise EsoEdgeError(f"{some_of(folders)}: nothing could be evaluated: {some_of(failures)}")
    for model in models.values():
        _count_each_call_once(model)
    about_audio = [f"{some_of(names)}: {notice}" for notice, names in names_by_notice.items()]

    all_manifests = [model.detector.manifest for model in models.values()]
    rough_labels = sorted({manifest.label for manifest in all_manifests if manifest.has_rough_times})
    evaluations = {}
    for part in dict.fromkeys(key.part for key in models):
        of_part = {key.name: model for key, model in models.items() if key.part == part}
        manifests = [model.detector.manifest for model in of_part.values()]
        notices = [notice for dataset in datasets for notice in dataset.notices]
        notices += [notice for manifest in manifests for notice in calls_by_label[manifest.label].notices]
        if any(manifest.has_rough_times for manifest in manifests):
            notices.append(rough_times_notice(rough_labels))
        evaluations[part] = Evaluation(
            models=of_part,
            folders=folders,
            has_clips=bool(clip_names),
            notices=notices + about_audio,
            failures=failures,
            passed_s=passed_s,
        )
    return evaluations


def _calls_by_label(
    datasets: Sequence[Dataset], labels: Sequence[str], options: EvaluationOptions, has_parts: bool
) -> dict[str, Calls]:
    """A test seldom has all of a bundle's species, so there it is enough that one label has calls."""
    if has_parts:
        lenient = replace(options, dataset=replace(options.dataset, allow_no_calls=True))
        by_label = {label: _find_calls(datasets, label, lenient) for label in labels}
        with_calls = [calls for calls in by_label.values() if any(calls.by_recording.values())]
        for calls in with_calls:
            # Each label would list nearly all the others. Only one without calls may be misspelt there.
            calls.notices[:] = [
                notice for notice in calls.notices if not notice.startswith("labels left out")
            ]
        if with_calls:
            return by_label
    return {label: _find_calls(datasets, label, options) for label in labels}


def _find_calls(datasets: Sequence[Dataset], label: str, options: EvaluationOptions) -> Calls:
    """The `eso` package takes a box labelled `predicted` for a call, and a doubtful one for background."""
    as_package = options.counting == "eso"
    calls = Calls()
    for dataset in datasets:
        found = find_calls(dataset, label, options.dataset, predicted_is_call=as_package)
        calls.by_recording.update(found.by_recording)
        calls.notices.extend(found.notices)
        if not as_package:
            calls.doubtful.update(found.doubtful)
        elif any(found.doubtful.values()):
            calls.notices.append(
                "eso counting takes doubtful boxes for background all the same, as that package does"
            )
    return calls


def _judge_recording(
    recording: Recording,
    source: Source,
    all_calls: Calls,
    rules: ScoringRules,
    *,
    probabilities: Floats,
    dead: Flags,
    found_calls: list[Call],
    dead_s: float,
    is_clip: bool,
    usual_clip_s: float,
) -> FileResult:
    """`usual_clip_s` is the median length of the test's sorted clips, or 0 if it has none."""
    calls = all_calls.by_recording[recording.name]
    doubtful = all_calls.doubtful.get(recording.name, [])
    call_spans = spans_of(calls)
    doubtful_spans = spans_of(doubtful)
    if not is_clip:
        windows_per_clip = max(1, int(usual_clip_s) - rules.window_s + 1)
        labelled_scores = window_scores(
            probabilities, rules.window_s, call_spans, dead, doubtful_spans, windows_per_clip
        )
    elif doubtful:
        labelled_scores = LabelledScores.join([])
    else:
        labelled_scores = clip_scores(probabilities, bool(calls), dead)

    # No bout is a false alarm in a doubtful box, nor in a clip that is one call from start to end.
    exempt_s = 0.0
    if exempt := doubtful + [call for call in calls if call.whole_clip]:
        spans_ms = to_ms(spans_of(exempt).clip(0, source.duration_s))
        exempt_s = SpanSet.covering(spans_ms[:, 0], spans_ms[:, 1]).length / SECOND_MS
    listened_s = source.duration_s - dead_s - exempt_s
    return FileResult(
        recording=recording,
        source=source,
        listened_s=listened_s if listened_s * SECOND_MS >= 1 else 0.0,
        calls=calls,
        doubtful=doubtful,
        probabilities=probabilities,
        dead=dead,
        judgement=judge(probabilities, source.duration_s, call_spans, rules, doubtful_spans),
        labelled_scores=labelled_scores,
        found_calls=found_calls,
    )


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
        calls: list[Box] = []
        doubtful = list(file.doubtful)
        for call in file.calls:
            is_best = best_by_call_id.get(call.call_id, call) is call
            (calls if is_best else doubtful).append(call)
        if len(calls) < len(file.calls):
            duration_s = file.source.duration_s
            judgement = judge(
                file.probabilities, duration_s, spans_of(calls), model.rules, spans_of(doubtful)
            )
            model.files[index] = replace(file, calls=calls, doubtful=doubtful, judgement=judgement)
