"""Compare a tuned model with the exact one on recordings that it has not seen, and judge it."""

from collections.abc import Sequence

import numpy as np

from eso_edge import Detector, EsoEdgeError
from eso_edge.bundle.manifest import Agreement
from eso_edge.bundle.summary import describe_agreement
from eso_edge.console import progress
from eso_edge.scorer import Scorer
from eso_edge_export.bands_only.decisions import Decisions, decide

_MINIMUM_WINDOWS_OF_EACH_KIND = 20
_MINIMUM_POSITIVE_AGREEMENT = 0.85
_MINIMUM_NEGATIVE_AGREEMENT = 0.95
_NOT_WRITTEN = "no bands-only bundle was written"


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
