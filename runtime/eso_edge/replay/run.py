"""A whole replay: find the recordings, get their scores, and report."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.backends import default_backend
from eso_edge.board.cores import usable_cores
from eso_edge.bundle.folder import find_bundles, read_manifest
from eso_edge.console import progress, say, some_of
from eso_edge.errors import UsageError
from eso_edge.files.atomic import PARTIAL_SUFFIX, remove_partial_files
from eso_edge.files.guard import OutputGuard
from eso_edge.replay.archive import ScoreStream, score_archive
from eso_edge.replay.find import Inputs, find_inputs
from eso_edge.replay.headers import RecordingHeader, read_header, unreadable_header
from eso_edge.replay.piece_scoring import ScoringSetup, load_models, scorer_for
from eso_edge.replay.pipes import PipeScorer
from eso_edge.replay.plan import plan_tasks
from eso_edge.replay.report import ReplayReport
from eso_edge.replay.request import ReplayRequest
from eso_edge.replay.results import ReplayModel, find_results
from eso_edge.replay.scored import ScoredRecording, StreamWindows
from eso_edge.replay.series import link_series
from eso_edge.replay.workers import ScoringWorkers, dask_cluster, pool_size, process_pool, this_process

if TYPE_CHECKING:
    from eso_edge.replay.checkpoint import Checkpoint


def replay(request: ReplayRequest) -> int:
    """Do all that is asked, and give the number of inputs that failed."""
    bundles = [bundle for path in request.models for bundle in find_bundles(path)]
    models = _read_models(request, bundles)
    request.check(bundles)
    if request.from_scores:
        return _replay_saved_scores(request, request.from_scores, models)
    return _replay_audio(request, bundles, models)


def _read_models(request: ReplayRequest, bundles: Sequence[Path]) -> list[ReplayModel]:
    manifests = [
        read_manifest(bundle).overridden(request.label, request.threshold, request.min_windows)
        for bundle in bundles
    ]
    if len({manifest.network_id for manifest in manifests}) < len(manifests):
        raise UsageError(f"{some_of(bundles)}: two of these are the same model")
    return [ReplayModel(manifest, request.merge_gap_s) for manifest in manifests]


def _replay_audio(request: ReplayRequest, bundles: Sequence[Path], models: Sequence[ReplayModel]) -> int:
    setup = ScoringSetup(
        bundles=tuple(bundle.absolute() for bundle in bundles),
        network_ids=tuple(model.manifest.network_id for model in models),
        backend=request.backend or default_backend(),
        channel=request.channel,
        bout_rules=None if request.scores else tuple(model.manifest.rules for model in models),
    )
    load_models(setup)  # A damaged bundle is refused here, before any work.
    inputs = _find(request)
    guard = OutputGuard(request.overwrite, recordings=inputs.present)
    report = ReplayReport(request, models, inputs, guard)
    report.check(saved_fingerprint=lambda _name: None)

    # With other inputs still to come, results that were completed at Ctrl-C would lack those.
    pipe_scorer = PipeScorer(scorer_for(setup), ctrl_c_ends_audio=len(inputs.names) == 1)
    with report.data_folder(), ExitStack() as stack:
        scored = _score(request, setup, inputs, pipe_scorer.score, stack)
        report.write(find_results(chain(scored, _skipped(request, inputs)), models, request.shown_zone))
    say(report.totals.closing_line())
    if pipe_scorer.was_interrupted:
        raise KeyboardInterrupt
    return report.failures


def _replay_saved_scores(request: ReplayRequest, table: Path, models: Sequence[ReplayModel]) -> int:
    from eso_edge.replay.saved_scores import SavedScores  # Its checksums load OpenSSL.

    saved = SavedScores(table, [model.manifest for model in models], request.clock)
    if request.separate_files and saved.has_joined_files:
        raise UsageError(f"{table}: its files were scored as one; replay the audio with --separate-files")
    if request.paths:
        inputs = _find(request)
        fingerprint = None
    else:
        inputs = Inputs(names=saved.names, present=saved.names, checksums={})
        fingerprint = saved.run_fingerprint
    if request.keeps_results:
        inputs = replace(inputs, checksums=saved.checksums(inputs.names))
    guard = OutputGuard(request.overwrite, inputs=[table], recordings=inputs.present, fingerprint=fingerprint)
    report = ReplayReport(request, models, inputs, guard)
    report.check(saved.fingerprint_of)

    scored = chain(saved.recall(inputs.names, inputs.checksums), _skipped(request, inputs))
    with report.data_folder():
        report.write(find_results(scored, models, request.shown_zone))
    say(report.totals.closing_line())
    return report.failures


def _find(request: ReplayRequest) -> Inputs:
    return find_inputs(
        request.paths, request.clock, leave_out=request.clips, needs_checksums=request.keeps_results
    )


def _skipped(request: ReplayRequest, inputs: Inputs) -> Iterator[ScoredRecording]:
    for name, advice in inputs.skipped.items():
        yield ScoredRecording(unreadable_header(name, f"{name}: {advice}", request.clock, is_skipped=True))


def _score(
    request: ReplayRequest,
    setup: ScoringSetup,
    inputs: Inputs,
    score_stream: ScoreStream,
    stack: ExitStack,
) -> Iterator[ScoredRecording | StreamWindows]:
    """Start only what the job is large enough to need. `stack` ends it."""
    headers: Iterator[RecordingHeader]
    headers = (
        read_header(name, request.channel, request.clock, inputs.checksums.get(name, ""))
        for name in inputs.names
    )
    if not request.separate_files:
        headers = link_series(headers)
    tasks = plan_tasks(headers, scorer_for(setup).margins, request.piece_s)

    jobs = request.jobs or usable_cores()
    first_tasks = list(islice(tasks, max(2, jobs)))
    checkpoint = None
    if len(first_tasks) > 1 and request.checkpoint:
        checkpoint = _open_checkpoint(request, request.checkpoint, setup, stack)
    workers = stack.enter_context(_workers(request, setup, pool_size(jobs, len(first_tasks))))
    advance = stack.enter_context(progress(len(inputs.names), " files"))
    return score_archive(chain(first_tasks, tasks), workers, checkpoint, score_stream, advance)


def _open_checkpoint(
    request: ReplayRequest, path: Path, setup: ScoringSetup, stack: ExitStack
) -> "Checkpoint":
    from eso_edge.replay.checkpoint import open_checkpoint  # A short run needs no SQLite.

    is_resuming = path.exists()
    checkpoint = stack.enter_context(open_checkpoint(path, setup))
    if is_resuming:
        say(f"{path}: resuming; what was scored with the same models and settings is kept")
        for output in request.output_files:
            remove_partial_files(output)
        if request.clips:
            for partial_clip in request.clips.rglob(f".*.????????{PARTIAL_SUFFIX}"):
                partial_clip.unlink()
    return checkpoint


def _workers(
    request: ReplayRequest, setup: ScoringSetup, processes: int
) -> AbstractContextManager[ScoringWorkers]:
    if request.scheduler:
        return dask_cluster(setup, request.scheduler)
    if processes > 1:
        return process_pool(setup, processes)
    return this_process(setup)
