"""Decide from a label's verdicts which of its bouts count, with the statistics of `review`."""

from dataclasses import dataclass

from eso_edge.errors import EsoEdgeError
from eso_edge.review.precision import PrecisionCurve, PrecisionPoint
from eso_edge.review.strata import Strata
from eso_edge.store.verdicts import Verdicts
from eso_edge_survey.detection_rule import DetectionRule
from eso_edge_survey.reading import SampleFrame


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What the verdicts say about one label."""

    rule: DetectionRule
    precision_curve: list[PrecisionPoint]
    """From the highest threshold to the lowest. Empty without verdicts."""
    chosen_point: PrecisionPoint | None = None
    """The threshold that reaches the target precision."""
    caveat: str | None = None


NO_VERIFICATION = Verification(rule=DetectionRule(has_verdicts=False), precision_curve=[])


def verify(label: str, bouts: SampleFrame, verdicts: Verdicts, target: float | None) -> Verification:
    """Raises `EsoEdgeError` if there is a target precision, and the verdicts support no threshold for it."""
    if verdicts.by_id.keys().isdisjoint(bouts.ids):
        if target is not None:
            raise EsoEdgeError(f"{label}: --precision needs verdicts, and it has none; run `eso-edge review`")
        return NO_VERIFICATION

    strata = Strata(bouts.ids, bouts.scores, [place.site for place in bouts.places])
    curve = PrecisionCurve(strata, verdicts, bouts.could_be_heard)
    if target is None:
        return Verification(
            rule=DetectionRule(has_verdicts=True), precision_curve=curve.points, caveat=curve.caveat
        )
    advice = curve.advice(target)
    if advice.point is None:
        raise EsoEdgeError(f"{label}: {advice.sentence()} Without --precision, only confirmed bouts count.")
    return Verification(
        rule=DetectionRule(has_verdicts=True, target_precision=target, threshold=advice.point.threshold),
        precision_curve=curve.points,
        chosen_point=advice.point,
        caveat=curve.caveat,
    )
