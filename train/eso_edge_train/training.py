"""The stages of a training, in order: a first band, the baseline, the search, and its finalists."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from eso_edge.board.cores import usable_cores
from eso_edge.console import progress, say
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge_train.chromosomes import Chromosome, ChromosomeSpace
from eso_edge_train.deadline import TimeBudget
from eso_edge_train.examples import Examples
from eso_edge_train.excerpts import choose_excerpts
from eso_edge_train.hard_background import find_hard_background
from eso_edge_train.learning import default_steps, learn
from eso_edge_train.network import TorchNetwork
from eso_edge_train.options import TrainingOptions
from eso_edge_train.preparation import Plan
from eso_edge_train.resolution import only_bands, rows_of
from eso_edge_train.search import ChromosomeJudge, Trial, evolve, fitness, relative_size
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import Stretch, count_calls, joined, total_s
from eso_edge_train.validation import ValidatedModel, validate
from eso_edge_train.workers import Workers

AUC_TOLERANCE = 0.01
"""How far a model's AUC may lie below the baseline's, for it to count as being as good."""

_EVOLVED_FINALISTS = 2
_F1_TOLERANCE = 0.05
_WANTED_SIZE = 0.5


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    """The two models, and how they were found."""

    plan: Plan
    trained_on: list[Stretch]
    validated_on: list[Stretch]
    baseline: ValidatedModel
    eso: ValidatedModel
    finalists: list[ValidatedModel]
    """Each has its own trained network. `eso` is one of them."""
    trials: list[Trial]
    damage: list[str]


def train(plan: Plan, options: TrainingOptions, budget: TimeBudget) -> TrainingResult:
    """Raises `EsoEdgeError`, with what to annotate, if no model is better than chance."""
    return _Training(plan, options, budget).run()


class _Training:
    """What the stages share. Each takes a share of the time that is left, but normally needs far less."""

    def __init__(self, plan: Plan, options: TrainingOptions, budget: TimeBudget) -> None:
        self._plan = plan
        self._options = options
        self._budget = budget
        self._workers = Workers(options.jobs or usable_cores(), budget)
        self._seeds = np.random.SeedSequence(options.seed)
        self._reader = SpectrogramReader()
        self._excerpts = choose_excerpts(
            plan.holdout.training, plan.holdout.validation, plan.features, options.minutes, self._random()
        )
        self._trained_on = self._excerpts.training
        self._steps = options.steps or default_steps(count_calls(self._trained_on))
        call_rows = rows_of(plan.band_hz, plan.features) if plan.band_hz else None
        self._space = ChromosomeSpace.around(call_rows, plan.features.n_mels)

    def run(self) -> TrainingResult:
        whole = self._plan.features
        examples = self._examples(self._trained_on, whole)
        first_band = self._space.widest_band(examples.contrast(self._random()))
        if self._excerpts.to_scan:
            self._add_hard_background(only_bands(whole, first_band))
            examples = self._examples(self._trained_on, whole)

        say(f"training the baseline, and a model on the calls' band, for {self._steps:,} steps each")
        band_examples = self._examples(self._trained_on, only_bands(whole, first_band))
        baseline_network, band_network = self._learn([examples, band_examples], share_of_time=0.55)
        baseline = self._validate(baseline_network, whole)
        band_model = self._validate(band_network, band_examples.features)
        # The search looks at the validation audio, so only these two can show that there is skill at all.
        if not baseline.beats_chance and not band_model.beats_chance:
            raise EsoEdgeError(_no_better_than_chance([baseline, band_model]))

        say(f"searching for bands, for {self._options.generations} generations")
        trials = self._search(baseline_network, examples, first_band)
        finalists = [band_model, *self._train_finalists(trials, first_band)]
        return TrainingResult(
            plan=self._plan,
            trained_on=self._trained_on,
            validated_on=self._excerpts.validation,
            baseline=baseline,
            eso=self._best(finalists, baseline),
            finalists=finalists,
            trials=trials,
            damage=list(self._reader.damage.values()),
        )

    def _random(self) -> np.random.Generator:
        """A generator of its own for each job."""
        return np.random.default_rng(self._seeds.spawn(1)[0])

    def _examples(self, stretches: Sequence[Stretch], features: FeatureSettings) -> Examples:
        spectrograms = []
        with progress(total_s(stretches), " s", "reading") as advance:
            for spectrogram in self._reader.read(stretches, features):
                spectrograms.append(spectrogram)
                advance(spectrogram.stretch.duration_s)
        examples = Examples(spectrograms, features)
        if not len(examples.positives) or not len(examples.negatives):
            cause = (
                "every window with a call, or every window without one, is silent or damaged in the training "
                "or the validation audio; annotate more recordings"
            )
            raise EsoEdgeError("; ".join([*self._reader.damage.values(), cause]))
        return examples

    def _learn(
        self, examples: Sequence[Examples], *, share_of_time: float, steps: int | None = None
    ) -> list[TorchNetwork]:
        """A network for each set of examples, fitted side by side."""
        steps = steps or self._steps
        deadline = self._budget.deadline(share_of_time)
        rounds = -(-len(examples) // self._workers.count)

        def learn_one(own: Examples, random: np.random.Generator, index: int) -> TorchNetwork:
            blank = self._space if own.features == self._plan.features else None
            own_deadline = deadline.part(index // self._workers.count, of=rounds)
            return learn(own, steps, random, advance, own_deadline, blank)

        with progress(steps * len(examples), " steps", "training") as advance:
            randoms = [self._random() for _ in examples]
            return self._workers.map(learn_one, examples, randoms, range(len(examples)))

    def _validate(self, network: TorchNetwork, features: FeatureSettings) -> ValidatedModel:
        spectrograms = self._reader.read(self._excerpts.validation, features)
        return validate(network, features, spectrograms, self._options.min_windows)

    def _add_hard_background(self, features: FeatureSettings) -> None:
        hours = total_s(self._excerpts.to_scan) / 3600
        say(f"scanning {hours:.1f} more hours for sounds that resemble the calls")
        examples = self._examples(self._trained_on, features)
        (scout,) = self._learn([examples], share_of_time=0.1, steps=max(self._steps // 2, 20))
        hard = find_hard_background(self._excerpts, scout, features, self._reader, self._budget.deadline(0.2))
        self._trained_on = joined([*self._trained_on, *hard])

    def _search(self, baseline: TorchNetwork, examples: Examples, first: Chromosome) -> list[Trial]:
        parts = [examples, self._examples(self._excerpts.validation, self._plan.features)]
        options = self._options
        judge = ChromosomeJudge(baseline, parts, self._space, options.size_weight, self._random())
        deadline = self._budget.deadline(0.2)
        with progress(options.generations, " generations", "searching") as advance:
            return evolve(
                judge,
                self._space,
                first,
                options.generations,
                self._random(),
                self._workers,
                advance,
                deadline,
            )

    def _train_finalists(self, trials: Sequence[Trial], first_band: Chromosome) -> list[ValidatedModel]:
        """Blanking only estimates a chromosome's worth, so the fittest get networks of their own."""
        fittest = _finalists([trial for trial in trials if trial.chromosome != first_band])
        if not fittest or self._budget.deadline().has_passed():
            return []
        say("training a model on each of the fittest chromosomes")
        features = [only_bands(self._plan.features, chromosome) for chromosome in fittest]
        networks = self._learn(
            list(map(self._examples, repeat(self._trained_on), features)), share_of_time=0.6
        )
        return list(map(self._validate, networks, features))

    def _best(self, finalists: Sequence[ValidatedModel], baseline: ValidatedModel) -> ValidatedModel:
        """The fittest on validation. First come those as good as the baseline, at half its cost if any is."""
        f1_needed = baseline.figures.f1 - _F1_TOLERANCE

        def merit(model: ValidatedModel) -> tuple[bool, bool, bool, float]:
            size = relative_size(self._plan.features, model.features.genes)
            is_as_good = model.auc >= baseline.auc - AUC_TOLERANCE and model.figures.f1 >= f1_needed
            saves_half = baseline.beats_chance and is_as_good and size <= _WANTED_SIZE
            own_fitness = fitness(model.loss, size, self._options.size_weight)
            return model.beats_chance, is_as_good, saves_half, own_fitness

        return max(finalists, key=merit)


def _finalists(ranked: Sequence[Trial]) -> list[Chromosome]:
    """The fittest chromosomes, of which one at least would halve the baseline's cost if any would."""
    chosen = list(ranked[:_EVOLVED_FINALISTS])
    small = [trial for trial in ranked if trial.size <= _WANTED_SIZE]
    if small and small[0] not in chosen:
        chosen[-1] = small[0]
    return [trial.chromosome for trial in chosen]


def _no_better_than_chance(models: Sequence[ValidatedModel]) -> str:
    best = max(models, key=lambda model: model.auc)
    calls = count_calls(scored.stretch for scored in best.scored)
    if best.auc_needed > 1:
        finding = "too little of the held-out audio is free of silence and damage to rule out luck"
    else:
        finding = (
            f"its AUC on {calls} held-out calls is {best.auc:.2f}, where a coin has 0.5 and "
            f"{best.auc_needed:.2f} is needed to rule out luck"
        )
    return (
        f"no model was written, as it could not be shown to be better than chance: {finding}. "
        "Check that the annotations belong to these recordings and that every call in them is marked. "
        "Then annotate more calls, of one kind, from several recordings: 30 or more, with as much audio "
        "again that lacks them"
    )
