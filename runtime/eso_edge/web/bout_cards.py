"""What the status page shows of a bout: its row, its sound, its picture and its verdict."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

from flask import url_for

from eso_edge.clocks import UNKNOWN_ZONE, StudyClocks
from eso_edge.core.settings import FeatureSettings
from eso_edge.store.bout_audio import has_audio, length_of_clip
from eso_edge.store.clips import is_being_written
from eso_edge.store.records import StudyBout
from eso_edge.store.study import Study
from eso_edge.store.tables import bout_facts
from eso_edge.store.verdicts import VerdictRow, Verdicts
from eso_edge.times import iso_time
from eso_edge.web.excerpts import excerpt_picture
from eso_edge.web.pictures import BandMark, Picture, mel_bands, mel_ticks


@dataclass(frozen=True, kw_only=True)
class BoutCard:
    """One bout as it is shown. The clip's fields are None where there is no audio."""

    bout: StudyBout
    start_time: datetime
    zone: tzinfo | None
    """That of its site. None leaves it to the page."""
    bands: list[BandMark]
    verdict: VerdictRow | None
    clip_s: float | None = None
    clip_url: str | None = None
    picture: Picture | None = None
    is_clip_coming: bool = False

    def to_json(self) -> dict[str, Any]:
        zone = None if self.zone is UNKNOWN_ZONE else timezone.utc
        start_time = self.start_time.astimezone(timezone.utc).replace(tzinfo=zone)
        true_times = {
            "start_time": iso_time(start_time),
            "end_time": iso_time(start_time + timedelta(seconds=self.bout.duration_s)),
        }
        return {
            **bout_facts(self.bout),
            **({} if self.bout.has_zone else true_times),
            "bands_hz": [[band.low_hz, band.high_hz] for band in self.bands],
            "clip_s": self.clip_s,
            "clip_url": self.clip_url,
            "spectrogram_url": self.picture.url if self.picture else None,
            "verdict": self.verdict.verdict.value if self.verdict else None,
        }


def bout_cards(
    study: Study, clocks: StudyClocks, bouts: list[StudyBout], verdicts: Verdicts, is_recording: bool
) -> list[BoutCard]:
    """Call while a request is handled. Only a daemon that `is_recording` can finish a clip."""
    models = study.models()
    cards = []
    for bout in bouts:
        features = models[bout.model].features if bout.model in models else None
        start_time = clocks.local_time(bout)
        assert start_time is not None
        card = BoutCard(
            bout=bout,
            start_time=start_time,
            zone=clocks.zone_of(bout) if bout.recording is not None else None,
            bands=mel_bands(features) if features else [],
            verdict=verdicts.by_id.get(bout.id),
        )
        if bout.recording is None and bout.file is not None:
            card = _with_clip(card, features, is_recording)
        elif has_audio(bout):
            card = _with_excerpt(card, features)
        cards.append(card)
    return cards


def _with_clip(card: BoutCard, features: FeatureSettings | None, is_recording: bool) -> BoutCard:
    bout = card.bout
    # Asked first, so that a clip which is finished meanwhile is not missed by both questions.
    is_unfinished = bout.state == "open" or is_being_written(bout.place.audio_folder, bout.file)
    length = length_of_clip(bout)
    if length is None:
        return replace(card, is_clip_coming=is_recording and is_unfinished)
    clip_s = round(length[0], 3)
    picture = None
    if features:
        picture = Picture(
            url=url_for("spectrogram", model=bout.model, name=bout.file),
            duration_s=clip_s,
            bout_start_s=bout.start_s,
            bout_s=bout.duration_s,
            bands=card.bands,
            ticks=mel_ticks(features),
        )
    return replace(card, clip_s=clip_s, clip_url=url_for("clip", name=bout.file), picture=picture)


def _with_excerpt(card: BoutCard, features: FeatureSettings | None) -> BoutCard:
    picture = excerpt_picture(card.bout.id, card.bout.duration_s, features)
    sound_url = url_for("excerpt_sound", bout_id=card.bout.id)
    return replace(card, clip_s=picture.duration_s, clip_url=sound_url, picture=picture)
