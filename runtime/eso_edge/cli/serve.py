"""`eso-edge serve`: serve the status page of a recorder, or of one or many data folders."""

import argparse
from pathlib import Path

from eso_edge.cli.options import ExpandWildcards, bounded
from eso_edge.cli.web_server import add_page_options, choose_listening, serve_until_stopped
from eso_edge.errors import UsageError, needs_extra
from eso_edge.store.card.missing import missing_card_notices
from eso_edge.store.folders import DATABASE_NAME, find_data_folders

_PASSWORD_PLACES = "serve.password, serve.password_file or --password-file"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        action=ExpandWildcards,
        type=Path,
        metavar="DATA",
        help="a recorder's YAML file, or data folders",
    )
    add_page_options(parser, default_port=8080)
    parser.add_argument(
        "--day-start-hour",
        type=bounded(int, 0, 23),
        metavar="H",
        help="12 keeps a night in one row (default: 12 where the calls lie around midnight, else 0)",
    )


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help is instant and needs no extra.
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.config.network import Serve
    from eso_edge.store.verdicts.file import VerdictFiles

    with needs_extra("serve"):
        from eso_edge.web.app import create_app, create_app_for_many
        from eso_edge.web.shown_recorder import PageOptions, ShownRecorder

    VerdictFiles([], arguments.verdicts).versions()  # A mistyped name must not pass for "no verdicts".
    paths = arguments.data
    options = PageOptions(
        zone=arguments.timezone,
        day_start_hour=arguments.day_start_hour,
        notices=tuple(missing_card_notices(paths)),
        verdicts_elsewhere=arguments.verdicts,
        archives=tuple(arguments.archive),
    )
    if len(paths) == 1 and not paths[0].is_dir() and paths[0].name != DATABASE_NAME:
        config = load_config(paths[0])
        listening = choose_listening(arguments, config.serve, _PASSWORD_PLACES)
        recorder = ShownRecorder.from_config(config)
        recorder.check_data_dir()
    else:
        folders = _data_folders(paths)
        listening = choose_listening(arguments, Serve(), "--password-file")
        if len(folders) > 1:
            app = create_app_for_many(folders, listening.password, options)
            serve_until_stopped(app, listening, f"{len(folders)} data folders")
            return 0
        recorder = ShownRecorder.from_card(folders[0])
    serve_until_stopped(
        create_app(recorder, listening.password, options), listening, recorder.folder.recorder
    )
    return 0


def _data_folders(paths: list[Path]) -> list[Path]:
    """Each once, however often it is named."""
    folders = {}
    for path in paths:
        if path.is_file() and path.name != DATABASE_NAME:
            raise UsageError(f"{path}: is no data folder; a recorder's config can only be served alone")
        for folder in find_data_folders(path):
            folders[folder.resolve()] = folder
    return list(folders.values())
