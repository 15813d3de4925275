"""Get the probability of every window of a dataset's recordings, through the tasks and workers of `replay`.

Short recordings are grouped and long ones are cut, in places that do not depend on the number of
processes, so no result does. Unlike a replay, this never joins one file to the next.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from eso_edge.audio.joined import JoinedAudio
from eso_edge.audio.origin import ClockOptions
from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.console import progress
from eso_edge.detector import Detector
from eso_edge.replay.plan import PIECE_S, Piece, plan_tasks
from eso_edge.replay.recording import RecordingHeader, ScoredRecording, read_header
from eso_edge.replay.score import score_archive
from eso_edge.replay.workers import ScoredPiece, ScoringSetup, ScoringWorkers, pool_size, process_pool
from eso_edge.scorer import Scorer, dead_time_notice, no_window_notice


@dataclass(frozen=True, kw_only=True)
class PoolRequest:
    """Asks for several processes. Each loads the bundles itself, on one thread and with no providers."""

    jobs: int
    bundles: Sequence[Path]
    teacher: Path | None = None


def score_recordings(
    paths: Sequence[Path], detectors: Sequence[Detector], channel: int | None, pool: PoolRequest | None
) -> Generator[ScoredRecording, None, None]:
    """One for each path, in order. Workers go on scoring while the caller judges."""
    scorer = Scorer(detectors)
    headers = (read_header(str(path), channel, ClockOptions()) for path in paths)
    tasks = plan_tasks(headers, scorer.margins, PIECE_S)
    jobs = pool.jobs if pool else 1
    first_tasks = list(islice(tasks, jobs))
    processes = pool_size(jobs, len(first_tasks))

    starting: AbstractContextManager[ScoringWorkers]
    if pool and processes > 1:
        starting = process_pool(_setup_for_workers(detectors, pool, channel), processes)
    else:
        starting = nullcontext(_this_process(scorer, channel))
    with starting as workers, progress(len(paths), " files") as advance:
        for scored in score_archive(chain(first_tasks, tasks), workers, None, _refuse_pipe, advance):
            assert isinstance(scored, ScoredRecording)
            yield scored


def notices_about(scored: ScoredRecording, detectors: Sequence[Detector]) -> list[str]:
    notices = list(scored.header.notices)
    for detector, probabilities in zip(detectors, scored.probabilities, strict=True):
        if unheard := unheard_bands_notice(detector.manifest, scored.header.rate_hz):
            notices.append(unheard)
        if not len(probabilities):
            notices.append(no_window_notice(detector.manifest.features.window_s))
    if scored.dead_s:
        notices.append(dead_time_notice(scored.dead_s))
    return list(dict.fromkeys(notices))


def _setup_for_workers(detectors: Sequence[Detector], pool: PoolRequest, channel: int | None) -> ScoringSetup:
    return ScoringSetup(
        bundles=tuple(bundle.absolute() for bundle in pool.bundles),
        manifests=tuple(detector.manifest for detector in detectors),
        backend=detectors[0].backend,
        channel=channel,
        teacher=pool.teacher and pool.teacher.absolute(),
        bouts_only=False,
        keeps_steps=True,
    )


def _this_process(scorer: Scorer, channel: int | None) -> ScoringWorkers:
    """Scores with the caller's own detectors, which may have a device's threads and providers."""

    def score(pieces: Sequence[Piece]) -> list[ScoredPiece]:
        scored = []
        for piece in pieces:
            with JoinedAudio(piece.files, piece.audio_format, channel) as audio:
                scores = scorer.score(audio, piece.first_s, piece.stop_s)
            scored.append(ScoredPiece(scores, audio.outcomes))
        return scored

    return ScoringWorkers(submit=lambda pieces: partial(score, pieces), tasks_ahead=lambda: 0)


def _refuse_pipe(header: RecordingHeader) -> Iterator[ScoredRecording]:
    if header.stream:
        header.stream.close()
    header.error = f"{header.name}: it is a pipe, not a file"
    yield ScoredRecording(header)
