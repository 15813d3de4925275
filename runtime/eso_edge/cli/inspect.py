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
    parser.add_argument("--label", help="with --audio: the label whose score counts (default: the first)")
    add_overwrite_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.bundle.folder import read_checked_manifests
    from eso_edge.bundle.summary import summarise

    if arguments.audio and not arguments.plot:
        raise UsageError("--audio needs --plot, to say where the picture goes")
    if arguments.plot and arguments.plot.suffix.lower() not in _PICTURE_SUFFIXES:
        raise UsageError(f"{arguments.plot}: a picture's name must end in {', '.join(_PICTURE_SUFFIXES)}")
    manifests = read_checked_manifests(arguments.model)
    if arguments.label and not arguments.audio:
        raise UsageError("--label needs --audio, to choose the excerpt that is drawn")
    if arguments.plot:
        _plot(arguments)
    print(summarise(arguments.model, *manifests))
    return 0


def _plot(arguments: argparse.Namespace) -> None:
    from eso_edge.detector import Detector
    from eso_edge.files.results import OutputGuard
    from eso_edge.report.chromosome import plot_chromosome

    guard = OutputGuard("inspect", arguments.overwrite, inputs=[arguments.model], also_read=[arguments.audio])
    model = Detector(arguments.model, label=arguments.label) if arguments.label else arguments.model
    figure = plot_chromosome(model, arguments.audio)
    with guard.path(arguments.plot) as partial:
        figure.savefig(partial, format=arguments.plot.suffix[1:].lower(), dpi=150)
