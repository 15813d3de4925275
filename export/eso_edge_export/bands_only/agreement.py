"""Compare a tuned model with the exact one on recordings that it has not seen, and judge it."""

from collections.abc import Sequence

import numpy as np

from eso_edge import Detector, EsoEdgeError
from eso_edge.bundle.manifest import Agreement
from eso_edge.bundle.summary import describe_agreement
from eso_edge.console import progress
from eso_edge.scorer import Scorer
from eso_edge_export.bands_only.survey import Surveyed, decide

LEAST_WINDOWS_OF_EACH_KIND = 20
LEAST_POSITIVE_SHARE, LEAST_NEGATIVE_SHARE = 0.85, 0.95
_NOT_WRITTEN = "no bands-only bundle was written"


def require_enough_to_tell(held_out: Sequence[Surveyed]) -> None:
    positives = sum(int(recording.positive.sum()) for recording in held_out)
    negatives = sum(int(recording.live.sum()) for recording in held_out) - positives
    if min(positives, negatives) < LEAST_WINDOWS_OF_EACH_KIND:
        raise EsoEdgeError(
            f"{_NOT_WRITTEN}: the {len(held_out)} held-out recordings (one in four) have {positives} "
            f"positive and {negatives} negative windows, too few to tell whether the models agree; "
            f"give more recordings, until there are {LEAST_WINDOWS_OF_EACH_KIND} of each"
        )


def measure_agreement(held_out: Sequence[Surveyed], tuned: Detector) -> Agreement:
    expected, found = [], []
    scorer, threshold = Scorer([tuned]), tuned.manifest.rules.threshold
    with progress(len(held_out), " files", "checking") as advance:
        for recording in held_out:
            expected.append(recording.positive[recording.live])
            found.append(decide(recording.path, scorer, threshold)[0].positive[recording.live])
            advance(1)
    exact, lean = np.concatenate(expected), np.concatenate(found)
    counts = (int(flags.sum()) for flags in (exact, exact & lean, ~exact, ~exact & ~lean))
    return Agreement(threshold, len(held_out), *counts)


def require_good(agreement: Agreement) -> None:
    if (
        agreement.positive_agreed < LEAST_POSITIVE_SHARE * agreement.positive_windows
        or agreement.negative_agreed < LEAST_NEGATIVE_SHARE * agreement.negative_windows
    ):
        raise EsoEdgeError(
            f"{_NOT_WRITTEN}: it agrees with the exact model on only {describe_agreement(agreement)}, where "
            f"{LEAST_POSITIVE_SHARE:.0%} and {LEAST_NEGATIVE_SHARE:.0%} are needed; "
            "give more recordings, or use the exact model"
        )
