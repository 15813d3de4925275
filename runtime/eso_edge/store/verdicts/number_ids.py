"""Recover the IDs of bouts that a spreadsheet has taken for numbers.

An ID is 16 hexadecimal digits, and about one in a thousand reads as a number. Excel saves
`1234567890123456` as `1.23457E+15` or `1234567890123450`, and `0000012345678e02` as `1234567800`.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from fractions import Fraction

_SPREADSHEET_DIGITS = 15
# A spreadsheet leaves longer exponents as text, since no float holds them.
_NUMBER = re.compile(
    r"(?P<whole>[0-9]{1,40})(?:[.,](?P<decimals>[0-9]{1,40}))?(?:e\+?0*(?P<power>[0-9]{1,3}))?"
)


def looks_like_a_number(text: str) -> bool:
    """Whether this lower-case text is a number as spreadsheets write them."""
    return _NUMBER.fullmatch(text) is not None


class NumberLikeIds:
    """Those IDs of bouts that read as numbers.

    >>> NumberLikeIds(["1234567890123456", "9f3c0a7be1d24c55"]).that_could_be("1.23457e+15")
    ['1234567890123456']
    """

    def __init__(self, bout_ids: Iterable[str]) -> None:
        self._ids = set(filter(looks_like_a_number, bout_ids))
        self._sorted_ids = sorted(self._ids, key=Fraction)
        self._values = [Fraction(bout_id) for bout_id in self._sorted_ids]

    def that_could_be(self, cell: str) -> list[str]:
        """The IDs that a spreadsheet might have saved as this number."""
        if cell in self._ids:
            return [cell]
        value = Fraction(cell.replace(",", "."))
        # Digits past the fifteenth are cut off or rounded, and then the rest is rounded as it is shown.
        cut_off = 10 ** max(0, len(str(int(value))) - _SPREADSHEET_DIGITS) - 1
        margin = _last_digit_value(cell) / 2 + cut_off
        first = bisect_left(self._values, value - margin)
        end = bisect_right(self._values, value + margin)
        return self._sorted_ids[first:end]


def _last_digit_value(number: str) -> Fraction:
    """What a 1 in the last digit is worth: 10,000 for `1.23e+6`."""
    parts = _NUMBER.fullmatch(number)
    assert parts is not None
    return Fraction(10) ** (int(parts["power"] or 0) - len(parts["decimals"] or ""))
