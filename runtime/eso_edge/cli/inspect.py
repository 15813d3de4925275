"""`eso-edge inspect`: check a bundle, describe it, and draw its bands."""

import argparse
from pathlib import Path

from eso_edge.cli.options import add_overwrite_option
from eso_edge.errors import UsageError

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a bundle's folder")
    parser.add_argument(
        "--plot", type=Path, metavar="F", help="draw its bands into a .png, .svg or .pdf file"
    )
    parser.add_argument(
        "--audio", type=Path, metavar="FILE", help="draw them over this recording, where it scores highest"
    )
    add_overwrite_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.bundle.folder import read_checked_manifest
    from eso_edge.bundle.summary import summarise

    if arguments.audio and not arguments.plot:
        raise UsageError("--audio needs --plot, to say where the picture goes")
    if arguments.plot and arguments.plot.suffix.lower() not in _PICTURE_SUFFIXES:
        raise UsageError(f"{arguments.plot}: a picture's name must end in {', '.join(_PICTURE_SUFFIXES)}")
    manifest = read_checked_manifest(arguments.model)
    if arguments.plot:
        _plot(arguments)
    print(summarise(arguments.model, manifest))
    return 0


def _plot(arguments: argparse.Namespace) -> None:
    from eso_edge.files.results import OutputGuard
    from eso_edge.report.chromosome import plot_chromosome

    guard = OutputGuard("inspect", arguments.overwrite, inputs=[arguments.model], also_read=[arguments.audio])
    figure = plot_chromosome(arguments.model, arguments.audio)
    with guard.path(arguments.plot) as partial:
        figure.savefig(partial, format=arguments.plot.suffix[1:].lower(), dpi=150)
