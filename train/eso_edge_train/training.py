"""The stages of a training, in order: the search for bands, the folds, the last fit, and the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.board.cores import usable_cores
from eso_edge.bundle import streaming
from eso_edge.console import counted, progress, say
from eso_edge.core.mel import corners_hz, heard_range_hz
from eso_edge.core.second_opinion import SecondOpinion
from eso_edge.core.settings import DEFAULT_THRESHOLD, BoutRules, Doubles, FeatureSettings, Floats
from eso_edge.errors import EsoEdgeError
from eso_edge_export.streaming_network import StreamingNetwork
from eso_edge_train.calibration import Calibration, calibrate, calibrated
from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.examples import Examples, Source, where_calls_stand_out
from eso_edge_train.excerpts import PIECE_S
from eso_edge_train.folds import FOLDS, Folds
from eso_edge_train.invented_sounds import SOUND_FRAMES, InventedSounds
from eso_edge_train.learning import learn
from eso_edge_train.marks import Kinds, annotated_marks, unknown_marks
from eso_edge_train.mixing import Crops, Mixer
from eso_edge_train.network import StepNetwork
from eso_edge_train.options import Band, TrainingOptions
from eso_edge_train.preparation import Plan, names_of, require_some_label
from eso_edge_train.resolution import only_bands, rows_of
from eso_edge_train.search import ChromosomeJudge, Trial, evolve
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import Stretch, count_calls, for_label, joined, total_s
from eso_edge_train.tape import RecordedTape
from eso_edge_train.teaching.classifier import fit_classifier
from eso_edge_train.teaching.embeddings import CachedTeacher, hear
from eso_edge_train.teaching.lessons import Teaching
from eso_edge_train.time_budget import Deadline, TimeBudget, Workers
from eso_edge_train.unlabelled import all_as_background
from eso_edge_train.validation import ScoredStretch, Validation, choose_call_rules

# The networks of the search and the folds take this share of the steps of the last one.
_SHARE_OF_STEPS_IN_FOLDS = 0.15
_FEWEST_STEPS_IN_FOLDS = 100
# Before a label is refused, the networks take this many times their steps in the folds again.
_SECOND_TRY = 2

_FEWEST_INVENTED_SOUNDS = 50
_MOST_INVENTED_VALUES = 45_000_000
_CALIBRATION_CROPS = 64
# Where no box gives frequencies, a label's are those of the rows that hold all but this share at each end.
_SHARE_OUTSIDE_THE_BAND = 0.1


@dataclass(frozen=True, kw_only=True)
class FinishedModel:
    """A calibrated network, what it learned from, and how its kind did on held-out audio."""

    features: FeatureSettings
    network: StreamingNetwork
    labels: list[streaming.Label]
    trained_on: list[Stretch]
    validations: dict[str, Validation]
    """For the labels that were checked."""
    second_opinion: list[SecondOpinion]
    """For each label, if the model had a teacher."""


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    """The two models, and how they were found."""

    plan: Plan
    baseline: FinishedModel
    eso: FinishedModel
    refusals: dict[str, str]
    """Why each label that the models lack was left out."""
    trials: list[Trial]
    unlabelled: list[Stretch]
    notices: list[str]
    damage: list[str]


def train(
    plan: Plan,
    unlabelled: list[Stretch],
    options: TrainingOptions,
    budget: TimeBudget,
    teacher: CachedTeacher | None = None,
) -> TrainingResult:
    """Raises `EsoEdgeError`, with what to annotate, if the folds show no skill beyond chance in any label."""
    training = _Training(plan, unlabelled, options, budget)
    baseline = training.begin_baseline()
    baseline_validations = training.validate([baseline], plan.folds)
    trials = training.search(baseline)
    bands = replace(plan.features, genes=trials[0].chromosome)

    folds, notices = _folds_that_hear(bands, plan)
    networks = [training.new_network(bands) for _ in range(FOLDS if plan.checked else 1)]
    validations = training.judge_by_folds(networks, folds)
    failed = {label: each for label, each in validations.items() if not each.beats_chance}
    refusals = plan.refusals | {
        label: _no_better_than_chance(each)
        for label, each in failed.items()
        if label not in plan.from_few_examples
    }
    require_some_label(plan.labels, refusals)
    labels = [label for label in plan.labels if label not in refusals]
    validations = {label: each for label, each in validations.items() if label not in failed}

    teaching = training.consult(teacher, bands) if teacher else None
    hard_background = training.fit_on_everything(networks[0], folds.stretches, teaching)
    training.finish_baseline(baseline)
    return TrainingResult(
        plan=plan,
        baseline=training.finished(baseline, labels, plan.folds.stretches, baseline_validations),
        eso=training.finished(networks[0], labels, folds.stretches + hard_background, validations, teaching),
        refusals=refusals,
        trials=trials,
        unlabelled=[stretch for stretch in unlabelled if _hears(stretch, bands)],
        notices=notices,
        damage=list(training.reader.damage.values()),
    )


class _Training:
    """The audio and the invented sounds that the stages share.

    Each stage may take a share of the time that is left, but normally needs far less. All of them cut their
    rows from the whole spectrogram, which equals what a bundle computes of those rows at its lower rate.
    """

    def __init__(
        self, plan: Plan, unlabelled: list[Stretch], options: TrainingOptions, budget: TimeBudget
    ) -> None:
        self.reader = SpectrogramReader()
        self._plan = plan
        self._options = options
        self._budget = budget
        self._workers = Workers(options.jobs or usable_cores(), budget)
        self._seeds = np.random.SeedSequence(options.seed)
        in_folds = max(round(_SHARE_OF_STEPS_IN_FOLDS * options.steps), _FEWEST_STEPS_IN_FOLDS)
        self._brief_steps = min(in_folds, options.steps)

        self._kinds = Kinds.of(plan.labels, plan.folds.stretches)
        self._annotated = self._read_annotated(plan.folds.stretches)
        if unlabelled:
            say(f"reading {total_s(unlabelled) / 60:,.0f} min of unlabelled audio")
        tape = self._read(unlabelled, budget.deadline(0.25))
        self._unlabelled = Source.of(tape, self._kinds, unknown_marks(tape, self._kinds))
        # This stops now, before the long work, if silence leaves too little in some fold.
        for fold in range(FOLDS):
            self._examples_without(fold, plan.folds, plan.features)

        call_rows = rows_of(plan.band_hz, plan.features) if plan.band_hz else None
        self._space = ChromosomeSpace.around(call_rows, plan.features.n_mels, len(plan.labels))
        self._standing_out = where_calls_stand_out(self._annotated)
        self._first_band = self._space.first_band(np.sqrt(self._standing_out).mean(axis=0))
        self._invented = self._invent()

    def new_network(self, features: FeatureSettings) -> StepNetwork:
        return StepNetwork(features, self._kinds, self._random())

    def begin_baseline(self) -> StepNetwork:
        """It learns without the first fold, and also learns to judge chromosomes."""
        say(f"training a first network on all frequencies, for {self._brief_steps:,} steps")
        network = self.new_network(self._plan.features)
        examples = self._examples_without(0, self._plan.folds, network.features)
        self._fit([network], [examples], self._brief_steps, share_of_time=0.15, blank=self._space)
        return network

    def finish_baseline(self, network: StepNetwork) -> None:
        say("finishing the baseline, which hears all frequencies")
        examples = self._examples(self._plan.folds.stretches, network.features)
        self._fit([network], [examples], self._brief_steps, share_of_time=0.6)

    def search(self, baseline: StepNetwork) -> list[Trial]:
        """Every chromosome that was tried, the fittest first."""
        generations = self._options.generations
        say(f"searching for the best frequency bands, for {counted(generations, 'generation')}")
        random = self._random()
        examples = self._examples(self._plan.folds.stretches, baseline.features)
        mixer = Mixer(examples, self._invented, baseline.features, random)
        judge = ChromosomeJudge(baseline, mixer, self._space, self._options.size_weight, self._standing_out)
        deadline = self._budget.deadline(0.15)
        with progress(generations, " generations", "searching") as advance:
            return evolve(
                judge, self._space, self._first_band, generations, random, self._workers, advance, deadline
            )

    def judge_by_folds(self, networks: list[StepNetwork], folds: Folds) -> dict[str, Validation]:
        """Each network learns from all folds but one, and is judged on that."""
        examples = [self._examples_without(fold, folds, each.features) for fold, each in enumerate(networks)]
        for steps in (self._brief_steps, _SECOND_TRY * self._brief_steps):
            if self._plan.checked:
                say(f"checking those bands on held-out audio, {FOLDS} times, for {steps:,} steps each")
            self._fit(networks, examples, steps, share_of_time=0.35)
            validations = self.validate(networks, folds)
            if all(each.beats_chance or each.auc_needed > 1 for each in validations.values()):
                break
        return validations

    def validate(self, networks: Sequence[StepNetwork], folds: Folds) -> dict[str, Validation]:
        """For each label that can be checked, on the folds that these networks have not heard."""
        scored: dict[str, list[ScoredStretch]] = {label: [] for label in self._plan.checked}
        for fold, network in enumerate(networks if scored else []):
            calibrations = self._calibrate(network, folds.without(fold))
            held_out = self._annotated.only(folds.parts[fold]).spectrograms
            for spectrogram, logits in zip(held_out, network.logits_of_recordings(held_out), strict=True):
                for output, label in enumerate(self._kinds.labels):
                    if label in scored and spectrogram.stretch.tells_of(label):
                        own = logits[:, output]
                        scored[label].append(
                            ScoredStretch.of(spectrogram, label, own, calibrations[output], network.features)
                        )
        window_s = self._options.window_s
        return {
            label: Validation(scored=each, rules=self._rules, window_s=window_s)
            for label, each in scored.items()
        }

    def consult(self, teacher: CachedTeacher, bands: FeatureSettings) -> Teaching:
        """The annotated audio has fewer seconds and matters more, so it gets a window at each of them."""
        say(f"{teacher.teacher.name} is hearing the audio, or recalling it from the cache")
        damaged = self.reader.damage
        annotated = hear(teacher, self._annotated, 1, self._budget.deadline(0.3), damaged)
        source = self._unlabelled_for(bands) or self._unlabelled.only([])
        unlabelled = hear(teacher, source, 2, self._budget.deadline(0.45), damaged)
        if not annotated:
            raise EsoEdgeError("the teacher heard none of the annotated audio in time; raise --minutes")
        return Teaching(fit_classifier(annotated, unlabelled), unlabelled)

    def fit_on_everything(
        self, network: StepNetwork, stretches: list[Stretch], teaching: Teaching | None
    ) -> list[Stretch]:
        """One of the folds' networks goes on learning. Gives what was kept of the scanned hours."""
        examples = self._examples(stretches, network.features)
        if hard_background := self._scan(network):
            examples = replace(examples, scanned=self._read_annotated(hard_background))
        unlabelled = self._unlabelled_for(network.features)

        steps = self._options.steps
        say(f"training the detector on all the calls, for {steps:,} steps")
        self._fit([network], [examples], steps, share_of_time=0.8, unlabelled=unlabelled, teaching=teaching)
        return hard_background

    def finished(
        self,
        network: StepNetwork,
        labels: Sequence[str],
        trained_on: list[Stretch],
        validations: dict[str, Validation],
        teaching: Teaching | None = None,
    ) -> FinishedModel:
        """With only these of its labels."""
        calibrations = self._calibrate(network, trained_on)
        outputs = [self._kinds.labels.index(label) for label in labels]
        entries = []
        for label, output in zip(labels, outputs, strict=True):
            own = for_label(trained_on, label)
            validation = validations.get(label)
            scored = validation.scored if validation else []
            band_hz = self._plan.bands_hz[label] or _band_of(self._standing_out[output], self._plan.features)
            entries.append(
                streaming.Label(
                    name=label,
                    rules=self._rules,
                    call_rules=choose_call_rules(scored, calibrations[output], network.features.steps_per_s),
                    band=streaming.Band(*map(round, band_hz)),
                    rough_times=all(call.whole_clip for stretch in own for call in stretch.audio.calls),
                    calls=count_calls(own),
                    validation=validation.figures if validation else None,
                )
            )
        second_opinion = []
        if teaching:
            second_opinion = [
                teaching.classifier.second_opinion(each, calibrations[each]) for each in outputs
            ]
        return FinishedModel(
            second_opinion=second_opinion,
            features=only_bands(self._plan.features, network.features.genes),
            network=calibrated(network.to_network(), outputs, calibrations),
            labels=entries,
            trained_on=joined(trained_on),
            validations={label: validations[label] for label in labels if label in validations},
        )

    @property
    def _rules(self) -> BoutRules:
        return BoutRules(DEFAULT_THRESHOLD, self._options.min_windows)

    def _scan(self, network: StepNetwork) -> list[Stretch]:
        """Of audio without calls that does not fit into memory, the pieces that most resemble the calls."""
        stretches = [stretch for stretch in self._plan.excerpts.to_scan if _hears(stretch, network.features)]
        if not stretches:
            return []
        say(f"scanning {total_s(stretches) / 3600:.1f} more hours for sounds that resemble the calls")
        window_s = self._options.window_s
        deadline = self._budget.deadline(0.25)
        peaks: list[tuple[float, Stretch]] = []
        with progress(total_s(stretches), " s", "scanning") as advance:
            for spectrogram in self.reader.read(stretches, self._plan.features):
                if deadline.has_passed():
                    break
                logits = network.logits(spectrogram.network_input(network.features))
                by_second = logits.reshape(len(spectrogram.live_seconds), -1).max(axis=1)
                for piece in spectrogram.stretch.pieces(PIECE_S, window_s):
                    first = piece.start_s - spectrogram.stretch.seconds_heard.start
                    peaks.append((float(by_second[first : first + piece.duration_s].max()), piece))
                advance(spectrogram.stretch.duration_s)
        peaks.sort(key=lambda peak: -peak[0])
        count = int(self._plan.excerpts.hard_background_s / (PIECE_S + window_s))
        return joined(piece for _, piece in peaks[:count])

    def _fit(
        self,
        networks: Sequence[StepNetwork],
        examples: Sequence[Examples],
        steps: int,
        *,
        share_of_time: float,
        blank: ChromosomeSpace | None = None,
        unlabelled: Source | None = None,
        teaching: Teaching | None = None,
    ) -> None:
        """Side by side, each network on its own examples."""
        deadline = self._budget.deadline(share_of_time)
        rounds = -(-len(networks) // self._workers.count)

        def fit_one(index: int, random: np.random.Generator) -> None:
            network = networks[index]
            mixer = Mixer(examples[index], self._invented, network.features, random)
            own_deadline = deadline.part(index // self._workers.count, of=rounds)
            learn(
                network,
                mixer,
                steps,
                random,
                advance,
                own_deadline,
                blank=blank,
                unlabelled=unlabelled,
                teaching=teaching,
            )

        with progress(steps * len(networks), " steps", "training") as advance:
            self._workers.map(fit_one, range(len(networks)), [self._random() for _ in networks])

    def _calibrate(self, network: StepNetwork, stretches: Sequence[Stretch]) -> list[Calibration]:
        """For each label, on its calls in these stretches and on their background."""
        examples = self._examples(stretches, network.features)
        source = examples.annotated
        mixer = Mixer(examples, self._invented, network.features, self._random())

        def highest_logits(crops: Crops) -> Floats:
            return np.asarray(network.logits_of_crops(mixer.as_heard(crops).frames).max(axis=1))

        of_background = highest_logits(mixer.backgrounds(_CALIBRATION_CROPS))
        calibrations = []
        for label in range(network.label_count):
            of_calls = np.empty(0, np.float32)
            if steps := source.by_kind[label]:
                of_calls = highest_logits(mixer.drawn(source, steps, _CALIBRATION_CROPS))[:, label]
            calibrations.append(calibrate(of_calls, of_background[:, label]))
        return calibrations

    def _read(self, stretches: Sequence[Stretch], deadline: Deadline | None = None) -> RecordedTape:
        tape = RecordedTape(sum(len(stretch.seconds_heard) for stretch in stretches), self._plan.features)
        with progress(total_s(stretches), " s", "reading") as advance:
            for spectrogram in self.reader.read(stretches, self._plan.features):
                tape.record(spectrogram)
                advance(spectrogram.stretch.duration_s)
                if deadline and deadline.has_passed():
                    break
        return tape

    def _read_annotated(self, stretches: Sequence[Stretch]) -> Source:
        tape = self._read(stretches)
        return Source.of(tape, self._kinds, annotated_marks(tape, self._kinds))

    def _unlabelled_for(self, features: FeatureSettings) -> Source | None:
        """The unlabelled audio whose rate holds the bands. Any will do for the whole spectrogram."""
        stretches = [each.stretch for each in self._unlabelled.spectrograms]
        if features != self._plan.features:
            stretches = [stretch for stretch in stretches if _hears(stretch, features)]
        return self._unlabelled.only(stretches) if stretches else None

    def _examples_without(self, fold: int, folds: Folds, features: FeatureSettings) -> Examples:
        """Nothing is held out where no label can be checked."""
        return self._examples(folds.without(fold) if self._plan.checked else folds.stretches, features)

    def _examples(self, stretches: Sequence[Stretch], features: FeatureSettings) -> Examples:
        examples = Examples(annotated=self._annotated.only(stretches))
        if self._plan.lacks_background and (unlabelled := self._unlabelled_for(features)):
            examples = replace(examples, unlabelled=all_as_background(unlabelled))
        if not examples.has_calls_and_background:
            cause = (
                "all the calls, or all the other audio, are silent or damaged in a part of the data; add more"
            )
            raise EsoEdgeError("; ".join([*self.reader.damage.values(), cause]))
        return examples

    def _invent(self) -> InventedSounds:
        fitting_into_memory = _MOST_INVENTED_VALUES // (SOUND_FRAMES * self._plan.features.n_mels)
        count = max(min(self._options.steps, fitting_into_memory), _FEWEST_INVENTED_SOUNDS)
        (gene,) = self._first_band
        call_rows = range(gene.position, gene.position + gene.height)
        return InventedSounds(count, self._plan.features, call_rows, self._random())

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self._seeds.spawn(1)[0])


def _band_of(shares_by_row: Doubles, whole: FeatureSettings) -> Band:
    limits = [_SHARE_OUTSIDE_THE_BAND, 1 - _SHARE_OUTSIDE_THE_BAND]
    lowest, highest = np.searchsorted(np.cumsum(shares_by_row), limits).clip(max=whole.n_mels - 1)
    corners = corners_hz(whole)
    return float(corners[lowest]), float(corners[highest + 2])


def _hears(stretch: Stretch, bands: FeatureSettings) -> bool:
    return stretch.audio.rate_hz >= 2 * heard_range_hz(bands)[1]


def _folds_that_hear(bands: FeatureSettings, plan: Plan) -> tuple[Folds, list[str]]:
    """Without the audio whose rate is too low for the bands, and with a notice that names it."""
    too_slow = [stretch.audio for stretch in plan.folds.stretches if not _hears(stretch, bands)]
    if not too_slow:
        return plan.folds, []
    top_hz = heard_range_hz(bands)[1]
    notice = (
        f"left out, as their rate cannot hold the bands, which reach {top_hz:,.0f} Hz: {names_of(too_slow)}"
    )
    parts = [[each for each in part if _hears(each, bands)] for part in plan.folds.parts]
    folds = replace(plan.folds, parts=parts)
    if plan.checked and not any(map(folds.can_judge, plan.checked)):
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
        f"a model could not be shown to be better than chance: {finding}. "
        "Check that the annotations belong to these recordings and that every call in them is marked. "
        "Then annotate more calls, of one kind, from several recordings: 30 or more, with as much audio "
        "again that lacks them"
    )
