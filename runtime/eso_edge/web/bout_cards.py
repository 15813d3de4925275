"""What the status page shows of a bout: its row, its sound, its picture and its verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from flask import url_for

from eso_edge.core.settings import FeatureSettings
from eso_edge.store.card.clips import clip_length, is_being_written
from eso_edge.store.card.rows import BoutRow
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.reader import FolderReader
from eso_edge.store.verdicts import VerdictRow, Verdicts
from eso_edge.web.excerpts import excerpt_picture
from eso_edge.web.pictures import BandMark, Picture, mel_bands, mel_ticks


@dataclass(frozen=True, kw_only=True)
class BoutCard:
    """One bout as it is shown. The clip's fields are None where there is no audio."""

    row: BoutRow
    bands: list[BandMark]
    verdict: VerdictRow | None
    clip_s: float | None = None
    clip_url: str | None = None
    picture: Picture | None = None
    is_clip_coming: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            **self.row.facts(),
            "bands_hz": [[band.low_hz, band.high_hz] for band in self.bands],
            "clip_s": self.clip_s,
            "clip_url": self.clip_url,
            "spectrogram_url": self.picture.url if self.picture else None,
            "verdict": self.verdict.verdict.value if self.verdict else None,
        }


def bout_cards(
    reader: FolderReader,
    rows: list[BoutRow],
    verdicts: Verdicts,
    is_in_a_recording: Callable[[str], bool],
    is_recording: bool,
) -> list[BoutCard]:
    """Call while a request is handled. Only a daemon that `is_recording` can finish a clip."""
    features_by_model = {model: reader.features(model) for model in {row.model for row in rows}}
    clips_folder = str(reader.folder / CLIPS_FOLDER)
    has_recordings = reader.has_recordings()
    cards = []
    for row in rows:
        features = features_by_model[row.model]
        bands = mel_bands(features) if features else []
        card = BoutCard(row=row, bands=bands, verdict=verdicts.by_id.get(row.id))
        if row.clip is not None:
            card = _with_clip(card, features, clips_folder, is_recording)
        elif has_recordings and is_in_a_recording(row.id):
            card = _with_excerpt(card, features)
        cards.append(card)
    return cards


def _with_clip(
    card: BoutCard, features: FeatureSettings | None, clips_folder: str, is_recording: bool
) -> BoutCard:
    row = card.row
    # Asked first, so that a clip which is finished meanwhile is not missed by both questions.
    is_unfinished = row.state == "open" or is_being_written(clips_folder, row.clip)
    length = clip_length(clips_folder, row.clip)
    if length is None:
        return replace(card, is_clip_coming=is_recording and is_unfinished)
    clip_s = round(length[0], 3)
    picture = None
    if features:
        picture = Picture(
            url=url_for("spectrogram", model=row.model, name=row.clip),
            duration_s=clip_s,
            bout_start_s=row.clip_start_s or 0,
            bout_s=row.duration_s,
            bands=card.bands,
            ticks=mel_ticks(features),
        )
    return replace(card, clip_s=clip_s, clip_url=url_for("clip", name=row.clip), picture=picture)


def _with_excerpt(card: BoutCard, features: FeatureSettings | None) -> BoutCard:
    picture = excerpt_picture(card.row.id, card.row.duration_s, features)
    sound_url = url_for("excerpt_sound", bout_id=card.row.id)
    return replace(card, clip_s=picture.duration_s, clip_url=sound_url, picture=picture)
