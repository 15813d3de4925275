"""Gather what the page and its JSON show."""

import time
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
from flask import url_for

from eso_edge.core.mel import bands_hz, corners_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.status.health import Health
from eso_edge.store.clip_files import clip_length
from eso_edge.store.merge import features_of
from eso_edge.store.reader import Reader
from eso_edge.store.rows import CLIPS_FOLDER, BoutRow, Cause
from eso_edge.web.activity import DAYS, Activity, activity_of
from eso_edge.web.query import Query

_TICKS_HZ = (500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000)


def newest_day(config: Config, reader: Reader, health: Health) -> date:
    """Today, or for a card that was brought home the day on which it ends."""
    ends_utc = [time.time()] if health["running"] else []
    if span := reader.last_span():
        ends_utc.append(span.end_utc)
    return datetime.fromtimestamp(max(ends_utc, default=time.time()), config.zone).date()


def activity_for(config: Config, reader: Reader, health: Health, query: Query) -> Activity:
    last_day = newest_day(config, reader, health)
    if query.day:  # Whole fortnights back, so that choosing a day does not move the grid.
        last_day -= timedelta((last_day - query.day).days // DAYS * DAYS)
    present = reader.last_span()
    if present:
        end_utc = present.end_utc
        cause = present.cause if health["uptime_s"] is not None else Cause.STOPPED
        present = replace(present, start_utc=end_utc, duration_s=max(0, time.time() - end_utc), cause=cause)
    labels = [query.selection.label] if query.selection.label else health["bouts"]
    return activity_of(reader, last_day, config.zone, labels, present)


def activity_facts(activity: Activity) -> dict[str, Any]:
    days = [
        {
            "day": day.date.isoformat(),
            "hours": [{name: round(value) for name, value in asdict(hour).items()} for hour in day.hours],
        }
        for day in activity.days
    ]
    return {"days": days, "gaps": [gap.facts() for gap in activity.gaps], "gap_count": activity.gap_count}


def features_by_model(reader: Reader, rows: list[BoutRow]) -> dict[str, FeatureSettings | None]:
    return {model: features_of(reader, model) for model in {row.model for row in rows}}


def bout_facts(
    config: Config, rows: list[BoutRow], features: dict[str, FeatureSettings | None]
) -> list[dict[str, Any]]:
    """Each row, with its model's bands and the addresses of its clip where that is still there."""
    bouts = []
    for row in rows:
        length, settings = clip_length(str(config.data_dir / CLIPS_FOLDER), row.clip), features[row.model]
        picture = url_for("spectrogram", model=row.model, name=row.clip) if length and settings else None
        extra = {
            "bands_hz": [[round(edge) for edge in band] for band in bands_hz(settings)] if settings else [],
            "clip_s": round(length[0], 3) if length else None,
            "clip_url": url_for("clip", name=row.clip) if length else None,
            "spectrogram_url": picture,
        }
        bouts.append(row.facts() | extra)
    return bouts


def frequency_axis(features: FeatureSettings) -> dict[str, list[tuple[float, float]]]:
    """In percent of the picture's height: each gene's bottom and height, and each tick's place and kHz."""
    peaks_hz, row = corners_hz(features)[1:-1], 100 / features.n_mels
    places = (np.arange(features.n_mels) + 0.5) * row
    ticks = [(float(np.interp(tick, peaks_hz, places)), tick / 1000) for tick in _TICKS_HZ]
    return {
        "bands": [(gene.position * row, gene.height * row) for gene in features.genes],
        "ticks": [(place, khz) for place, khz in ticks if 8 < place < 94],
    }


def duration_text(seconds: float) -> str:
    for unit, unit_s in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * unit_s:
            return f"{round(seconds / unit_s, 0 if unit == 'min' else 1):g} {unit}"
    return f"{seconds:.0f} s"
