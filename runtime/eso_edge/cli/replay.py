"""`eso-edge replay`."""

import argparse
from datetime import tzinfo
from pathlib import Path

from eso_edge.cli.options import add_backend_option, add_rule_options, bounded
from eso_edge.formats import SUFFIXES


def _zone(text: str) -> tzinfo:
    from eso_edge.times import parse_zone

    try:
        return parse_zone(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is no zone; write it as Australia/Brisbane or UTC+10"
        ) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a bundle, or a folder of bundles to run them all")
    add("paths", nargs="*", metavar="PATH", help="recordings, folders, or - for WAV on standard input")
    add(
        "--model",
        dest="more_models",
        type=Path,
        action="append",
        default=[],
        metavar="MODEL",
        help="run this one too",
    )
    add("--channel", type=bounded(int, 1), metavar="N", help="score this channel, from 1 (default: the mean)")
    add("--timezone", dest="zone", type=_zone, metavar="ZONE", help="the zone of start times that state none")
    add("--from-scores", type=Path, metavar="FILE", help="find bouts in saved scores, without decoding")
    add_rule_options(parser)
    add(
        "--merge-gap",
        dest="merge_gap_s",
        type=bounded(float, 0),
        metavar="S",
        help="join bouts at most S seconds apart",
    )

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help="write bouts here; a run that stops can then be resumed")
    add("--format", choices=list(SUFFIXES), default="csv", help="default: csv")
    add("--per-file", action="store_true", help="one file a recording, under the folder given with -o")
    add("--scores", type=Path, metavar="FILE", help="write every window's probability")
    add(
        "--summary", type=Path, metavar="FILE", help="write a row a recording, and an activity plot beside it"
    )
    add("--clips", type=Path, metavar="DIR", help="write each bout's audio")
    add("--clip-sample", type=bounded(int, 1), metavar="N", help="only N clips, chosen at random")
    add(
        "--clip-margin",
        dest="clip_margin_s",
        type=bounded(float, 0, 3600),
        default=1.0,
        metavar="S",
        help="seconds around a clip's bout (default: 1)",
    )
    add(
        "--overwrite",
        action="store_true",
        help="replace outputs that eso-edge did not write, or that were changed",
    )

    add = parser.add_argument_group("computing").add_argument
    add("--jobs", type=bounded(int, 1, 1024), metavar="N", help="processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add_backend_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from dataclasses import fields

    from eso_edge.replay.request import Request
    from eso_edge.replay.run import replay

    options = dict(vars(arguments))
    options.update(models=[arguments.model, *arguments.more_models], output=None)
    if arguments.output not in (None, "-"):
        options["output"] = output = Path(arguments.output)
        options["per_file"] |= output.is_dir() or arguments.output.endswith("/")
    return 1 if replay(Request(**{field.name: options[field.name] for field in fields(Request)})) else 0
