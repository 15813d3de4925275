"""What a student learns from the teacher: to describe any sound as it does, and to share its opinions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from eso_edge.core.settings import FeatureSettings, Floats
from eso_edge_train.calibration import THRESHOLD_LOGIT
from eso_edge_train.network import CHANNELS, StepNetwork, random_weight
from eso_edge_train.spectrograms import network_input
from eso_edge_train.teaching.classifier import Classifier
from eso_edge_train.teaching.embeddings import HeardWindows

_COMPONENTS = 128
_WINDOWS_IN_A_BATCH = 12
_DESCRIPTION_WEIGHT = 4.0
_OPINION_WEIGHT = 1.0
# Half of the windows are drawn at random, and half mostly from those that the classifier scores highest.
_PREFERENCE_FOR_HIGH_SCORES = 0.7
# Where both have an opinion of a step, the teacher's counts for this share.
_TEACHER_SHARE = 0.6


@dataclass(frozen=True)
class Teaching:
    """The teacher's classifier, and the unlabelled windows that it has heard."""

    classifier: Classifier
    windows: HeardWindows

    def joined_with(self, student_logits: Floats) -> Floats:
        """From the student's log odds (steps of the unlabelled tape, labels) to those of both."""
        opinions = self.classifier.logits(self.windows.embeddings) + THRESHOLD_LOGIT
        sums = np.zeros_like(student_logits)
        np.add.at(sums, self.windows.steps, opinions[:, None])
        counts = np.bincount(self.windows.steps.ravel(), minlength=len(sums))[:, None]
        joint = _TEACHER_SHARE * sums / np.maximum(counts, 1) + (1 - _TEACHER_SHARE) * student_logits
        return np.where(counts > 0, joint, student_logits).astype(np.float32)


class Lessons(nn.Module):  # type: ignore[misc]
    """Draws the teacher's windows for a batch, and gives the loss on them.

    Its own weights turn the student's channels into the teacher's embedding, and are thrown away afterwards.
    """

    def __init__(self, teaching: Teaching, model: StepNetwork, random: np.random.Generator) -> None:
        super().__init__()
        self._windows = teaching.windows
        self._features: FeatureSettings = model.features
        self._random = random
        self._descriptions = _principal_components(teaching.windows.embeddings)
        self._opinions = teaching.classifier.logits(teaching.windows.embeddings)
        interest = np.exp(_PREFERENCE_FOR_HIGH_SCORES * np.minimum(self._opinions, 0), dtype=np.float64)
        self._chances = ((interest / interest.sum(axis=0)).mean(axis=1) + 1 / len(interest)) / 2
        self._drawn = np.empty(0, np.intp)
        self.weight = nn.Parameter(random_weight((self._descriptions.shape[1], 2 * CHANNELS), random))
        self.to(model.device)

    def draw(self) -> Floats:
        """The windows for the next `loss`, as (windows, rows, frames)."""
        self._drawn = self._random.choice(len(self._chances), _WINDOWS_IN_A_BATCH, p=self._chances)
        tape = self._windows.source.tape
        steps = self._windows.steps[self._drawn, :, None]
        frames = (steps * tape.frames_per_step + np.arange(tape.frames_per_step)).reshape(len(steps), -1)
        # Up to a step earlier, so that the student cannot learn where in a step each sound falls.
        frames = np.maximum(frames - self._random.integers(tape.frames_per_step, size=(len(steps), 1)), 0)
        return network_input(tape.power[frames], tape.live[frames], self._features.rows, self._features)

    def loss(self, described: Any, highest_logits: Any) -> Any:
        """From the student's channels (windows, steps, channels), and its log odds (windows, labels)."""
        summary = torch.cat([described.mean(dim=1), described.amax(dim=1)], dim=1)
        descriptions = torch.from_numpy(self._descriptions[self._drawn]).to(described.device)
        likeness = functional.cosine_similarity(functional.linear(summary, self.weight), descriptions)
        opinions = torch.from_numpy(self._opinions[self._drawn]).to(described.device).sigmoid()
        differences = functional.binary_cross_entropy_with_logits(
            highest_logits - THRESHOLD_LOGIT, opinions, reduction="none"
        )
        return _OPINION_WEIGHT * differences.mean(dim=0).sum() - _DESCRIPTION_WEIGHT * likeness.mean()


def _principal_components(embeddings: Floats) -> Floats:
    centred = torch.from_numpy(embeddings - embeddings.mean(axis=0))
    _, directions = torch.linalg.eigh((centred.T @ centred).double())
    return np.asarray((centred @ directions[:, -_COMPONENTS:].float()).numpy())
