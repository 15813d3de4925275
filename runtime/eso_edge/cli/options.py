"""Options and value checks that several commands share."""

import argparse
import glob
import math
import os
from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from eso_edge.core.ranges import Range
from eso_edge.numbers import parse_number
from eso_edge.times import parse_zone

if TYPE_CHECKING:
    from eso_edge.bundle.manifest import Overrides

Number = TypeVar("Number", int, float)


def bounded(kind: type[Number], minimum: float, maximum: float = math.inf) -> Callable[[str], Number]:
    """An argparse type for a finite number in a closed range."""
    allowed = Range(minimum, maximum)

    def parse(text: str) -> Number:
        number = parse_number(text)
        if number is not None and number in allowed and kind(number) == number:
            return kind(number)
        noun = "a whole number" if kind is int else "a number"
        preposition = "of " if maximum == math.inf else ""
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} {preposition}{allowed}")

    return parse


class ExpandWildcards(argparse.Action):
    """The argparse action for a list of paths. It expands `*` and `?`, which Windows's shells do not."""

    def __call__(
        self,
        _parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        _option_string: str | None = None,
    ) -> None:
        paths = []
        for value in values:
            as_given = type(value)
            paths += [as_given(name) for name in _matching_names(os.fspath(value))]
        setattr(namespace, self.dest, paths)


def _matching_names(pattern: str) -> list[str]:
    """A name that exists stands for itself. So does a pattern without a match, to be reported as missing."""
    has_wildcard = "*" in pattern or "?" in pattern
    if not has_wildcard or os.path.lexists(pattern):
        return [pattern]
    # Brackets are plain characters to Windows, and some recorders put them in names.
    matches = glob.glob(pattern.replace("[", "[[]"))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return sorted(matches) or [pattern]


def time_zone(text: str) -> tzinfo:
    """An argparse type for a zone's name or offset."""
    try:
        return parse_zone(text)
    except ValueError:
        message = f"{text!r} is no zone; write it as Australia/Brisbane or UTC+10"
        raise argparse.ArgumentTypeError(message) from None


def add_rule_options(
    parser: argparse.ArgumentParser, label_help: str = "the species' name in the output"
) -> None:
    parser.add_argument("--label", help=label_help)
    parser.add_argument(
        "--threshold", type=bounded(float, 0, 1), metavar="P", help="a window is positive above this"
    )
    _add_min_windows_option(parser)


def add_override_options(parser: argparse.ArgumentParser, label_help: str) -> None:
    """The rule options of a command that takes bundles of several labels. `overrides_from` reads them."""
    parser.add_argument(
        "--label", dest="labels", action="append", default=[], metavar="LABEL", help=label_help
    )
    parser.add_argument(
        "--threshold",
        dest="thresholds",
        type=_threshold_of_label,
        action="append",
        default=[],
        metavar="[LABEL=]P",
        help="a window is positive above this; may be repeated for single labels",
    )
    _add_min_windows_option(parser)


def _add_min_windows_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-windows", type=bounded(int, 1), metavar="N", help="positive windows in a row that make a bout"
    )


def _threshold_of_label(text: str) -> tuple[str, float]:
    """The label is empty for a threshold that is for all."""
    label, _, number = text.rpartition("=")
    return label.strip(), bounded(float, 0, 1)(number)


def overrides_from(arguments: argparse.Namespace) -> "Overrides":
    from eso_edge.bundle.manifest import Overrides  # It loads numpy, which --help has no use for.

    thresholds = dict(arguments.thresholds)
    for_all = thresholds.pop("", None)
    return Overrides(
        labels=arguments.labels, threshold=for_all, thresholds=thresholds, min_windows=arguments.min_windows
    )


def add_overwrite_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that are not untouched results of eso-edge for the same recordings",
    )


def add_teacher_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--teacher",
        type=Path,
        metavar="FILE",
        help="have the model that taught the bundle give a second opinion on its candidates",
    )


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", choices=["onnx", "tflite"], help="default: onnx where ONNX Runtime is installed"
    )


def add_archive_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--archive",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="where a replayed archive is now, if it has moved; may be repeated",
    )
