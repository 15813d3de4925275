"""The model that a new one is compared with, and which audio it has seen."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from eso_edge import Detector
from eso_edge.audio.identity import checksums_of
from eso_edge.bundle.folder import is_bundle
from eso_edge.bundle.used_audio import UsedAudio, read_used_audio
from eso_edge.spans import SpanSet
from eso_edge_train.stretches import Stretch


@dataclass(frozen=True, kw_only=True)
class EarlierModel:
    """A bundle from before this training."""

    bundle: Path
    detector: Detector
    used: UsedAudio | None
    """None if it does not say. It is then taken to have seen nothing, which can only flatter it."""

    def unseen(self, stretches: Iterable[Stretch]) -> list[Stretch]:
        """The parts that it was neither fitted to nor validated on."""
        if self.used is None:
            return list(stretches)
        parts = []
        for stretch in stretches:
            seen = _listed(stretch, self.used.training, self.used.validation)
            parts += _as_stretches(stretch, SpanSet.of_ranges([stretch.seconds]).without(seen).ranges())
        return parts

    def validated_on(self, stretches: Iterable[Stretch]) -> list[Stretch]:
        """The parts that it was validated on."""
        if self.used is None:
            return []
        parts = []
        for stretch in stretches:
            validation = _listed(stretch, self.used.validation)
            parts += _as_stretches(
                stretch, SpanSet.of_ranges([stretch.seconds]).intersection(validation).ranges()
            )
        return parts


def open_earlier_model(path: Path) -> EarlierModel:
    """`path` is a bundle, or a folder of models, of which `eso` is taken."""
    bundle = path
    if not is_bundle(path) and is_bundle(path / "eso"):
        bundle = path / "eso"
    return EarlierModel(bundle=bundle, detector=Detector(bundle), used=read_used_audio(bundle))


def _listed(stretch: Stretch, *lists: dict[str, list[range]]) -> SpanSet:
    """The seconds of its recording that are in these lists, under any checksum that it has had."""
    checksums = checksums_of(stretch.audio.recording.audio)
    return SpanSet.of_ranges(
        seconds for listed in lists for each in checksums for seconds in listed.get(each, [])
    )


def _as_stretches(whole: Stretch, parts: list[range]) -> list[Stretch]:
    """A clip or a bout is labelled only as a whole, so no part of it can stand alone."""
    if whole.audio.is_sorted_clip and parts != [whole.seconds]:
        return []
    return [Stretch(whole.audio, part.start, part.stop) for part in parts]
