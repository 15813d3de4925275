"""Choose which audio to hold in memory, so that neither memory nor time grows with the hours given."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eso_edge.audio.search import AudioSearch
from eso_edge.console import progress
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.recordings import Recording
from eso_edge_train.stretches import Stretch, joined, open_recording, sample, total_s, whole

PIECE_S = 8
_SCANNED_AT_ONCE_S = 300

# These hold for a spectrogram of the usual size, with five minutes or more to train in.
_WITH_CALLS_S = 3600
_BACKGROUND_S = 1800
_HARD_BACKGROUND_S = 900
_REJECTED_S = 1800
_UNLABELLED_S = 7200
_SCANNED_S = 36_000
_USUAL_VALUES_PER_S = 80 * 64


@dataclass(frozen=True, kw_only=True)
class Excerpts:
    """The annotated audio that one training reads. With minutes of audio, that is all of it."""

    held: list[Stretch]
    to_scan: list[Stretch]
    """Audio without calls, of which only the pieces that fool a first model will be kept."""
    hard_background_s: float


@dataclass(frozen=True, kw_only=True)
class UnlabelledAudio:
    """Pieces from all over the user's archive. They may hold the species."""

    stretches: list[Stretch] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def choose_excerpts(
    stretches: Sequence[Stretch],
    labels: Sequence[str],
    features: FeatureSettings,
    minutes: float,
    random: np.random.Generator,
) -> Excerpts:
    scale = _scale(features, minutes)
    with_calls, background = _pieces_by_kind(stretches, features.window_s)
    rejected = [piece for piece in background if piece.audio.is_rejected]
    ordinary = [piece for piece in background if not piece.audio.is_rejected]
    chosen = _sample_for_each_label(with_calls, labels, scale * _WITH_CALLS_S, random)
    chosen += sample(ordinary, scale * _BACKGROUND_S, random)
    chosen += sample(rejected, scale * _REJECTED_S, random)
    is_chosen = set(chosen)
    unread = joined(piece for piece in background if piece not in is_chosen)
    scanned = [piece for stretch in unread for piece in stretch.pieces(_SCANNED_AT_ONCE_S, features.window_s)]
    return Excerpts(
        held=joined(chosen),
        to_scan=sample(scanned, scale * _SCANNED_S, random),
        hard_background_s=scale * _HARD_BACKGROUND_S,
    )


def find_unlabelled(folders: Sequence[Path]) -> list[str]:
    """Raises `EsoEdgeError` for a folder without recordings."""
    paths: list[str] = []
    for folder in folders:
        if not folder.exists():
            raise EsoEdgeError(f"{folder}: does not exist; --unlabelled takes a folder of recordings")
        found = list(AudioSearch().walk([folder]))
        if not found:
            raise EsoEdgeError(f"{folder}: holds no recordings; --unlabelled takes a folder of them")
        paths += found
    return paths


def choose_unlabelled(
    paths: Sequence[str],
    known_checksums: Collection[str | None],
    channel: int | None,
    features: FeatureSettings,
    minutes: float,
    random: np.random.Generator,
) -> UnlabelledAudio:
    """Recordings are opened in a random order, until there is enough. Each gives about an equal share.

    Those with `known_checksums` are passed over, since an archive often holds the annotated recordings.
    """
    result = UnlabelledAudio()
    taken = set(known_checksums)
    wanted_s = _scale(features, minutes) * _UNLABELLED_S
    with progress(wanted_s, " s", "opening") as advance:
        for files_done, index in enumerate(random.permutation(len(paths))):
            if wanted_s <= 0:
                break
            recording = Recording(name=paths[index], audio=Path(paths[index]), annotations=None, boxes=[])
            try:
                audio = open_recording(recording, [], channel)
            except EsoEdgeError as error:
                result.failures.append(f"{error}; the recording is left out")
                continue
            if audio.checksum in taken:
                continue
            taken.add(audio.checksum)
            share_s = wanted_s / (len(paths) - files_done)
            pieces = joined(sample(whole(audio).pieces(PIECE_S, features.window_s), share_s, random))
            result.stretches.extend(pieces)
            wanted_s -= total_s(pieces)
            advance(total_s(pieces))
    return result


def _sample_for_each_label(
    pieces: Sequence[Stretch], labels: Sequence[str], maximum_s: float, random: np.random.Generator
) -> list[Stretch]:
    """The rarest label chooses first, and what it leaves of its share goes to the rest."""
    by_label = [[piece for piece in pieces if len(piece.for_label(label).touching_calls)] for label in labels]
    chosen: dict[Stretch, None] = {}
    for labels_done, with_it in enumerate(sorted(by_label, key=len)):
        share_s = (maximum_s - total_s(chosen)) / (len(labels) - labels_done)
        chosen |= dict.fromkeys(sample([piece for piece in with_it if piece not in chosen], share_s, random))
    return list(chosen)


def _scale(features: FeatureSettings, minutes: float) -> float:
    """Less is held where there is little time, or where each second takes more memory."""
    values_per_s = features.frames_per_s * features.n_mels
    return float(np.clip(minutes / 5, 0.1, 1)) * min(1, _USUAL_VALUES_PER_S / values_per_s)


def _pieces_by_kind(stretches: Sequence[Stretch], window_s: int) -> tuple[list[Stretch], list[Stretch]]:
    """The pieces that touch a call, and the others."""
    with_calls: list[Stretch] = []
    background: list[Stretch] = []
    for stretch in stretches:
        pieces = stretch.pieces(PIECE_S, window_s)
        if stretch.audio.recording.is_sorted_clip and stretch.audio.calls:
            pieces = [stretch]  # Its call may be in any piece.
        for piece in pieces:
            if len(piece.touching_calls):
                with_calls.append(piece)
            else:
                background.append(piece)
    return with_calls, background
