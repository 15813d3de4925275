"""Read data folders into arrays, for each source and label."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eso_edge.store.records import Cause, Place, Selection
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, Verdicts
from eso_edge.times import parse_zone
from eso_edge_survey.bouts import NO_BOUTS, Bouts, VerdictCode
from eso_edge_survey.intervals import Integers, to_ms
from eso_edge_survey.sources import Heard, Spans, SurveySource, Timing

_HARMLESS_GAPS = [
    cause.value for cause in (Cause.STARTING, Cause.SCHEDULE, Cause.STOPPED, Cause.FINISHED, Cause.CLOCK)
]
_VERDICT_CODES = {
    Verdict.YES: VerdictCode.YES,
    Verdict.NO: VerdictCode.NO,
    Verdict.UNSURE: VerdictCode.UNSURE,
}


class _Key(NamedTuple):
    """The rows that share this go into one `Heard`. The loops over millions of rows use plain tuples."""

    place: Place
    label: str
    has_zone: bool
    has_no_time: bool


@dataclass
class _SpanRows:
    """Start, duration and seconds into the recording, for one row after another."""

    cells: "array[float]" = field(default_factory=lambda: array("d"))

    def spans(self) -> Spans:
        starts_s, durations_s, into_recording_s = np.array(self.cells).reshape(-1, 3).T
        return Spans(
            starts_ms=to_ms(starts_s),
            ends_ms=to_ms(starts_s + durations_s),
            recording_starts_ms=to_ms(starts_s - into_recording_s),
        )


@dataclass
class _BoutRows:
    """The bouts of one key, as they are read."""

    ids: list[str] = field(default_factory=list)
    files: list[str | None] = field(default_factory=list)
    times: _SpanRows = field(default_factory=_SpanRows)
    scores: "array[float]" = field(default_factory=lambda: array("d"))
    models: "array[int]" = field(default_factory=lambda: array("i"))


@dataclass(frozen=True, kw_only=True)
class SampleFrame:
    """Every bout of one label, as `review` samples them: whatever the sites table leaves out."""

    ids: list[str]
    scores: "array[float]"
    places: list[Place]
    files: list[str | None]

    def could_be_heard(self, index: int) -> bool:
        """Whether `review` could have played this bout, so that the sample has a hole if it has no verdict.

        A file counts as deleted only where its archive is there. With the disk unplugged, every hole would
        otherwise close, and verdicts that were picked by hand or by date would pass for a random sample.
        """
        file = self.files[index]
        if file is None:
            return False
        place = self.places[index]
        if os.path.isfile(place.audio_folder / file):  # noqa: PTH113 (it never raises)
            return True
        return _is_missing_or_empty(place.archive or place.audio_folder)


class StudyReader:
    """Reads the bouts when it is made. Then come `attach_verdicts`, `read_effort` and `take_heard`.

    In that order, the bouts' IDs are packed before the effort needs the room.
    """

    def __init__(self, study: Study, label: str | None) -> None:
        self._study = study
        self._selection = Selection(label=label)
        self._spellings = study.label_spellings()
        self.model_ids: list[str] = []
        self._bout_rows: dict[_Key, _BoutRows] = defaultdict(_BoutRows)
        self._bouts: dict[_Key, tuple[Bouts, Integers]] = {}
        self._listening: dict[_Key, _SpanRows] = {}
        self._faults: dict[_Key, _SpanRows] = {}
        self._read_bouts()

    def _read_bouts(self) -> None:
        model_numbers: dict[str, int] = {}
        last_key = None
        rows = _BoutRows()
        for bout in self._study.bouts(self._selection):
            key = (bout.place, bout.label, bout.has_zone, bout.timestamp is None)
            if key != last_key:
                last_key = key
                rows = self._bout_rows[_Key(*key)]
            rows.ids.append(bout.id)
            rows.files.append(bout.file)
            rows.times.cells.extend((bout.timestamp or 0.0, bout.duration_s, bout.start_s))
            rows.scores.append(bout.score)
            rows.models.append(model_numbers.setdefault(bout.model, len(model_numbers)))
        self.model_ids = list(model_numbers)

    def bout_ids(self) -> Iterator[str]:
        """Those of every label, whichever was chosen."""
        if self._selection.label is not None:
            return (bout.id for bout in self._study.bouts())
        return chain.from_iterable(rows.ids for rows in self._bout_rows.values())

    def labels_with_bouts(self) -> list[str]:
        return sorted({self._spelling(key.label) for key in self._bout_rows})

    def bouts_of(self, label: str) -> SampleFrame:
        bouts = SampleFrame(ids=[], scores=array("d"), places=[], files=[])
        for key, rows in self._bout_rows.items():
            if self._spelling(key.label) == label:
                bouts.ids.extend(rows.ids)
                bouts.scores.extend(rows.scores)
                bouts.places.extend([key.place] * len(rows.ids))
                bouts.files.extend(rows.files)
        return bouts

    def attach_verdicts(self, verdicts: Verdicts) -> None:
        codes = {bout_id: _VERDICT_CODES[row.verdict].value for bout_id, row in verdicts.by_id.items()}
        for key in list(self._bout_rows):
            rows = self._bout_rows.pop(key)
            spans = rows.times.spans()
            bouts = Bouts(
                ids=np.array([bout_id.encode() for bout_id in rows.ids]),
                starts_ms=spans.starts_ms,
                ends_ms=spans.ends_ms,
                scores=np.array(rows.scores),
                models=np.array(rows.models, np.int32),
                verdicts=np.array([codes.get(bout_id, 0) for bout_id in rows.ids], np.int8),
            )
            self._bouts[key] = (bouts, spans.recording_starts_ms)

    def read_effort(self) -> None:
        listening = Cause.LISTENING.value
        cells_by_key: dict[tuple[object, ...], array[float]] = {}
        spans = self._study.effort(self._selection, without_causes=_HARMLESS_GAPS)
        for place, label, timestamp, has_zone, duration_s, cause, _, start_s in spans:
            is_listening = cause == listening
            key = (place, label, has_zone, timestamp is None, is_listening)
            cells = cells_by_key.get(key)
            if cells is None:
                rows = _SpanRows()
                rows_by_key = self._listening if is_listening else self._faults
                rows_by_key[_Key(place, label, has_zone, timestamp is None)] = rows
                cells = rows.cells
                cells_by_key[key] = cells
            cells.extend((timestamp or 0.0, duration_s, start_s))

    def sources(self) -> list[SurveySource]:
        return list(dict.fromkeys(map(self._source, self._keys())))

    def take_heard(self) -> Iterator[Heard]:
        """Each can be taken only once, since its memory is then given back."""
        for key in self._keys():
            bouts, recording_starts_ms = self._bouts.pop(key, (NO_BOUTS, NO_BOUTS.starts_ms))
            yield Heard(
                source=self._source(key),
                label=self._spelling(key.label),
                listening=self._listening.pop(key, _SpanRows()).spans(),
                faults=self._faults.pop(key, _SpanRows()).spans(),
                bouts=bouts,
                bout_recording_starts_ms=recording_starts_ms,
            )

    def _keys(self) -> list[_Key]:
        return list(dict.fromkeys(chain(self._listening, self._faults, self._bouts)))

    def _spelling(self, label: str) -> str:
        return self._spellings.get(label, label)

    def _source(self, key: _Key) -> SurveySource:
        place = key.place
        if place.archive is None:
            folder = place.data_folder.absolute().as_posix()
            name = place.recorder
            # Cards that were never given a name all have their board's.
            microphone: str | None = f"{folder} {place.recorder}"
        else:
            folder = place.audio_folder.as_posix()
            name = place.subfolder or place.archive.name
            if place.recorder:
                name += f" ({place.recorder})"
            microphone = place.recorder or None
        zone_name = self._study.timezone_name(place.data_folder)
        # Recorders are set to UTC all over the world, so that says nothing of the local zone.
        if zone_name is None and place.timezone_name != "UTC":
            zone_name = place.timezone_name
        return SurveySource(
            recorder=place.recorder,
            folder=folder,
            subfolder=place.subfolder,
            name=name,
            default_site=place.site,
            microphone=microphone,
            timing=_timing(key),
            zone=parse_zone(zone_name) if zone_name else None,
        )


def _is_missing_or_empty(folder: Path) -> bool:
    """An unplugged disk may leave an empty folder where it was mounted."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError:
        return True


def _timing(key: _Key) -> Timing:
    if key.has_no_time:
        return Timing.UNKNOWN
    return Timing.UTC if key.has_zone else Timing.WALL_CLOCK
