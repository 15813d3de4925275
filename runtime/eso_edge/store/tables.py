"""Write the bouts, effort or footprint of data folders in the formats that people open."""

import heapq
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats import write_detections
from eso_edge.store.bout_table import EXTRA_BOUT_COLUMNS, write_csv, write_jsonl
from eso_edge.store.card.rows import Footprint, Span
from eso_edge.store.merge import MergedFolders
from eso_edge.store.records import Selection, StudyBout, StudyEffort, timestamp_text
from eso_edge.store.study import Study, time_order
from eso_edge.store.time_axis import TimeAxis

TABLES = ("bouts", "effort", "footprint")
FORMATS_FOR_ANY_TABLE = ("csv", "jsonl")
"""The other formats are for bouts alone. They have a time axis, on which the audio lies end to end."""
UNREVIEWED = "unreviewed"

_EFFORT_COLUMNS = (*Span.public_columns(), "site", "label", "file")
_SECONDS_DECIMALS = 4


@dataclass(frozen=True)
class ExportOptions:
    """What an export needs beside its data folders."""

    archives: Sequence[Path] = ()
    """The folders to which replayed archives have moved."""
    verdicts: Mapping[str, str] = field(default_factory=dict)
    """Yes, no or unsure for the ID of each bout that was reviewed."""
    wanted_verdicts: Collection[str] = ()
    """Any of those and `UNREVIEWED`. Empty for all bouts."""
    min_score: float = 0.0
    site: str | None = None
    """Only the bouts and effort of this default site."""

    def has_site(self, site: str) -> bool:
        return self.site is None or site == self.site

    def is_wanted(self, bout: StudyBout) -> bool:
        if bout.score < self.min_score or not self.has_site(bout.place.site):
            return False
        return not self.wanted_verdicts or self.verdicts.get(bout.id, UNREVIEWED) in self.wanted_verdicts


def write_table(
    file: TextIO, merged: MergedFolders, table: str, format_name: str, options: ExportOptions | None = None
) -> None:
    """Write one of `TABLES`. The faults of the folders go to `merged.report`."""
    if table == "footprint":
        rows = (footprint.facts() for footprint in merged.footprints())
        _write_rows(file, format_name, Footprint.public_columns(), rows)
        return
    options = options or ExportOptions()
    study = Study(merged.folders, options.archives, merged.report)
    if table == "effort":
        rows = (row for row in _effort_rows(merged, study) if options.has_site(row["site"]))
        _write_rows(file, format_name, _EFFORT_COLUMNS, rows)
    elif format_name in FORMATS_FOR_ANY_TABLE:
        bouts = study.bouts_by_time(merged.selection)
        if options.wanted_verdicts or options.min_score or options.site is not None:
            bouts = filter(options.is_wanted, bouts)
        write = write_csv if format_name == "csv" else write_jsonl
        write(file, bouts, options.verdicts)
    else:
        sources = TimeAxis(study, options.verdicts).sources(merged.selection, options.is_wanted)
        write_detections(file, format_name, sources, EXTRA_BOUT_COLUMNS)


def _write_rows(
    file: TextIO, format_name: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]
) -> None:
    if format_name == "csv":
        write_row = table_writer(file, columns)
        for row in rows:
            write_row(row.values())
    else:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def _effort_rows(merged: MergedFolders, study: Study) -> Iterator[dict[str, Any]]:
    on_cards = ((span.start_utc, _card_span_row(span)) for span in merged.effort())
    in_archives = (
        (time_order(span), _archive_span_row(span, name, merged.selection))
        for span, name in study.archive_effort_by_time(merged.selection)
    )
    for _start, row in heapq.merge(on_cards, in_archives, key=lambda pair: pair[0]):
        yield row


def _card_span_row(span: Span) -> dict[str, Any]:
    return {**span.facts(), "site": span.recorder, "label": None, "file": None}


def _archive_span_row(span: StudyEffort, name: str, selection: Selection) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(_EFFORT_COLUMNS)
    duration_s = span.duration_s
    if span.timestamp is not None:
        start = max(span.timestamp, selection.since_utc)
        end = min(span.timestamp + duration_s, selection.until_utc)
        duration_s = end - start
        row["start_time"] = timestamp_text(start, span.has_zone)
        row["end_time"] = timestamp_text(end, span.has_zone)
    row.update(
        duration_s=round(duration_s, _SECONDS_DECIMALS),
        cause=span.cause,
        recorder=span.place.recorder or None,
        site=span.place.site,
        label=span.label,
        file=str(span.place.audio_folder / name),
    )
    return row
