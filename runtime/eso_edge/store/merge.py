"""Write the bouts, effort or footprint of one or many data folders, in the order of time."""

import heapq
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TextIO, TypeVar

from eso_edge.core.bouts import Bout
from eso_edge.core.mel import heard_range_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build
from eso_edge.files.tables import table_writer
from eso_edge.formats import write_detections
from eso_edge.formats.rows import Detection, Source
from eso_edge.store.clip_files import clip_length
from eso_edge.store.reader import Reader, Selection, reading
from eso_edge.store.rows import CLIPS_FOLDER, DAMAGED_FILES, FILE_NAME, BoutRow, Footprint, Span

EXTRA_COLUMNS = ("id", "clock_synced", "state", "stream_s")
_WITH_TIME_AXIS = ("raven", "audacity", "svl")
_USUAL_RATE_HZ = 48_000
T = TypeVar("T")
_Finding = tuple[Source, list[Detection]]
_Key = tuple[float, str]


def features_of(reader: Reader, model: str) -> FeatureSettings | None:
    text = reader.features(model)
    return build(FeatureSettings, json.loads(text), Path(FILE_NAME)) if text else None


class Export:
    """What can still be read of a damaged database is included, and `faults` names it."""

    def __init__(self, folders: Sequence[Path], selection: Selection) -> None:
        self._selection = selection
        self.databases = [
            path for folder in folders for path in (folder / FILE_NAME, *sorted(folder.glob(DAMAGED_FILES)))
        ]
        self.faults: dict[Path, str] = {}

    def write_bouts(self, file: TextIO, format_name: str) -> None:
        findings = self._merged(partial(self._findings, None))
        if format_name in _WITH_TIME_AXIS:
            # These lay the clips end to end, so bouts that have none must come after the last.
            findings = chain(*(self._merged(partial(self._findings, has)) for has in (True, False)))
        write_detections(file, format_name, findings, EXTRA_COLUMNS)

    def write_table(self, file: TextIO, format_name: str, kind: type[Span] | type[Footprint]) -> None:
        rows = self._merged(self._spans if kind is Span else self._footprints)
        write_row = (
            table_writer(file, ["start_time", "end_time", *kind.columns()[1:]])
            if format_name == "csv"
            else None
        )
        for row in rows:
            facts = row.facts()
            if write_row:
                write_row(facts.values())
            else:
                file.write(json.dumps(facts, ensure_ascii=False) + "\n")

    def shared_names(self) -> list[str]:
        """Names that several recorders have, as when each kept the host name raspberrypi."""
        firsts: dict[str, set[str]] = {}
        for path in self.databases:
            if path.name == FILE_NAME and path not in self.faults:
                with suppress(EsoEdgeError), reading(path) as reader:
                    # Copies of one folder begin with the same span.
                    if (first := next(reader.effort(Selection()), None)) and (last := reader.last_span()):
                        firsts.setdefault(last.recorder, set()).add(first.id)
        return [name for name, spans in firsts.items() if len(spans) > 1]

    def _merged(self, read: Callable[[Reader, Path], Iterator[tuple[_Key, T]]]) -> Iterator[T]:
        def guarded(path: Path) -> Iterator[tuple[_Key, T]]:
            try:
                with reading(path) as reader:
                    yield from read(reader, path.parent)
            except EsoEdgeError as error:
                self.faults[path] = str(error)

        # Two copies of one folder hold the same rows. Of those, the first folder's are taken.
        last_key = None
        for key, row in heapq.merge(*map(guarded, self.databases), key=lambda entry: entry[0]):
            if key != last_key:
                yield row
            last_key = key

    def _spans(self, reader: Reader, _folder: Path) -> Iterator[tuple[_Key, Span | Footprint]]:
        for span in reader.effort(self._selection):
            start_utc = max(span.start_utc, self._selection.since_utc)
            end_utc = min(span.end_utc, self._selection.until_utc)
            yield (
                (span.start_utc, span.id),
                replace(span, start_utc=start_utc, duration_s=end_utc - start_utc),
            )

    def _footprints(self, reader: Reader, _folder: Path) -> Iterator[tuple[_Key, Span | Footprint]]:
        return (((row.start_utc, row.recorder), row) for row in reader.footprints(self._selection))

    def _findings(
        self, has_clip: bool | None, reader: Reader, folder: Path
    ) -> Iterator[tuple[_Key, _Finding]]:
        bands: dict[str, tuple[float, float]] = {}
        clips = os.fspath(folder / CLIPS_FOLDER)
        for row in reader.bouts(self._selection, with_clip=bool(has_clip)):
            if row.model not in bands:
                features = features_of(reader, row.model)
                bands[row.model] = heard_range_hz(features) if features else (0, 0)
            finding = _finding(row, clips, bands[row.model], has_clip is not None)
            if has_clip in (None, bool(finding[0].file)):
                yield (row.start_utc, row.id), finding


def _finding(row: BoutRow, clips: str, band_hz: tuple[float, float], for_time_axis: bool) -> _Finding:
    length = clip_length(clips, row.clip)
    start_s = row.clip_start_s or 0 if length else 0
    end_s = start_s + row.duration_s
    duration_s, rate_hz = length or (end_s, max(_USUAL_RATE_HZ, math.ceil(2 * band_hz[1])))
    file = f"{clips}/{row.clip}" if length else ""
    start_time = datetime.fromtimestamp(row.start_utc, timezone.utc) - timedelta(seconds=start_s)
    path = Path(file) if file and for_time_axis else None
    # A box must not reach into the next clip.
    end_s = max(start_s, min(end_s, duration_s)) if for_time_axis else end_s
    bout = Bout(start_s, end_s, row.windows, row.max_probability, row.mean_probability)
    extra = dict(zip(EXTRA_COLUMNS, (row.id, bool(row.clock_synced), row.state, row.stream_s), strict=True))
    source = Source(file, duration_s, rate_hz, start_time, row.recorder, row.channel, path)
    return source, [Detection(bout, row.label, row.model, band_hz, extra)]
