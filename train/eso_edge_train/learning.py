"""Teach a network to mark the steps that hold each kind of sound."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.examples import Source, WeightedSteps
from eso_edge_train.fitting import Muon, Schedule, fit
from eso_edge_train.marks import ABSENT, PRESENT, SOMEWHERE, Marks
from eso_edge_train.mixing import Batch, Crops, Mixer
from eso_edge_train.network import StepNetwork
from eso_edge_train.teaching.lessons import Lessons, Teaching
from eso_edge_train.time_budget import Deadline
from eso_edge_train.unlabelled import judged, logits_on

_PEAK_LEARNING_RATE = 8e-3
_WEIGHT_DECAY = 0.3
_OTHER_SOUNDS_WEIGHT = 0.2
# Far below any log odds.
_IGNORED_LOGIT = -1e4

# The crops of each kind in a batch. Each label after the first adds a call, up to twice as many.
_CALLS = 7
_OTHER_SOUNDS = 6
_RECORDED = 3
_BORROWED = 2
_INVENTED = 4
_HARD = 2
# A short bout has so few steps that a draw among all the background would hardly ever meet it.
_REJECTED = 4
_UNLABELLED = 8

# Every so often the network scores many made-up sounds, and those that fool it most are kept.
_STEPS_BETWEEN_SEARCHES = 40
_SEARCHED = 96
_HARD_KEPT_PER_SEARCH = 16
_HARD_REMEMBERED = 96

# This far through its steps, the network is asked where the calls are in sorted clips and unlabelled audio.
_REVIEWS_AT = (0.3, 0.6)

_SHARE_BLANKED = 0.5
_BLANKING_MASKS = 256


def learn(
    model: StepNetwork,
    mixer: Mixer,
    steps: int,
    random: np.random.Generator,
    advance: Callable[[float], object],
    deadline: Deadline,
    *,
    blank: ChromosomeSpace | None = None,
    unlabelled: Source | None = None,
    teaching: Teaching | None = None,
) -> None:
    """With `blank`, half of the crops show only a random chromosome's rows.

    Such a network can then say what any chromosome is worth, with no training of its own for each.
    """
    batches = _Batches(model, mixer, steps, random, blank, unlabelled, teaching)
    lessons = Lessons(teaching, model, random) if teaching and teaching.windows else None
    weights = torch.full((len(mixer.kinds),), _OTHER_SOUNDS_WEIGHT, device=model.device)
    weights[: model.label_count] = 1

    # Each of many labels is rare in a batch. The network need not learn that, so one threshold serves all.
    rarity = math.log(_CALLS * model.label_count / _calls_in_a_batch(model.label_count))

    def loss_for_step(step: int) -> Any:
        batch = batches.for_step(step)
        windows = list(lessons.draw()) if lessons else []
        described = model.describe([*batch.frames, *windows])
        crop_count, step_count, _ = batch.marks.shape
        of_crops = described[: crop_count * step_count].unflatten(0, (crop_count, -1))
        loss = _losses(model.decide(of_crops) - rarity, batch.marks) @ weights
        if lessons:
            of_windows = described[crop_count * step_count :].unflatten(0, (len(windows), -1))
            loss += lessons.loss(of_windows, _highest(model.decide(of_windows)[:, :, : model.label_count]))
        return loss

    learners = nn.ModuleList([model, lessons] if lessons else [model])
    hidden = set(model.hidden_weights)
    others = [weight for weight in learners.parameters() if weight not in hidden]
    optimisers = [
        Muon(model.hidden_weights, _WEIGHT_DECAY),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, foreach=True),
    ]
    schedule = Schedule(steps=steps, peak_learning_rate=_PEAK_LEARNING_RATE)
    fit(learners, optimisers, loss_for_step, schedule, advance, deadline)


def made_up_sounds(mixer: Mixer, count: int) -> Crops:
    return Crops.join([mixer.borrowed(count // 3), mixer.invented(count - count // 3)])


def _calls_in_a_batch(label_count: int) -> int:
    return min(_CALLS + label_count - 1, 2 * _CALLS)


def _losses(logits: Any, crop_marks: Marks) -> Any:
    """For each kind, from (crops, steps, kinds): a loss on each step, and one on each crop's highest steps.

    The first teaches where a call starts and ends. The second is what finds a call or raises a false alarm,
    and is all that a sorted clip can teach.
    """
    marks = torch.from_numpy(crop_marks).to(logits.device)
    is_absent = marks == ABSENT
    is_present = marks == PRESENT
    is_known = (is_absent | is_present).float()
    of_steps = functional.binary_cross_entropy_with_logits(
        logits, is_present.float(), is_known, reduction="none"
    )

    may_hold_it = marks >= SOMEWHERE
    has_it = may_hold_it.any(dim=1)
    counts = torch.where(has_it[:, None], may_hold_it, is_absent)
    highest = _highest(logits.masked_fill(~counts, _IGNORED_LOGIT))
    of_crops = functional.binary_cross_entropy_with_logits(highest, has_it.float(), reduction="none")
    return of_steps.mean(dim=(0, 1)) + of_crops.mean(dim=0)


def _highest(logits: Any) -> Any:
    """About the maximum over the steps, in a form that lets every high step learn."""
    return torch.logsumexp(logits, dim=1) - 1


class _Batches:
    """Draws varied crops, and more of those that the model has so far got wrong."""

    def __init__(
        self,
        model: StepNetwork,
        mixer: Mixer,
        steps: int,
        random: np.random.Generator,
        blank: ChromosomeSpace | None,
        unlabelled: Source | None,
        teaching: Teaching | None,
    ) -> None:
        self._model = model
        self._mixer = mixer
        self._random = random
        self._as_annotated = mixer.examples.annotated
        self._unlabelled = unlabelled
        self._was_background = mixer.examples.unlabelled is not None
        self._teaching = teaching
        self._suspects: WeightedSteps | None = None
        self._review_steps = [round(share * steps) for share in _REVIEWS_AT]
        self._hard = made_up_sounds(mixer, _HARD_KEPT_PER_SEARCH)
        self._batches_drawn = 0
        self._masks = None
        if blank:
            self._masks = np.array([blank.mask(blank.random(random)) for _ in range(_BLANKING_MASKS)])

    def for_step(self, step: int) -> Batch:
        self._batches_drawn += 1
        if self._batches_drawn % _STEPS_BETWEEN_SEARCHES == 0:
            self._search_for_hard_sounds()
        if self._review_steps and step >= self._review_steps[0]:
            del self._review_steps[0]
            self._review()

        batch = self._mixer.in_other_places(self._draw())
        if self._masks is not None:
            masks = self._random.choice(self._masks, len(batch.frames))
            masks[self._random.random(len(masks)) >= _SHARE_BLANKED] = True
            batch.frames[~masks] = 0
        return batch

    def _draw(self) -> Crops:
        mixer = self._mixer
        annotated = mixer.examples.annotated
        parts = [
            mixer.rearranged(mixer.draw_labels(_calls_in_a_batch(self._model.label_count))),
            mixer.other_sounds(_OTHER_SOUNDS),
            mixer.recorded(_RECORDED),
            mixer.borrowed(_BORROWED),
            mixer.invented(_INVENTED),
            self._hard[self._random.integers(len(self._hard), size=_HARD)],
        ]
        if annotated.rejected:
            parts.append(mixer.drawn(annotated, annotated.rejected, _REJECTED))
        if self._suspects and mixer.examples.unlabelled:
            parts.append(mixer.drawn(mixer.examples.unlabelled, self._suspects, _UNLABELLED))
        return Crops.join(parts)

    def _search_for_hard_sounds(self) -> None:
        sounds = made_up_sounds(self._mixer, _SEARCHED)
        highest = self._model.logits_of_crops(self._mixer.as_heard(sounds).frames).max(axis=(1, 2))
        hardest = np.argsort(-highest, kind="stable")[:_HARD_KEPT_PER_SEARCH]
        self._hard = Crops.join([sounds[hardest], self._hard])[:_HARD_REMEMBERED]

    def _review(self) -> None:
        source = self._as_annotated
        clips = source.sorted_clips
        logits = self._model.logits_of_recordings([source.tape.spectrograms[clip] for clip in clips])
        located = source.with_calls_located(clips, list(logits))
        self._mixer.examples = replace(self._mixer.examples, annotated=located)
        if self._unlabelled:
            opinions = logits_on(self._unlabelled, self._model)
            if self._teaching:
                opinions = self._teaching.joined_with(opinions)
            audio = judged(self._unlabelled, opinions, was_background=self._was_background)
            self._mixer.examples = replace(self._mixer.examples, unlabelled=audio.source)
            self._suspects = audio.suspects
