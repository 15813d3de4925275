"""Divide audio of which some is reviewed, or which an earlier model has seen, for training and checking."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eso_edge.spans import SpanSet
from eso_edge_train.holdout import Holdout, hold_out
from eso_edge_train.retraining.earlier import EarlierModel
from eso_edge_train.stretches import AnnotatedAudio, Stretch, count_calls, joined, total_s

_ONE_IN = 4
# With fewer bouts of one verdict than these, all are needed to learn from.
_MINIMUM_BOUTS_TO_COMPARE = 8
_MINIMUM_BOUTS_TO_VALIDATE = 20
_MINIMUM_CALLS_TO_COMPARE = 12
_MINIMUM_S_TO_COMPARE = 120


def set_aside_for_comparison(
    stretches: Sequence[Stretch], earlier: EarlierModel, window_s: int, random: np.random.Generator
) -> list[Stretch]:
    """About a quarter of what the earlier model has not seen, if there is enough of that."""
    unseen = _long_enough(earlier.unseen(stretches), window_s)
    annotated = [stretch for stretch in unseen if not stretch.audio.is_reviewed]
    reviewed = [stretch for stretch in unseen if stretch.audio.is_reviewed]
    return _quarter_of_annotated(annotated, window_s, random) + _quarter_of_bouts(
        reviewed, _MINIMUM_BOUTS_TO_COMPARE, random
    )


def hold_out_annotated_first(
    stretches: Sequence[Stretch], earlier: EarlierModel | None, window_s: int, random: np.random.Generator
) -> Holdout:
    """Validate on annotated audio if that can be done, since bouts are no fair sample to calibrate on."""
    annotated = [stretch for stretch in stretches if not stretch.audio.is_reviewed]
    reviewed = [stretch for stretch in stretches if stretch.audio.is_reviewed]
    if earlier and (kept := _keep_earlier_validation(stretches, earlier, window_s, random)):
        return kept
    if annotated and reviewed:
        holdout = hold_out(annotated, window_s, random)
        if holdout.is_usable(window_s):
            validation = holdout.validation + _quarter_of_bouts(reviewed, _MINIMUM_BOUTS_TO_VALIDATE, random)
            return replace(holdout, training=without(stretches, validation, window_s), validation=validation)
    return hold_out(stretches, window_s, random)


def without(stretches: Sequence[Stretch], removed: Sequence[Stretch], window_s: int) -> list[Stretch]:
    """What is left of the stretches, as far as it still holds a window."""
    removed_seconds: dict[AnnotatedAudio, list[range]] = defaultdict(list)
    for stretch in removed:
        removed_seconds[stretch.audio].append(stretch.seconds)
    left = [
        Stretch(stretch.audio, part.start, part.stop)
        for stretch in stretches
        for part in SpanSet.of_ranges([stretch.seconds])
        .without(SpanSet.of_ranges(removed_seconds[stretch.audio]))
        .ranges()
    ]
    return _long_enough(left, window_s)


def _keep_earlier_validation(
    stretches: Sequence[Stretch], earlier: EarlierModel, window_s: int, random: np.random.Generator
) -> Holdout | None:
    """Whatever the seed, so that there are calls to which neither model was fitted."""
    record = earlier.detector.manifest.training
    kept = _long_enough(earlier.validated_on(stretches), window_s)
    if record is None or not kept:
        return None
    unseen = _long_enough(earlier.unseen(stretches), window_s)
    annotated = [stretch for stretch in unseen if not stretch.audio.is_reviewed]
    reviewed = [stretch for stretch in unseen if stretch.audio.is_reviewed]
    added = _quarter_of_annotated(annotated, window_s, random)
    added += _quarter_of_bouts(reviewed, _MINIMUM_BOUTS_TO_VALIDATE, random)
    validation = joined(kept + added)
    holdout = Holdout(
        training=without(stretches, validation, window_s), validation=validation, by=record.held_out_by
    )
    return holdout if holdout.is_usable(window_s) else None


def _quarter_of_annotated(
    stretches: Sequence[Stretch], window_s: int, random: np.random.Generator
) -> list[Stretch]:
    if count_calls(stretches) < _MINIMUM_CALLS_TO_COMPARE and total_s(stretches) < _MINIMUM_S_TO_COMPARE:
        return []
    return hold_out(stretches, window_s, random).validation


def _quarter_of_bouts(bouts: Sequence[Stretch], minimum: int, random: np.random.Generator) -> list[Stretch]:
    """Of each verdict that has `minimum` bouts. They come from as few recordings as can be."""
    names = sorted({bout.audio.recording.name for bout in bouts})
    rank_by_name = dict(zip(names, random.permutation(len(names)).tolist(), strict=True))
    ordered = sorted(bouts, key=lambda bout: (rank_by_name[bout.audio.recording.name], bout.start_s))
    confirmed = [bout for bout in ordered if bout.audio.calls]
    rejected = [bout for bout in ordered if not bout.audio.calls]
    chosen = []
    for same_verdict in (confirmed, rejected):
        if len(same_verdict) >= minimum:
            chosen += same_verdict[: len(same_verdict) // _ONE_IN]
    return chosen


def _long_enough(stretches: Sequence[Stretch], window_s: int) -> list[Stretch]:
    return [stretch for stretch in stretches if stretch.duration_s >= window_s]
