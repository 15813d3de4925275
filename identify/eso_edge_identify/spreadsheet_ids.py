"""Find IDs that a spreadsheet took for numbers, and the intact IDs that they came from."""

import re
from collections import defaultdict
from collections.abc import Set
from decimal import ROUND_HALF_UP, Context, Decimal

# Scientific notation, as in 9.89564E+11.
_ROUNDED = re.compile(r"[1-9](?:[.,][0-9]{1,29})?[Ee]\+[0-9]{1,3}")
# A hexadecimal ID such as 7013564429e7 also reads as a number.
_NUMERIC = re.compile(r"[0-9]{1,308}(?:[Ee]0*[0-9]{1,3})?")


def is_rounded(individual_id: str) -> bool:
    return _ROUNDED.fullmatch(individual_id) is not None


def possible_originals(ids: Set[str]) -> dict[str, list[str]]:
    """For each ID in scientific notation, the intact IDs that round to the digits shown.

    >>> possible_originals({"9.89564E+11", "989563596678", "989563000000", "1.5E+11"})
    {'1.5E+11': [], '9.89564E+11': ['989563596678']}
    """
    numeric_ids = sorted(filter(_NUMERIC.fullmatch, ids))
    groups_by_digits: dict[int, dict[Decimal, list[str]]] = {}
    originals = {}
    for rounded_id in sorted(filter(is_rounded, ids)):
        # A Decimal keeps how many digits were shown, which a float would lose.
        shown = Decimal(rounded_id.replace(",", "."))
        digits = len(shown.as_tuple().digits)
        if digits not in groups_by_digits:
            groups_by_digits[digits] = _group_by_rounded_value(numeric_ids, digits)
        originals[rounded_id] = groups_by_digits[digits].get(shown, [])
    return originals


def lost_zeros(true_ids: Set[str], predicted_ids: Set[str]) -> dict[str, str]:
    """Numeric IDs that only one table has, each with the other table's ID that has leading zeros."""
    return _lost_zeros(true_ids, predicted_ids) | _lost_zeros(predicted_ids, true_ids)


def _group_by_rounded_value(numeric_ids: list[str], digits: int) -> dict[Decimal, list[str]]:
    as_a_spreadsheet = Context(prec=digits, rounding=ROUND_HALF_UP)
    groups = defaultdict(list)
    for numeric_id in numeric_ids:
        groups[as_a_spreadsheet.create_decimal(numeric_id)].append(numeric_id)
    return groups


def _lost_zeros(changed_ids: Set[str], intact_ids: Set[str]) -> dict[str, str]:
    padded_by_short = {}
    for padded in sorted(intact_ids - changed_ids):
        short = padded.lstrip("0")
        if padded.isdecimal() and short in changed_ids and short not in intact_ids:
            padded_by_short[short] = padded
    return padded_by_short
