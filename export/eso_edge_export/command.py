"""`eso-edge export`: its options."""

import argparse
from pathlib import Path

from eso_edge.cli.options import ExpandWildcards, add_overwrite_option, add_rule_options
from eso_edge.errors import UsageError, needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_folder", type=Path, metavar="RUN", help="the results folder of an ESO run")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODELS", help="the folder for the bundles"
    )
    parser.add_argument(
        "--settings", type=Path, metavar="FILE", help="use this in place of RUN/settings.json"
    )
    parser.add_argument("--only", choices=["baseline", "eso"], help="export one of the two models")
    parser.add_argument(
        "--bands-only",
        nargs="+",
        action=ExpandWildcards,
        metavar="AUDIO",
        help="also tune a model that computes only the genes' bands, on these recordings",
    )
    add_rule_options(parser)
    add_overwrite_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.bands_only and arguments.only == "baseline":
        raise UsageError("--bands-only tunes the ESO model, so it cannot go with --only baseline")
    with needs_extra("export"):
        from eso_edge_export.exporting import export_run

    return export_run(arguments)
