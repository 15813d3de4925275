"""`eso-edge serve`: serve a recorder's status page."""

import argparse
import logging
import signal
import sys
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.cli.options import bounded
from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError, describe, needs_extra
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.times import parse_zone

if TYPE_CHECKING:
    from flask import Flask

_MIN_PASSWORD_CHARACTERS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recorder", type=Path, metavar="DATA", help="the recorder's YAML file, or its data folder"
    )
    parser.add_argument(
        "--port", type=bounded(int, 0, 65_535), metavar="N", help="default: 8080; 0 takes a free one"
    )
    parser.add_argument("--host", metavar="ADDRESS", help="default: 127.0.0.1; any other needs a password")
    parser.add_argument("--password-file", type=Path, metavar="FILE", help="default: the config's password")
    parser.add_argument(
        "--timezone", type=_zone, metavar="ZONE", help="such as Europe/Berlin; default: the recorder's"
    )


def _zone(text: str) -> tzinfo:
    try:
        return parse_zone(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is no zone; write it as Europe/Berlin or UTC+10"
        ) from None


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help is instant and needs no extra.
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.config.network import Serve, read_secret

    with needs_extra("serve"):
        from eso_edge.web.access import is_loopback
        from eso_edge.web.app import create_app
        from eso_edge.web.shown_recorder import ShownRecorder

    path = arguments.recorder
    if path.is_dir() or path.name == DATABASE_NAME:
        recorder = ShownRecorder.from_card(path)
        settings = Serve()
    else:
        config = load_config(path)
        recorder = ShownRecorder.from_config(config)
        settings = config.serve
    if arguments.timezone:
        recorder = replace(recorder, folder=replace(recorder.folder, zone=arguments.timezone))

    host = arguments.host or settings.host
    if host == "localhost":
        host = "127.0.0.1"
    port = settings.port if arguments.port is None else arguments.port
    password = read_secret(settings.password, arguments.password_file or settings.password_file)
    if not is_loopback(host) and len(password or "") < _MIN_PASSWORD_CHARACTERS:
        raise UsageError(
            f"{path}: serving on {host} needs serve.password, serve.password_file or --password-file, "
            f"with at least {_MIN_PASSWORD_CHARACTERS} characters"
        )
    recorder.check_data_dir()
    _serve_until_stopped(create_app(recorder, password), recorder.folder.recorder, host, port)
    return 0


def _serve_until_stopped(app: "Flask", title: str, host: str, port: int) -> None:
    with needs_extra("serve"):
        from waitress.server import create_server

    # A page asks for a dozen pictures at once, and waitress would warn of each that waits.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(
            app,
            host=host,
            port=port,
            ident="eso-edge",
            max_request_body_size=1024,
            max_request_header_size=32_768,
            asyncore_loop_timeout=30,
        )
    except (OSError, ValueError) as error:
        raise EsoEdgeError(f"cannot listen on {host}, port {port}: {describe(error)}") from error
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    host_in_url = f"[{host}]" if ":" in host else host
    say(f"serving {title} at http://{host_in_url}:{getattr(server, 'effective_port', port)}/")
    server.run()
