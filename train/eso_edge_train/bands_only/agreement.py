"""Score recordings with the exact model, set some aside, and judge a tuned model by its agreement there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge import Detector, EsoEdgeError
from eso_edge.bundle.manifest import Agreement
from eso_edge.bundle.summary import describe_agreement
from eso_edge.console import progress, say
from eso_edge.core.settings import Flags
from eso_edge.scorer import Scorer

_HOLD_OUT_EVERY = 4
_MINIMUM_WINDOWS_OF_EACH_KIND = 20
_MINIMUM_POSITIVE_AGREEMENT = 0.85
_MINIMUM_NEGATIVE_AGREEMENT = 0.95
_NOT_WRITTEN = "no bands-only bundle was written"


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


def require_enough_to_tell(held_out: Sequence[Decisions]) -> None:
    positives = sum(int(recording.positive.sum()) for recording in held_out)
    negatives = sum(int(recording.live.sum()) for recording in held_out) - positives
    if min(positives, negatives) < _MINIMUM_WINDOWS_OF_EACH_KIND:
        raise EsoEdgeError(
            f"{_NOT_WRITTEN}: the {len(held_out)} held-out recordings (one in four) have {positives} "
            f"positive and {negatives} negative windows, too few to tell whether the models agree; "
            f"give more recordings, until there are {_MINIMUM_WINDOWS_OF_EACH_KIND} of each"
        )


def measure_agreement(held_out: Sequence[Decisions], tuned: Detector) -> Agreement:
    scorer = Scorer([tuned])
    threshold = tuned.manifest.rules.threshold
    tuned_parts = []
    with progress(len(held_out), " files", "checking") as advance:
        for recording in held_out:
            tuned_parts.append(decide(recording.path, scorer, threshold).positive[recording.live])
            advance(1)
    by_tuned = np.concatenate(tuned_parts)
    by_exact = np.concatenate([recording.positive[recording.live] for recording in held_out])
    return Agreement(
        threshold=threshold,
        recordings=len(held_out),
        positive_windows=int(by_exact.sum()),
        positive_agreed=int((by_exact & by_tuned).sum()),
        negative_windows=int((~by_exact).sum()),
        negative_agreed=int((~by_exact & ~by_tuned).sum()),
    )


def require_good(agreement: Agreement) -> None:
    misses_too_many = agreement.positive_agreed < _MINIMUM_POSITIVE_AGREEMENT * agreement.positive_windows
    adds_too_many = agreement.negative_agreed < _MINIMUM_NEGATIVE_AGREEMENT * agreement.negative_windows
    if misses_too_many or adds_too_many:
        raise EsoEdgeError(
            f"{_NOT_WRITTEN}: it agrees with the exact model on only {describe_agreement(agreement)}, where "
            f"{_MINIMUM_POSITIVE_AGREEMENT:.0%} and {_MINIMUM_NEGATIVE_AGREEMENT:.0%} are needed; "
            "give more recordings, or use the exact model"
        )
