"""Write the bouts, calls, effort or footprint of a study in the formats that people open."""

import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from itertools import groupby
from typing import Any, Literal, TextIO

from eso_edge.core.bouts import Bout
from eso_edge.core.calls import Call
from eso_edge.files.tables import table_writer
from eso_edge.formats import write_detections
from eso_edge.formats.rows import CALL_COLUMNS, COLUMNS, Detection, Source, channel_name, plain_seconds
from eso_edge.store.bout_audio import length_of_clip
from eso_edge.store.card.rows import BoutRow, Footprint, Span
from eso_edge.store.clips import is_there
from eso_edge.store.records import Selection, StudyBout, StudySpan, timestamp_text
from eso_edge.store.study import Study

FORMATS_FOR_ANY_TABLE = ("csv", "jsonl")
"""The other formats are for bouts and calls. They have a time axis, on which the audio lies end to end."""
UNREVIEWED = "unreviewed"

_EXTRA_BOUT_COLUMNS = (
    *("id", "clock_synced", "state", "stream_s", "clock_corrected_s", "site"),
    *("verdict", "other_species", "note", "checked"),
)
_EXTRA_CALL_COLUMNS = ("bout_id", "clock_synced", "site", "verdict", "checked")
_EFFORT_COLUMNS = (*Span.public_columns(), "site", "label", "file")
_DECIMALS = 4
_RATE_WITHOUT_CLIP_HZ = 48_000
_UNKNOWN_BAND_HZ = (0.0, 0.0)

_BoutsInSource = tuple[Source, list[Detection]]


@dataclass(frozen=True)
class TableChoice:
    """Which rows to write, and how."""

    table: str = "bouts"
    """bouts, calls, effort or footprint."""
    format_name: str = "csv"
    selection: Selection = field(default_factory=Selection)
    verdicts: Collection[str] = ()
    """Any of yes, no, unsure and `UNREVIEWED`. Empty for all bouts."""
    min_score: float = 0.0


def write_table(file: TextIO, study: Study, choice: TableChoice) -> None:
    rows: Iterable[dict[str, Any]]
    are_calls = choice.table == "calls"
    if choice.table == "footprint":
        rows = (footprint.facts() for footprint in study.footprints(choice.selection))
        _write_rows(file, choice.format_name, Footprint.public_columns(), rows)
    elif choice.table == "effort":
        rows = (span_facts(span, choice.selection) for span in study.spans(choice.selection))
        _write_rows(file, choice.format_name, _EFFORT_COLUMNS, rows)
    elif choice.format_name in FORMATS_FOR_ANY_TABLE:
        columns = (*CALL_COLUMNS, *_EXTRA_CALL_COLUMNS) if are_calls else (*COLUMNS, *_EXTRA_BOUT_COLUMNS)
        rows = _ChosenBouts(study, choice).rows()
        if are_calls:
            rows = ({column: row[column] for column in columns} for row in map(_as_call, rows))
        _write_rows(file, choice.format_name, columns, rows)
    else:
        sources = _ChosenBouts(study, choice).end_to_end()
        if are_calls:
            write_detections(file, choice.format_name, sources, _EXTRA_CALL_COLUMNS, "calls")
        else:
            write_detections(file, choice.format_name, sources, _EXTRA_BOUT_COLUMNS)


def _as_call(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"probability": row["max_probability"], "bout_id": row["id"]}


def bout_facts(bout: StudyBout) -> dict[str, Any]:
    """A bout for JSON, as a recorder sends it. In an archive, its site stands in for the recorder."""
    assert bout.timestamp is not None
    is_on_card = bout.recording is None
    row = BoutRow(
        start_utc=bout.timestamp,
        id=bout.id,
        duration_s=bout.duration_s,
        windows=bout.windows,
        max_probability=bout.score,
        mean_probability=bout.mean_probability,
        label=bout.label,
        model=bout.model,
        recorder=bout.place.recorder if is_on_card else bout.place.site,
        channel=bout.channel,
        clock_synced=bout.clock_synced is None or bout.clock_synced,
        state=bout.state,
        stream_s=bout.start_s if bout.stream_s is None else bout.stream_s,
        clip=bout.file if is_on_card else None,
        clip_start_s=bout.start_s if is_on_card and bout.file else None,
        calls_json=bout.calls_json,
        checked=bout.checked,
    )
    return {**row.facts(), "clock_corrected_s": bout.clock_corrected_s}


def span_facts(span: StudySpan, selection: Selection) -> dict[str, Any]:
    """A row of the effort table, cut to the selected range."""
    start = span.timestamp
    end = None
    duration_s = span.duration_s
    if start is not None:
        end = min(start + duration_s, selection.until_utc - span.shift_s)
        start = max(start, selection.since_utc - span.shift_s)
        duration_s = end - start
    return {
        "start_time": timestamp_text(start and round(start, 3), span.has_zone),
        "end_time": timestamp_text(end and round(end, 3), span.has_zone),
        "id": span.id,
        "duration_s": round(duration_s, _DECIMALS),
        "cause": span.cause,
        "detail": span.detail,
        "recorder": span.place.recorder or None,
        "clock_synced": None if span.clock_synced is None else bool(span.clock_synced),
        "clock_corrected_s": span.clock_corrected_s,
        "site": span.place.site,
        "label": span.label,
        "file": span.file and str(span.place.audio_folder / span.file),
    }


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


class _ChosenBouts:
    """Gives the chosen bouts, each with the audio in which it starts.

    For the table of calls, each call stands in the place of its bout, with its own times and score.
    """

    def __init__(self, study: Study, choice: TableChoice) -> None:
        self._study = study
        self._choice = choice
        self._verdicts = study.verdicts()
        self._recording = lru_cache(study.recording)
        self._bands_hz = {model.id: model.band_hz for model in study.models().values()}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Oldest first, with the columns of `replay` and then the extra ones."""
        for bout in self._bouts("time"):
            file = bout.path_text
            if file and bout.recording is None and not is_there(file):
                file = None
            start_s = bout.start_s if file else 0
            yield {
                "file": file,
                "start_s": plain_seconds(start_s),
                "end_s": plain_seconds(start_s + bout.duration_s),
                "start_time": timestamp_text(bout.timestamp, bout.has_zone),
                "label": bout.label,
                "windows": bout.windows,
                "max_probability": round(bout.score, _DECIMALS),
                "mean_probability": round(bout.mean_probability, _DECIMALS),
                "recorder": bout.place.recorder or None,
                "channel": channel_name(bout.channel),
                "model": bout.model,
                **self._extra_cells(bout),
            }

    def end_to_end(self) -> Iterator[_BoutsInSource]:
        """The recordings that have bouts, then the clips, and last the bouts that have no clip."""
        for number, in_recording in groupby(self._bouts("recording"), key=lambda bout: bout.recording):
            if number is not None and (file := self._study.recording(number)):
                bouts = list(in_recording)
                detections = [self._detection(bout, bout.end_s) for bout in bouts]
                yield _source(bouts[0], file.duration_s, file.rate_hz), detections
        ids_with_clip = set()
        for _id, in_bout in groupby(self._bouts("time"), key=lambda bout: bout.id):
            bouts = list(in_bout)
            if bouts[0].recording is None and (length := length_of_clip(bouts[0])):
                ids_with_clip.add(bouts[0].id)
                # A box must not reach into the next clip.
                detections = [
                    self._detection(bout, max(bout.start_s, min(bout.end_s, length[0])))
                    for bout in bouts
                    if bout is bouts[0] or bout.start_s < length[0]
                ]
                yield _source(bouts[0], *length), detections
        # By ID and not by looking again, since a running daemon adds and deletes clips between the passes.
        for bout in self._bouts("time"):
            if bout.recording is None and bout.id not in ids_with_clip:
                bout = bout._replace(file=None, start_s=0)
                detection = self._detection(bout, bout.duration_s)
                rate_hz = max(_RATE_WITHOUT_CLIP_HZ, math.ceil(2 * detection.band_hz[1]))
                yield _source(bout, bout.duration_s, rate_hz), [detection]

    def _bouts(self, order: Literal["time", "recording"]) -> Iterable[StudyBout]:
        if self._choice.table != "calls":
            return self._chosen_bouts(order)
        calls = (
            self._in_place_of(bout, call)
            for bout in self._chosen_bouts(order)
            for call in bout.calls or ()
            if call.probability >= self._choice.min_score
        )
        if order == "recording":
            in_recordings = (call for call in calls if call.recording is not None)
            return sorted(in_recordings, key=lambda call: (call.recording, call.start_s))
        return calls

    def _in_place_of(self, bout: StudyBout, call: Call) -> StudyBout:
        """A bout may run through several gapless recordings. A call is given in the one where it starts."""
        start_s = call.start_s
        file = None if bout.recording is None else self._recording(bout.recording, 0)
        while file and start_s >= file.duration_s and (later := self._recording(file.number, 1)):
            start_s -= file.duration_s
            file = later
        while file and start_s < 0 and (earlier := self._recording(file.number, -1)):
            start_s += earlier.duration_s
            file = earlier
        if file and file.number != bout.recording:
            name = os.path.relpath(file.path, bout.place.audio_folder).replace(os.sep, "/")
            bout = bout._replace(recording=file.number, file=name)
        return bout._replace(
            timestamp=bout.timestamp and bout.timestamp + call.start_s - bout.start_s,
            start_s=start_s,
            duration_s=call.end_s - call.start_s,
            score=call.probability,
        )

    def _chosen_bouts(self, order: Literal["time", "recording"]) -> Iterator[StudyBout]:
        choice = self._choice
        for bout in self._study.bouts(choice.selection, order=order):
            has_verdict = not choice.verdicts or (self._verdicts.of(bout.id) or UNREVIEWED) in choice.verdicts
            if has_verdict and bout.score >= choice.min_score:
                yield bout

    def _extra_cells(self, bout: StudyBout) -> dict[str, object]:
        row = self._verdicts.by_id.get(bout.id)
        return {
            "id": bout.id,
            "clock_synced": None if bout.clock_synced is None else bool(bout.clock_synced),
            "state": bout.state,
            "stream_s": bout.stream_s,
            "clock_corrected_s": bout.clock_corrected_s,
            "site": bout.place.site,
            "verdict": row.verdict.value if row else None,
            "other_species": row and (row.other_species or None),
            "note": row and (row.note or None),
            "checked": None if bout.checked is None else bool(bout.checked),
        }

    def _detection(self, bout: StudyBout, end_s: float) -> Detection:
        found: Bout | Call = Bout(bout.start_s, end_s, bout.windows, bout.score, bout.mean_probability)
        if self._choice.table == "calls":
            found = Call(bout.start_s, end_s, bout.score)
        return Detection(
            bout=found,
            label=bout.label,
            model=bout.model,
            band_hz=self._bands_hz.get(bout.model) or _UNKNOWN_BAND_HZ,
            extra={**self._extra_cells(bout), "bout_id": bout.id},
        )


def _source(bout: StudyBout, duration_s: float, rate_hz: int) -> Source:
    """The clip or recording in which this bout starts."""
    path = bout.path
    start_time = bout.start_time
    return Source(
        file=str(path) if path else "",
        duration_s=duration_s,
        rate_hz=rate_hz,
        start_time=start_time - timedelta(seconds=bout.start_s) if start_time else None,
        recorder=bout.place.recorder,
        channel=bout.channel,
        path=path,
    )
