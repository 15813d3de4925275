"""Mark audio that nobody has annotated, and that may hold the species, by what a network makes of it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.core.settings import Floats
from eso_edge_train.calibration import THRESHOLD_LOGIT
from eso_edge_train.examples import Source, WeightedSteps
from eso_edge_train.marks import ABSENT, PRESENT, UNKNOWN
from eso_edge_train.network import StepNetwork

# In log odds, for the highest step within `_NEARBY_STEPS`. What lies between the two is left out, so that
# the network does not learn to ignore a call that it half knows.
_BACKGROUND_BELOW = THRESHOLD_LOGIT - 0.4
_CALL_ABOVE = THRESHOLD_LOGIT + 1
_CALL_EDGE = THRESHOLD_LOGIT - 1
_NEARBY_STEPS = 5
_SHARE_THAT_MAY_BE_CALLS = 0.15
# A step whose log odds are 1 lower is drawn half as often.
_PREFERENCE_FOR_HIGH_SCORES = 0.7


@dataclass(frozen=True)
class JudgedAudio:
    """Unlabelled audio, with the marks that its scores suggest."""

    source: Source
    suspects: WeightedSteps
    """Its steps, mostly those that sound like a call. They have most to teach, whichever they are."""


def all_as_background(unlabelled: Source) -> Source:
    """For a first network, where there is hardly any other. Most of an archive lacks the species."""
    marks = unlabelled.marks.copy()
    marks[:, : len(unlabelled.kinds.labels)] = ABSENT
    return replace(unlabelled, marks=marks, may_hide_calls=True)


def logits_on(source: Source, model: StepNetwork) -> Floats:
    """As (steps of the tape, labels). They are minus infinity where the source has no live audio."""
    tape = source.tape
    logits = np.full((tape.step_count, model.label_count), -np.inf, np.float32)
    for recording, own in zip(
        source.recordings, model.logits_of_recordings(source.spectrograms), strict=True
    ):
        logits[tape.places[recording]] = own
    logits[~tape.live_steps] = -np.inf
    return logits


def judged(unlabelled: Source, logits: Floats, *, was_background: bool) -> JudgedAudio:
    """If it all `was_background` so far, its calls have been pushed down, and only their rank shows them."""
    padded = np.pad(logits, [(_NEARBY_STEPS, _NEARBY_STEPS), (0, 0)], "edge")
    nearby = sliding_window_view(padded, 2 * _NEARBY_STEPS + 1, axis=0).max(axis=2)
    background_below = np.full(logits.shape[1], _BACKGROUND_BELOW)
    highest = logits.max(axis=1)
    steps = np.flatnonzero(np.isfinite(highest))
    if was_background and len(steps):
        by_rank = np.quantile(nearby[steps], 1 - _SHARE_THAT_MAY_BE_CALLS, axis=0)
        background_below = np.minimum(background_below, by_rank)

    marks = unlabelled.marks.copy()
    of_labels = marks[:, : logits.shape[1]]
    of_labels[:] = np.where(nearby < background_below, ABSENT, UNKNOWN)
    of_labels[(nearby > _CALL_ABOVE) & (logits > _CALL_EDGE)] = PRESENT

    weights = np.exp(_PREFERENCE_FOR_HIGH_SCORES * np.minimum(highest[steps] - THRESHOLD_LOGIT, 0))
    return JudgedAudio(replace(unlabelled, marks=marks), WeightedSteps(steps, weights))
