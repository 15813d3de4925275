"""Read the replayed archives of one data folder."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path, PureWindowsPath
from typing import Any

from eso_edge.store.archive_paths import locate_archive
from eso_edge.store.reader import FolderReader
from eso_edge.store.records import REPLACED, Place, Selection, StudyBout, StudyEffort, default_site

_FILES_TO_LOOK_FOR = 20
_EFFORT_CELLS = "place, label, timestamp + start_s, has_zone, duration_s, cause, recording, start_s"


@dataclass(frozen=True, slots=True)
class RecordingFile:
    """A recording's file, as it was when it was replayed."""

    number: int
    path: Path
    rate_hz: int
    frames: int
    content: str
    opening: str

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate_hz


class ArchiveReader:
    """Answers questions about the recordings of a folder that has some. `moved_to` is where to look first."""

    def __init__(self, reader: FolderReader, moved_to: Sequence[Path] = ()) -> None:
        self._reader = reader
        self._moved_to = moved_to

    @cached_property
    def places(self) -> dict[int, Place]:
        query = """
            SELECT number, archive, subfolder, recorder, timezone FROM places
            WHERE EXISTS (SELECT 1 FROM recordings WHERE place = places.number)"""
        archives = {
            number: (self._locate(number, path, relative), PureWindowsPath(os.fsdecode(path)))
            for number, path, relative in self._reader.query(
                "SELECT number, path, relative_path FROM archives"
            )
        }
        places = {}
        for number, archive, subfolder, recorder, timezone_name in self._reader.query(query):
            location, replayed_as = archives[archive]
            places[number] = Place(
                data_folder=self._reader.folder,
                recorder=recorder,
                site=default_site(os.fsdecode(subfolder), recorder, replayed_as),
                archive=location,
                subfolder=os.fsdecode(subfolder),
                timezone_name=timezone_name,
            )
        return places

    def _locate(self, number: int, path: str, relative: str | None) -> Path:
        query = """
            SELECT subfolder, name FROM places JOIN recordings ON place = places.number
            WHERE archive = ? LIMIT ?"""
        rows = self._reader.query(query, [number, _FILES_TO_LOOK_FOR])
        files = [str(Path(os.fsdecode(subfolder), os.fsdecode(name))) for subfolder, name in rows]
        relative = None if relative is None else os.fsdecode(relative)
        return locate_archive(os.fsdecode(path), relative, self._reader.folder, self._moved_to, files)

    def bouts(
        self,
        selection: Selection,
        with_replaced: bool = False,
        by_time: bool = False,
        bout_id: str | None = None,
    ) -> Iterator[StudyBout]:
        """By recording, unless `by_time`."""
        condition, values = self._condition(selection, duration="0")
        if bout_id is not None:
            condition += " AND found.id = ?"
            values.append(bout_id)
        if not with_replaced:
            condition += f" AND state != '{REPLACED}'"
        query = f"""
            SELECT
                place, found.id, label, model, timestamp + start_s, has_zone, duration_s, max_probability,
                mean_probability, windows, channel, name, start_s, recording, state
            FROM recording_bouts AS found CROSS JOIN recordings ON number = recording
            WHERE {condition} ORDER BY {self._order(by_time)}"""
        places = self.places
        for cells in self._reader.query(query, values):
            bout = StudyBout(places[cells[0]], *cells[1:])
            if isinstance(bout.file, bytes):
                bout = bout._replace(file=os.fsdecode(bout.file))
            yield bout

    def by_recording(self, selection: Selection) -> Iterator[tuple[RecordingFile, list[StudyBout]]]:
        for number, bouts in groupby(self.bouts(selection), key=attrgetter("recording")):
            if file := self.recording(number):
                yield file, sorted(bouts, key=attrgetter("start_s"))

    def effort(self, selection: Selection, without_causes: Collection[str] = ()) -> Iterator[StudyEffort]:
        places = self.places
        for cells in self._effort_cells(_EFFORT_CELLS, selection, without_causes=without_causes):
            yield StudyEffort(places[cells[0]], *cells[1:])

    def effort_by_time(self, selection: Selection) -> Iterator[tuple[StudyEffort, str]]:
        """Each span with the name of its recording."""
        for name, place, *cells in self._effort_cells(f"name, {_EFFORT_CELLS}", selection, by_time=True):
            yield StudyEffort(self.places[place], *cells), os.fsdecode(name)

    def _effort_cells(
        self, columns: str, selection: Selection, by_time: bool = False, without_causes: Collection[str] = ()
    ) -> Iterator[Any]:
        condition, values = self._condition(selection, duration="duration_s")
        condition += f" AND cause NOT IN ({', '.join('?' for _ in without_causes)})"
        values += without_causes
        query = f"""
            SELECT {columns} FROM recording_effort CROSS JOIN recordings ON number = recording
            WHERE {condition} ORDER BY {self._order(by_time)}"""
        return self._reader.query(query, values)

    def _order(self, by_time: bool) -> str:
        if by_time:
            return "timestamp IS NULL, timestamp + start_s, recording, start_s"
        return "recording"

    def _condition(self, selection: Selection, duration: str) -> tuple[str, list[Any]]:
        """An SQL condition for the selection, and the values of its placeholders."""
        conditions = ["1"]
        values: list[Any] = []
        if selection.label is not None:
            values += filter(selection.has_label, self._reader.labels())
            conditions.append(f"label IN ({', '.join('?' for _ in values)})")
        if selection.has_dates:
            conditions.append(f"timestamp + start_s + {duration} >= ? AND timestamp + start_s < ?")
            values += [selection.since_utc, selection.until_utc]
        return " AND ".join(conditions), values

    def replays(self) -> Iterator[tuple[str, int, str, float]]:
        """The recording's ID and number, the label and the moment of each replay that counts."""
        query = """
            SELECT id, number, label, replayed_utc FROM replays CROSS JOIN recordings ON number = recording"""
        return self._reader.query(query)

    def recording(self, number: int) -> RecordingFile | None:
        return self._recording_where("number = ?", number)

    def before(self, recording: RecordingFile) -> RecordingFile | None:
        """The recording that this one continues."""
        condition = "number = (SELECT previous FROM recordings WHERE number = ?)"
        return self._recording_where(condition, recording.number)

    def after(self, recording: RecordingFile) -> RecordingFile | None:
        """The recording that continues this one."""
        return self._recording_where("previous = ?", recording.number)

    def _recording_where(self, condition: str, number: int) -> RecordingFile | None:
        query = (
            f"SELECT number, place, name, rate_hz, frames, content, opening FROM recordings WHERE {condition}"
        )
        cells = self._reader.query(query, [number]).fetchone()
        if cells is None:
            return None
        number, place, name, rate_hz, frames, content, opening = cells
        return RecordingFile(
            number=number,
            path=self.places[place].audio_folder / os.fsdecode(name),
            rate_hz=rate_hz,
            frames=frames,
            content=content,
            opening=opening,
        )
