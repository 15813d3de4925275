"""From a loaded dataset to a plan: which audio serves, with what spectrogram, and in which folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.console import counted, progress, some_of
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.recordings import TrainingSet
from eso_edge_train.excerpts import Excerpts, choose_excerpts
from eso_edge_train.folds import Folds, background_windows, make_folds
from eso_edge_train.options import Band, TrainingOptions
from eso_edge_train.resolution import call_band, choose_window_s, minimum_source_rate_hz, whole_spectrogram
from eso_edge_train.retraining.earlier import EarlierModel, set_aside_for_comparison
from eso_edge_train.stretches import AnnotatedAudio, Stretch, count_calls, open_recording, whole, without

MINIMUM_CALLS = 8


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What is settled before any audio is decoded."""

    features: FeatureSettings
    """The baseline's."""
    band_hz: Band | None
    """Where the calls are, if the boxes or the user say."""
    excerpts: Excerpts
    folds: Folds
    """They divide the excerpts that are held in memory."""
    set_aside: list[Stretch]
    """In no fold, and new to the earlier model: for comparing the two."""
    notices: list[str]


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

    recordings = _usable(recordings, band_hz, window_s, notices)
    _require_enough_calls(recordings, notices)
    stretches = [whole(audio) for audio in recordings]
    features = whole_spectrogram(calls, band_hz, window_s, _source_rate_hz(stretches, window_s), options)

    def plan_without(set_aside: list[Stretch]) -> Plan:
        random = np.random.default_rng(options.seed)
        excerpts = choose_excerpts(without(stretches, set_aside, window_s), features, options.minutes, random)
        return Plan(
            features=features,
            band_hz=band_hz,
            excerpts=excerpts,
            folds=make_folds(excerpts.held, window_s, random),
            set_aside=set_aside,
            notices=notices,
        )

    if earlier:
        random = np.random.default_rng(options.seed)
        plan = plan_without(set_aside_for_comparison(stretches, earlier, window_s, random))
        # The model matters more than the comparison.
        if plan.folds.can_judge(window_s) and count_calls(plan.folds.stretches) >= MINIMUM_CALLS:
            return plan
    plan = plan_without([])
    if not plan.folds.can_judge(window_s):
        raise EsoEdgeError("; ".join([*notices, _why_unusable(stretches, window_s)]))
    return plan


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


def _source_rate_hz(stretches: Sequence[Stretch], window_s: int) -> int:
    """The highest rate that all the calls have, and some of the background too.

    Rows that only recordings with calls reach would tell the recorders apart, and not the species.
    """
    of_calls_hz = min(stretch.audio.rate_hz for stretch in stretches if stretch.audio.calls)
    of_background_hz = [each.audio.rate_hz for each in stretches if background_windows([each], window_s)]
    return min(of_calls_hz, max(of_background_hz, default=of_calls_hz))


def _notices_of(recordings: Sequence[AnnotatedAudio]) -> list[str]:
    """Each notice once, with the recordings that it is about."""
    by_notice = defaultdict(list)
    for audio in recordings:
        for notice in audio.notices:
            by_notice[notice].append(audio)
    return [f"{names_of(about)}: {notice}" for notice, about in by_notice.items()]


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


def _why_unusable(stretches: Sequence[Stretch], window_s: int) -> str:
    return (
        f"{count_calls(stretches)} calls and {background_windows(stretches, window_s)} stretches of "
        f"{window_s} s without one are too few to learn from one part and check on another. "
        "Annotate more calls, and add audio without the species: as a folder of clips beside "
        "the others, or as recordings without annotations and with --keep-unannotated"
    )
