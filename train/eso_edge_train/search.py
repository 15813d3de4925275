"""Evolve a chromosome: the few bands that tell calls from other sounds, for the least computing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.core.settings import FeatureSettings
from eso_edge_train.calibration import log_loss
from eso_edge_train.chromosomes import Chromosome, ChromosomeSpace, count_rows
from eso_edge_train.deadline import Deadline
from eso_edge_train.examples import Examples
from eso_edge_train.network import TorchNetwork
from eso_edge_train.resolution import only_bands
from eso_edge_train.workers import Workers

_POPULATION = 12
_TOURNAMENT = 3
_POSITIVES_PER_PART = 64
_NEGATIVES_PER_PART = 96

# Roughly where a baseline's time goes. The spectra get cheaper with the rate, and the CNN with the rows.
_INTAKE_SHARE = 0.2
_SPECTRA_SHARE = 0.5
_CNN_SHARE = 0.3


def relative_size(whole: FeatureSettings, chromosome: Chromosome) -> float:
    """An estimate of a model's CPU time, as a share of the baseline's."""
    share_of_rows = count_rows(chromosome) / whole.n_mels
    share_of_rate = only_bands(whole, chromosome).rate_hz / whole.rate_hz
    return _INTAKE_SHARE + _SPECTRA_SHARE * share_of_rate + _CNN_SHARE * share_of_rows


def fitness(loss: float, size: float, size_weight: float) -> float:
    """Higher is better. A model with no errors and no size would have 1."""
    return 1 - loss - size_weight * size


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One chromosome that the search judged."""

    chromosome: Chromosome
    generation: int
    loss: float
    size: float
    fitness: float


class ChromosomeJudge:
    """Judges a chromosome by what the baseline makes of windows in which all other rows are blank.

    The windows are varied in pitch and background, so that a band which only just suffices loses.
    """

    def __init__(
        self,
        baseline: TorchNetwork,
        parts: Sequence[Examples],
        space: ChromosomeSpace,
        size_weight: float,
        random: np.random.Generator,
    ) -> None:
        self._baseline = baseline
        self._features = parts[0].features
        self._space = space
        self._size_weight = size_weight
        images = []
        targets = []
        for part in parts:
            images.append(part.varied_images(random.choice(part.positives, _POSITIVES_PER_PART), random))
            images.append(part.varied_images(random.choice(part.negatives, _NEGATIVES_PER_PART), random))
            targets += [1.0] * _POSITIVES_PER_PART + [0.0] * _NEGATIVES_PER_PART
        self._images = np.concatenate(images)
        self._targets = np.array(targets)

    def trial(self, chromosome: Chromosome, generation: int) -> Trial:
        logits = self._baseline.logits(self._images * self._space.mask(chromosome)[:, None])
        loss = log_loss(logits, self._targets)
        size = relative_size(self._features, chromosome)
        return Trial(
            chromosome=chromosome,
            generation=generation,
            loss=loss,
            size=size,
            fitness=fitness(loss, size, self._size_weight),
        )


def evolve(
    judge: ChromosomeJudge,
    space: ChromosomeSpace,
    first: Chromosome,
    generations: int,
    random: np.random.Generator,
    workers: Workers,
    advance: Callable[[float], object],
    deadline: Deadline,
) -> list[Trial]:
    """Every chromosome that was tried, the fittest first. The fittest so far breed each generation."""
    trials: list[Trial] = []
    newcomers = [first, *(space.random(random) for _ in range(_POPULATION - 1))]
    for generation in range(generations):
        known = {trial.chromosome for trial in trials}
        untried = [chromosome for chromosome in dict.fromkeys(newcomers) if chromosome not in known]
        trials += workers.map(judge.trial, untried, [generation] * len(untried))
        trials.sort(key=lambda trial: -trial.fitness)
        advance(1)
        if deadline.has_passed():
            break
        parents = trials[:_POPULATION]
        newcomers = [
            space.child(_winner(parents, random), _winner(parents, random), random)
            for _ in range(_POPULATION)
        ]
    return trials


def _winner(ranked: Sequence[Trial], random: np.random.Generator) -> Chromosome:
    """The fittest of a few that are drawn at random."""
    return ranked[int(random.integers(len(ranked), size=_TOURNAMENT).min())].chromosome
