"""A Flask app with what every page needs: access control, security headers, error pages and filters."""

import mimetypes
from datetime import tzinfo
from http import HTTPStatus

from flask import Flask, Response, render_template, request
from werkzeug.exceptions import HTTPException

from eso_edge.console import counted
from eso_edge.errors import EsoEdgeError, describe
from eso_edge.recorder.status.wording import duration_text, local_time_text
from eso_edge.review.precision import score_text
from eso_edge.web.access import AccessCheck

# Windows takes these from its registry, where scripts are often plain text. A browser would refuse them.
_STATIC_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; media-src 'self' blob:; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_base_app(access: AccessCheck, zone: tzinfo | None) -> Flask:
    """An app without routes. Its templates show times in `zone`, where None is the system's."""
    for suffix, media_type in _STATIC_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = Flask(__name__)
    app.before_request(lambda: access.refusal(request))
    app.after_request(_add_headers)
    for error_class in (HTTPException, EsoEdgeError, OSError):
        app.register_error_handler(error_class, _explain)

    app.jinja_env.trim_blocks = True
    app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(
        duration=duration_text,
        local_time=lambda utc, pattern: local_time_text(utc, zone, pattern),
        sentence=lambda text: text[:1].upper() + text[1:],
        thousands="{:,}".format,
        short_count=_short_count,
        score=score_text,
        counted=counted,
    )
    return app


def _add_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _explain(error: Exception) -> Response:
    """A person gets a page with a way back, and a program gets one line."""
    if isinstance(error, HTTPException):
        status = error.code
        message = error.description
    else:
        status = HTTPStatus.SERVICE_UNAVAILABLE
        message = describe(error)
    if request.path == "/" or "text/html" in request.headers.get("Accept", ""):
        return Response(render_template("error.html", message=message), status)
    return Response(f"{message}\n", status, mimetype="text/plain")


def _short_count(count: int) -> str:
    """At most three characters, up to 99,499."""
    return str(count) if count < 1000 else f"{round(count / 1000)}k"
