"""Which of a label's bouts count as detections."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eso_edge_survey.bouts import Bouts, VerdictCode

UNVERIFIED = "unverified"


@dataclass(frozen=True, kw_only=True)
class DetectionRule:
    """Without verdicts every bout counts. With them, a bout must be confirmed or else reach the threshold."""

    has_verdicts: bool
    target_precision: float | None = None
    threshold: float | None = None
    """The lowest score that the verdicts support at the target precision."""

    @property
    def name(self) -> str:
        """What the tables' `verification` column says."""
        if not self.has_verdicts:
            return UNVERIFIED
        if self.threshold is None:
            return "confirmed"
        return f"precision {self.target_precision:g}"

    def is_detection(self, bouts: Bouts) -> NDArray[np.bool_]:
        if not self.has_verdicts:
            return np.ones(len(bouts), bool)
        is_confirmed = np.asarray(bouts.verdicts == VerdictCode.YES)
        if self.threshold is None:
            return is_confirmed
        return np.asarray(is_confirmed | (_is_open(bouts) & (bouts.scores >= self.threshold)))

    def is_undecided(self, bouts: Bouts) -> NDArray[np.bool_]:
        """Whether each bout waits for a verdict, and so is neither a detection nor known to be none."""
        if not self.has_verdicts or self.threshold is not None:
            return np.zeros(len(bouts), bool)
        return _is_open(bouts)


def _is_open(bouts: Bouts) -> NDArray[np.bool_]:
    return np.asarray((bouts.verdicts == VerdictCode.NONE) | (bouts.verdicts == VerdictCode.UNSURE))
