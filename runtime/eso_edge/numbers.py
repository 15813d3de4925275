"""Read a number that a person or a program wrote as text."""

import math


def parse_number(text: str, *, decimal_comma: bool = False) -> float | None:
    """The finite number in `text`, or None. With `decimal_comma`, `1,5` is read like `1.5`.

    >>> parse_number("1,5", decimal_comma=True)
    1.5
    >>> parse_number("nan") is None
    True
    """
    if decimal_comma:
        text = text.replace(",", ".")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
