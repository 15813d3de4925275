"""Write the bouts, effort or footprint of data folders in the formats that people open."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TextIO

from eso_edge.core.bouts import Bout
from eso_edge.files.tables import table_writer
from eso_edge.formats import write_detections
from eso_edge.formats.rows import Detection, Source
from eso_edge.store.clip_files import clip_length
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.merge import MergedFolders
from eso_edge.store.rows import BoutRow, Footprint, Span, TimedRow

TABLES = ("bouts", "effort", "footprint")
FORMATS_FOR_ANY_TABLE = ("csv", "jsonl")
"""The other formats are for bouts alone. They have a time axis, on which the clips lie end to end."""
EXTRA_BOUT_COLUMNS = ("id", "clock_synced", "state", "stream_s", "clock_corrected_s")

_RATE_WITHOUT_CLIP_HZ = 48_000

_BoutInClip = tuple[Source, list[Detection]]


@dataclass(frozen=True, slots=True)
class _ClipFile:
    """A clip that is on the card."""

    name: str
    duration_s: float
    rate_hz: int


def write_table(file: TextIO, merged: MergedFolders, table: str, format_name: str) -> None:
    """Write one of `TABLES`."""
    if table == "effort":
        _write_rows(file, format_name, Span, merged.effort())
    elif table == "footprint":
        _write_rows(file, format_name, Footprint, merged.footprints())
    elif format_name in FORMATS_FOR_ANY_TABLE:
        write_detections(file, format_name, _bouts_in_order_of_time(merged), EXTRA_BOUT_COLUMNS)
    else:
        write_detections(file, format_name, _bouts_along_time_axis(merged), EXTRA_BOUT_COLUMNS)


def _write_rows(file: TextIO, format_name: str, row_class: type[TimedRow], rows: Iterable[TimedRow]) -> None:
    if format_name == "csv":
        write_row = table_writer(file, row_class.public_columns())
        for row in rows:
            write_row(row.facts().values())
    else:
        for row in rows:
            file.write(json.dumps(row.facts(), ensure_ascii=False) + "\n")


def _bouts_in_order_of_time(merged: MergedFolders) -> Iterator[_BoutInClip]:
    for row, folder in merged.bouts():
        band_hz = merged.band_hz_by_model[row.model]
        if clip := _find_clip(row, folder):
            yield _place_in_clip(row, band_hz, clip, has_time_axis=False)
        else:
            yield _place_without_clip(row, band_hz)


def _bouts_along_time_axis(merged: MergedFolders) -> Iterator[_BoutInClip]:
    """Bouts without a clip come last, so that the others line up with the clips opened as a sequence."""
    ids_with_clip = set()
    for row, folder in merged.bouts():
        if clip := _find_clip(row, folder):
            ids_with_clip.add(row.id)
            yield _place_in_clip(row, merged.band_hz_by_model[row.model], clip, has_time_axis=True)
    # By ID and not by looking again, since a running daemon adds and deletes clips between the two passes.
    for row, _folder in merged.bouts():
        if row.id not in ids_with_clip:
            yield _place_without_clip(row, merged.band_hz_by_model[row.model])


def _find_clip(row: BoutRow, folder: Path) -> _ClipFile | None:
    if row.clip is None:
        return None
    # Joined as text, since there may be millions of bouts whose clips are gone, and `Path` is slow.
    length = clip_length(f"{folder}/{CLIPS_FOLDER}", row.clip)
    if length is None:
        return None
    duration_s, rate_hz = length
    return _ClipFile(name=str(folder / CLIPS_FOLDER / row.clip), duration_s=duration_s, rate_hz=rate_hz)


def _place_in_clip(
    row: BoutRow, band_hz: tuple[float, float], clip: _ClipFile, has_time_axis: bool
) -> _BoutInClip:
    start_s = row.clip_start_s or 0
    end_s = start_s + row.duration_s
    if has_time_axis:
        # A box must not reach into the next clip.
        end_s = max(start_s, min(end_s, clip.duration_s))
    source = Source(
        file=clip.name,
        duration_s=clip.duration_s,
        rate_hz=clip.rate_hz,
        start_time=datetime.fromtimestamp(row.start_utc, timezone.utc) - timedelta(seconds=start_s),
        recorder=row.recorder,
        channel=row.channel,
        path=Path(clip.name) if has_time_axis else None,
    )
    return source, [_detection(row, band_hz, start_s, end_s)]


def _place_without_clip(row: BoutRow, band_hz: tuple[float, float]) -> _BoutInClip:
    source = Source(
        file="",
        duration_s=row.duration_s,
        rate_hz=max(_RATE_WITHOUT_CLIP_HZ, math.ceil(2 * band_hz[1])),
        start_time=datetime.fromtimestamp(row.start_utc, timezone.utc),
        recorder=row.recorder,
        channel=row.channel,
    )
    return source, [_detection(row, band_hz, 0, row.duration_s)]


def _detection(row: BoutRow, band_hz: tuple[float, float], start_s: float, end_s: float) -> Detection:
    bout = Bout(
        start_s=start_s,
        end_s=end_s,
        windows=row.windows,
        max_probability=row.max_probability,
        mean_probability=row.mean_probability,
    )
    extra = {
        "id": row.id,
        "clock_synced": bool(row.clock_synced),
        "state": row.state,
        "stream_s": row.stream_s,
        "clock_corrected_s": row.clock_corrected_s,
    }
    return Detection(bout=bout, label=row.label, model=row.model, band_hz=band_hz, extra=extra)
