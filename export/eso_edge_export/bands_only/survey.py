"""Score the user's recordings with the exact model, and set some aside."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge import Detector, EsoEdgeError
from eso_edge.console import progress, say
from eso_edge.core.settings import Flags
from eso_edge.scorer import Scorer

_HOLD_OUT_EVERY = 4


@dataclass(frozen=True)
class Surveyed:
    path: Path
    rate_hz: int
    positive: Flags
    """What the exact model decides for each window."""
    live: Flags
    """False for dead windows, on which any two models agree."""


def decide(path: Path, scorer: Scorer, threshold: float) -> tuple[Surveyed, list[str]]:
    """A recording's decisions, and the notices about it."""
    scores = scorer.score_file(path)
    probabilities = scores.probabilities[0].astype(float)
    live = probabilities > 0 if scores.dead_s else np.ones(len(probabilities), np.bool_)
    return Surveyed(path, scores.rate_hz, probabilities > threshold, live), scores.notices


def survey(paths: Sequence[Path], exact: Detector) -> tuple[list[Surveyed], int]:
    """The recordings that have live windows, and the number that could not be read."""
    recordings, failures, scorer = [], 0, Scorer([exact])
    with progress(len(paths), " files", "scoring") as advance:
        for path in paths:
            try:
                recording, notices = decide(path, scorer, exact.manifest.rules.threshold)
            except EsoEdgeError as error:
                failures += 1
                say(f"eso-edge: {error}")
            else:
                for notice in notices:
                    say(f"{path}: {notice}")
                if recording.live.any():
                    recordings.append(recording)
            advance(1)
    return recordings, failures


def hold_out(recordings: Sequence[Surveyed]) -> tuple[list[Surveyed], list[Surveyed]]:
    """Those to tune on and those to test on, both with their share of the calls."""
    ranked = sorted(recordings, key=lambda recording: -recording.positive.sum())
    tuning = [recording for rank, recording in enumerate(ranked) if rank % _HOLD_OUT_EVERY != 1]
    return tuning, ranked[1::_HOLD_OUT_EVERY]
