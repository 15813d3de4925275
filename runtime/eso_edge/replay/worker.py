"""What runs in a worker, be it this process, a child or a node of a cluster."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge.audio.reader import AudioFile
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.replay.plan import Piece
from eso_edge.scorer import Scorer, Scores

_thread = threading.local()


@dataclass(frozen=True)
class Job:
    """All that decides a window's probability, apart from the audio."""

    bundles: tuple[Path, ...]
    network_ids: tuple[str, ...]
    backend: str
    channel: int | None


def scorer_for(job: Job, reload: bool = False) -> Scorer:
    """Each thread loads the models once."""
    if reload or getattr(_thread, "job", None) != job:
        detectors = [Detector(bundle, backend=job.backend) for bundle in job.bundles]
        for bundle, detector, network_id in zip(job.bundles, detectors, job.network_ids, strict=True):
            if detector.manifest.network_id != network_id:
                raise EsoEdgeError(f"{bundle}: a worker sees another model there than this run started with")
        _thread.scorer, _thread.job = Scorer(detectors), job
    scorer: Scorer = _thread.scorer
    return scorer


def score_pieces(job: Job, pieces: Sequence[Piece]) -> list[Scores | str]:
    """For each piece its scores, or the message that says why there are none."""
    scorer = scorer_for(job)
    outcomes: list[Scores | str] = []
    for piece in pieces:
        try:
            with AudioFile(piece.path, job.channel, name=piece.name) as audio:
                outcomes.append(scorer.score(audio, piece.first_s, piece.stop_s))
        except EsoEdgeError as error:
            outcomes.append(str(error))
    return outcomes
