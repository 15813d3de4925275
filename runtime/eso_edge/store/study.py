"""The one reader of data folders: cards and archives, one folder or many. The fourth rule of docs/records.md.

Each method is a query on the views of `views.py`, which `study_database.py` runs over all the folders.
"""

import json
import math
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from eso_edge.console import counted, some_of
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.files.results import Input
from eso_edge.files.schema import build
from eso_edge.names import folded
from eso_edge.store.card.rows import Footprint, OutboxCounts, Span
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.records import (
    REPLACED,
    ModelFacts,
    ModelRecord,
    Place,
    RecordingFile,
    ScoredFile,
    Selection,
    StudyBout,
    StudyEffort,
    StudySpan,
    model_record,
)
from eso_edge.store.schema import NO_TABLES_YET, QUARTER_HOUR_S
from eso_edge.store.study_database import StudyDatabase
from eso_edge.store.verdicts import Verdict, VerdictRow, Verdicts
from eso_edge.store.verdicts.file import VerdictFiles
from eso_edge.store.verdicts.stretches import resolve_verdicts
from eso_edge.store.views import DataFolder, open_folder
from eso_edge.times import DAY_S

T = TypeVar("T")

_EVERYTHING = Selection()
_BOUT_COLUMNS = f"place, recorder, {', '.join(StudyBout._fields[1:])}"
_SPAN_COLUMNS = f"place, recorder, {', '.join(StudySpan._fields[1:-1])}"
_LISTED = "IN (SELECT value FROM json_each(:{}))"


class Study:
    """The rows of these data folders, each once however many copies hold it.

    `archives` are the folders to which replayed archives have moved, and `verdicts` is a file of verdicts
    that is kept outside the data folders. A folder that cannot be read raises `EsoEdgeError`, unless the
    study `keeps_going`: then it is named in `faults`. Threads may share a study.

        study = Study(find_data_folders(Path("cards")))
        bouts_by_site = Counter(bout.place.site for bout in study.bouts(Selection(label="gibbon")))
    """

    def __init__(
        self,
        folders: Iterable[Path],
        archives: Sequence[Path] = (),
        verdicts: Path | None = None,
        keeps_going: bool = False,
    ) -> None:
        # Sorted, so that no result depends on the order in which they were named.
        self.folders = [
            path for _real_path, path in sorted({each.resolve(): each for each in folders}.items())
        ]
        self.verdict_files = VerdictFiles(self.folders, verdicts)
        self._database = StudyDatabase(self.folders, archives, keeps_going)
        self.faults = self._database.faults
        self._data_folders = self._database.folders
        self._rows = self._database.rows
        self._lock = threading.RLock()
        self._verdicts: Verdicts | None = None
        self._start = "timestamp"

    def __enter__(self) -> "Study":
        return self

    def __exit__(self, *_error: object) -> None:
        self._database.close()

    def select_by_shifted_times(self, shifts_s: Mapping[int, float]) -> None:
        """From now on, select, count and find the latest rows as if these recordings were so much later.

        That puts recordings without a zone among the others. The rows keep the times that are stored.
        """
        if shifts_s:
            self._database.add_function("shift_s", lambda recording: shifts_s.get(recording, 0))
            self._start = "(timestamp + CASE WHEN has_zone THEN 0 ELSE shift_s(recording) END)"

    # What the study is about.

    def labels(self) -> list[str]:
        """Every label that was listened for."""
        return sorted({label for folder in self._data_folders.values() for label in folder.labels})

    def label_spellings(self) -> dict[str, str]:
        """For each label, the spelling that stands for all those which differ from it only in letter case."""
        labels = self.labels()
        first_spellings = {folded(label): label for label in reversed(labels)}
        return {label: first_spellings[folded(label)] for label in labels}

    def models(self) -> dict[str, ModelRecord]:
        """Every model that was used, also if a later replay has replaced its bouts."""
        return {
            model_id: model_record(
                model_id,
                _built(FeatureSettings, features_json, folder.path),
                _built(ModelFacts, facts_json, folder.path),
            )
            for folder in self._data_folders.values()
            for model_id, (features_json, facts_json) in folder.models.items()
        }

    def archive_places(self) -> list[Place]:
        return [place for place in self._database.places.values() if place.archive]

    def timezone_name(self, folder: Path) -> str | None:
        """The zone of the recorder's config, or the one that all the places of its archives have."""
        for each in self._data_folders.values():
            if each.path == folder and each.timezone_name:
                return each.timezone_name
        names = {place.timezone_name for place in self.archive_places() if place.data_folder == folder}
        return names.pop() if len(names) == 1 else None

    @property
    def has_recordings(self) -> bool:
        """Whether an archive has been replayed into one of the folders."""
        return any(folder.has_recordings for folder in self._data_folders.values())

    @property
    def has_databases(self) -> bool:
        """Whether some folder has a sound database, even an empty one."""
        folders = self._data_folders.values()
        return any(folder.version != NO_TABLES_YET and folder.path not in self.faults for folder in folders)

    def notices(self) -> list[str]:
        """Sentences for the user, on databases that were set aside and on sites that share a name."""
        notices = [
            f"{path}: was set aside as damaged ({fault}); the rows that can still be read are included"
            for folder in self._data_folders.values()
            for path, fault in (folder.salvage.faults.items() if folder.salvage else ())
        ]
        return notices + self._database.site_notices

    # Bouts.

    def bouts(
        self,
        selection: Selection = _EVERYTHING,
        with_replaced: bool = False,
        order: Literal["time", "recording"] | None = None,
    ) -> Iterator[StudyBout]:
        """Those that count: the latest replay's, and the confirmed ones that none of those holds.

        `with_replaced` adds all others that an earlier replay found. By time, those without one come last.
        By recording, the bouts of cards come first.
        """
        condition, values = self._condition(selection) if with_replaced else self._bout_condition(selection)
        order_by = {None: "", "time": self._time_order, "recording": "recording, start_s"}[order]
        return self._bouts_where(condition, values, order_by)

    def latest_bouts(
        self, selection: Selection, limit: int, before_id: str = "", verdict: str | None = None
    ) -> list[StudyBout]:
        """Newest first. To read on, end the selection at the last one's start and give its ID.

        `verdict` is yes, no or unsure, or else stands for the bouts that have none.
        """
        up_to_the_end = replace(selection, until_utc=math.nextafter(selection.until_utc, math.inf))
        condition, values = self._bout_condition(up_to_the_end)
        # The plus keeps SQLite on the index of times.
        condition += f" AND (+{self._start} < :end OR id < :id)"
        values |= {"end": selection.until_utc, "id": before_id}
        if verdict:
            is_unreviewed = verdict not in list(Verdict)
            rows = list(self.verdicts().by_id.items())
            values["ids"] = json.dumps(
                [each for each, row in rows if is_unreviewed or row.verdict == verdict]
            )
            condition += f" AND id {'NOT' if is_unreviewed else ''} {_LISTED.format('ids')}"
        return list(self._bouts_where(condition, values, f"{self._start} DESC, id DESC LIMIT {limit}"))

    def find_bouts(self, ids: Iterable[str]) -> list[StudyBout]:
        """Those with these IDs, replaced or not."""
        return list(self._bouts_where(f"id {_LISTED.format('ids')}", {"ids": json.dumps(list(ids))}))

    def totals(self, selection: Selection = _EVERYTHING) -> dict[str, int]:
        """The number of bouts of each label that has some, at the selection's site."""
        condition, values = self._bout_condition(Selection(site=selection.site))
        query = f"SELECT label, sum(bouts) FROM tally WHERE {condition} GROUP BY 1"
        totals: Counter[str] = Counter()
        for label, count in self._rows(query, values):
            totals[label] += count
        return dict(+totals)

    def quarter_hour_counts(self, selection: Selection) -> Iterator[tuple[float, int]]:
        """The start of a quarter hour and a number of bouts in it. A quarter hour can come several times."""
        if self._start != "timestamp":
            condition, values = self._bout_condition(selection)
            quarter = f"CAST({self._start} / {QUARTER_HOUR_S} AS INTEGER) * {QUARTER_HOUR_S}"
            return self._rows(f"SELECT {quarter}, count(*) FROM bouts WHERE {condition} GROUP BY 1", values)
        condition, values = self._bout_condition(Selection(label=selection.label, site=selection.site))
        values |= {
            "first": selection.since_utc / QUARTER_HOUR_S,
            "stop": selection.until_utc / QUARTER_HOUR_S,
        }
        query = f"""
            SELECT quarter * {QUARTER_HOUR_S}, bouts FROM tally
            WHERE quarter >= :first AND quarter < :stop AND {condition}"""
        return self._rows(query, values)

    # Verdicts.

    def verdicts(self) -> Verdicts:
        """The verdict on each bout. The files are read again if somebody has changed them."""
        with self._lock:
            if self._verdicts is None or self.verdict_files.have_changed():
                self._verdicts = self._verdicts or Verdicts()  # A fault in the files is told here, and once.
                self._verdicts = self._resolved(self.verdict_files.read(self._number_like_ids))
            return self._verdicts

    def add_verdict(self, bout: StudyBout, row: VerdictRow) -> None:
        """Write a verdict on this bout. It is on disk when this returns."""
        with self._lock:
            verdicts = self.verdicts()
            self.verdict_files.append(bout.place.data_folder, row, verdicts.latest.get(bout.id))
            verdicts.add(row)
            if bout.state == REPLACED or bout.id in verdicts.confirmed_by:
                verdicts = self._verdicts = self._resolved(verdicts)
            # The reviewer has just heard these stretches again, and taken their confirmation back.
            for bout_id in verdicts.confirmed_by.get(bout.id, ()) if row.verdict is Verdict.NO else ():
                (earlier,) = self.find_bouts([bout_id])
                self.add_verdict(earlier, replace(row, id=bout_id))

    def judged_bouts(self) -> list[StudyBout]:
        """The stretches that people gave their verdicts on, whether the latest replay found them or not."""
        return self.find_bouts(list(self.verdicts().given))

    def verdict_notices(self, known_ids: Collection[str] = ()) -> list[str]:
        """Sentences for the user, on verdicts that count for nothing or that their file has lost.

        `known_ids` of bouts spare looking for those.
        """
        verdicts = self.verdicts()
        notices = list(verdicts.notices)
        if unmatched := verdicts.given.keys() - known_ids:
            unmatched -= {bout.id for bout in self.find_bouts(unmatched)}
        if unmatched:
            notices.append(
                f"left out {counted(len(unmatched), 'verdict')} whose ID no bout has: "
                f"{some_of(sorted(unmatched), 3)}; it is mistyped, or from a withdrawn recording "
                "or another data folder"
            )
        if verdicts.overruled_ids:
            pairs = (f"{each} holds {verdicts.confirmed_by[each][0]}" for each in verdicts.overruled_ids)
            notices.append(
                "a bout that holds a confirmed one is confirmed, whatever its own verdict: "
                f"{some_of(pairs, 3)}; change the held one's verdict if it was wrong"
            )
        return notices

    # Effort, and what else a recorder notes.

    def effort(
        self, selection: Selection = _EVERYTHING, without_causes: Collection[str] = ()
    ) -> Iterator[StudyEffort]:
        """The spans that reach into the selected range, once for each label, in no special order."""
        condition, values = self._effort_condition(selection)
        condition += f" AND cause NOT {_LISTED.format('causes')}"
        values["causes"] = json.dumps(list(without_causes))
        columns = (
            "place, recorder, label, row_number, timestamp, has_zone, duration_s, cause, recording, start_s"
        )
        places = self._database.places
        card_labels = {
            number: list(filter(selection.has_label, self._card_labels(folder)))
            for number, folder in self._data_folders.items()
        }
        changing = {number: folder for number, folder in self._data_folders.items() if folder.labels_changed}
        rows = self._rows(f"SELECT {columns} FROM effort WHERE {condition}", values)
        for number, recorder, label, row, timestamp, has_zone, duration_s, cause, recording, start_s in rows:
            if label is not None:
                labels = [label]
            elif number in changing and (listened_for := changing[number].labels_at(row)):
                labels = list(filter(selection.has_label, listened_for))
            else:
                labels = card_labels[number]
            place = places[number, recorder]
            for label in labels:
                # Twice as quick as the class's own constructor, and a study has millions of spans.
                cells = (place, label, timestamp, has_zone, duration_s, cause, recording, start_s)
                yield tuple.__new__(StudyEffort, cells)

    def spans(self, selection: Selection = _EVERYTHING) -> Iterator[StudySpan]:
        """The rows of the effort table that reach into the selected range, oldest first."""
        condition, values = self._effort_condition(selection)
        places = self._database.places
        shift = f"coalesce({self._start} - timestamp, 0) AS shift_s"
        query = f"SELECT {_SPAN_COLUMNS}, {shift}, recording, start_s FROM effort WHERE {condition}"
        for place, recorder, *cells, _recording, _start_s in self._rows(query, values, self._time_order):
            span = StudySpan(places[place, recorder], *cells)
            yield span._replace(file=os.fsdecode(span.file)) if isinstance(span.file, bytes) else span

    def nearest_start(self, utc: float, is_later: bool, site: str | None = None) -> float | None:
        """When the first bout or span from this moment on starts, or else the last one before it."""
        condition, values = self._condition(Selection(site=site))
        condition += f" AND {self._start} {'>=' if is_later else '<'} :utc"
        order = f"start {'ASC' if is_later else 'DESC'} LIMIT 1"
        starts = [
            start
            for view in ("bouts", "effort")
            for (start,) in self._rows(
                f"SELECT {self._start} AS start FROM {view} WHERE {condition}", {**values, "utc": utc}, order
            )
        ]
        return (min if is_later else max)(starts, default=None)

    def last_span(self) -> Span | None:
        """The span that a recorder wrote last. After its clock was set back, others may lie later."""
        query = f"SELECT {', '.join(Span.columns())} FROM card_effort WHERE row_number IS NOT NULL"
        return next((Span(*cells) for cells in self._rows(f"{query} ORDER BY row_number DESC LIMIT 1")), None)

    def footprints(self, selection: Selection = _EVERYTHING) -> Iterator[Footprint]:
        query = f"""
            SELECT {", ".join(Footprint.columns())} FROM footprint
            WHERE start_utc >= :since AND start_utc < :until"""
        values = {"since": selection.since_utc, "until": selection.until_utc}
        return (Footprint(*cells) for cells in self._rows(query, values, "start_utc, recorder"))

    def outbox(self, destination: str) -> OutboxCounts:
        """The messages that the recorder of a study's one folder has yet to deliver."""
        if not self.has_databases:
            return OutboxCounts(waiting=0, rejected=0)
        query = """
            SELECT
                (SELECT count(*) FROM outbox WHERE destination = :name AND rejection IS NULL),
                (SELECT count(*) FROM outbox WHERE destination = :name AND rejection > '')"""
        return OutboxCounts(*next(self._rows(query, {"name": destination})))

    # Recordings.

    def recording(self, number: int, step: Literal[-1, 0, 1] = 0) -> RecordingFile | None:
        """That recording, or with a `step` the one before or after it in its series."""
        condition = {
            -1: "number = (SELECT previous FROM recordings WHERE number = :number)",
            0: "number = :number",
            1: "previous = :number",
        }[step]
        query = f"SELECT number, place, name, rate_hz, frames, checksum FROM recordings WHERE {condition}"
        for found, place, name, *facts in self._rows(query, {"number": number}, only_archives=True):
            return RecordingFile(
                found, self._database.places[place, None].audio_folder / os.fsdecode(name), *facts
            )
        return None

    def clock_readings(self) -> Iterator[tuple[int, Place, float, float]]:
        """The number, place, timestamp and seconds of each recording that has a time but no zone."""
        query = """
            SELECT number, place, timestamp, 1.0 * frames / rate_hz FROM recordings
            WHERE timestamp IS NOT NULL AND NOT has_zone"""
        places = self._database.places
        for number, place, timestamp, duration_s in self._rows(query, only_archives=True):
            yield number, places[place, None], timestamp, duration_s

    def scored_files(self, label: str) -> Iterator[ScoredFile]:
        """The recordings that were replayed or imported for this label."""
        query = f"""
            SELECT
                place, name, number, id, previous, timestamp, has_zone, rate_hz, 1.0 * frames / rate_hz,
                model, channel
            FROM recordings JOIN replays ON recording = number WHERE label {_LISTED.format("labels")}"""
        labels = json.dumps(list(filter(Selection(label=label).has_label, self.labels())))
        for place, name, *facts in self._rows(query, {"labels": labels}, only_archives=True):
            yield ScoredFile(self._database.places[place, None], os.fsdecode(name), *facts)

    def count_recordings(self, kind: Literal["all", "undated"] = "all") -> int:
        condition = {
            "all": "1",
            "undated": "timestamp IS NULL",
        }[kind]
        query = f"SELECT count(*) FROM recordings WHERE {condition}"
        return sum(count for (count,) in self._rows(query, only_archives=True))

    # The conditions of queries.

    def _bouts_where(self, condition: str, values: dict[str, Any], order: str = "") -> Iterator[StudyBout]:
        places = self._database.places
        for cells in self._rows(f"SELECT {_BOUT_COLUMNS} FROM bouts WHERE {condition}", values, order):
            bout = tuple.__new__(StudyBout, (places[cells[:2]], *cells[2:]))
            yield bout._replace(file=os.fsdecode(bout.file)) if isinstance(bout.file, bytes) else bout

    @property
    def _time_order(self) -> str:
        # A card's rows are stored in the second order, so they need no sorting.
        return (
            "timestamp IS NULL, timestamp, recording, start_s, id" if self.has_recordings else "timestamp, id"
        )

    def _condition(self, selection: Selection, length: str = "") -> tuple[str, dict[str, Any]]:
        """An SQL condition for the selection, and the values of its placeholders."""
        conditions = ["1"]
        values: dict[str, Any] = {}
        if selection.has_dates:
            conditions.append(f"{self._start} {length} >= :since AND {self._start} < :until")
            values |= {"since": selection.since_utc, "until": selection.until_utc}
        if selection.label is not None:
            conditions.append(f"(label IS NULL OR label {_LISTED.format('labels')})")
            values["labels"] = json.dumps(list(filter(selection.has_label, self.labels())))
        if selection.site is not None:
            conditions.append(f"(recorder IS NOT NULL OR place {_LISTED.format('places')})")
            at_site = [
                number for (number, _), place in self._database.places.items() if place.site == selection.site
            ]
            values["places"] = json.dumps(at_site)
        return " AND ".join(conditions), values

    def _effort_condition(self, selection: Selection) -> tuple[str, dict[str, Any]]:
        condition, values = self._condition(selection, length="+ duration_s")
        if selection.has_dates and len(self.folders) == 1 and not self.has_recordings:
            # A gap can be months long, so the search starts from the last span before the range.
            # It starts a day before that, since jumps of the clock make spans overlap.
            query = "SELECT timestamp FROM effort WHERE timestamp < :since"
            (last_start,) = next(self._rows(query, values, "timestamp DESC LIMIT 1"), [selection.since_utc])
            condition += " AND timestamp >= :search_from"
            values["search_from"] = last_start - DAY_S
        return condition, values

    def _bout_condition(self, selection: Selection) -> tuple[str, dict[str, Any]]:
        """The same for the selected bouts that count, which leaves out most replaced ones."""
        condition, values = self._condition(selection)
        if self._may_have_replaced_bouts:
            condition += f" AND (state != '{REPLACED}' OR id {_LISTED.format('kept')})"
            values["kept"] = json.dumps((self._verdicts or self.verdicts()).kept_ids)
        return condition, values

    @property
    def _may_have_replaced_bouts(self) -> bool:
        archives = [folder for folder in self._data_folders.values() if folder.has_recordings]
        return len(archives) > 1 or any(folder.has_replaced_bouts for folder in archives)

    def _card_labels(self, folder: DataFolder) -> list[str]:
        """A card of schema 1 that heard nothing listened for the labels that its models have elsewhere."""
        if folder.knows_card_labels or not folder.spans_written:
            return sorted(folder.card_labels) or [""]
        labels = {label for model, label in self._models_and_labels if model in folder.models}
        return sorted(labels | folder.card_labels) or self.labels() or [""]

    @cached_property
    def _models_and_labels(self) -> set[tuple[str, str]]:
        return set(self._rows("SELECT DISTINCT model, label FROM card_bouts"))

    def _resolved(self, verdicts: Verdicts) -> Verdicts:
        if verdicts.given and self._may_have_replaced_bouts:
            with self._database.archives_connection() as connection:
                return resolve_verdicts(connection, verdicts)
        return verdicts

    def _number_like_ids(self) -> Iterator[str]:
        """Only those without the letters that keep a spreadsheet from taking an ID for a number."""
        return (bout_id for (bout_id,) in self._rows("SELECT id FROM bouts WHERE id NOT GLOB '*[a-df]*'"))


def as_result_input(folder: Path) -> Input:
    """A data folder for the rule on results. A card is known by its first span, not by its mount point."""
    with suppress(EsoEdgeError, sqlite3.Error), closing(open_folder(folder)[0]) as connection:
        for (span_id,) in connection.execute("SELECT id FROM card_effort WHERE row_number = 1"):
            return Input(folder, checksum=str(span_id))
    return Input(folder)


def _built(kind: type[T], text: str | None, folder: Path) -> T | None:
    """A description of a model that this release cannot read must not cost the bouts."""
    try:
        return build(kind, json.loads(text or "{}"), folder / DATABASE_NAME)
    except EsoEdgeError:
        return None
