"""Teach a new network to tell windows with a call from those without."""

from collections.abc import Callable

import numpy as np

from eso_edge.core.settings import Floats
from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.deadline import Deadline
from eso_edge_train.examples import Examples
from eso_edge_train.fitting import Batch, Schedule, fit
from eso_edge_train.network import TorchNetwork, random_network
from eso_edge_train.spectrograms import Frames

_POSITIVES_PER_BATCH = 16
_NEGATIVES_PER_BATCH = 32
_PEAK_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.05
# No annotation is perfect, so no target is quite 0 or 1.
_TARGET_DOUBT = 0.02

# The network is asked which negatives it finds hard, this far through its steps.
_REVIEWS_AT = (0.3, 0.6)
_NEGATIVES_REVIEWED = 1500
_SHARE_HARD = 0.1
_HARD_PER_BATCH = 8
# A short bout has so few windows that a draw among all negatives would hardly ever meet it.
_REJECTED_PER_BATCH = 8
_WINDOWS_REVIEWED_PER_CLIP = 24
_WINDOWS_KEPT_PER_CLIP = 3

_SHARE_BLANKED = 0.5
_BLANKING_MASKS = 256


def default_steps(calls: int) -> int:
    """More calls have more variety to learn."""
    return int(np.clip(600 + 4 * calls, 800, 2400))


def learn(
    examples: Examples,
    steps: int,
    random: np.random.Generator,
    advance: Callable[[float], object],
    deadline: Deadline,
    blank: ChromosomeSpace | None = None,
) -> TorchNetwork:
    """With `blank`, half of the windows show only a random chromosome's rows.

    Such a network can then say what any chromosome is worth, with no training of its own for each.
    """
    model = TorchNetwork(random_network(examples.features.input_shape, random), batch_norm=True)
    batches = _Batches(examples, model, steps, random, blank)
    schedule = Schedule(steps=steps, peak_learning_rate=_PEAK_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    fit(model, batches.for_step, schedule, advance, deadline)
    return model


class _Batches:
    """Draws varied windows, and more of those that the model has so far got wrong."""

    def __init__(
        self,
        examples: Examples,
        model: TorchNetwork,
        steps: int,
        random: np.random.Generator,
        blank: ChromosomeSpace | None,
    ) -> None:
        self._examples = examples
        self._model = model
        self._random = random
        self._review_steps = [round(share * steps) for share in _REVIEWS_AT]
        self._positives = examples.positives
        self._hard_negatives = examples.negatives
        self._targets = np.full(_POSITIVES_PER_BATCH + _NEGATIVES_PER_BATCH, _TARGET_DOUBT, np.float32)
        self._targets[:_POSITIVES_PER_BATCH] = 1 - _TARGET_DOUBT
        self._masks = None
        if blank:
            self._masks = np.array([blank.mask(blank.random(random)) for _ in range(_BLANKING_MASKS)])

    def for_step(self, step: int) -> Batch:
        if self._review_steps and step >= self._review_steps[0]:
            del self._review_steps[0]
            self._find_hard_negatives()
            self._find_calls_in_long_clips()
        random = self._random
        rejected = self._rejected_windows()
        starts = [
            random.choice(self._positives, _POSITIVES_PER_BATCH),
            random.choice(self._hard_negatives, _HARD_PER_BATCH),
            rejected,
            random.choice(self._examples.negatives, _NEGATIVES_PER_BATCH - _HARD_PER_BATCH - len(rejected)),
        ]
        images = self._examples.varied_images(np.concatenate(starts), random)
        if self._masks is not None:
            masks = random.choice(self._masks, len(images))
            masks[random.random(len(images)) >= _SHARE_BLANKED] = True
            images *= masks[:, None, :, None]
        return Batch(images, self._targets)

    def _rejected_windows(self) -> Frames:
        """One from each of a few rejected bouts, so that a long bout weighs no more than a short one."""
        bouts = self._examples.rejected_bouts
        if not bouts:
            return np.empty(0, np.intp)
        chosen = self._random.choice(len(bouts), min(_REJECTED_PER_BATCH, len(bouts)), replace=False)
        return np.array([self._random.choice(bouts[index]) for index in chosen], np.intp)

    def _logits(self, starts: Frames) -> Floats:
        parts = np.array_split(starts, 1 + len(starts) // 256)
        return np.concatenate([self._model.logits(self._examples.images(part)) for part in parts])

    def _find_hard_negatives(self) -> None:
        negatives = self._examples.negatives
        reviewed = self._random.choice(negatives, min(_NEGATIVES_REVIEWED, len(negatives)), replace=False)
        hardest = np.argsort(-self._logits(reviewed), kind="stable")
        self._hard_negatives = reviewed[hardest[: 1 + int(_SHARE_HARD * len(reviewed))]]

    def _find_calls_in_long_clips(self) -> None:
        """Most windows of a long clip may lack its call, so keep those near the ones that score highest."""
        unlikely = [np.empty(0, np.intp)]
        for starts in self._examples.long_clips:
            groups = np.array_split(starts, _WINDOWS_REVIEWED_PER_CLIP)
            groups = [group for group in groups if len(group)]
            logits = self._logits(np.array([group[len(group) // 2] for group in groups]))
            unlikely += [
                groups[index] for index in np.argsort(-logits, kind="stable")[_WINDOWS_KEPT_PER_CLIP:]
            ]
        self._positives = np.setdiff1d(self._examples.positives, np.concatenate(unlikely))
