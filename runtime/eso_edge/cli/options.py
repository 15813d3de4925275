"""Options and value checks that several commands share."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def bounded(kind: type[Number], least: float, most: float = math.inf) -> Callable[[str], Number]:
    """An argparse type for a finite number in a closed range."""

    def parse(text: str) -> Number:
        noun = "a whole number" if kind is int else "a number"
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        try:
            value = kind(text)
            if least <= value <= most and value != math.inf:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} {span}")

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
