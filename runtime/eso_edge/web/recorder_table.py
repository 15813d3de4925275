"""A row of totals for each recorder in some data folders, and below `/recorders/KEY/` the page of each."""

import hashlib
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request

from eso_edge.errors import EsoEdgeError, describe
from eso_edge.recorder.status.wording import local_time_text
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.records import PLANNED, Place, StudyEffort, moment_of
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, Verdicts
from eso_edge.store.verdicts.file import VerdictFiles, file_version
from eso_edge.times import iso_time
from eso_edge.web.activity import MIN_LISTED_GAP_S
from eso_edge.web.local_days import UNKNOWN_ZONE
from eso_edge.web.shown_recorder import PageOptions, ShownRecorder

_MAX_PAGES_KEPT = 32


@dataclass
class _EffortTotals:
    """How long one recorder listened for one label, and how often it could not."""

    listened_s: float = 0
    gaps: int = 0
    gap_s: float = 0


@dataclass
class RecorderRow:
    """One recorder at one site, over all the data folders that hold some of it."""

    site: str
    recorder: str
    places: dict[Path, Place] = field(default_factory=dict)
    """One for each of those folders."""
    last_heard: float | None = None
    """The end of its last audio, as a timestamp."""
    has_zone: bool = True
    zone: tzinfo | None = None
    bouts: Counter[str] = field(default_factory=Counter)
    """Their number for each label."""
    confirmed: int = 0
    rejected: int = 0
    effort_by_label: dict[str, _EffortTotals] = field(default_factory=lambda: defaultdict(_EffortTotals))

    @property
    def effort(self) -> _EffortTotals:
        """Of the label that it listened for longest, so that an hour with two models counts once."""
        return max(self.effort_by_label.values(), key=lambda each: each.listened_s, default=_EffortTotals())

    def add_effort(self, span: StudyEffort) -> None:
        totals = self.effort_by_label[span.label]
        if span.is_listening:
            totals.listened_s += span.duration_s
            end = None if span.timestamp is None else span.timestamp + span.duration_s
            if end is not None and (self.last_heard is None or end > self.last_heard):
                self.last_heard = end
                self.has_zone = span.has_zone
        elif span.cause not in PLANNED and span.duration_s >= MIN_LISTED_GAP_S:
            totals.gaps += 1
            totals.gap_s += span.duration_s

    def to_json(self) -> dict[str, Any]:
        return {
            "site": self.site,
            "recorder": self.recorder,
            "last_heard": iso_time(moment_of(self.last_heard, self.has_zone)) or None,
            "listened_s": round(self.effort.listened_s, 3),
            "gaps": self.effort.gaps,
            "gap_s": round(self.effort.gap_s, 3),
            "bouts": self.bouts,
            "confirmed": self.confirmed,
            "rejected": self.rejected,
        }


@dataclass(frozen=True)
class RecorderRows:
    """The table, and a sentence on each thing that it lacks."""

    rows: list[RecorderRow]
    notices: list[str]


class RecorderTable:
    """Counts the rows when they are first asked for, and again when a folder has changed."""

    def __init__(self, folders: Sequence[Path], options: PageOptions) -> None:
        self.folders = folders
        self._options = options
        self._lock = threading.Lock()
        self._versions: object = None
        self._counted = RecorderRows(rows=[], notices=[])

    def current(self) -> RecorderRows:
        paths = [folder / name for folder in self.folders for name in (DATABASE_NAME, f"{DATABASE_NAME}-wal")]
        paths += VerdictFiles(self.folders, self._options.verdicts_elsewhere).paths
        with self._lock:
            versions = [file_version(path) for path in paths]
            if versions != self._versions:
                self._counted = self._count()
                self._versions = versions
            return self._counted

    def _count(self) -> RecorderRows:
        options = self._options
        # One damaged card must not hide the others.
        with Study(self.folders, options.archives, options.verdicts_elsewhere, keeps_going=True) as study:
            verdicts = verdicts_or_notice(study)
            rows = self._rows_of(study, verdicts)
            faults = [f"Some or all of this folder is left out: {fault}" for fault in study.faults.values()]
            return RecorderRows(rows=rows, notices=[*faults, *study.notices(), *verdicts.notices])

    def _rows_of(self, study: Study, verdicts: Verdicts) -> list[RecorderRow]:
        rows: dict[tuple[str, str], RecorderRow] = {}

        def row_of(place: Place) -> RecorderRow:
            key = (place.site, place.recorder)
            if key not in rows:
                rows[key] = RecorderRow(site=place.site, recorder=place.recorder)
            rows[key].places.setdefault(place.data_folder, place)
            return rows[key]

        for span in study.effort():
            row_of(span.place).add_effort(span)
        for bout in study.bouts():
            row = row_of(bout.place)
            row.bouts[bout.label] += 1
            verdict = verdicts.of(bout.id)
            if verdict is Verdict.YES:
                row.confirmed += 1
            elif verdict is Verdict.NO:
                row.rejected += 1
        self._set_zones(list(rows.values()))
        return [rows[key] for key in sorted(rows)]

    def _set_zones(self, rows: list[RecorderRow]) -> None:
        """Each row's time is shown as on the recorder's own page."""
        shown_by_folder = {folder: ShownRecorder.from_card(folder) for folder in self.folders}
        for row in rows:
            place = list(row.places.values())[-1]
            shown = shown_by_folder[place.data_folder].narrowed_to(place).in_zone(self._options.zone)
            row.zone = shown.folder.zone if row.has_zone else UNKNOWN_ZONE


def verdicts_or_notice(study: Study) -> Verdicts:
    """A typing mistake among the verdicts hides no bout."""
    try:
        return study.verdicts()
    except (EsoEdgeError, OSError) as error:
        return Verdicts(notices=[f"Verdicts cannot be shown. {describe(error)}"])


def add_recorder_routes(
    app: Flask, url: str, table: RecorderTable, create_recorder_app: Callable[[Place], Flask]
) -> None:
    @lru_cache(maxsize=_MAX_PAGES_KEPT)
    def app_for(key: str) -> Flask:
        places = {_page_key(place): place for row in table.current().rows for place in row.places.values()}
        if key not in places:
            abort(HTTPStatus.NOT_FOUND, "There is no such recorder.")
        return create_recorder_app(places[key])

    @app.get(url)
    def recorders() -> str:
        return render_template(
            "recorders.html", table=table.current(), page_key=_page_key, time_text=local_time_text
        )

    @app.get("/api/recorders")
    def recorders_json() -> dict[str, Any]:
        counted = table.current()
        return {"recorders": [row.to_json() for row in counted.rows], "notices": counted.notices}

    @app.get("/recorders/<key>/", defaults={"rest": ""})
    @app.get("/recorders/<key>/<path:rest>")
    def recorder_page(key: str, rest: str) -> Response:
        prefix = f"/recorders/{key}"
        environ = dict(request.environ)
        environ["SCRIPT_NAME"] = request.script_root + prefix
        environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix)
        return Response.from_app(app_for(key), environ)  # type: ignore[return-value]


def _page_key(place: Place) -> str:
    """Names a recorder's page in an address, which then holds no path and outlasts a restart."""
    name = f"{place.data_folder}\0{place.site}"
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]
