"""The model that a new one is compared with, and the audio that is set aside for that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from eso_edge import Detector, Detectors
from eso_edge.audio.identity import checksums_of
from eso_edge.bundle.folder import is_bundle
from eso_edge.bundle.used_audio import UsedAudio, read_used_audio
from eso_edge.console import say, some_of
from eso_edge.errors import UsageError
from eso_edge.names import folded
from eso_edge_train.folds import make_folds
from eso_edge_train.stretches import Stretch, count_calls, total_s

_ONE_BOUT_IN = 4
# With less than this, all is needed to learn from.
_MINIMUM_BOUTS_OF_A_VERDICT = 8
_MINIMUM_CALLS = 12
_MINIMUM_S = 120


@dataclass(frozen=True, kw_only=True)
class EarlierModel:
    """A bundle from before this training."""

    bundle: Path
    detectors: Detectors
    used: UsedAudio | None
    """None if it does not say. It is then taken to have seen nothing, which can only flatter it."""

    def unseen(self, stretches: Iterable[Stretch]) -> list[Stretch]:
        """The parts that it was neither fitted to nor validated on."""
        if self.used is None:
            return list(stretches)
        checksums = cache(checksums_of)
        parts = []
        for stretch in stretches:
            seen = []
            for checksum in checksums(stretch.audio.recording.audio):
                seen += self.used.training.get(checksum, []) + self.used.validation.get(checksum, [])
            parts += stretch.outside(seen)
        return parts


def open_earlier_model(path: Path) -> EarlierModel:
    """`path` is a bundle, or a folder of models, of which `eso` is taken."""
    bundle = path
    if not is_bundle(path) and is_bundle(path / "eso"):
        bundle = path / "eso"
    return EarlierModel(bundle=bundle, detectors=Detectors(bundle), used=read_used_audio(bundle))


def pair_labels(
    earlier: EarlierModel, labels: Sequence[str], bundle_label: str | None
) -> dict[str, Detector]:
    """The earlier model's detector for each of the labels that it has."""
    by_name = {folded(name): detector for name, detector in earlier.detectors.items()}
    pairs = {}
    for label in labels:
        for name in (label, bundle_label or label):
            if folded(name) in by_name:
                pairs[label] = by_name[folded(name)]
    if pairs:
        return pairs
    names = some_of(map(repr, earlier.detectors))
    if len(labels) > 1 or len(by_name) > 1:
        raise UsageError(f"{earlier.bundle}: detects only {names}, so there is nothing to compare")
    say(f"eso-edge: {earlier.bundle}: detects {names}, but is compared on calls of {labels[0]!r}")
    return dict(zip(labels, by_name.values(), strict=True))


def set_aside_for_comparison(
    stretches: Sequence[Stretch],
    labels: Sequence[str],
    earlier: EarlierModel,
    window_s: int,
    random: np.random.Generator,
) -> list[Stretch]:
    """Of what the earlier model has not seen: a fold of the annotated audio, and a quarter of the bouts."""
    unseen = [stretch for stretch in earlier.unseen(stretches) if stretch.duration_s >= window_s]
    annotated = [stretch for stretch in unseen if not stretch.audio.is_reviewed]
    set_aside = _quarter_of_bouts([stretch for stretch in unseen if stretch.audio.is_reviewed], random)
    if count_calls(annotated) >= _MINIMUM_CALLS or total_s(annotated) >= _MINIMUM_S:
        set_aside += make_folds(annotated, labels, window_s, random).parts[-1]
    return set_aside


def _quarter_of_bouts(bouts: Sequence[Stretch], random: np.random.Generator) -> list[Stretch]:
    """Of each verdict that has enough. They come from as few recordings as can be."""
    names = sorted({bout.audio.recording.name for bout in bouts})
    rank_by_name = dict(zip(names, random.permutation(len(names)).tolist(), strict=True))
    ordered = sorted(bouts, key=lambda bout: (rank_by_name[bout.audio.recording.name], bout.start_s))
    confirmed = [bout for bout in ordered if bout.audio.calls]
    rejected = [bout for bout in ordered if not bout.audio.calls]
    chosen = []
    for same_verdict in (confirmed, rejected):
        if len(same_verdict) >= _MINIMUM_BOUTS_OF_A_VERDICT:
            chosen += same_verdict[: len(same_verdict) // _ONE_BOUT_IN]
    return chosen
