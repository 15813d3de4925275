"""A whole replay: find, plan, score, write. Only this module sees all of the request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from eso_edge.backends import default_backend
from eso_edge.bundle.folder import find_bundles_of_trainings, read_manifests, read_second_opinions
from eso_edge.bundle.manifest import Manifest
from eso_edge.bundle.summary import rough_times_notice
from eso_edge.console import say, some_of
from eso_edge.detector import asking_teacher
from eso_edge.errors import UsageError
from eso_edge.replay.bouts import ReplayModel, find_results
from eso_edge.replay.find import Inputs, find_inputs
from eso_edge.replay.pipes import PipeScorer
from eso_edge.replay.plan import link_series, plan_tasks
from eso_edge.replay.request import ReplayRequest
from eso_edge.replay.score import scoring
from eso_edge.replay.workers import ScoringSetup, load_models, scorer_for
from eso_edge.replay.write import ResultWriter


def replay(request: ReplayRequest) -> int:
    """Do all that is asked, and give the number of inputs that failed."""
    found = [bundle for path in request.models for bundle in find_bundles_of_trainings(path)]
    bundles, models = _read_models(request, found)
    request.check(found)
    if request.outputs.has_calls:
        _check_calls(bundles, models)
    if request.from_scores:
        return _replay_saved_scores(request, request.from_scores, bundles, models)
    return _replay_audio(request, bundles, models)


def _read_models(request: ReplayRequest, bundles: Sequence[Path]) -> tuple[list[Path], list[ReplayModel]]:
    """The bundles that have a chosen label, and a model for each such label."""
    pairs = [(bundle, manifest) for bundle in bundles for manifest in read_manifests(bundle)]
    bundle_by_id = {manifest.network_id: bundle for bundle, manifest in pairs}
    if len(bundle_by_id) < len(pairs):
        raise UsageError(f"{some_of(bundles)}: two of these are the same model")
    manifests = request.overrides.apply([manifest for _bundle, manifest in pairs])
    bundle_of_each = [bundle_by_id[manifest.network_id] for manifest in manifests]
    chosen_bundles = list(dict.fromkeys(bundle_of_each))
    if request.teacher:
        manifests = asking_teacher(chosen_bundles, manifests)
    models = [
        ReplayModel(manifest, request.merge_gap_s, request.keeps_calls, _are_bouts_checked(bundle, manifest))
        for bundle, manifest in zip(bundle_of_each, manifests, strict=True)
    ]
    return chosen_bundles, models


def _are_bouts_checked(bundle: Path, manifest: Manifest) -> bool | None:
    """Every candidate is checked, so only a threshold below the candidates' own limit lets others through."""
    if not manifest.uses_teacher:
        return None
    return manifest.rules.threshold >= read_second_opinions(bundle, manifest)[manifest.output].candidate_above


def _check_calls(bundles: Sequence[Path], models: Sequence[ReplayModel]) -> None:
    without_calls = [model.model_id for model in models if not model.call_rules]
    reason = "score whole windows, and so find bouts but no single calls"
    if len(without_calls) == len(models):
        raise UsageError(
            f"{some_of(bundles)}: such models {reason}; for --calls, train one with `eso-edge train`"
        )
    if without_calls:
        say(f"--calls leaves out {some_of(without_calls)}: such models {reason}")
    if rough_labels := [model.manifest.label for model in models if model.manifest.has_rough_times]:
        say(rough_times_notice(rough_labels))


def _replay_audio(request: ReplayRequest, bundles: Sequence[Path], models: Sequence[ReplayModel]) -> int:
    outputs = request.outputs
    setup = ScoringSetup(
        bundles=tuple(bundle.absolute() for bundle in bundles),
        manifests=tuple(model.manifest for model in models),
        backend=request.backend or default_backend(),
        channel=request.channel,
        teacher=request.teacher and request.teacher.absolute(),
        bouts_only=outputs.scores is None,
        keeps_steps=request.keeps_calls or outputs.scores is not None,
    )
    load_models(setup)  # A damaged bundle is refused here, before any work.
    scorer = scorer_for(setup)

    inputs = find_inputs(
        request.paths, request.clock, leave_out=outputs.clips, needs_checksums=request.keeps_results
    )
    writer = ResultWriter(outputs, models, inputs)

    headers = inputs.headers(request.channel)
    if not request.separate_files:
        headers = link_series(headers)
    tasks = plan_tasks(headers, scorer.margins, request.piece_s)

    # With other inputs still to come, results that were completed at Ctrl-C would lack those.
    pipe_scorer = PipeScorer(scorer, ctrl_c_ends_audio=len(inputs.names) == 1)
    scores = scoring(
        tasks,
        setup,
        pipe_scorer.score,
        file_count=len(inputs.names),
        jobs=request.jobs,
        scheduler=request.scheduler,
        checkpoint_path=request.checkpoint,
        on_resume=outputs.remove_partial_files,
    )
    with _data_folder(request, bundles, models, inputs, writer), scores as scored:
        writer.write(find_results(chain(scored, inputs.skipped), models, request.shown_zone))
    if request.teacher:
        say(writer.totals.teacher_line())
    say(writer.totals.closing_line())
    if pipe_scorer.was_interrupted:
        raise KeyboardInterrupt
    return writer.failures


def _replay_saved_scores(
    request: ReplayRequest, table: Path, bundles: Sequence[Path], models: Sequence[ReplayModel]
) -> int:
    from eso_edge.replay.saved_scores import open_saved_scores  # A plain run needs no SQLite.

    needs_steps = any(model.call_rules for model in models) or request.outputs.scores is not None
    with open_saved_scores(table, [model.manifest for model in models], needs_steps) as saved:
        if request.separate_files and saved.has_joined_files():
            raise UsageError(f"{table}: its files were scored as one; replay the audio with --separate-files")
        found = None
        if request.paths:
            found = find_inputs(
                request.paths, request.clock, leave_out=request.outputs.clips, needs_checksums=False
            )
        inputs = saved.inputs(found, request.clock, needs_checksums=request.keeps_results)
        writer = ResultWriter(request.outputs, models, inputs, also_read=[table])
        with _data_folder(request, bundles, models, inputs, writer):
            scored = saved.recall(inputs)
            writer.write(find_results(chain(scored, inputs.skipped), models, request.shown_zone))
    say(writer.totals.closing_line())
    return writer.failures


@contextmanager
def _data_folder(
    request: ReplayRequest,
    bundles: Sequence[Path],
    models: Sequence[ReplayModel],
    inputs: Inputs,
    writer: ResultWriter,
) -> Iterator[None]:
    """Let the data folder, if there is one, receive each result that the block writes."""
    if request.data_dir is None:
        yield
        return

    # Only this needs the store.
    from eso_edge.replay.data_folder import DataFolderOptions, check_data_folder_run, open_data_folder

    options = DataFolderOptions(
        folder=request.data_dir,
        paths=inputs.paths,
        archive=request.archive,
        clock=request.clock,
        shown_zone=request.shown_zone,
        separate_files=request.separate_files,
        forget_missing=request.forget_missing,
        same_sites=request.same_sites,
        from_scores=request.from_scores is not None,
    )
    writer.guard.check_folder(request.data_dir)
    check_data_folder_run(options, request.outputs.files, bundles, models)
    with open_data_folder(options, models, inputs.checksums, writer.fail) as add:
        writer.receivers.append(add)
        yield
