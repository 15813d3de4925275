"""The command-line options that say how to read a dataset. Importing this module loads nothing heavy."""

import argparse
from dataclasses import dataclass

from eso_edge.cli.options import bounded

_DEFAULT_MIN_CONFIDENCE = 0.5


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    """How to read a dataset, alike for evaluation and training."""

    split: str | None = None
    """The list or subfolder to use. By default `test` for evaluation, and `train` for training."""
    annotation_pattern: str = "*"
    label_column: str | None = None
    any_label: bool = False
    keep_unannotated: bool = False
    allow_no_calls: bool = False
    match_by_name: bool = False
    min_confidence: float = _DEFAULT_MIN_CONFIDENCE
    """A detector's rows below this are doubtful, unless a reviewer has confirmed them."""
    channel: int | None = None
    """The one channel that is used, counted from 1. Calls that were marked only on others are doubtful."""


def add_dataset_options(parser: argparse.ArgumentParser, *, default_split: str) -> None:
    """Add the options that `dataset_options` reads back. `default_split` is only shown in the help."""
    group = parser.add_argument_group("dataset")
    group.add_argument(
        "--split",
        metavar="NAME",
        help=f"the list in DataFiles, or the subfolder, to use (default: {default_split})",
    )
    group.add_argument(
        "--annotations",
        default="*",
        metavar="PATTERN",
        help="read only annotation files named like this, as in '*.svl'",
    )
    group.add_argument("--label-column", metavar="NAME", help="the column of a table that holds the labels")
    group.add_argument("--any-label", action="store_true", help="take every box for a call")
    group.add_argument(
        "--min-confidence",
        type=bounded(float, 0, 1),
        default=_DEFAULT_MIN_CONFIDENCE,
        metavar="P",
        help="a detector's unreviewed rows are calls from this confidence up "
        f"(default: {_DEFAULT_MIN_CONFIDENCE})",
    )
    group.add_argument(
        "--keep-unannotated",
        action="store_true",
        help="take a recording without annotations to hold no calls",
    )
    group.add_argument(
        "--allow-no-calls",
        action="store_true",
        help="go on although the label occurs nowhere in a dataset, or it has no annotations at all",
    )
    group.add_argument(
        "--match-by-name",
        action="store_true",
        help="pair annotations with the one recording of their name, although the folders differ",
    )


def dataset_options(arguments: argparse.Namespace) -> DatasetOptions:
    """The values of the options that `add_dataset_options` added, and of the command's own `--channel`."""
    return DatasetOptions(
        split=arguments.split,
        annotation_pattern=arguments.annotations,
        label_column=arguments.label_column,
        any_label=arguments.any_label,
        keep_unannotated=arguments.keep_unannotated,
        allow_no_calls=arguments.allow_no_calls,
        match_by_name=arguments.match_by_name,
        min_confidence=arguments.min_confidence,
        channel=arguments.channel,
    )
