"""A whole replay: find the recordings, get their scores, and report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from eso_edge.audio.search import walk_audio
from eso_edge.backends import default_backend
from eso_edge.board.cores import usable_cores
from eso_edge.bundle.folder import bundles_in, is_bundle, read_manifest
from eso_edge.bundle.manifest import Manifest
from eso_edge.console import progress, say, some_of
from eso_edge.detector import with_overrides
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.files.atomic import remove_partial_files
from eso_edge.files.guard import OutputGuard
from eso_edge.replay.archive import Scored, score_archive
from eso_edge.replay.findings import BoutFinder
from eso_edge.replay.plan import open_recording, plan_tasks
from eso_edge.replay.report import Report
from eso_edge.replay.request import Request
from eso_edge.replay.saved_scores import SavedScores
from eso_edge.replay.worker import Job, scorer_for
from eso_edge.replay.workers import dask_cluster, process_pool, this_process


def replay(request: Request) -> int:
    """Give the number of inputs that failed."""
    bundles = [
        bundle
        for path in request.models
        for bundle in ([] if is_bundle(path) else bundles_in(path)) or [path]
    ]
    manifests = [
        with_overrides(read_manifest(bundle), request.label, request.threshold, request.min_windows)
        for bundle in bundles
    ]
    if len({manifest.network_id for manifest in manifests}) < len(manifests):
        raise UsageError(f"{some_of(bundles)}: two of these are the same model")
    guard = OutputGuard(request.overwrite)
    request.check(bundles, guard)
    names = list(walk_audio(request.paths, leave_out=[request.clips] if request.clips else []))
    if request.paths and not names:
        raise EsoEdgeError(f"{some_of(request.paths)}: found no WAV, FLAC, MP3 or Ogg files")
    finder = BoutFinder(manifests, request.merge_gap_s)
    with ExitStack() as stack:
        if request.from_scores:
            saved = SavedScores(request.from_scores, manifests)
            names = names or saved.names
            scored = saved.recall(names, request.zone)
        else:
            scored = _score(request, _job(request, bundles, manifests), names, stack)
        report = Report(request, finder, names, guard)
        report.write(map(finder.find, scored))
    return report.failures


def _job(request: Request, bundles: Sequence[Path], manifests: Sequence[Manifest]) -> Job:
    network_ids = tuple(manifest.network_id for manifest in manifests)
    backend = request.backend or default_backend()
    job = Job(tuple(bundle.absolute() for bundle in bundles), network_ids, backend, request.channel)
    scorer_for(job, reload=True)  # A damaged bundle is refused here, before any work.
    return job


def _score(request: Request, job: Job, names: Sequence[str], stack: ExitStack) -> Iterator[Scored]:
    """Start only what the job is large enough to need. `stack` ends it."""
    jobs = request.jobs or usable_cores()
    tasks = plan_tasks(open_recording(name, request.channel, request.zone) for name in names)
    first_tasks = list(islice(tasks, max(2, jobs)))
    checkpoint = None
    if len(first_tasks) > 1 and (path := request.checkpoint):
        from eso_edge.replay.checkpoint import open_checkpoint

        resuming = path.exists()
        checkpoint = stack.enter_context(open_checkpoint(path, job))
        if resuming:
            say(f"{path}: resuming; what was scored with the same models and settings is kept")
            for output in request.output_files:
                remove_partial_files(output)
    if request.scheduler:
        workers = dask_cluster(job, request.scheduler)
    elif (count := min(jobs, len(first_tasks))) > 1:
        workers = process_pool(job, count)
    else:
        workers = this_process(job)
    advance = stack.enter_context(progress(len(names), " files"))
    return score_archive(chain(first_tasks, tasks), job, stack.enter_context(workers), checkpoint, advance)
