"""What a page shows of a bout: its row, its clip, and the marks on its spectrogram."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flask import url_for

from eso_edge.core.mel import bands_hz, corners_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.store.clip_files import clip_length, is_being_written
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.reader import FolderReader
from eso_edge.store.rows import BoutRow

_TICKS_HZ = (500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000)
# A tick's text would be cut off nearer to the picture's edges.
_LOWEST_TICK_PERCENT = 8
_HIGHEST_TICK_PERCENT = 94


@dataclass(frozen=True)
class BandMark:
    """A band that the model hears. Percentages are of the picture's height."""

    low_hz: int
    high_hz: int
    bottom_percent: float
    height_percent: float


@dataclass(frozen=True)
class FrequencyTick:
    """A label on the picture's frequency axis."""

    khz: float
    bottom_percent: float


@dataclass(frozen=True)
class BoutCard:
    """One bout as it is shown. The clip's fields are None where there is no clip."""

    row: BoutRow
    bands: list[BandMark]
    ticks: list[FrequencyTick]
    clip_s: float | None
    clip_url: str | None
    spectrogram_url: str | None
    is_clip_coming: bool

    def to_json(self) -> dict[str, Any]:
        return {
            **self.row.facts(),
            "bands_hz": [[band.low_hz, band.high_hz] for band in self.bands],
            "clip_s": self.clip_s,
            "clip_url": self.clip_url,
            "spectrogram_url": self.spectrogram_url,
        }


def bout_cards(reader: FolderReader, rows: list[BoutRow], is_recording: bool) -> list[BoutCard]:
    """Call while a request is handled. Only a daemon that `is_recording` can finish a clip."""
    features_by_model = {model: reader.features(model) for model in {row.model for row in rows}}
    clips_folder = str(reader.folder / CLIPS_FOLDER)
    return [_card(row, features_by_model[row.model], clips_folder, is_recording) for row in rows]


def _card(row: BoutRow, features: FeatureSettings | None, clips_folder: str, is_recording: bool) -> BoutCard:
    # Asked first, so that a clip which is finished meanwhile is not missed by both questions.
    is_unfinished = row.clip is not None and (row.state == "open" or is_being_written(clips_folder, row.clip))
    clip_s = None
    clip_url = None
    spectrogram_url = None
    if length := clip_length(clips_folder, row.clip):
        clip_s = round(length[0], 3)
        clip_url = url_for("clip", name=row.clip)
        if features:
            spectrogram_url = url_for("spectrogram", model=row.model, name=row.clip)
    return BoutCard(
        row=row,
        bands=_band_marks(features) if features else [],
        ticks=_frequency_ticks(features) if features else [],
        clip_s=clip_s,
        clip_url=clip_url,
        spectrogram_url=spectrogram_url,
        is_clip_coming=is_recording and is_unfinished and clip_url is None,
    )


def _band_marks(features: FeatureSettings) -> list[BandMark]:
    row_percent = 100 / features.n_mels
    return [
        BandMark(
            low_hz=round(low_hz),
            high_hz=round(high_hz),
            bottom_percent=round(gene.position * row_percent, 2),
            height_percent=round(gene.height * row_percent, 2),
        )
        for gene, (low_hz, high_hz) in zip(features.genes, bands_hz(features), strict=False)
    ]


def _frequency_ticks(features: FeatureSettings) -> list[FrequencyTick]:
    row_peaks_hz = corners_hz(features)[1:-1]
    row_centres_percent = (np.arange(features.n_mels) + 0.5) * 100 / features.n_mels
    ticks = []
    for tick_hz in _TICKS_HZ:
        percent = float(np.interp(tick_hz, row_peaks_hz, row_centres_percent))
        if _LOWEST_TICK_PERCENT < percent < _HIGHEST_TICK_PERCENT:
            ticks.append(FrequencyTick(khz=tick_hz / 1000, bottom_percent=round(percent, 2)))
    return ticks
