"""What `eso-edge train` does around the training: load the datasets, and write the bundles and the report."""

import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eso_edge import Detectors
from eso_edge.audio.identity import file_checksum
from eso_edge.backends.teacher import LoadedTeacher
from eso_edge.bundle.folder import SECOND_OPINION_FILE, bundles_in
from eso_edge.bundle.manifest import DataAmount, Kind
from eso_edge.bundle.streaming import MAX_LABELS, Teacher, Training
from eso_edge.bundle.used_audio import USED_AUDIO_FILE, UsedRecording, write_used_audio
from eso_edge.console import counted, say, some_of
from eso_edge.core.mel import bands_hz
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.files.results import Input, OutputGuard
from eso_edge.store.folders import find_data_folders
from eso_edge_datasets.options import DatasetOptions
from eso_edge_export.bundles import bundle_files, write_streaming_bundle
from eso_edge_train.excerpts import UnlabelledAudio, choose_unlabelled, find_unlabelled
from eso_edge_train.folds import FOLDS
from eso_edge_train.options import ReviewOptions, TrainingOptions
from eso_edge_train.preparation import MINIMUM_CALLS, Plan, make_plan, open_recordings
from eso_edge_train.report.page import render_report
from eso_edge_train.retraining.comparison import compare
from eso_edge_train.retraining.earlier import EarlierModel, open_earlier_model, pair_labels
from eso_edge_train.retraining.reviewed_audio import ReviewedAudio, open_reviewed_audio
from eso_edge_train.retraining.sources import TrainingSources, load_sources
from eso_edge_train.stretches import AnnotatedAudio, Stretch, count_calls, total_s, whole, without
from eso_edge_train.teaching.embeddings import CachedTeacher
from eso_edge_train.time_budget import TimeBudget
from eso_edge_train.training import FinishedModel, TrainingResult, train

REPORT_FILE = "report.html"
_KINDS: tuple[Kind, ...] = ("baseline", "eso")
_FEW_CALLS = 20
_WEAK_F1 = 0.6
# A model of a few examples is unsure of any call that differs from them, and those have most to teach.
_THRESHOLD_FOR_FINDING_MORE = 0.5


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to learn from, and where the results go."""

    datasets: list[Path]
    unlabelled: list[Path]
    teacher: Path | None
    cache: Path
    """The folder for the teacher's embeddings."""
    dataset_options: DatasetOptions
    review_options: ReviewOptions
    earlier: Path | None
    """The model to compare the new one with."""
    labels: list[str] | None
    """As the annotations have them. None stands for all that have enough calls."""
    bundle_label: str | None
    """Another name for a single label."""
    output: Path
    overwrite: bool


def train_and_write(request: Request, options: TrainingOptions, budget: TimeBudget) -> int:
    """Give the exit status: 1 if the models were written without some recording or some named label."""
    earlier = _open_earlier(request)
    teacher = CachedTeacher(LoadedTeacher(request.teacher), request.cache) if request.teacher else None
    sources = load_sources(request.datasets, request.labels, request.dataset_options, request.review_options)
    unlabelled_paths = find_unlabelled(request.unlabelled)
    guard = _guard_for(request, sources)
    _check_output(request, guard)
    _tell(sources.notices)

    opened, failures = open_recordings(sources.annotated, options.channel)
    _tell(failures)
    reviewed = _open_reviewed(sources, opened)
    failures += reviewed.failures
    recordings = opened + reviewed.parts
    labels = request.labels or _labels_with_enough_calls(sources.labels, recordings)
    if len(labels) > MAX_LABELS:
        raise UsageError(f"there are {len(labels):,} labels, but a bundle holds {MAX_LABELS} at most")
    pairs = pair_labels(earlier, labels, request.bundle_label) if earlier else {}
    plan = make_plan(recordings, labels, options, earlier=earlier, has_unlabelled=bool(unlabelled_paths))
    _tell(plan.notices)
    say(_describe(plan))
    unlabelled = _choose_unlabelled(unlabelled_paths, recordings, sources, plan, options)
    _tell(unlabelled.failures)

    result = train(plan, unlabelled.stretches, options, budget, teacher)
    refusals = [f"{label!r} is left out, since {why}" for label, why in result.refusals.items()]
    _tell(result.notices + result.damage + refusals)
    cautions = _cautions(request, result, budget)
    failures += unlabelled.failures + result.damage
    notices = sources.notices + reviewed.notices + plan.notices + result.notices
    # Of all the labels in a dataset, some are expected to fail.
    (failures if request.labels else notices).extend(refusals)
    with guard.folder(request.output) as staged:
        _write_bundles(result, request.bundle_label, options.seed, teacher, staged)
        comparison = None
        if earlier:
            learned = [label.name for label in result.eso.labels]
            new = dict(zip(learned, Detectors(staged / "eso").values(), strict=True))
            comparison = compare(earlier, pairs, new, plan.set_aside)
            _tell(comparison.failures)
            failures += comparison.failures
        page = render_report(result, staged, cautions, failures, notices, comparison)
        (staged / REPORT_FILE).write_text(page, encoding="utf-8", errors="backslashreplace")

    print(_describe_detector(request, result.eso))
    if comparison:
        print(comparison.describe())
    _tell(cautions)
    say(f"done in {budget.elapsed_s:.0f} s; {request.output / REPORT_FILE} shows the bands and any mistakes")
    if not all(label.validation for label in result.eso.labels):
        print(_next_commands(request, sources.data_folders))
    return 1 if failures else 0


def _labels_with_enough_calls(labels: Sequence[str], recordings: Sequence[AnnotatedAudio]) -> list[str]:
    """If none has enough, all of them, so that each is treated as if it had been named."""
    counts = Counter(call.shown_label for audio in recordings for call in audio.calls)
    enough = [label for label in labels if counts[label] >= MINIMUM_CALLS]
    if enough and (too_rare := [label for label in labels if label not in enough]):
        _tell([f"left out, as they have fewer than {MINIMUM_CALLS} calls: {some_of(too_rare)}"])
    return enough or list(labels)


def _choose_unlabelled(
    paths: Sequence[str],
    recordings: Sequence[AnnotatedAudio],
    sources: TrainingSources,
    plan: Plan,
    options: TrainingOptions,
) -> UnlabelledAudio:
    """Without the annotated and the test recordings, and without the reviewed bouts."""
    if not paths:
        return UnlabelledAudio()
    known: set[str | None] = {audio.checksum for audio in recordings if not audio.is_reviewed}
    known.update(map(file_checksum, sources.test_files))
    random = np.random.default_rng(options.seed)
    chosen = choose_unlabelled(paths, known, options.channel, plan.features, options.minutes, random)
    bouts = [whole(audio) for audio in recordings if audio.is_reviewed]
    return replace(chosen, stretches=without(chosen.stretches, bouts, options.window_s))


def _tell(messages: Sequence[str]) -> None:
    for message in messages:
        say(f"eso-edge: {message}")


def _open_earlier(request: Request) -> EarlierModel | None:
    if request.earlier is None:
        return None
    earlier = open_earlier_model(request.earlier)
    replaced = [(request.output / kind).resolve() for kind in _KINDS]
    if earlier.bundle.resolve() in replaced and not request.overwrite:
        raise UsageError(
            f"{earlier.bundle}: would be replaced by a model that may turn out worse; "
            "choose another -o, or pass --overwrite"
        )
    return earlier


def _guard_for(request: Request, sources: TrainingSources) -> OutputGuard:
    """A data folder is one input, whatever has been reviewed in it so far."""
    annotated = sources.annotated.train + sources.annotated.validation
    inputs = [Input(recording.audio, file_checksum(recording.audio)) for recording in annotated]
    also_read = [recording.annotations for recording in annotated]
    if sources.reviewed:
        for dataset in request.datasets:
            with suppress(EsoEdgeError):  # It holds only annotated audio.
                inputs += map(Input, find_data_folders(dataset))
        also_read += [file for bouts in sources.reviewed.values() for file in bouts.verdict_files]
    return OutputGuard("train", request.overwrite, labels=sources.labels, inputs=inputs, also_read=also_read)


def _open_reviewed(sources: TrainingSources, annotated: Sequence[AnnotatedAudio]) -> ReviewedAudio:
    reviewed = ReviewedAudio()
    if not sources.reviewed:
        return reviewed
    for label, bouts in sources.reviewed.items():
        own = open_reviewed_audio(bouts, label, annotated, sources.test_files)
        reviewed.parts.extend(own.parts)
        reviewed.notices.extend(own.notices)
        reviewed.failures.extend(own.failures)
    _tell(reviewed.notices + reviewed.failures)
    if not reviewed.parts and reviewed.failures:
        raise EsoEdgeError("none of the verdicts can be learned from, so nothing was trained")
    rejected = sum(part.is_rejected for part in reviewed.parts)
    confirmed = len(reviewed.parts) - rejected
    say(f"from the verdicts: {confirmed:,} confirmed and {counted(rejected, 'rejected bout')}")
    return reviewed


def _files_of(bundle: Path) -> list[Path]:
    return [*bundle_files(bundle), bundle / USED_AUDIO_FILE, bundle / SECOND_OPINION_FILE]


def _check_output(request: Request, guard: OutputGuard) -> None:
    """Refuse now whatever would be refused after the training."""
    guard.check(request.output / REPORT_FILE)
    for kind in _KINDS:
        guard.check(*_files_of(request.output / kind))
    strangers = [bundle for bundle in bundles_in(request.output) if bundle.name not in _KINDS]
    if strangers and not request.overwrite:
        raise EsoEdgeError(
            f"{some_of(strangers)}: would stay beside the new models, and be evaluated with them; "
            "choose another -o, or pass --overwrite"
        )


def _describe(plan: Plan) -> str:
    lines = []
    if plan.set_aside:
        lines.append(f"set aside to compare the models on: {_amount(plan.set_aside).describe()}")
    labels = f"{len(plan.labels)} labels " if len(plan.labels) > 1 else ""
    lines.append(f"learning {labels}from {_amount(plan.folds.stretches).describe()}")
    return "\n".join(lines)


def _describe_detector(request: Request, model: FinishedModel) -> str:
    bands = " and ".join(f"{low_hz:.0f}-{high_hz:.0f} Hz" for low_hz, high_hz in bands_hz(model.features))
    lines = [f"The detector is {request.output / 'eso'}. It listens to {bands}."]
    for label in model.labels:
        name = request.bundle_label or label.name
        if figures := label.validation:
            lines.append(
                f"{name}: on held-out audio, a quick check found "
                f"{figures.calls_found} of {counted(label.calls, 'call')}, "
                f"with {counted(figures.false_alarms, 'false alarm')} (AUC {figures.auc:.2f})."
            )
        else:
            lines.append(f"{name}: learned from {counted(label.calls, 'example')}, and not checked.")
    return "\n".join(lines)


def _amount(stretches: Sequence[Stretch]) -> DataAmount:
    return DataAmount(
        sites=len({stretch.audio.recording.site for stretch in stretches}),
        recordings=len({stretch.audio.recording.audio for stretch in stretches}),
        duration_s=total_s(stretches),
        calls=count_calls(stretches),
    )


def _cautions(request: Request, result: TrainingResult, budget: TimeBudget) -> list[str]:
    """What the user must know before trusting the results. Each lacks its capital letter and full stop."""
    cautions = []
    weak = [each.name for each in result.eso.labels if each.validation and each.validation.f1 < _WEAK_F1]
    if weak:
        cautions.append(
            f"the model of {some_of(weak)} may be weak; annotate more calls like those that it misses, "
            "and mark any call among its false alarms"
        )
    if rough := [label.name for label in result.eso.labels if label.validation and label.calls < _FEW_CALLS]:
        cautions.append(f"with fewer than {_FEW_CALLS} calls, the figures of {some_of(rough)} are rough")
    if unchecked := [label.name for label in result.eso.labels if not label.validation]:
        cautions.append(
            f"the model of {some_of(unchecked)} is unchecked, as its examples are too few, or from too few "
            "recordings, to test it on. Use it to find more calls, and not to report results. "
            "If it finds none, give it more clips or a teacher"
        )
    if request.unlabelled and not result.unlabelled:
        cautions.append(
            "no unlabelled audio was used: each recording is annotated, reviewed or test data, is shorter "
            "than a window, or has too low a rate for the bands"
        )
    if all(stretch.audio.is_reviewed for stretch in result.eso.trained_on):
        cautions.append(
            "the models learned only from reviewed audio, so they may miss the calls that the earlier model "
            "missed; name an annotated dataset beside the data folder"
        )
    if budget.ran_short:
        cautions.append(
            "the work was cut short to keep to --minutes, so the models may be weaker, "
            "and the same seed may give others"
        )
    return cautions


def _next_commands(request: Request, data_folders: Sequence[Path]) -> str:
    """How to find more calls with an unchecked model, and learn from them."""
    datasets = list(request.datasets)
    if len(data_folders) == 1:
        # Its verdicts then hold for the new bouts too.
        data = data_folders[0]
    else:
        data = request.output.with_name(f"{request.output.name}-data")
        datasets.append(data)
    teacher = ["--teacher", request.teacher] if request.teacher else []
    replay = ["replay", request.output / "eso", *request.unlabelled, "--data-dir", data, *teacher]
    again: list[object] = ["train", *datasets]
    again += [word for label in request.labels or [] for word in ("--label", label)] or ["--all-labels"]
    if request.bundle_label:
        again += ["--bundle-label", request.bundle_label]
    again += [word for folder in request.unlabelled for word in ("--unlabelled", folder)]
    again += [*teacher, "-o", _next_output(request.output)]
    commands = ([*replay, "--threshold", _THRESHOLD_FOR_FINDING_MORE], ["review", data], again)
    lines = (f"  eso-edge {shlex.join(map(str, words))}" for words in commands)
    advice = (
        "Next, replay your archive, review about 40 bouts of each species under Highest, and train again:"
    )
    return "\n".join([advice, *lines])


def _next_output(output: Path) -> Path:
    """After `models` comes `models-2`, and after that `models-3`."""
    stem, _, number = output.name.rpartition("-")
    if stem and number.isdecimal():
        return output.with_name(f"{stem}-{int(number) + 1}")
    return output.with_name(f"{output.name}-2")


def _write_bundles(
    result: TrainingResult, bundle_label: str | None, seed: int, teacher: CachedTeacher | None, folder: Path
) -> None:
    for kind, model, folds in zip(_KINDS, (result.baseline, result.eso), (1, FOLDS), strict=True):
        training = Training(seed=seed, folds=0, amount=_amount(model.trained_on))
        if model.validations:
            training = replace(training, folds=folds, held_out_by=result.plan.folds.by)
        labels = [replace(label, name=bundle_label or label.name) for label in model.labels]
        taught_by = None
        if teacher and model.second_opinion:
            taught_by = Teacher(name=teacher.teacher.name, checksum=teacher.teacher.checksum)
        write_streaming_bundle(
            folder / kind,
            model.network,
            model.features,
            labels,
            kind=kind,
            training=training,
            teacher=taught_by,
            second_opinion=model.second_opinion,
        )
        write_used_audio(folder / kind, _used_recordings(model.trained_on))


def _used_recordings(stretches: Sequence[Stretch]) -> list[UsedRecording]:
    by_checksum: dict[str, UsedRecording] = {}
    for stretch in stretches:
        new = UsedRecording(name=stretch.audio.recording.audio.name, checksum=stretch.audio.checksum)
        by_checksum.setdefault(new.checksum, new).training.append((stretch.start_s, stretch.stop_s))
    return list(by_checksum.values())
