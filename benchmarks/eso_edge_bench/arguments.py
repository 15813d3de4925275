"""The options that `evaluate` and `bench` share. Importing this module loads nothing heavy."""

import argparse
from pathlib import Path

from eso_edge.cli.options import add_override_options, add_overwrite_option, add_teacher_option, bounded
from eso_edge_datasets.options import add_dataset_options


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", type=Path, metavar="MODELS", help="a folder of bundles, or one bundle")
    parser.add_argument(
        "datasets",
        type=Path,
        nargs="+",
        metavar="DATASET",
        help="ESO's layout, audio with annotations beside it, or clips sorted into folders; "
        "beside those, plain folders of audio without calls",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder for the results"
    )
    add_overwrite_option(parser)
    parser.add_argument(
        "--counting",
        choices=["calls", "documented", "eso"],
        default="calls",
        help="each call is a hit or a miss (the default), or as ESO's documentation or its code counts",
    )
    parser.add_argument(
        "--overlap",
        type=bounded(float, 0, 1),
        metavar="X",
        help="a bout and a call must share more than X windows (default: 0.25, or 0.1 for 1 s windows)",
    )
    add_override_options(
        parser, "only this one of several labels (may be repeated), or the annotations' name for the only one"
    )
    add_teacher_option(parser)
    parser.add_argument(
        "--channel", type=bounded(int, 1), metavar="N", help="score this channel, not the mean of all"
    )
    add_dataset_options(parser, default_split="test")
