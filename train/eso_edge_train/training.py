"""The stages of a training, in order: the search for bands, the folds, the last fit, and the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.board.cores import usable_cores
from eso_edge.console import progress, say
from eso_edge.core.mel import heard_range_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge_export.network import Network
from eso_edge_train.calibration import calibrate
from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.examples import Examples, sort_windows, where_calls_stand_out
from eso_edge_train.excerpts import PIECE_S
from eso_edge_train.folds import FOLDS, Folds
from eso_edge_train.invented_sounds import InventedSounds
from eso_edge_train.learning import learn, windows_with_calls
from eso_edge_train.mixing import Mixer
from eso_edge_train.network import TorchNetwork, mean_logits, random_network
from eso_edge_train.options import TrainingOptions
from eso_edge_train.preparation import Plan, names_of
from eso_edge_train.resolution import only_bands, rows_of, window_that_fits_s
from eso_edge_train.search import ChromosomeJudge, Trial, evolve
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import Stretch, count_calls, joined, total_s
from eso_edge_train.tape import RecordedTape
from eso_edge_train.time_budget import Deadline, TimeBudget, Workers
from eso_edge_train.validation import FittedModel, ScoredStretch, Validation, validate

# A network takes this share of its steps without its fold, and the rest on all the audio.
_SHARE_OF_STEPS_IN_FOLDS = 0.4
# Before a training is refused, the networks take this many times their steps in the folds again.
_SECOND_TRY = 2

_INVENTED_SOUNDS_PER_STEP = 2
_FEWEST_INVENTED_SOUNDS = 50
_MOST_INVENTED_VALUES = 25_000_000
_CALIBRATION_CALLS = 200

# An unlabelled window is background below the first score, and is learned as a call above the second.
_BACKGROUND_BELOW = 0.6
_LIKELY_CALL_ABOVE = 0.9


@dataclass(frozen=True, kw_only=True)
class FinishedModel:
    """A calibrated network, what it learned from, and how its kind did on held-out audio."""

    features: FeatureSettings
    network: Network
    trained_on: list[Stretch]
    validation: Validation


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    """The two models, and how they were found."""

    plan: Plan
    baseline: FinishedModel
    eso: FinishedModel
    trials: list[Trial]
    unlabelled: list[Stretch]
    notices: list[str]
    damage: list[str]


def train(
    plan: Plan, unlabelled: list[Stretch], options: TrainingOptions, budget: TimeBudget
) -> TrainingResult:
    """Raises `EsoEdgeError`, with what to annotate, if the folds show no skill beyond chance."""
    training = _Training(plan, options, budget)
    first_of_baseline = training.begin_baseline()
    trials = training.search(first_of_baseline)
    bands = replace(first_of_baseline.features, genes=trials[0].chromosome)

    folds, notices = _folds_that_hear(bands, plan.folds)
    networks = training.new_networks(bands, FOLDS)
    validation = training.judge_by_folds(networks, folds, bands, training.brief_steps)
    if not validation.beats_chance and validation.auc_needed <= 1:
        validation = training.judge_by_folds(networks, folds, bands, _SECOND_TRY * training.brief_steps)
    if not validation.beats_chance:
        raise EsoEdgeError(_no_better_than_chance(validation))

    unlabelled = [stretch for stretch in unlabelled if _hears(stretch, bands)]
    to_scan = [stretch for stretch in plan.excerpts.to_scan if _hears(stretch, bands)]
    final, hard_background = training.fit_on_everything(networks, bands, folds.stretches, to_scan, unlabelled)
    return TrainingResult(
        plan=plan,
        baseline=training.finish_baseline(first_of_baseline),
        eso=FinishedModel(
            features=only_bands(first_of_baseline.features, bands.genes),
            network=final.to_network(),
            trained_on=joined(folds.stretches + hard_background),
            validation=validation,
        ),
        trials=trials,
        unlabelled=unlabelled,
        notices=notices,
        damage=list(training.reader.damage.values()),
    )


class _Training:
    """The audio and the invented sounds that the stages share.

    Each stage may take a share of the time that is left, but normally needs far less. All of them cut their
    rows from the whole spectrogram, which equals what a bundle computes of those rows at its lower rate.
    """

    def __init__(self, plan: Plan, options: TrainingOptions, budget: TimeBudget) -> None:
        self.reader = SpectrogramReader()
        self._plan = plan
        self._options = options
        self._budget = budget
        self._workers = Workers(options.jobs or usable_cores(), budget)
        self._seeds = np.random.SeedSequence(options.seed)
        self.brief_steps = round(_SHARE_OF_STEPS_IN_FOLDS * options.steps)

        self._tape = self._read(plan.folds.stretches)
        self._whole = plan.features
        if not options.window_s:
            live_s = [each.longest_live_s for _, each in self._tape.spectrograms if len(each.stretch.calls)]
            self._whole = replace(plan.features, window_s=window_that_fits_s(plan.features.window_s, live_s))
        for fold in range(FOLDS):
            self._examples(plan.folds.without(fold))  # It stops now if silence leaves too little.

        call_rows = rows_of(plan.band_hz, self._whole) if plan.band_hz else None
        self._space = ChromosomeSpace.around(call_rows, self._whole.n_mels)
        self._standing_out = where_calls_stand_out(self._tape, self._whole)
        self._first_band = self._space.widest_band(self._standing_out)
        self._invented = self._invent()

    def new_networks(self, features: FeatureSettings, count: int) -> list[TorchNetwork]:
        first_weights = [random_network(features.input_shape, self._random()) for _ in range(count)]
        return [TorchNetwork(each, batch_norm=True) for each in first_weights]

    def begin_baseline(self) -> FittedModel:
        """The first of its networks, which also learns to judge chromosomes."""
        say(f"training a network on all rows, for {self.brief_steps:,} steps")
        networks = self.new_networks(self._whole, 1)
        examples = self._examples(self._plan.folds.without(0))
        self._fit(networks, [examples], self._whole, self.brief_steps, share_of_time=0.25, blank=self._space)
        return self._calibrated(networks, examples, self._whole)

    def finish_baseline(self, first: FittedModel) -> FinishedModel:
        """It has a network for each fold, as the eso model has. They learn no further than in the folds."""
        say("training the rest of the baseline")
        folds = self._plan.folds
        others = self.new_networks(self._whole, FOLDS - 1)
        examples = [self._examples(folds.without(fold)) for fold in range(1, FOLDS)]
        self._fit(others, examples, self._whole, self.brief_steps, share_of_time=0.6)
        scored = self._score(first, folds.parts[0]) + self._score_held_out(
            others, examples, folds.parts[1:], self._whole
        )
        joint = self._calibrated(first.networks + others, self._examples(folds.stretches), self._whole)
        return FinishedModel(
            features=self._whole,
            network=joint.to_network(),
            trained_on=joined(folds.stretches),
            validation=validate(scored, self._whole.window_s, self._options.min_windows),
        )

    def search(self, baseline: FittedModel) -> list[Trial]:
        """Every chromosome that was tried, the fittest first."""
        generations = self._options.generations
        say(f"searching for bands, for {generations} generations")
        random = self._random()
        examples = self._examples(self._plan.folds.stretches)
        mixer = Mixer(examples, self._invented, self._whole, random)
        judge = ChromosomeJudge(
            baseline.networks[0],
            mixer,
            self._whole,
            self._space,
            self._options.size_weight,
            self._standing_out,
        )
        deadline = self._budget.deadline(0.15)
        with progress(generations, " generations", "searching") as advance:
            return evolve(
                judge, self._space, self._first_band, generations, random, self._workers, advance, deadline
            )

    def judge_by_folds(
        self, networks: list[TorchNetwork], folds: Folds, bands: FeatureSettings, steps: int
    ) -> Validation:
        """Each network learns from all folds but one, and is judged on that."""
        say(f"judging the bands on {FOLDS} folds, with {steps:,} steps for each")
        examples = [self._examples(folds.without(fold)) for fold in range(FOLDS)]
        self._fit(networks, examples, bands, steps, share_of_time=0.45)
        scored = self._score_held_out(networks, examples, folds.parts, bands)
        return validate(scored, bands.window_s, self._options.min_windows)

    def _scan(self, stretches: Sequence[Stretch], model: FittedModel) -> list[Stretch]:
        """Of audio without calls that does not fit into memory, the pieces that most resemble the calls."""
        if not stretches:
            return []
        say(f"scanning {total_s(stretches) / 3600:.1f} more hours for sounds that resemble the calls")
        window_s = model.features.window_s
        deadline = self._budget.deadline(0.25)
        peaks: list[tuple[float, Stretch]] = []
        with progress(total_s(stretches), " s", "scanning") as advance:
            for spectrogram in self.reader.read(stretches, self._plan.features):
                if deadline.has_passed():
                    break
                (scored,) = model.score([spectrogram])
                for piece in scored.stretch.pieces(PIECE_S, window_s):
                    first = piece.start_s - scored.stretch.start_s
                    peaks.append((float(scored.probabilities[first : first + PIECE_S + 1].max()), piece))
                advance(scored.stretch.duration_s)
        peaks.sort(key=lambda peak: -peak[0])
        count = int(self._plan.excerpts.hard_background_s / (PIECE_S + window_s))
        return joined(piece for _, piece in peaks[:count])

    def fit_on_everything(
        self,
        networks: list[TorchNetwork],
        bands: FeatureSettings,
        stretches: list[Stretch],
        to_scan: list[Stretch],
        unlabelled: list[Stretch],
    ) -> tuple[FittedModel, list[Stretch]]:
        """The folds' networks go on learning, and become one model. Also gives what was kept of `to_scan`."""
        examples = self._examples(stretches)
        so_far = self._calibrated(networks, examples, bands)
        if hard_background := self._scan(to_scan, so_far):
            scanned = sort_windows(self._read(hard_background), hard_background, bands)
            examples = examples.with_background(scanned.backgrounds[0])
        if unlabelled:
            say(f"sorting {total_s(unlabelled) / 60:,.0f} min of unlabelled audio")
            examples = _with_unlabelled(examples, self._read(unlabelled, self._budget.deadline(0.4)), so_far)

        steps = self._options.steps - self.brief_steps
        say(f"training on all the calls, with {steps:,} steps for each of {len(networks)} networks")
        self._fit(networks, [examples] * len(networks), bands, steps, share_of_time=0.65)
        return self._calibrated(networks, examples, bands), hard_background

    def _score_held_out(
        self,
        networks: Sequence[TorchNetwork],
        examples: Sequence[Examples],
        parts: Sequence[list[Stretch]],
        features: FeatureSettings,
    ) -> list[ScoredStretch]:
        scored = []
        for network, own_examples, held_out in zip(networks, examples, parts, strict=True):
            scored += self._score(self._calibrated([network], own_examples, features), held_out)
        return scored

    def _score(self, model: FittedModel, stretches: Sequence[Stretch]) -> list[ScoredStretch]:
        wanted = set(stretches)
        return model.score([each for _, each in self._tape.spectrograms if each.stretch in wanted])

    def _fit(
        self,
        networks: Sequence[TorchNetwork],
        examples: Sequence[Examples],
        features: FeatureSettings,
        steps: int,
        *,
        share_of_time: float,
        blank: ChromosomeSpace | None = None,
    ) -> None:
        """Side by side, each network on its own examples."""
        deadline = self._budget.deadline(share_of_time)
        rounds = -(-len(networks) // self._workers.count)

        def fit_one(index: int, random: np.random.Generator) -> None:
            mixer = Mixer(examples[index], self._invented, features, random)
            own_deadline = deadline.part(index // self._workers.count, of=rounds)
            learn(networks[index], mixer, steps, random, advance, own_deadline, blank)

        with progress(steps * len(networks), " steps", "training") as advance:
            self._workers.map(fit_one, range(len(networks)), [self._random() for _ in networks])

    def _calibrated(
        self, networks: list[TorchNetwork], examples: Examples, features: FeatureSettings
    ) -> FittedModel:
        random = self._random()
        mixer = Mixer(examples, self._invented, features, random)
        calls = mixer.as_recorded(windows_with_calls(networks[0], mixer).draw(_CALIBRATION_CALLS, random))
        calibration = calibrate(mean_logits(networks, mixer.images(calls)))
        return FittedModel(features=features, networks=networks, calibration=calibration)

    def _read(self, stretches: Sequence[Stretch], deadline: Deadline | None = None) -> RecordedTape:
        tape = RecordedTape(total_s(stretches), self._plan.features)
        with progress(total_s(stretches), " s", "reading") as advance:
            for spectrogram in self.reader.read(stretches, self._plan.features):
                tape.record(spectrogram)
                advance(spectrogram.stretch.duration_s)
                if deadline and deadline.has_passed():
                    break
        return tape

    def _examples(self, stretches: Sequence[Stretch]) -> Examples:
        examples = sort_windows(self._tape, stretches, self._whole)
        if not examples.has_calls_and_background:
            cause = (
                "outside one fold, every window with a call, or every window without one, is silent or "
                "damaged; annotate more recordings"
            )
            raise EsoEdgeError("; ".join([*self.reader.damage.values(), cause]))
        return examples

    def _invent(self) -> InventedSounds:
        fitting_into_memory = _MOST_INVENTED_VALUES // (self._whole.frames * self._whole.n_mels)
        count = min(
            _INVENTED_SOUNDS_PER_STEP * self._options.steps, max(fitting_into_memory, _FEWEST_INVENTED_SOUNDS)
        )
        (band,) = self._first_band
        return InventedSounds(
            count, self._whole, range(band.position, band.position + band.height), self._random()
        )

    def _random(self) -> np.random.Generator:
        """A generator of its own for each job."""
        return np.random.default_rng(self._seeds.spawn(1)[0])


def _with_unlabelled(examples: Examples, tape: RecordedTape, model: FittedModel) -> Examples:
    """The archive may hold the species, so what the model is unsure of is left out."""
    scores = [each.probabilities for each in model.score([each for _, each in tape.spectrograms])]
    return examples.with_unlabelled(
        tape,
        model.features,
        is_background=[each < _BACKGROUND_BELOW for each in scores],
        is_call=[each > _LIKELY_CALL_ABOVE for each in scores],
    )


def _hears(stretch: Stretch, bands: FeatureSettings) -> bool:
    return stretch.audio.rate_hz >= 2 * heard_range_hz(bands)[1]


def _folds_that_hear(bands: FeatureSettings, folds: Folds) -> tuple[Folds, list[str]]:
    """Without the audio whose rate is too low for the bands, and with a notice that names it."""
    too_slow = [stretch.audio for stretch in folds.stretches if not _hears(stretch, bands)]
    if not too_slow:
        return folds, []
    top_hz = heard_range_hz(bands)[1]
    notice = (
        f"left out, as their rate cannot hold the bands, which reach {top_hz:,.0f} Hz: {names_of(too_slow)}"
    )
    folds = replace(folds, parts=[[each for each in part if _hears(each, bands)] for part in folds.parts])
    if not folds.can_judge(bands.window_s):
        raise EsoEdgeError(f"{notice}; too little is left, so add audio at a higher rate, or give --band")
    return folds, [notice]


def _no_better_than_chance(validation: Validation) -> str:
    if validation.auc_needed > 1:
        finding = "too little of the audio is free of silence and damage to rule out luck"
    else:
        finding = (
            f"its AUC on {count_calls(validation.stretches)} calls, each held out in its turn, is "
            f"{validation.auc:.2f}, where a coin has 0.5 and {validation.auc_needed:.2f} rules out luck"
        )
    return (
        f"no model was written, as it could not be shown to be better than chance: {finding}. "
        "Check that the annotations belong to these recordings and that every call in them is marked. "
        "Then annotate more calls, of one kind, from several recordings: 30 or more, with as much audio "
        "again that lacks them"
    )
