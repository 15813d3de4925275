"""Score pieces. This is what runs in a worker, be it this process, a child or a node of a cluster."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge.audio.joined import DecodingOutcome, JoinedAudio
from eso_edge.core.settings import BoutRules
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.replay.plan import Piece
from eso_edge.scorer import Scorer, Scores

_this_thread = threading.local()


@dataclass(frozen=True)
class ScoringSetup:
    """All that decides a window's probability, apart from the audio."""

    bundles: tuple[Path, ...]
    network_ids: tuple[str, ...]
    backend: str
    channel: int | None
    bout_rules: tuple[BoutRules, ...] | None
    """Each model's rules, if only the windows that can belong to a bout are scored. None scores all."""


@dataclass(frozen=True, slots=True)
class ScoredPiece:
    """A piece's scores, and how the decoding of each of its files went."""

    scores: Scores
    outcomes: list[DecodingOutcome]


def score_pieces(setup: ScoringSetup, pieces: Sequence[Piece]) -> list[ScoredPiece]:
    scorer = scorer_for(setup)
    scored = []
    for piece in pieces:
        with JoinedAudio(piece.files, piece.audio_format, setup.channel) as audio:
            scores = scorer.score(audio, piece.first_s, piece.stop_s)
        scored.append(ScoredPiece(with_skipped_as_zero(scores), audio.outcomes))
    return scored


def with_skipped_as_zero(scores: Scores) -> Scores:
    """A skipped window was listened to and is in no bout. NaN is left to mean that there was no audio."""
    for probabilities in scores.probabilities:
        probabilities[np.isnan(probabilities)] = 0
    return scores


def scorer_for(setup: ScoringSetup) -> Scorer:
    """Each thread loads the models once."""
    if getattr(_this_thread, "setup", None) != setup:
        load_models(setup)
    scorer: Scorer = _this_thread.scorer
    return scorer


def load_models(setup: ScoringSetup) -> None:
    """Load them for this thread. Raises `EsoEdgeError` for a bundle that is damaged or has changed."""
    detectors = []
    for index, bundle in enumerate(setup.bundles):
        if setup.bout_rules is None:
            detector = Detector(bundle, backend=setup.backend)
        else:
            rules = setup.bout_rules[index]
            detector = Detector(
                bundle, backend=setup.backend, threshold=rules.threshold, min_windows=rules.min_windows
            )
        if detector.manifest.network_id != setup.network_ids[index]:
            raise EsoEdgeError(f"{bundle}: a worker sees another model there than this run started with")
        detectors.append(detector)
    _this_thread.scorer = Scorer(detectors, bouts_only=setup.bout_rules is not None)
    _this_thread.setup = setup
