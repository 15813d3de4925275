"""The routes. All are GET, and none changes anything."""

from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from flask import Flask, Response, abort, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from eso_edge.errors import EsoEdgeError, describe
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.status.health import Health, health_of, readings
from eso_edge.store.clip_files import CLIP_NAME
from eso_edge.store.merge import Export, features_of
from eso_edge.store.reader import Reader, reading
from eso_edge.store.rows import CLIPS_FOLDER, FILE_NAME, Span
from eso_edge.web import view
from eso_edge.web.activity import DAYS, local_utc
from eso_edge.web.guard import HEADERS, Guard
from eso_edge.web.metrics import metrics_text
from eso_edge.web.query import Query, parse_query
from eso_edge.web.spectrogram import spectrogram_png

_ANSWER_S = 3
_DOWNLOADS = {
    "bouts.csv": "csv",
    "bouts.selections.txt": "raven",
    "bouts.jsonl": "jsonl",
    "effort.csv": "csv",
}


class _Site:
    def __init__(self, config: Config) -> None:
        self._config = config

    def _reading(self) -> AbstractContextManager[Reader]:
        return reading(self._config.data_dir / FILE_NAME)

    def _query(self) -> Query:
        try:
            return parse_query(request.args, self._config.zone)
        except ValueError as error:
            abort(400, str(error))

    def _clip_path(self, name: str) -> Path:
        folder = (self._config.data_dir / CLIPS_FOLDER).resolve()
        path = folder / name
        if not (CLIP_NAME.fullmatch(name) and path.resolve().is_relative_to(folder) and path.is_file()):
            abort(404, "There is no such clip; it may have given way to newer ones.")
        return path

    def status(self) -> Health:
        return health_of(self._config, _ANSWER_S)

    def health(self) -> str:
        return render_template("health.html", health=self.status())

    def page(self) -> str:
        config, query, health = self._config, self._query(), self.status()
        try:
            with self._reading() as reader:
                activity, (rows, before) = (
                    view.activity_for(config, reader, health, query),
                    query.bouts(reader),
                )
                models = view.features_by_model(reader, rows)
                last_day = activity.days[0].date
                has_later = last_day < view.newest_day(config, reader, health)
                has_earlier = reader.first_utc() < local_utc(last_day - timedelta(DAYS - 1), config.zone)
                found: dict[str, Any] = {
                    "activity": activity,
                    "earlier": last_day - timedelta(DAYS) if has_earlier else None,
                    "later": last_day + timedelta(DAYS) if has_later else None,
                    "bouts": list(zip(rows, view.bout_facts(config, rows, models), strict=True)),
                    "axes": {model: view.frequency_axis(each) for model, each in models.items() if each},
                    "before": before,
                }
        except EsoEdgeError as error:
            found = {"fault": str(error)}
        zone_name = f"UTC{datetime.now().astimezone(config.zone).isoformat()[-6:]}".removesuffix("+00:00")
        return render_template("page.html", health=health, query=query, zone_name=zone_name, **found)

    def activity(self) -> dict[str, Any]:
        with self._reading() as reader:
            return view.activity_facts(view.activity_for(self._config, reader, self.status(), self._query()))

    def bouts(self) -> dict[str, Any]:
        with self._reading() as reader:
            rows, before = self._query().bouts(reader)
            models = view.features_by_model(reader, rows)
            return {"bouts": view.bout_facts(self._config, rows, models), "before": before}

    def metrics(self) -> Response:
        return Response(metrics_text(self.status()), content_type="text/plain; version=0.0.4; charset=utf-8")

    def clip(self, name: str) -> Response:
        return send_file(self._clip_path(name), "audio/wav")

    def spectrogram(self, model: str, name: str) -> Response:
        path = self._clip_path(name)
        with self._reading() as reader:
            features = features_of(reader, model) or abort(404, "There is no such model.")
        cache = {"Cache-Control": "private, max-age=86400"}
        return Response(spectrogram_png(path, features), headers=cache, mimetype="image/png")

    def download(self, name: str) -> Response:
        format_name = _DOWNLOADS.get(name) or abort(404, f"The downloads are {', '.join(_DOWNLOADS)}.")
        export = Export([self._config.data_dir], self._query().selection)
        # Written out first, so that a fault gives an error and never a table that just stops.
        text = TextIOWrapper(TemporaryFile(), "utf-8", newline="")  # noqa: SIM115 (the response closes it)
        try:
            if name.startswith("effort"):
                export.write_table(text, format_name, Span)
            else:
                export.write_bouts(text, format_name)
            if fault := export.faults.get(self._config.data_dir / FILE_NAME):
                raise EsoEdgeError(fault)
            text.seek(0)
        except BaseException:
            text.close()
            raise
        saved_as = f"{self._config.recorder}.{name}"
        return send_file(text.detach(), "text/plain", as_attachment=True, download_name=saved_as)


def create_app(config: Config, password: str | None = None) -> Flask:
    app, site, guard = Flask(__name__), _Site(config), Guard(password)
    routes = {
        "/": site.page,
        "/health": site.health,
        "/metrics": site.metrics,
        "/api/status": site.status,
        "/api/activity": site.activity,
        "/api/bouts": site.bouts,
        "/clips/<path:name>": site.clip,
        "/spectrograms/<model>/<path:name>.png": site.spectrogram,
        "/download/<name>": site.download,
    }
    for rule, function in routes.items():
        app.add_url_rule(rule, view_func=function)  # type: ignore[arg-type]
    app.before_request(lambda: guard.refusal(request))
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals["readings"] = readings
    app.jinja_env.filters["duration"] = view.duration_text
    app.jinja_env.filters["local"] = lambda utc, form: datetime.fromtimestamp(utc, config.zone).strftime(form)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(EsoEdgeError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> Response:
        code, text = (
            (error.code, error.description) if isinstance(error, HTTPException) else (503, describe(error))
        )
        return Response(f"{text}\n", code, mimetype="text/plain")

    return app
