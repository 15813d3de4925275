"""Options and value checks that several commands share."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

from eso_edge.core.ranges import Range
from eso_edge.files.numbers import parse_number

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


def add_rule_options(
    parser: argparse.ArgumentParser, label_help: str = "the species' name in the output"
) -> None:
    parser.add_argument("--label", help=label_help)
    parser.add_argument(
        "--threshold", type=bounded(float, 0, 1), metavar="P", help="a window is positive above this"
    )
    parser.add_argument(
        "--min-windows", type=bounded(int, 1), metavar="N", help="positive windows in a row that make a bout"
    )


def add_overwrite_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that are not untouched results of eso-edge for the same recordings",
    )


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", choices=["onnx", "tflite"], help="default: onnx where ONNX Runtime is installed"
    )
