"""Score the user's recordings with the exact model, and set some of them aside."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge import Detector, EsoEdgeError
from eso_edge.console import progress, say
from eso_edge.core.settings import Flags
from eso_edge.scorer import Scorer

_HOLD_OUT_EVERY = 4


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What a model decided for each window of one recording."""

    path: Path
    rate_hz: int
    positive: Flags
    live: Flags
    """False for dead windows, on which any two models agree."""
    notices: list[str]


def decide(path: Path, scorer: Scorer, threshold: float) -> Decisions:
    scores = scorer.score_file(path)
    return Decisions(
        path=path,
        rate_hz=scores.rate_hz,
        positive=scores.probabilities[0].astype(float) > threshold,
        live=~scores.dead[0],
        notices=scores.notices,
    )


def decide_all(paths: Sequence[Path], exact: Detector) -> tuple[list[Decisions], int]:
    """The recordings that have live windows, and the number that could not be read."""
    recordings = []
    failures = 0
    scorer = Scorer([exact])
    with progress(len(paths), " files", "scoring") as advance:
        for path in paths:
            try:
                recording = decide(path, scorer, exact.manifest.rules.threshold)
            except EsoEdgeError as error:
                failures += 1
                say(f"eso-edge: {error}")
            else:
                for notice in recording.notices:
                    say(f"{path}: {notice}")
                if recording.live.any():
                    recordings.append(recording)
            advance(1)
    return recordings, failures


def hold_out(recordings: Sequence[Decisions]) -> tuple[list[Decisions], list[Decisions]]:
    """Those to tune on and those to check on, both with their share of the calls."""
    for_tuning = []
    held_out = []
    most_calls_first = sorted(recordings, key=lambda recording: -recording.positive.sum())
    for rank, recording in enumerate(most_calls_first):
        # The second of every four, so that the richest recording is tuned on.
        if rank % _HOLD_OUT_EVERY == 1:
            held_out.append(recording)
        else:
            for_tuning.append(recording)
    return for_tuning, held_out
