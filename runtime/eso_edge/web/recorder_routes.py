"""The table of recorders, and below `/recorders/KEY/` the status page of each."""

import hashlib
import os
from collections.abc import Callable
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, render_template, request

from eso_edge.recorder.status.wording import local_time_text
from eso_edge.store.records import Place
from eso_edge.web.recorder_table import RecorderTable

_MAX_PAGES_KEPT = 32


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
