"""What `eso-edge train` does around the training: load the datasets, and write the bundles and the report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge import Detector
from eso_edge.audio.identity import file_checksum
from eso_edge.bundle.folder import bundles_in, read_manifest
from eso_edge.bundle.manifest import DataAmount, Kind, TrainingRecord
from eso_edge.bundle.summary import summarise
from eso_edge.bundle.used_audio import USED_AUDIO_FILE, UsedRecording, write_used_audio
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.files.results import Input, OutputGuard
from eso_edge.names import folded
from eso_edge.store.folders import find_data_folders
from eso_edge_datasets.options import DatasetOptions
from eso_edge_export.bundles import bundle_files, write_checked_bundle
from eso_edge_export.run_folder import TrainedModel
from eso_edge_train.excerpts import UnlabelledAudio, choose_unlabelled, find_unlabelled
from eso_edge_train.options import ReviewOptions, TrainingOptions
from eso_edge_train.preparation import Plan, make_plan, open_recordings
from eso_edge_train.report.page import render_report
from eso_edge_train.retraining.comparison import compare
from eso_edge_train.retraining.earlier import EarlierModel, open_earlier_model
from eso_edge_train.retraining.reviewed_audio import ReviewedAudio, open_reviewed_audio
from eso_edge_train.retraining.sources import TrainingSources, load_sources
from eso_edge_train.stretches import AnnotatedAudio, Stretch, count_calls, total_s
from eso_edge_train.time_budget import TimeBudget
from eso_edge_train.training import TrainingResult, train

REPORT_FILE = "report.html"
_KINDS: tuple[Kind, ...] = ("baseline", "eso")
_FEW_CALLS = 20
_WEAK_F1 = 0.6


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to learn from, and where the results go."""

    datasets: list[Path]
    unlabelled: list[Path]
    dataset_options: DatasetOptions
    review_options: ReviewOptions
    earlier: Path | None
    """The model to compare the new one with."""
    label: str
    """In the annotations."""
    bundle_label: str
    output: Path
    overwrite: bool


def train_and_write(request: Request, options: TrainingOptions, budget: TimeBudget) -> int:
    """Give the exit status: 1 if some recording could not be read, although the models were written."""
    earlier = _open_earlier(request)
    sources = load_sources(request.datasets, request.label, request.dataset_options, request.review_options)
    unlabelled_paths = find_unlabelled(request.unlabelled)
    guard = _guard_for(request, sources)
    _check_output(request, guard)
    _tell(sources.notices)

    opened, failures = open_recordings(sources.annotated, options.channel)
    _tell(failures)
    reviewed = _open_reviewed(sources, opened)
    failures += reviewed.failures
    plan = make_plan(
        opened + reviewed.parts,
        options,
        earlier=earlier,
        reviewed_window_s=sources.reviewed.window_s if sources.reviewed else None,
    )
    _tell(plan.notices)
    say(_describe(plan))

    unlabelled = UnlabelledAudio()
    if unlabelled_paths:
        known = {audio.checksum for audio in opened + reviewed.parts} | set(
            map(file_checksum, sources.test_files)
        )
        random = np.random.default_rng(options.seed)
        unlabelled = choose_unlabelled(
            unlabelled_paths, known, options.channel, plan.features, options.minutes, random
        )
        _tell(unlabelled.failures)

    result = train(plan, unlabelled.stretches, options, budget)
    _tell(result.notices + result.damage)
    cautions = _cautions(request, result, budget)
    failures += unlabelled.failures + result.damage
    with guard.folder(request.output) as staged:
        _write_bundles(result, request.bundle_label, options.seed, staged)
        comparison = None
        if earlier:
            comparison = compare(earlier, Detector(staged / "eso"), plan.set_aside)
            _tell(comparison.failures)
            failures += comparison.failures
        notices = sources.notices + reviewed.notices + plan.notices + result.notices
        page = render_report(result, staged, cautions, failures, notices, comparison)
        (staged / REPORT_FILE).write_text(page, encoding="utf-8", errors="backslashreplace")

    for kind in _KINDS:
        print(summarise(request.output / kind, read_manifest(request.output / kind)))
    if comparison:
        print(comparison.describe())
    _tell(cautions)
    say(
        f"done in {budget.elapsed_s:.0f} s; the detector is {request.output / 'eso'}, "
        f"and {request.output / REPORT_FILE} shows its bands and any mistakes"
    )
    return 1 if failures else 0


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
    label = earlier.detector.manifest.label
    names = [request.label, request.bundle_label, *request.review_options.labels]
    if folded(label) not in map(folded, names):
        _tell([f"{earlier.bundle}: detects {label!r}, but is compared on calls of {request.label!r}"])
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
        also_read += sources.reviewed.verdict_files
    return OutputGuard("train", request.overwrite, labels=[request.label], inputs=inputs, also_read=also_read)


def _open_reviewed(sources: TrainingSources, annotated: Sequence[AnnotatedAudio]) -> ReviewedAudio:
    if sources.reviewed is None:
        return ReviewedAudio()
    reviewed = open_reviewed_audio(sources.reviewed, annotated, sources.test_files)
    _tell(reviewed.notices + reviewed.failures)
    if not reviewed.parts and reviewed.failures:
        raise EsoEdgeError("none of the verdicts can be learned from, so nothing was trained")
    rejected = sum(part.is_rejected for part in reviewed.parts)
    confirmed = len(reviewed.parts) - rejected
    say(f"from the verdicts: {confirmed:,} confirmed and {counted(rejected, 'rejected bout')}")
    return reviewed


def _files_of(bundle: Path) -> list[Path]:
    return [*bundle_files(bundle), bundle / USED_AUDIO_FILE]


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
    features = plan.features
    set_aside = ""
    if plan.set_aside:
        set_aside = f"set aside to compare the models on: {_amount(plan.set_aside).describe()}\n"
    return (
        f"{set_aside}learning from {_amount(plan.folds.stretches).describe()}, in folds by {plan.folds.by}\n"
        f"the whole spectrogram has {features.n_mels} mel rows and {features.rate_hz // features.hop} frames "
        f"a second, at {features.rate_hz} Hz"
    )


def _amount(stretches: Sequence[Stretch]) -> DataAmount:
    return DataAmount(
        sites=len({stretch.audio.recording.site for stretch in stretches}),
        recordings=len({stretch.audio.recording.audio for stretch in stretches}),
        duration_s=total_s(stretches),
        calls=count_calls(stretches),
    )


def _cautions(request: Request, result: TrainingResult, budget: TimeBudget) -> list[str]:
    """What the user must know before trusting the results. Each lacks its capital letter and full stop."""
    figures = result.eso.validation.figures
    calls = count_calls(result.eso.validation.stretches)
    cautions = []
    if figures.f1 < _WEAK_F1:
        cautions.append(
            f"the eso model may be weak: in the folds it finds {figures.calls_found} of {calls} calls, with "
            f"{counted(figures.false_alarms, 'false alarm')}; annotate more calls like those that it misses, "
            "and mark any call among its false alarms"
        )
    if calls < _FEW_CALLS:
        cautions.append(f"there are only {calls} calls, so the figures are rough")
    if request.unlabelled and not result.unlabelled:
        cautions.append(
            "no unlabelled audio was used: each recording is annotated, reviewed or test data, is shorter "
            "than a window, or has too low a rate for the bands"
        )
    if all(stretch.audio.is_reviewed for stretch in result.eso.trained_on):
        cautions.append(
            "the models learned only from reviewed bouts, so they have met no call that the earlier model "
            "missed; name an annotated dataset beside the data folder"
        )
    if budget.ran_short:
        cautions.append(
            "the work was cut short to keep to --minutes, so the models may be weaker, "
            "and the same seed may give others"
        )
    return cautions


def _write_bundles(result: TrainingResult, label: str, seed: int, folder: Path) -> None:
    for kind, model in zip(_KINDS, (result.baseline, result.eso), strict=True):
        record = TrainingRecord(
            seed=seed,
            held_out_by=result.plan.folds.by,
            trained_on=_amount(model.trained_on),
            validated_on=_amount(model.validation.stretches),
            validation=model.validation.figures,
        )
        trained = TrainedModel(
            kind=kind, label=label, features=model.features, network=model.network, training=record
        )
        write_checked_bundle(trained, model.validation.rules, folder / kind)
        write_used_audio(folder / kind, _used_recordings(model.trained_on))


def _used_recordings(stretches: Sequence[Stretch]) -> list[UsedRecording]:
    by_checksum: dict[str, UsedRecording] = {}
    for stretch in stretches:
        new = UsedRecording(name=stretch.audio.recording.audio.name, checksum=stretch.audio.checksum)
        by_checksum.setdefault(new.checksum, new).training.append((stretch.start_s, stretch.stop_s))
    return list(by_checksum.values())
