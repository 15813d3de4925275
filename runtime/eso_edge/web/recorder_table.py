"""A row of totals for each recorder in some data folders, and below `/recorders/KEY/` the page of each."""

import hashlib
import math
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from statistics import median_high
from typing import Any

from flask import Flask, Response, abort, render_template, request

from eso_edge.clocks import UNKNOWN_ZONE, StudyClocks
from eso_edge.errors import EsoEdgeError, describe
from eso_edge.recorder.status import status_socket
from eso_edge.recorder.status.health import RecorderFolder, health_of_folder
from eso_edge.recorder.status.wording import duration_text, local_time_text
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.records import HARMLESS_GAPS, PLANNED, Cause, Place, StudyEffort, moment_of
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, Verdicts
from eso_edge.store.verdicts.file import VerdictFiles, file_version
from eso_edge.times import DAY_S, iso_time
from eso_edge.web.activity import MIN_LISTED_GAP_S
from eso_edge.web.shown_recorder import PageOptions

_MAX_PAGES_KEPT = 32
_DAEMON_TIMEOUT_S = 1
# A daemon writes every minute, and copies of cards are seldom made at the same moment.
_TOLERATED_LAG_S = 15 * 60
_MIN_FINAL_FAULT_S = 60
_NO_FAULTS = (Cause.LISTENING, Cause.TOO_SHORT, *HARMLESS_GAPS)


@dataclass
class _EffortTotals:
    """How long one recorder listened for one label, and how often it could not."""

    listened_s: float = 0
    gaps: int = 0
    gap_s: float = 0


@dataclass(eq=False)
class RecorderRow:
    """One recorder at one site, over all the data folders that hold some of it."""

    site: str
    recorder: str
    places: dict[Path, Place] = field(default_factory=dict)
    """One for each of those folders."""
    last_heard: float | None = None
    """The end of its last audio, as a timestamp."""
    zone: tzinfo | None = None
    first_sign_utc: float = math.inf
    last_sign_utc: float = -math.inf
    """The end of its last span, whether that was audio or a gap."""
    last_fault: str = ""
    last_fault_utc: float = -math.inf
    last_listening: StudyEffort | None = None
    last_listening_utc: float = -math.inf
    bouts: Counter[str] = field(default_factory=Counter)
    """Their number for each label."""
    confirmed: int = 0
    rejected: int = 0
    effort_by_label: dict[str, _EffortTotals] = field(default_factory=lambda: defaultdict(_EffortTotals))

    @property
    def effort(self) -> _EffortTotals:
        """Of the label that it listened for longest, so that an hour with two models counts once."""
        return max(self.effort_by_label.values(), key=lambda each: each.listened_s, default=_EffortTotals())

    @property
    def is_card(self) -> bool:
        return any(place.archive is None for place in self.places.values())

    def add_effort(self, span: StudyEffort, clocks: StudyClocks) -> None:
        totals = self.effort_by_label[span.label]
        if span.is_listening:
            totals.listened_s += span.duration_s
        elif span.cause not in PLANNED and span.duration_s >= MIN_LISTED_GAP_S:
            totals.gaps += 1
            totals.gap_s += span.duration_s
        if span.timestamp is None:
            return
        start_utc = clocks.shifted_utc(span)
        end_utc = start_utc + span.duration_s
        self.first_sign_utc = min(start_utc, self.first_sign_utc)
        self.last_sign_utc = max(end_utc, self.last_sign_utc)
        if span.is_listening and end_utc > self.last_listening_utc:
            self.last_listening = span
            self.last_listening_utc = end_utc
        elif span.cause not in _NO_FAULTS and end_utc > self.last_fault_utc:
            self.last_fault = span.cause
            self.last_fault_utc = end_utc

    def set_last_heard(self, clocks: StudyClocks) -> None:
        if self.last_listening and (start := clocks.local_time(self.last_listening)):
            self.last_heard = start.timestamp() + self.last_listening.duration_s
            self.zone = clocks.zone_of(self.last_listening)

    def to_json(self) -> dict[str, Any]:
        return {
            "site": self.site,
            "recorder": self.recorder,
            "last_heard": iso_time(moment_of(self.last_heard, self.zone is not UNKNOWN_ZONE)) or None,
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
        paths = VerdictFiles(self.folders, self._options.verdicts_elsewhere).paths
        with self._lock:
            versions = [*map(database_version, self.folders), *map(file_version, paths)]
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
            return RecorderRows(
                rows=rows, notices=[*options.notices, *faults, *study.notices(), *verdicts.notices]
            )

    def _rows_of(self, study: Study, verdicts: Verdicts) -> list[RecorderRow]:
        rows: dict[tuple[str, str], RecorderRow] = {}

        def row_of(place: Place) -> RecorderRow:
            key = (place.site, place.recorder)
            if key not in rows:
                rows[key] = RecorderRow(site=place.site, recorder=place.recorder)
            rows[key].places.setdefault(place.data_folder, place)
            return rows[key]

        clocks = StudyClocks(study, self._options.zone)
        for span in study.effort():
            row_of(span.place).add_effort(span, clocks)
        for bout in study.bouts():
            row = row_of(bout.place)
            row.bouts[bout.label] += 1
            verdict = verdicts.of(bout.id)
            if verdict is Verdict.YES:
                row.confirmed += 1
            elif verdict is Verdict.NO:
                row.rejected += 1
        for row in rows.values():
            row.set_last_heard(clocks)
        return [rows[key] for key in sorted(rows)]


def database_version(folder: Path) -> object:
    """Something that changes when the folder's database does."""
    return file_version(folder / DATABASE_NAME), file_version(folder / f"{DATABASE_NAME}-wal")


def find_problems(rows: Sequence[RecorderRow], now_utc: float) -> dict[RecorderRow, str]:
    """What is wrong with each recorder that needs attention.

    A daemon on this computer is asked. The others are judged by their last rows, beside those of the rest.
    """
    live_problems = {row: problems for row in rows if (problems := _ask_daemon(row)) is not None}
    early_ends = _early_ends([row for row in rows if row.last_sign_utc > -math.inf], now_utc)
    found = {}
    for row in rows:
        if row in live_problems:
            found[row] = "; ".join(live_problems[row])
        elif live_problems and row.is_card:
            found[row] = "not running"
        elif not row.effort.listened_s:
            found[row] = "no live audio"
        elif row.last_fault_utc - row.last_listening_utc >= _MIN_FINAL_FAULT_S:
            found[row] = f"no audio at its end: {row.last_fault}"
        else:
            found[row] = early_ends.get(row, "")
    return {row: problem for row, problem in found.items() if problem}


def _early_ends(rows: Sequence[RecorderRow], now_utc: float) -> dict[RecorderRow, str]:
    """The problem of each recorder that ended suspiciously long before the others."""
    if not rows:
        return {}
    latest_utc = min(now_utc, max(row.last_sign_utc for row in rows))
    if now_utc - latest_utc < DAY_S:
        tolerated_s = _TOLERATED_LAG_S + now_utc - latest_utc
        lags_s = {row: latest_utc - row.last_sign_utc for row in rows if row.is_card}
        return {
            row: f"stopped {duration_text(lag_s)} before the others"
            for row, lag_s in lags_s.items()
            if lag_s > tolerated_s
        }
    # The season is over. Sites are visited on different days, so one that failed also ran shorter.
    usual_end_utc = median_high(row.last_sign_utc for row in rows)
    lengths_s = {row: row.last_sign_utc - row.first_sign_utc for row in rows}
    usual_length_s = median_high(lengths_s.values())
    return {
        row: f"stopped after {duration_text(length_s)}, where most ran for {duration_text(usual_length_s)}"
        for row, length_s in lengths_s.items()
        if usual_end_utc - row.last_sign_utc > DAY_S and usual_length_s - length_s > DAY_S
    }


def _ask_daemon(row: RecorderRow) -> list[str] | None:
    """Its problems, or None if no daemon runs in any of its folders."""
    for folder, place in row.places.items():
        if place.archive is None and status_socket.is_locked(folder):
            return health_of_folder(
                RecorderFolder(folder, row.recorder, row.zone), _DAEMON_TIMEOUT_S
            ).problems
    return None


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
        counted = table.current()
        now_utc = time.time()
        return render_template(
            "recorders.html",
            table=counted,
            problems=find_problems(counted.rows, now_utc),
            now_utc=now_utc,
            page_key=_page_key,
            time_text=local_time_text,
        )

    @app.get("/api/recorders")
    def recorders_json() -> dict[str, Any]:
        counted = table.current()
        problems = find_problems(counted.rows, time.time())
        rows = [row.to_json() | {"problem": problems.get(row)} for row in counted.rows]
        return {"recorders": rows, "notices": counted.notices}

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
