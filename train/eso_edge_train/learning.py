"""Teach a network to tell windows with a call from those without."""

from collections.abc import Callable

import numpy as np

from eso_edge.core.settings import Floats
from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.examples import WindowGroups
from eso_edge_train.fitting import Batch, Schedule, fit
from eso_edge_train.mixing import Mixer
from eso_edge_train.network import TorchNetwork
from eso_edge_train.time_budget import Deadline

_PEAK_LEARNING_RATE = 1.2e-2
_WEIGHT_DECAY = 0.05
# No annotation is perfect, so no target is quite 0 or 1.
_TARGET_DOUBT = 0.02

# The windows of each kind in a batch.
_CALLS = 16
_RECORDED = 10
_BORROWED = 6
_INVENTED = 10
_HARD = 6
# A short bout has so few windows that a draw among all the background would hardly ever meet it.
_REJECTED = 6
_LIKELY_CALLS = 5
_SHARE_TAKEN_APART = 0.5
_BESIDE_CALLS = 4

# Every so often the network scores many new windows without a call, and those that fool it most are kept.
_STEPS_BETWEEN_REVIEWS = 40
_BATCHES_REVIEWED = 12
_HARD_KEPT_PER_REVIEW = 32
_HARD_REMEMBERED = 128

# This far through its steps, the network is asked where in each sorted clip the call is.
_CLIPS_REVIEWED_AT = (0.3, 0.6)
_PARTS_PER_CLIP = 24
_PARTS_KEPT_PER_CLIP = 3
_FEWEST_STARTS_PER_PART = 24

_SHARE_BLANKED = 0.5
_BLANKING_MASKS = 256


def learn(
    model: TorchNetwork,
    mixer: Mixer,
    steps: int,
    random: np.random.Generator,
    advance: Callable[[float], object],
    deadline: Deadline,
    blank: ChromosomeSpace | None = None,
) -> None:
    """With `blank`, half of the windows show only a random chromosome's rows.

    Such a network can then say what any chromosome is worth, with no training of its own for each.
    """
    batches = _Batches(model, mixer, steps, random, blank)
    schedule = Schedule(steps=steps, peak_learning_rate=_PEAK_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    fit(model, batches.for_step, schedule, advance, deadline)


def usual_not_calls(mixer: Mixer) -> Floats:
    """A batch's worth of windows without a call."""
    return mixer.not_calls(recorded=_RECORDED, borrowed=_BORROWED, invented=_INVENTED)


def windows_with_calls(model: TorchNetwork, mixer: Mixer) -> WindowGroups:
    """Most windows of a sorted clip may lack its call, so keep those near the ones that score highest."""
    groups = list(mixer.examples.calls.groups)
    for starts in mixer.examples.clips_with_a_call.groups:
        parts = np.array_split(starts, min(_PARTS_PER_CLIP, 1 + len(starts) // _FEWEST_STARTS_PER_PART))
        middles = np.array([part[len(part) // 2] for part in parts])
        logits = model.logits(mixer.images(mixer.as_recorded(middles)))
        best = np.argsort(-logits, kind="stable")[:_PARTS_KEPT_PER_CLIP]
        groups.append(np.concatenate([parts[index] for index in best]))
    return WindowGroups(groups)


class _Batches:
    """Draws varied windows, and more of those that the model has so far got wrong."""

    def __init__(
        self,
        model: TorchNetwork,
        mixer: Mixer,
        steps: int,
        random: np.random.Generator,
        blank: ChromosomeSpace | None,
    ) -> None:
        self._model = model
        self._mixer = mixer
        self._random = random
        self._examples = mixer.examples
        self._calls = WindowGroups(mixer.examples.calls.groups + mixer.examples.clips_with_a_call.groups)
        self._clip_review_steps = [round(share * steps) for share in _CLIPS_REVIEWED_AT]
        self._hard = usual_not_calls(mixer)
        self._batches_drawn = 0
        self._masks = None
        if blank:
            self._masks = np.array([blank.mask(blank.random(random)) for _ in range(_BLANKING_MASKS)])

    def for_step(self, step: int) -> Batch:
        self._review(step)
        calls, beside_calls = self._draw_calls()
        not_calls = [beside_calls, usual_not_calls(self._mixer), self._random.choice(self._hard, _HARD)]
        if rejected := self._examples.rejected_bouts:
            not_calls.append(self._mixer.drawn(rejected, min(_REJECTED, len(rejected))))
        images = self._mixer.in_other_places(np.concatenate([calls, *not_calls]))
        if self._masks is not None:
            masks = self._random.choice(self._masks, len(images))
            masks[self._random.random(len(images)) >= _SHARE_BLANKED] = True
            images *= masks[:, None, :, None]
        targets = np.full(len(images), _TARGET_DOUBT, np.float32)
        targets[: len(calls)] = 1 - _TARGET_DOUBT
        return Batch(images, targets)

    def _draw_calls(self) -> tuple[Floats, Floats]:
        """Windows with a call, and some from which the call has been cut."""
        likely = self._examples.likely_calls
        likely_count = min(_LIKELY_CALLS, len(likely))
        starts = self._calls.draw(_CALLS - likely_count, self._random)
        apart_count = round(_SHARE_TAKEN_APART * len(starts))
        alone, beside = self._mixer.taken_apart(starts[:apart_count])
        parts = [alone, self._mixer.varied(starts[apart_count:])]
        if likely_count:
            parts.append(self._mixer.drawn(likely, likely_count, self._examples.likely_calls_tape))
        return np.concatenate(parts), beside[:_BESIDE_CALLS]

    def _review(self, step: int) -> None:
        self._batches_drawn += 1
        if self._batches_drawn % _STEPS_BETWEEN_REVIEWS == 0:
            power = np.concatenate([usual_not_calls(self._mixer) for _ in range(_BATCHES_REVIEWED)])
            hardest = np.argsort(-self._model.logits(self._mixer.images(power)), kind="stable")
            self._hard = np.concatenate([power[hardest[:_HARD_KEPT_PER_REVIEW]], self._hard])[
                :_HARD_REMEMBERED
            ]
        if self._clip_review_steps and step >= self._clip_review_steps[0]:
            del self._clip_review_steps[0]
            self._calls = windows_with_calls(self._model, self._mixer)
