"""The status page's routes. All are GET, and none changes anything."""

from contextlib import suppress
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, render_template, request

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.status.health import Health, health_of_folder
from eso_edge.recorder.status.readings import next_listening_text, readings
from eso_edge.store.reader import read_folder
from eso_edge.store.salvage import Salvage, salvage_of
from eso_edge.web.activity import read_activity
from eso_edge.web.base_app import create_base_app
from eso_edge.web.bout_cards import bout_cards
from eso_edge.web.clips import add_clip_routes
from eso_edge.web.downloads import download_response
from eso_edge.web.local_days import zone_name
from eso_edge.web.metrics import METRICS_CONTENT_TYPE, metrics_text
from eso_edge.web.query import PageQuery, parse_query
from eso_edge.web.shown_recorder import ShownRecorder

_DAEMON_TIMEOUT_S = 3


def create_app(recorder: ShownRecorder, password: str | None = None) -> Flask:
    app = create_base_app(password, recorder.folder.zone)
    add_clip_routes(app, recorder.folder.data_dir)
    routes = _StatusRoutes(recorder)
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

    def __init__(self, recorder: ShownRecorder) -> None:
        self._recorder = recorder
        self._folder = recorder.folder
        self._salvage: Salvage | None = None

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
            data = {"fault": str(error)}
        return render_template(
            "page.html",
            query=query,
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
        self._recorder.check_data_dir()
        query = self._query()
        with read_folder(self._folder.data_dir) as reader:
            grid = read_activity(reader, query, self._folder.zone, self._health(), self._recorder.is_deployed)
        return grid.to_json()

    def bouts(self) -> dict[str, Any]:
        self._recorder.check_data_dir()
        with read_folder(self._folder.data_dir) as reader:
            page = self._query().read_bouts(reader)
            cards = bout_cards(reader, page.rows, is_recording=False)
        return {"bouts": [card.to_json() for card in cards], "before": page.before}

    def download(self, name: str) -> Response:
        self._recorder.check_data_dir()
        return download_response(self._folder, self._query(), name)

    def _query(self) -> PageQuery:
        try:
            return parse_query(request.args, self._folder.zone)
        except ValueError as error:
            abort(HTTPStatus.BAD_REQUEST, str(error))

    def _health(self) -> Health:
        return health_of_folder(self._folder, _DAEMON_TIMEOUT_S)

    def _health_for_page(self, health: Health) -> dict[str, Any]:
        return {
            "health": health,
            "is_card": not (self._recorder.is_deployed or health.running or health.database_error),
            "readings": readings(health),
            "next_listening": next_listening_text(health, self._folder.zone),
        }

    def _data_for_page(self, query: PageQuery, health: Health) -> dict[str, Any]:
        self._recorder.check_data_dir()
        with read_folder(self._folder.data_dir) as reader:
            page = query.read_bouts(reader)
            return {
                "labels": sorted({*reader.labels(), *self._recorder.configured_labels}, key=str.casefold),
                "activity": read_activity(
                    reader, query, self._folder.zone, health, self._recorder.is_deployed
                ),
                "cards": bout_cards(reader, page.rows, is_recording=health.running),
                "before": page.before,
            }
