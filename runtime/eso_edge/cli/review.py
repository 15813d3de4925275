"""`eso-edge review`: verify bouts in a browser, and measure their precision."""

import argparse
import gc
import getpass
import sys
import threading
import webbrowser
from pathlib import Path

from eso_edge.cli.options import ExpandWildcards, bounded
from eso_edge.cli.web_server import add_page_options, choose_listening, serve_until_stopped
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError, UsageError, needs_extra

_DEFAULT_PORT = 8081


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        action=ExpandWildcards,
        type=Path,
        metavar="DATA",
        help="a data folder, or a folder that holds some",
    )
    parser.add_argument("--label", help="the species to begin with")
    parser.add_argument(
        "--target", type=bounded(float, 0.01, 1), default=0.9, metavar="P", help="the precision; default: 0.9"
    )
    parser.add_argument(
        "--day-start-hour",
        type=bounded(int, 0, 23),
        default=0,
        metavar="H",
        help="as for survey: 12 keeps each night whole; default: 0",
    )
    parser.add_argument("--reviewer", metavar="NAME", help="goes with each verdict; default: your login name")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_page_options(parser, _DEFAULT_PORT)


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help is instant and needs no extra.
    from eso_edge.recorder.config.network import Serve
    from eso_edge.review.session import ReviewSession
    from eso_edge.store.folders import find_data_folders
    from eso_edge.store.records import Selection
    from eso_edge.store.study import Study

    with needs_extra("serve"):
        from eso_edge.web.review_app import ReviewDefaults, create_review_app

    listening = choose_listening(arguments, Serve(port=_DEFAULT_PORT), "--password-file")
    folders = [folder for path in arguments.data for folder in find_data_folders(path)]
    study = Study(folders, arguments.archive, arguments.verdicts)
    paths = study.verdict_files.prepare_for_writing(study.folders)
    session = ReviewSession(study, arguments.timezone)
    if not session.bouts_by_id and all(session.outside(label).is_empty for label in session.by_label):
        raise EsoEdgeError(f"{some_of(arguments.data)}: holds no bouts to review")
    if not any(map(Selection(label=arguments.label).has_label, session.by_label)):
        raise UsageError(f"no bout has the label {arguments.label!r}; there are {some_of(session.by_label)}")
    notices = [*study.notices(), *study.verdict_notices()]

    def on_ready(url: str) -> None:
        say(f"verdicts go to {some_of(paths)}; Ctrl-C stops")
        for notice in notices:
            say(notice)
        if sys.stderr.isatty() and not arguments.no_browser and listening.host == "127.0.0.1":
            # Opening may wait until the browser closes.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    defaults = ReviewDefaults(
        reviewer=arguments.reviewer or _login_name(),
        target=arguments.target,
        label=arguments.label,
        day_start_hour=arguments.day_start_hour,
        study_words=_study_words(arguments),
        zone_name=str(arguments.timezone) if arguments.timezone else None,
    )
    app = create_review_app(session, defaults, listening.password)
    gc.freeze()  # Or the collector would halt the page now and then, to look through a million bouts.
    serve_until_stopped(app, listening, f"{counted(len(session.bouts_by_id), 'bout')} to review", on_ready)
    return 0


def _study_words(arguments: argparse.Namespace) -> list[str]:
    """How another command is told of the same study."""
    words = list(map(str, arguments.data))
    if arguments.verdicts:
        words += ["--verdicts", str(arguments.verdicts)]
    for archive in arguments.archive:
        words += ["--archive", str(archive)]
    return words


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # Which one depends on the system and on Python's version.
        return ""
