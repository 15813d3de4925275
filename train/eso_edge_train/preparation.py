"""From a loaded dataset to a plan: which audio serves, with what spectrogram, and in which folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eso_edge.console import counted, progress, some_of
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.recordings import TrainingSet
from eso_edge_train.excerpts import Excerpts, choose_excerpts
from eso_edge_train.folds import Folds, background_windows, make_folds
from eso_edge_train.options import Band, TrainingOptions
from eso_edge_train.resolution import band_of_all, call_band, minimum_source_rate_hz, whole_spectrogram
from eso_edge_train.retraining.earlier import EarlierModel, set_aside_for_comparison
from eso_edge_train.stretches import (
    AnnotatedAudio,
    Stretch,
    count_calls,
    for_label,
    open_recording,
    whole,
    without,
)

MINIMUM_CALLS = 8
"""With fewer, a label cannot be checked."""
_ENOUGH_BACKGROUND_WINDOWS = 30


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What is settled before any audio is decoded."""

    features: FeatureSettings
    """The baseline's."""
    bands_hz: dict[str, Band | None]
    """The labels to learn, each with its calls' frequencies if the boxes or the user give them."""
    checked: list[str]
    """The labels that the folds can judge."""
    from_few_examples: list[str]
    """The labels that are learned with unlabelled audio, for finding more, whatever the folds say."""
    refusals: dict[str, str]
    """Why each of the other labels cannot be learned."""
    excerpts: Excerpts
    folds: Folds
    """They divide the excerpts that are held in memory."""
    set_aside: list[Stretch]
    """In no fold, and new to the earlier model: for comparing the two."""
    notices: list[str]

    @property
    def labels(self) -> list[str]:
        return list(self.bands_hz)

    @property
    def band_hz(self) -> Band | None:
        return band_of_all(self.bands_hz.values())

    @cached_property
    def lacks_background(self) -> bool:
        """Whether the annotated recordings have too little audio without calls to learn what that is like."""
        annotated = [stretch for stretch in self.folds.stretches if not stretch.audio.is_reviewed]
        return background_windows(annotated) < _ENOUGH_BACKGROUND_WINDOWS


def open_recordings(data: TrainingSet, channel: int | None) -> tuple[list[AnnotatedAudio], list[str]]:
    """The recordings that can be used, and a message for each that cannot."""
    recordings = data.train + data.validation
    opened = []
    failures = []
    with progress(len(recordings), " files", "opening") as advance:
        for recording in recordings:
            name = recording.name
            try:
                audio = open_recording(recording, data.calls[name], channel)
            except EsoEdgeError as error:
                failures.append(f"{error}; the recording is left out")
            else:
                opened.append(replace(audio, doubtful=data.doubtful[name], non_calls=data.non_calls[name]))
            advance(1)
    return opened, failures


def make_plan(
    recordings: list[AnnotatedAudio],
    labels: Sequence[str],
    options: TrainingOptions,
    *,
    earlier: EarlierModel | None = None,
    has_unlabelled: bool = False,
) -> Plan:
    """Raises `EsoEdgeError`, with what to annotate, if the data cannot train a model of any label."""
    notices = _notices_of(recordings)
    refusals = _too_few_calls(recordings, labels, has_unlabelled)
    require_some_label(labels, refusals, notices)
    # A bout says nothing of its call's length or frequencies.
    annotated_calls = {
        label: [
            call for audio in recordings if not audio.is_reviewed for call in audio.for_label(label).calls
        ]
        for label in labels
        if label not in refusals
    }
    bands_hz = {label: options.band_hz or call_band(calls) for label, calls in annotated_calls.items()}
    band_hz = band_of_all(bands_hz.values())

    recordings = _usable(recordings, band_hz, options.window_s, notices)
    refusals = _too_few_calls(recordings, labels, has_unlabelled)
    require_some_label(labels, refusals, notices)
    wanted = [label for label in labels if label not in refusals]
    stretches = [
        whole(audio.with_only(wanted)) for audio in recordings if audio.reviewed_label not in refusals
    ]
    calls = [call for label in wanted for call in annotated_calls[label]]
    features = whole_spectrogram(calls, band_hz, _source_rate_hz(stretches), options)
    with_enough = [label for label in wanted if count_calls(for_label(stretches, label)) >= MINIMUM_CALLS]

    def plan_without(set_aside: list[Stretch]) -> Plan:
        random = np.random.default_rng(options.seed)
        kept = without(stretches, set_aside, options.window_s)
        excerpts = choose_excerpts(kept, wanted, features, options.minutes, random)
        folds = make_folds(excerpts.held, with_enough, options.window_s, random)
        counts = {label: count_calls(for_label(folds.stretches, label)) for label in wanted}
        checked = [label for label in wanted if counts[label] >= MINIMUM_CALLS and folds.can_judge(label)]
        few = [
            label for label in wanted if label not in checked or len(annotated_calls[label]) < MINIMUM_CALLS
        ]
        unusable = {} if has_unlabelled else {label: _why_unusable(stretches, label) for label in few}
        return Plan(
            features=features,
            bands_hz={label: bands_hz[label] for label in wanted},
            checked=checked,
            from_few_examples=few if has_unlabelled else [],
            refusals=refusals | {label: why for label, why in unusable.items() if label not in checked},
            excerpts=excerpts,
            folds=folds,
            set_aside=set_aside,
            notices=notices,
        )

    plan = plan_without([])
    require_some_label(labels, plan.refusals, notices)
    if earlier:
        random = np.random.default_rng(options.seed)
        smaller = plan_without(
            set_aside_for_comparison(stretches, with_enough, earlier, options.window_s, random)
        )
        # The model matters more than the comparison.
        if smaller.checked == plan.checked and not plan.from_few_examples:
            return smaller
    return plan


def require_some_label(labels: Sequence[str], refusals: dict[str, str], notices: Sequence[str] = ()) -> None:
    """Raises `EsoEdgeError` if every label is refused."""
    if any(label not in refusals for label in labels):
        return
    why = refusals[labels[0]]
    if len(labels) > 1:
        why = f"no label can be learned; for {labels[0]!r}, {why}"
    raise EsoEdgeError("; ".join([*notices, why]))


def names_of(recordings: Sequence[AnnotatedAudio]) -> str:
    return some_of(dict.fromkeys(audio.recording.name for audio in recordings))


def _usable(
    recordings: Sequence[AnnotatedAudio], band_hz: Band | None, window_s: int, notices: list[str]
) -> list[AnnotatedAudio]:
    """Those that fill a window, and whose rate holds the calls. Each of the others is named in a notice."""
    lowest_rate_hz = minimum_source_rate_hz(recordings, band_hz)
    # Where nobody has said how high the calls are, audio without them waits until the bands are chosen.
    too_slow = [audio for audio in recordings if audio.rate_hz < lowest_rate_hz and (band_hz or audio.calls)]
    too_short = [audio for audio in recordings if whole(audio).duration_s < window_s]
    if too_slow:
        notices.append(f"left out, as their rate is below {lowest_rate_hz} Hz: {names_of(too_slow)}")
    if short_files := [audio for audio in too_short if not audio.is_reviewed]:
        notices.append(
            f"left out, as they are shorter than a window of {window_s} s: {names_of(short_files)}"
        )
    if short_bouts := sum(audio.is_reviewed for audio in too_short):
        notices.append(
            f"left out, as they do not fill a window of {window_s} s: {counted(short_bouts, 'reviewed bout')}"
        )
    left_out = {*too_slow, *too_short}
    return [audio for audio in recordings if audio not in left_out]


def _source_rate_hz(stretches: Sequence[Stretch]) -> int:
    """The highest rate that all the calls have, and some of the background too.

    Rows that only recordings with calls reach would tell the recorders apart, and not the species.
    """
    of_calls_hz = min(stretch.audio.rate_hz for stretch in stretches if stretch.audio.calls)
    of_background_hz = [each.audio.rate_hz for each in stretches if background_windows([each])]
    return min(of_calls_hz, max(of_background_hz, default=of_calls_hz))


def _notices_of(recordings: Sequence[AnnotatedAudio]) -> list[str]:
    """Each notice once, with the recordings that it is about."""
    by_notice = defaultdict(list)
    for audio in recordings:
        for notice in audio.notices:
            by_notice[notice].append(audio)
    return [f"{names_of(about)}: {notice}" for notice, about in by_notice.items()]


def _too_few_calls(
    recordings: Sequence[AnnotatedAudio], labels: Sequence[str], has_unlabelled: bool
) -> dict[str, str]:
    """What to tell of each label that has too few calls to be learned."""
    counts = Counter(call.shown_label for audio in recordings for call in audio.calls)
    advice = "Annotate 30 or more, from several recordings"
    if any(audio.is_reviewed for audio in recordings):
        advice += ", confirm more bouts, or name the annotated dataset beside the data folder"
    refusals = {}
    for label in labels:
        if not counts[label]:
            refusals[label] = f"there are no calls to learn from. {advice}"
        elif counts[label] < MINIMUM_CALLS and not has_unlabelled:
            refusals[label] = (
                f"a model cannot be checked on only {counted(counts[label], 'call')}, as that takes "
                f"{MINIMUM_CALLS}. {advice}. "
                "Or give your archive with --unlabelled, for a model that finds more calls"
            )
    return refusals


def _why_unusable(stretches: Sequence[Stretch], label: str) -> str:
    own = for_label(stretches, label)
    return (
        f"{count_calls(own)} calls and {background_windows(own)} stretches without one are too few, or in "
        "too few recordings, to learn from one part and check on another. "
        "Annotate more calls, and add audio without the species: as a folder of clips beside "
        "the others, or as recordings without annotations and with --keep-unannotated"
    )
