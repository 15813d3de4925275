"""`eso-edge serve`."""

import argparse
import signal
import sys
from pathlib import Path

from eso_edge.cli.options import bounded
from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError, describe, needs_extra

_SHORTEST_PASSWORD = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the recorder's YAML file")
    parser.add_argument(
        "--port", type=bounded(int, 0, 65_535), metavar="N", help="default: 8080; 0 takes a free one"
    )
    parser.add_argument("--host", metavar="ADDRESS", help="default: 127.0.0.1; any other needs a password")


def run(arguments: argparse.Namespace) -> int:
    import logging

    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.config.network import read_secret

    config = load_config(arguments.config)
    with needs_extra("serve"):
        from waitress.server import create_server

        from eso_edge.web.app import create_app
        from eso_edge.web.guard import is_loopback

    host = arguments.host or config.serve.host
    host = "127.0.0.1" if host == "localhost" else host
    port = config.serve.port if arguments.port is None else arguments.port
    password = read_secret(config.serve.password, config.serve.password_file)
    if not is_loopback(host) and len(password or "") < _SHORTEST_PASSWORD:
        raise UsageError(
            f"{arguments.config}: serving on {host} needs serve.password or serve.password_file, "
            f"of at least {_SHORTEST_PASSWORD} characters"
        )
    # A page asks for a dozen pictures at once, and waitress would warn of each that waits.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(
            create_app(config, password),
            host=host,
            port=port,
            ident="eso-edge",
            max_request_body_size=1024,
            max_request_header_size=32_768,
            asyncore_loop_timeout=30,
        )
    except (OSError, ValueError) as error:
        raise EsoEdgeError(f"cannot listen on {host}, port {port}: {describe(error)}") from error
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    shown = f"[{host}]" if ":" in host else host
    say(f"serving {config.recorder} at http://{shown}:{getattr(server, 'effective_port', port)}/")
    server.run()
    return 0
