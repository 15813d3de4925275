"""The status page's routes. All are GET, and none changes anything."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request

from eso_edge.clocks import StudyClocks
from eso_edge.console import counted
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.status.health import Health, health_of_folder
from eso_edge.recorder.status.readings import next_listening_text, readings
from eso_edge.recorder.status.wording import local_time_text
from eso_edge.store.card.salvage import Salvage, salvage_of
from eso_edge.store.records import Place, Selection, StudyBout
from eso_edge.store.study import Study
from eso_edge.web.access import AccessCheck
from eso_edge.web.activity import ActivityGrid, read_activity
from eso_edge.web.base_app import create_base_app
from eso_edge.web.bout_cards import bout_cards
from eso_edge.web.downloads import download_response
from eso_edge.web.excerpts import add_clip_routes, add_excerpt_routes
from eso_edge.web.local_days import LocalDays, zone_name
from eso_edge.web.metrics import METRICS_CONTENT_TYPE, metrics_text
from eso_edge.web.query import PageQuery, parse_query
from eso_edge.web.recorder_table import (
    RecorderTable,
    add_recorder_routes,
    database_version,
    verdicts_or_notice,
)
from eso_edge.web.shown_recorder import PageOptions, ShownRecorder

_DAEMON_TIMEOUT_S = 3
_NOON = 12


def create_app(
    recorder: ShownRecorder, password: str | None = None, options: PageOptions | None = None
) -> Flask:
    """The page of one data folder. `/recorders` lists the recorders in it."""
    options = options or PageOptions()
    access = AccessCheck(password)
    app = _create_status_app(recorder, access, options, recorders_url=None)
    _add_recorders(app, "/recorders", [recorder.folder.data_dir], access, options)
    return app


def create_app_for_many(
    folders: Sequence[Path], password: str | None = None, options: PageOptions | None = None
) -> Flask:
    """A page that opens with a row for each recorder, which leads to that recorder's own page."""
    options = options or PageOptions()
    access = AccessCheck(password)
    app = create_base_app(access, options.zone)
    _add_recorders(app, "/", folders, access, options)
    return app


def _add_recorders(
    app: Flask, url: str, folders: Sequence[Path], access: AccessCheck, options: PageOptions
) -> None:
    def create_recorder_app(place: Place) -> Flask:
        recorder = ShownRecorder.from_card(place.data_folder, place.site if place.archive else None)
        return _create_status_app(recorder, access, replace(options, notices=()), recorders_url=url)

    add_recorder_routes(app, url, RecorderTable(folders, options), create_recorder_app)


def _create_status_app(
    recorder: ShownRecorder, access: AccessCheck, options: PageOptions, recorders_url: str | None
) -> Flask:
    recorder = recorder.in_zone(options.zone)
    app = create_base_app(access, recorder.folder.zone)
    app.jinja_env.globals.update(
        recorders_url=recorders_url, page_zone=recorder.folder.zone, time_text=local_time_text
    )
    add_clip_routes(app, recorder.folder.data_dir)
    routes = _StatusRoutes(recorder, options)
    add_excerpt_routes(app, routes.find_archived_bout, routes.features_of)
    app.before_request(routes.hold_salvage)
    app.add_url_rule("/", view_func=routes.page)
    app.add_url_rule("/health", view_func=routes.health)
    app.add_url_rule("/metrics", view_func=routes.metrics)
    app.add_url_rule("/api/status", view_func=routes.status)
    app.add_url_rule("/api/activity", view_func=routes.activity)
    app.add_url_rule("/api/bouts", view_func=routes.bouts)
    app.add_url_rule("/download/<name>", view_func=routes.download)
    return app


class _StatusRoutes:
    """A method for each route."""

    def __init__(self, recorder: ShownRecorder, options: PageOptions) -> None:
        self._recorder = recorder
        self._options = options
        self._folder = recorder.folder
        self._salvage: Salvage | None = None
        self._clocks_by_version: dict[object, StudyClocks] = {}

    def hold_salvage(self) -> None:
        """Keep the rows of set-aside databases between requests, since copying them takes time."""
        with suppress(EsoEdgeError):  # The route will meet the same error, and show it.
            self._salvage = salvage_of(self._folder.data_dir)

    def page(self) -> str:
        query = self._query()
        health = self._health()
        try:
            data = self._data_for_page(query, health)
        except EsoEdgeError as error:
            # The health is still worth showing.
            data = {"fault": str(error), "query": query}
        return render_template(
            "page.html",
            zone_name=zone_name(self._folder.zone),
            **self._health_for_page(health),
            **data,
        )

    def health(self) -> str:
        """The page's top part, which its script asks for again and again."""
        return render_template("health.html", **self._health_for_page(self._health()))

    def metrics(self) -> Response:
        return Response(metrics_text(self._health()), content_type=METRICS_CONTENT_TYPE)

    def status(self) -> dict[str, Any]:
        return self._health().to_json()

    def activity(self) -> dict[str, Any]:
        query = self._query()
        with self._open_timed_study() as (study, _clocks):
            verdicts_or_notice(study)
            grid = read_activity(study, query, self._health(), self._recorder.is_deployed)
        return grid.to_json()

    def bouts(self) -> dict[str, Any]:
        query = self._query()
        with self._open_timed_study() as (study, clocks):
            verdicts = verdicts_or_notice(study)
            page = query.read_bouts(study, clocks)
            cards = bout_cards(study, clocks, page.bouts, verdicts, is_recording=False)
        return {"bouts": [card.to_json() for card in cards], "before": page.before}

    def download(self, name: str) -> Response:
        with self._open_timed_study() as (study, _clocks):
            return download_response(self._folder, self._query(), name, study)

    def find_archived_bout(self, bout_id: str) -> StudyBout | None:
        with self._open_study() as study:
            return next(iter(study.find_bouts([bout_id])), None) if study.has_recordings else None

    def features_of(self, bout: StudyBout) -> FeatureSettings | None:
        with self._open_study() as study:
            model = study.models().get(bout.model)
        return model.features if model else None

    def _open_study(self) -> Study:
        return self._recorder.open_study(self._options)

    @contextmanager
    def _open_timed_study(self) -> Iterator[tuple[Study, StudyClocks]]:
        """One that selects its recordings without a zone by their true times."""
        version = database_version(self._folder.data_dir)
        with self._open_study() as study:
            clocks = self._clocks_by_version.get(version)
            if clocks is None:
                zone = self._folder.zone if self._recorder.is_deployed else self._options.zone
                clocks = StudyClocks(study, zone, self._recorder.site)
                self._clocks_by_version = {version: clocks}
            study.select_by_shifted_times(clocks.shifts_s)
            yield study, clocks

    def _query(self) -> PageQuery:
        days = LocalDays(self._folder.zone, self._options.day_start_hour or 0)
        try:
            return parse_query(request.args, days, self._recorder.site)
        except ValueError as error:
            abort(HTTPStatus.BAD_REQUEST, str(error))

    def _health(self) -> Health:
        health = health_of_folder(self._folder, _DAEMON_TIMEOUT_S)
        if self._recorder.is_deployed or health.running or health.database_error:
            return health
        with self._open_timed_study() as (study, _clocks):
            if not study.has_recordings:
                return health
            verdicts_or_notice(study)
            at_site = Selection(site=self._recorder.site)
            latest = study.latest_bouts(at_site, limit=1)
            return replace(
                health,
                detail="it holds replayed recordings",
                bouts=study.totals(at_site),
                last_bout=latest[0] if latest else None,
                notices=health.notices + _undated_notices(study),
            )

    def _health_for_page(self, health: Health) -> dict[str, Any]:
        return {
            "health": health,
            "is_card": not (self._recorder.is_deployed or health.running or health.database_error),
            "folder_notices": self._options.notices,
            "readings": readings(health),
            "next_listening": next_listening_text(health, self._folder.zone),
        }

    def _data_for_page(self, query: PageQuery, health: Health) -> dict[str, Any]:
        with self._open_timed_study() as (study, clocks):
            verdicts = verdicts_or_notice(study)
            query, activity = self._in_days_or_nights(study, query, health)
            page = query.read_bouts(study, clocks)
            return {
                "query": query,
                "verdicts": verdicts,
                "has_recordings": study.has_recordings,
                "labels": sorted({*study.labels(), *self._recorder.configured_labels}, key=str.casefold),
                "activity": activity,
                "cards": bout_cards(study, clocks, page.bouts, verdicts, health.running),
                "total": query.count_bouts(study) if query.day else None,
                "before": page.before,
            }

    def _in_days_or_nights(
        self, study: Study, query: PageQuery, health: Health
    ) -> tuple[PageQuery, ActivityGrid]:
        """Unless the user has said when a day starts, calls around midnight make it start at noon."""
        grid = read_activity(study, query, health, self._recorder.is_deployed)
        is_settled = (
            query.day or request.args.get("day_start_hour") or self._options.day_start_hour is not None
        )
        if is_settled or not grid.is_nocturnal:
            return query, grid
        query = replace(query, days=replace(query.days, start_hour=_NOON))
        return query, read_activity(study, query, health, self._recorder.is_deployed)


def _undated_notices(study: Study) -> list[str]:
    count = study.count_recordings("undated")
    if not count:
        return []
    recordings = counted(count, "recording")
    return [f"the grid and the list leave out {recordings} without a time; `review` shows those bouts"]
