"""Evolve a chromosome: the few bands that tell calls from other sounds, with the least computing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.core.settings import Doubles, FeatureSettings
from eso_edge_train.chromosomes import Chromosome, ChromosomeSpace, count_rows
from eso_edge_train.learning import made_up_sounds
from eso_edge_train.marks import ABSENT, SOMEWHERE
from eso_edge_train.mixing import Crops, Mixer
from eso_edge_train.network import StepNetwork
from eso_edge_train.resolution import only_bands
from eso_edge_train.time_budget import Deadline, Workers

_POPULATION = 8
_TOURNAMENT = 3
_CALLS = 96
_SOUNDS_OF_EACH_KIND = 200
_HARDEST_SOUNDS = 60
_ONE_SOUND_IN = 16
_UNHEARD_WEIGHT = 0.4

# Roughly where a baseline's time goes. The spectra get cheaper with the rate, and the CNN with the rows.
_INTAKE_SHARE = 0.3
_SPECTRA_SHARE = 0.55
_CNN_SHARE = 0.15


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
    """Judges a chromosome by what the baseline makes of crops in which all other rows are blank.

    Its loss counts false alarms: for each call, the other sounds that score at least as high. So a band that
    tells another species from this one is kept, although the calls themselves may not reach into it.
    The rows in which the calls are `standing_out` add to the loss if they are dropped, since a network that
    learns for longer finds more in them than the baseline has.
    """

    def __init__(
        self,
        baseline: StepNetwork,
        mixer: Mixer,
        space: ChromosomeSpace,
        size_weight: float,
        standing_out: Doubles,
    ) -> None:
        self._baseline = baseline
        self._features = baseline.features
        self._space = space
        self._size_weight = size_weight
        self._shares_of_call = standing_out.mean(axis=0)
        self._labels = mixer.draw_labels(_CALLS)
        calls = mixer.in_other_places(mixer.of_kinds(self._labels))

        # Few sounds can outrank a call. Those are all kept, and a sample stands for the rest.
        count = _SOUNDS_OF_EACH_KIND
        kinds = [mixer.other_sounds(count), mixer.recorded(count), made_up_sounds(mixer, count)]
        sounds = mixer.in_other_places(Crops.join(kinds))
        lacks_label = sounds.marks[:, :, : baseline.label_count] == ABSENT
        highest = np.where(lacks_label, baseline.logits_of_crops(sounds.frames), -np.inf).max(axis=(1, 2))
        hardest, rest = np.split(np.argsort(-highest, kind="stable"), [_HARDEST_SOUNDS])
        sampled = rest[_ONE_SOUND_IN // 2 :: _ONE_SOUND_IN]
        kept = np.append(hardest, sampled)

        # One label's call is another's false alarm.
        self._frames = np.concatenate([calls.frames, sounds.frames[kept]])
        marks = np.concatenate([calls.marks, sounds.marks[kept]])[:, :, : baseline.label_count]
        self._is_call = marks >= SOMEWHERE
        self._is_not_call = (marks == ABSENT) & ~self._is_call.any(axis=1, keepdims=True)
        self._weights = np.repeat([1, _ONE_SOUND_IN], [_CALLS + len(hardest), len(sampled)])

    def trial(self, chromosome: Chromosome, generation: int) -> Trial:
        mask = self._space.mask(chromosome)[:, None]
        logits = self._baseline.logits_of_crops(self._frames * mask)
        of_calls = np.where(self._is_call, logits, -np.inf).max(axis=1)[np.arange(_CALLS), self._labels]
        of_not_calls = np.where(self._is_not_call, logits, -np.inf).max(axis=1).T[self._labels]
        false_alarms = (of_not_calls > of_calls[:, None]) @ self._weights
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
