"""From a loaded dataset to a plan: which recordings serve, with what spectrogram, and which are held out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.console import counted, progress, some_of
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.recordings import TrainingSet
from eso_edge_train.holdout import (
    MINIMUM_TRAINING_CALLS,
    MINIMUM_VALIDATION_CALLS,
    Holdout,
    background_windows,
)
from eso_edge_train.options import Band, TrainingOptions
from eso_edge_train.resolution import call_band, choose_window_s, minimum_source_rate_hz, whole_spectrogram
from eso_edge_train.retraining.division import hold_out_annotated_first, set_aside_for_comparison, without
from eso_edge_train.retraining.earlier import EarlierModel
from eso_edge_train.stretches import AnnotatedAudio, Stretch, count_calls, open_recording, whole

MINIMUM_CALLS = MINIMUM_TRAINING_CALLS + MINIMUM_VALIDATION_CALLS


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What is settled before any network learns."""

    features: FeatureSettings
    """The baseline's."""
    band_hz: Band | None
    """Where the calls are, if the boxes or the user say."""
    holdout: Holdout
    set_aside: list[Stretch]
    """In neither part of the holdout, and new to the earlier model: for comparing the two."""
    notices: list[str]


def open_recordings(data: TrainingSet, channel: int | None) -> tuple[list[AnnotatedAudio], list[str]]:
    """The recordings that can be used, and a message for each that cannot."""
    recordings = data.train + data.validation
    opened = []
    failures = []
    with progress(len(recordings), " files", "opening") as advance:
        for recording in recordings:
            try:
                opened.append(open_recording(recording, data.calls[recording.name], channel))
            except EsoEdgeError as error:
                failures.append(f"{error}; the recording is left out")
            advance(1)
    return opened, failures


def make_plan(
    recordings: list[AnnotatedAudio],
    listed_for_validation: set[str],
    options: TrainingOptions,
    earlier: EarlierModel | None = None,
    reviewed_window_s: int | None = None,
) -> Plan:
    """Raises `EsoEdgeError`, with what to annotate, if the data cannot train and check a model.

    `reviewed_window_s` is the window of the model that found the reviewed bouts.
    """
    notices = _notices_of(recordings)
    _require_enough_calls(recordings, notices)
    # A bout says nothing of its call's length or frequencies.
    calls = [call for audio in recordings if not audio.is_reviewed for call in audio.calls]
    band_hz = options.band_hz or call_band(calls)
    window_s = options.window_s or (choose_window_s(calls) if calls else reviewed_window_s)
    assert window_s is not None

    lowest_rate_hz = minimum_source_rate_hz(recordings, band_hz)
    too_slow = [audio for audio in recordings if audio.rate_hz < lowest_rate_hz]
    too_short = [audio for audio in recordings if whole(audio).duration_s < window_s]
    if too_slow:
        notices.append(f"left out, as their rate is below {lowest_rate_hz} Hz: {_names(too_slow)}")
    if short_files := [audio for audio in too_short if not audio.is_reviewed]:
        notices.append(f"left out, as they are shorter than a window of {window_s} s: {_names(short_files)}")
    if short_bouts := sum(audio.is_reviewed for audio in too_short):
        notices.append(
            f"left out, as they do not fill a window of {window_s} s: {counted(short_bouts, 'reviewed bout')}"
        )
    left_out = {*too_slow, *too_short}
    recordings = [audio for audio in recordings if audio not in left_out]
    _require_enough_calls(recordings, notices)

    source_rate_hz = min(audio.rate_hz for audio in recordings)
    features = whole_spectrogram(calls, band_hz, window_s, source_rate_hz, options)
    stretches = [whole(audio) for audio in recordings]

    def divide(available: Sequence[Stretch]) -> Holdout:
        listed = _listed_holdout(available, listed_for_validation, window_s)
        random = np.random.default_rng(options.seed)
        return listed or hold_out_annotated_first(available, earlier, window_s, random)

    set_aside = []
    if earlier:
        unlisted = [
            stretch for stretch in stretches if stretch.audio.recording.name not in listed_for_validation
        ]
        set_aside = set_aside_for_comparison(unlisted, earlier, window_s, np.random.default_rng(options.seed))
    holdout = divide(without(stretches, set_aside, window_s))
    if set_aside and not holdout.is_usable(window_s):  # The model matters more than the comparison.
        set_aside = []
        holdout = divide(stretches)
    if not holdout.is_usable(window_s):
        raise EsoEdgeError(_why_unusable(stretches, window_s))
    if listed_for_validation and not _listed_holdout(stretches, listed_for_validation, window_s):
        notices.append("the validation list has too few calls or too little other audio, so it is not used")
    return Plan(features=features, band_hz=band_hz, holdout=holdout, set_aside=set_aside, notices=notices)


def _notices_of(recordings: Sequence[AnnotatedAudio]) -> list[str]:
    """Each notice once, with the recordings that it is about."""
    by_notice = defaultdict(list)
    for audio in recordings:
        for notice in audio.notices:
            by_notice[notice].append(audio)
    return [f"{_names(about)}: {notice}" for notice, about in by_notice.items()]


def _names(recordings: Sequence[AnnotatedAudio]) -> str:
    return some_of(dict.fromkeys(audio.recording.name for audio in recordings))


def _require_enough_calls(recordings: Sequence[AnnotatedAudio], notices: list[str]) -> None:
    count = sum(len(audio.calls) for audio in recordings)
    if count < MINIMUM_CALLS:
        advice = (
            f"there are only {count} calls to learn from, and a model cannot be trained and checked with "
            f"fewer than {MINIMUM_CALLS}. Annotate 30 or more, from several recordings"
        )
        if any(audio.is_reviewed for audio in recordings):
            advice += ", confirm more bouts, or name the annotated dataset beside the data folder"
        raise EsoEdgeError("; ".join([*notices, advice]))


def _listed_holdout(stretches: Sequence[Stretch], listed: set[str], window_s: int) -> Holdout | None:
    holdout = Holdout(
        training=[stretch for stretch in stretches if stretch.audio.recording.name not in listed],
        validation=[stretch for stretch in stretches if stretch.audio.recording.name in listed],
        by="list",
    )
    if holdout.is_usable(window_s):
        return holdout
    return None


def _why_unusable(stretches: Sequence[Stretch], window_s: int) -> str:
    return (
        f"{count_calls(stretches)} calls and {background_windows(stretches, window_s)} stretches of "
        f"{window_s} s without one are too few to learn from one part and check on another. "
        "Annotate more calls, and add audio without the species: as a folder of clips beside "
        "the others, or as recordings without annotations and with --keep-unannotated"
    )
