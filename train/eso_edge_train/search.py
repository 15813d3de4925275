"""Evolve a chromosome: the few bands that tell calls from other sounds, with the least computing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.core.settings import Doubles, FeatureSettings
from eso_edge_train.chromosomes import Chromosome, ChromosomeSpace, count_rows
from eso_edge_train.learning import usual_not_calls, windows_with_calls
from eso_edge_train.mixing import Mixer
from eso_edge_train.network import TorchNetwork
from eso_edge_train.resolution import only_bands
from eso_edge_train.time_budget import Deadline, Workers

_POPULATION = 8
_TOURNAMENT = 3
_CALLS = 128
_BATCHES = 30
_HARDEST_SOUNDS = 80
_ONE_SOUND_IN = 10
_UNHEARD_WEIGHT = 0.4

# Roughly where a baseline's time goes. The spectra get cheaper with the rate, and the CNN with the rows.
_INTAKE_SHARE = 0.2
_SPECTRA_SHARE = 0.5
_CNN_SHARE = 0.3


def relative_size(whole: FeatureSettings, chromosome: Chromosome) -> float:
    """An estimate of a model's CPU time, as a share of the baseline's."""
    share_of_rows = count_rows(chromosome) / whole.n_mels
    share_of_rate = only_bands(whole, chromosome).rate_hz / whole.rate_hz
    return _INTAKE_SHARE + _SPECTRA_SHARE * share_of_rate + _CNN_SHARE * share_of_rows


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One chromosome that the search judged."""

    chromosome: Chromosome
    generation: int
    loss: float
    size: float
    fitness: float
    """Higher is better. A model with no errors and no size would have 1."""


class ChromosomeJudge:
    """Judges a chromosome by what the baseline makes of windows in which all other rows are blank.

    Its loss counts false alarms: for each call, the other sounds that score at least as high. So a band that
    tells another species from this one is kept, although the calls themselves may not reach into it.
    The rows in which the calls are `standing_out` add to the loss if they are dropped, since a network that
    learns for longer finds more in them than the baseline has.
    """

    def __init__(
        self,
        baseline: TorchNetwork,
        mixer: Mixer,
        whole: FeatureSettings,
        space: ChromosomeSpace,
        size_weight: float,
        standing_out: Doubles,
    ) -> None:
        self._baseline = baseline
        self._features = whole
        self._space = space
        self._size_weight = size_weight
        self._shares_of_call = standing_out**2 / max(np.sum(standing_out**2), 1e-9)
        self._calls = mixer.in_other_places(mixer.drawn(windows_with_calls(baseline, mixer), _CALLS))

        # Few sounds can outrank a call. Those are all kept, and a sample stands for the rest.
        not_calls = np.concatenate([mixer.in_other_places(usual_not_calls(mixer)) for _ in range(_BATCHES)])
        hardest, rest = np.split(np.argsort(-baseline.logits(not_calls), kind="stable"), [_HARDEST_SOUNDS])
        sampled = rest[_ONE_SOUND_IN // 2 :: _ONE_SOUND_IN]
        self._not_calls = not_calls[np.append(hardest, sampled)]
        self._weights = np.repeat([1, _ONE_SOUND_IN], [len(hardest), len(sampled)])

    def trial(self, chromosome: Chromosome, generation: int) -> Trial:
        mask = self._space.mask(chromosome)[:, None]
        of_calls = self._baseline.logits(self._calls * mask)
        of_not_calls = self._baseline.logits(self._not_calls * mask)
        false_alarms = (of_not_calls >= of_calls[:, None]) @ self._weights
        # Going from one false alarm to none matters as much as halving a hundred.
        loss = float(np.mean(np.log1p(false_alarms)) / np.log1p(self._weights.sum()))
        loss += _UNHEARD_WEIGHT * float(self._shares_of_call[~mask[:, 0]].sum())
        size = relative_size(self._features, chromosome)
        return Trial(
            chromosome=chromosome,
            generation=generation,
            loss=loss,
            size=size,
            fitness=1 - loss - self._size_weight * size,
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
