"""What `eso-edge train` does around the training: load the datasets, and write the bundles and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge.bundle.folder import bundles_in, read_manifest
from eso_edge.bundle.manifest import Kind
from eso_edge.bundle.summary import summarise
from eso_edge.bundle.training_record import DataAmount, TrainingRecord
from eso_edge.console import say, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.guard import OutputGuard
from eso_edge_bench.dataset.loading import load_training_set
from eso_edge_bench.dataset.options import DatasetOptions
from eso_edge_export.bundles import bundle_files, write_checked_bundle
from eso_edge_export.run_folder import TrainedModel
from eso_edge_train.cautions import find_cautions
from eso_edge_train.deadline import TimeBudget
from eso_edge_train.options import TrainingOptions
from eso_edge_train.preparation import Plan, make_plan, open_recordings
from eso_edge_train.report.page import render_report
from eso_edge_train.stretches import Stretch, count_calls, total_s
from eso_edge_train.training import TrainingResult, train
from eso_edge_train.validation import ValidatedModel

REPORT_FILE = "report.html"
_KINDS: tuple[Kind, ...] = ("baseline", "eso")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to learn from, and where the results go."""

    datasets: list[Path]
    dataset_options: DatasetOptions
    label: str
    """In the annotations."""
    bundle_label: str
    output: Path
    overwrite: bool


def train_and_write(request: Request, options: TrainingOptions, budget: TimeBudget) -> int:
    """Give the exit status: 1 if some recording could not be read, although the models were written."""
    data = load_training_set(request.datasets, request.label, request.dataset_options)
    recordings = data.train + data.validation
    guard = OutputGuard(
        request.overwrite,
        inputs=[recording.annotations for recording in recordings],
        recordings=[recording.audio for recording in recordings],
    )
    _check_output(request, guard)
    _tell(data.notices)

    opened, failures = open_recordings(data, options.channel)
    _tell(failures)
    plan = make_plan(opened, {recording.name for recording in data.validation}, options)
    _tell(plan.notices)
    say(_describe(plan))

    result = train(plan, options, budget)
    _tell(result.damage)
    cautions = find_cautions(result, budget)
    failures += result.damage
    with guard.folder(request.output) as staged:
        _write_bundles(result, request.bundle_label, options.seed, staged)
        page = render_report(result, staged, cautions, failures, data.notices + plan.notices)
        (staged / REPORT_FILE).write_text(page, encoding="utf-8", errors="backslashreplace")
    if not result.baseline.beats_chance:
        _delete_earlier_baseline(request.output / "baseline", guard)

    for kind in _models_to_write(result):
        print(summarise(request.output / kind, read_manifest(request.output / kind)))
    _tell(cautions)
    say(f"done in {budget.elapsed_s:.0f} s; listen to the mistakes in {request.output / REPORT_FILE}")
    return 1 if failures else 0


def _tell(messages: Sequence[str]) -> None:
    for message in messages:
        say(f"eso-edge: {message}")


def _check_output(request: Request, guard: OutputGuard) -> None:
    """Refuse now whatever would be refused after the training."""
    guard.check(request.output / REPORT_FILE)
    for kind in _KINDS:
        guard.check(*bundle_files(request.output / kind))
    strangers = [bundle for bundle in bundles_in(request.output) if bundle.name not in _KINDS]
    if strangers and not request.overwrite:
        raise EsoEdgeError(
            f"{some_of(strangers)}: would stay beside the new models, and be evaluated with them; "
            "choose another -o, or pass --overwrite"
        )


def _describe(plan: Plan) -> str:
    features = plan.features
    return (
        f"learning from {_amount(plan.holdout.training).describe()}; "
        f"held out by {plan.holdout.by}: {_amount(plan.holdout.validation).describe()}\n"
        f"windows of {features.window_s} s, at {features.rate_hz} Hz, "
        f"with {features.n_mels} mel rows and {features.rate_hz // features.hop} frames a second"
    )


def _amount(stretches: Sequence[Stretch]) -> DataAmount:
    return DataAmount(
        sites=len({stretch.audio.recording.site for stretch in stretches}),
        recordings=len({stretch.audio for stretch in stretches}),
        duration_s=total_s(stretches),
        calls=count_calls(stretches),
    )


def _models_to_write(result: TrainingResult) -> dict[Kind, ValidatedModel]:
    """With few calls the whole spectrogram may be too much to learn, where a band is not."""
    if result.baseline.beats_chance:
        return {"baseline": result.baseline, "eso": result.eso}
    return {"eso": result.eso}


def _write_bundles(result: TrainingResult, label: str, seed: int, folder: Path) -> None:
    for kind, model in _models_to_write(result).items():
        record = TrainingRecord(
            seed=seed,
            held_out_by=result.plan.holdout.by,
            trained_on=_amount(result.trained_on),
            validated_on=_amount(result.validated_on),
            validation=model.figures,
        )
        trained = TrainedModel(
            kind=kind, label=label, features=model.features, network=model.network, training=record
        )
        write_checked_bundle(trained, model.rules, folder / kind)


def _delete_earlier_baseline(folder: Path, guard: OutputGuard) -> None:
    """It would pass for the new model's own baseline. One that somebody has edited stays, whole."""
    files = [path for path in bundle_files(folder) if path.exists()]
    if not all(map(guard.is_own, files)):
        say(f"eso-edge: {folder}: is not from this training, and stays beside its model")
        return
    for path in files:
        guard.delete_own(path)
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
