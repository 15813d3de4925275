"""What `serve` and `review` share: their options, the rule for passwords, and the server."""

import argparse
import errno
import logging
import signal
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eso_edge.cli.options import add_archive_option, bounded, time_zone
from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError, describe, needs_extra

if TYPE_CHECKING:
    from flask import Flask

    from eso_edge.recorder.config.network import Serve

_MIN_PASSWORD_CHARACTERS = 8
_MAX_REQUEST_BODY_BYTES = 2048


@dataclass(frozen=True, kw_only=True)
class Listening:
    """Where a page is served, and its password."""

    host: str
    port: int
    password: str | None


def add_page_options(parser: argparse.ArgumentParser, default_port: int) -> None:
    parser.add_argument(
        "--port",
        type=bounded(int, 0, 65_535),
        metavar="N",
        help=f"default: {default_port}; 0 takes a free one",
    )
    parser.add_argument("--host", metavar="ADDRESS", help="default: 127.0.0.1; any other needs a password")
    parser.add_argument("--password-file", type=Path, metavar="FILE", help="a file that holds the password")
    parser.add_argument(
        "--timezone", type=time_zone, metavar="ZONE", help="such as Europe/Berlin; default: the recorder's"
    )
    parser.add_argument(
        "--verdicts", type=Path, metavar="FILE", help="another place for the verdicts than DATA/verdicts.csv"
    )
    add_archive_option(parser)


def choose_listening(arguments: argparse.Namespace, settings: "Serve", password_places: str) -> Listening:
    """The options win over `settings`. Any address but loopback needs a password."""
    # Imported here, so that --help is instant and needs no extra.
    from eso_edge.recorder.config.network import read_secret

    with needs_extra("serve"):
        from eso_edge.web.access import is_loopback

    host = arguments.host or settings.host
    if host == "localhost":
        host = "127.0.0.1"
    password = read_secret(settings.password, arguments.password_file or settings.password_file)
    if not is_loopback(host) and len(password or "") < _MIN_PASSWORD_CHARACTERS:
        raise UsageError(
            f"serving on {host} needs {password_places}, with at least {_MIN_PASSWORD_CHARACTERS} characters"
        )
    port = settings.port if arguments.port is None else arguments.port
    return Listening(host=host, port=port, password=password)


def serve_until_stopped(
    app: "Flask", listening: Listening, title: str, on_ready: Callable[[str], object] = lambda _url: None
) -> None:
    server = _create_server(app, listening)
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    host = f"[{listening.host}]" if ":" in listening.host else listening.host
    url = f"http://{host}:{getattr(server, 'effective_port', listening.port)}/"
    say(f"serving {title} at {url}")
    on_ready(url)
    server.run()


def _create_server(app: "Flask", listening: Listening) -> Any:
    with needs_extra("serve"):
        from waitress.server import create_server

    # A page asks for a dozen pictures at once, and waitress would warn of each that waits.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        # Waitress's own socket would let a second server take a port that is in use on Windows, silently.
        family = socket.AF_INET6 if ":" in listening.host else socket.AF_INET
        return create_server(
            app,
            sockets=[socket.create_server((listening.host, listening.port), family=family)],
            ident="eso-edge",
            # A browser opens six connections. A verdict must not wait for a thread behind pictures.
            threads=6,
            max_request_body_size=_MAX_REQUEST_BODY_BYTES,
            max_request_header_size=32_768,
            # Windows notices Ctrl-C only between waits.
            asyncore_loop_timeout=1 if sys.platform == "win32" else 30,
        )
    except (OSError, ValueError) as error:
        message = f"cannot listen on {listening.host}, port {listening.port}: {describe(error)}"
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            message += "; choose another with --port"
        raise EsoEdgeError(message) from error
