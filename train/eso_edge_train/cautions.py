"""What the user must know about one training's results before trusting them."""

from eso_edge_train.deadline import TimeBudget
from eso_edge_train.stretches import count_calls
from eso_edge_train.training import AUC_TOLERANCE, TrainingResult

_FEW_VALIDATION_CALLS = 20
_WEAK_F1 = 0.6


def find_cautions(result: TrainingResult, budget: TimeBudget) -> list[str]:
    """Each is a sentence without its capital letter and full stop, for the terminal and the report."""
    eso = result.eso
    baseline = result.baseline
    calls = count_calls(result.validated_on)
    cautions = []
    if not baseline.beats_chance:
        cautions.append(
            f"the baseline was not written, as its AUC of {baseline.auc:.2f} may be chance; "
            "the whole spectrogram needs more calls to learn from than a band does"
        )
    elif eso.auc < baseline.auc - AUC_TOLERANCE:
        cautions.append(
            f"the baseline ranks the held-out windows better than the eso model, with an AUC of "
            f"{baseline.auc:.3f} against {eso.auc:.3f}; use it if you can spare the computing"
        )
    if eso.figures.f1 < _WEAK_F1:
        cautions.append(
            f"the eso model is weak: it finds {eso.figures.calls_found} of {calls} held-out calls, and its "
            f"false alarms number {eso.figures.false_alarms}; annotate more calls like those that it misses, "
            "and mark any call among its false alarms"
        )
    if calls < _FEW_VALIDATION_CALLS:
        cautions.append(f"only {calls} calls were held out, so the figures and the calibration are rough")
    if all(stretch.audio.is_reviewed for stretch in result.trained_on):
        cautions.append(
            "the models learned only from reviewed bouts, so they have met no ordinary background and no "
            "call that the earlier model missed; name an annotated dataset beside the data folder"
        )
    if budget.ran_short:
        cautions.append(
            "the work was cut short to keep to --minutes, so the models may be weaker, "
            "and the same seed may give others"
        )
    return cautions
