"""Choose which audio to hold in memory, so that neither memory nor time grows with a dataset's hours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.core.settings import FeatureSettings
from eso_edge_train.spectrograms import frames_per_s
from eso_edge_train.stretches import Stretch, joined, sample, total_s

PIECE_S = 8
_VALIDATION_PIECE_S = 60
_SCANNED_AT_ONCE_S = 300

# These hold at 40 frames a second, with five minutes or more to train in.
_WITH_CALLS_S = 3600
_BACKGROUND_S = 1800
_HARD_BACKGROUND_S = 900
_REJECTED_S = 1800
_VALIDATION_S = 7200
_SCANNED_S = 36_000


@dataclass(frozen=True, kw_only=True)
class Excerpts:
    """The audio that one training reads. With minutes of audio, that is all of it."""

    training: list[Stretch]
    validation: list[Stretch]
    to_scan: list[Stretch]
    """Training audio without calls, of which only the pieces that fool a first model will be kept."""
    hard_background_s: float


def choose_excerpts(
    training: Sequence[Stretch],
    validation: Sequence[Stretch],
    features: FeatureSettings,
    minutes: float,
    random: np.random.Generator,
) -> Excerpts:
    scale = float(np.clip(minutes / 5, 0.1, 1)) * min(1, 40 / frames_per_s(features))
    with_calls, background = _pieces_by_kind(training, PIECE_S, features.window_s)
    rejected = [piece for piece in background if piece.audio.is_rejected]
    ordinary = [piece for piece in background if not piece.audio.is_rejected]
    chosen_background = sample(ordinary, scale * _BACKGROUND_S, random)
    if rejected:
        chosen_background += sample(rejected, scale * _REJECTED_S, random)
    is_chosen = set(chosen_background)
    unread = joined(piece for piece in background if piece not in is_chosen)
    scanned = [piece for stretch in unread for piece in stretch.pieces(_SCANNED_AT_ONCE_S, features.window_s)]
    return Excerpts(
        training=joined(sample(with_calls, scale * _WITH_CALLS_S, random) + chosen_background),
        validation=_validation_excerpts(validation, features.window_s, scale * _VALIDATION_S, random),
        to_scan=sample(scanned, scale * _SCANNED_S, random),
        hard_background_s=scale * _HARD_BACKGROUND_S,
    )


def _pieces_by_kind(
    stretches: Sequence[Stretch], piece_s: int, window_s: int
) -> tuple[list[Stretch], list[Stretch]]:
    """The pieces that touch a call, and the others."""
    with_calls: list[Stretch] = []
    background: list[Stretch] = []
    for stretch in stretches:
        pieces = stretch.pieces(piece_s, window_s)
        if stretch.audio.is_sorted_clip and stretch.audio.calls:
            pieces = [stretch]  # Its call may be in any piece.
        for piece in pieces:
            if len(piece.touching_calls):
                with_calls.append(piece)
            else:
                background.append(piece)
    return with_calls, background


def _validation_excerpts(
    stretches: Sequence[Stretch], window_s: int, maximum_s: float, random: np.random.Generator
) -> list[Stretch]:
    """Calls keep their share of the audio, on which calibration rests, unless too few would be left."""
    if total_s(stretches) <= maximum_s:
        return list(stretches)
    with_calls, background = _pieces_by_kind(stretches, _VALIDATION_PIECE_S, window_s)
    share_with_calls = total_s(with_calls) / total_s(with_calls + background)
    chosen = sample(with_calls, max(share_with_calls, 0.25) * maximum_s, random)
    return joined(chosen + sample(background, max(maximum_s - total_s(chosen), 1), random))
