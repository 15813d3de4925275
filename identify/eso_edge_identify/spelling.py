"""Compare IDs, species and image names as people see them, and mend the IDs that a spreadsheet changed.

Text that was pasted from a web page, or listed on a Mac, can differ in ways that no spreadsheet
shows: a no-break space, a zero-width character, or an accent stored apart from its letter. Unlike labels,
IDs keep their letter case, since it may tell two animals apart.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from decimal import ROUND_HALF_UP, Context, Decimal

from eso_edge.names import folded
from eso_edge_identify.proposals import NEW_INDIVIDUAL

# Control characters, the soft hyphen, zero-width spaces and joiners, marks of writing direction,
# variation selectors and the byte order mark.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x7f\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
# The typographic and the no-break hyphen, which look just like the keyboard's.
_HYPHENS = re.compile(r"[\u2010\u2011]")
_NOT_LETTER_OR_DIGIT = re.compile(r"[\W_]")

# Scientific notation, as in 9.89564E+11.
_ROUNDED = re.compile(r"[1-9](?:[.,][0-9]{1,29})?[Ee]\+[0-9]{1,3}")
# A hexadecimal ID such as 7013564429e7 also reads as a number.
_NUMERIC = re.compile(r"[0-9]{1,308}(?:[Ee]0*[0-9]{1,3})?")


def visible_text(text: str) -> str:
    r"""The one spelling of all texts that look like this one.

    >>> visible_text("\u200bSalt\u00a0 Spray ")
    'Salt Spray'
    """
    is_plain = text.isascii() and text.isprintable()
    if not is_plain:
        text = _INVISIBLE.sub("", text)
        text = _HYPHENS.sub("-", text)
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def visible_id(text: str) -> str:
    """An ID as it looks. The one reserved ID is also known as "New individual"."""
    individual_id = visible_text(text)
    if individual_id.lower().replace(" ", "_") == NEW_INDIVIDUAL:
        return NEW_INDIVIDUAL
    return individual_id


def look_up_images(images: Iterable[str], values: Mapping[str, object]) -> list[str]:
    """Each image's text in `values`, however either side spells its name, or "" if it has none."""
    by_visible_name = {visible_text(str(image)): value for image, value in values.items()}
    found = []
    for image in images:
        value = values[image] if image in values else by_visible_name.get(visible_text(str(image)))
        found.append(value if isinstance(value, str) else "")
    return found


def similar_ids(ids: Iterable[str]) -> list[str]:
    """The groups of IDs that differ only in letter case or punctuation. They may be one animal or two.

    >>> similar_ids(["Salt Spray", "salt-spray", "Pepper"])
    ['Salt Spray / salt-spray']
    """
    groups = defaultdict(list)
    for individual_id in sorted(set(ids)):
        groups[folded(_NOT_LETTER_OR_DIGIT.sub(" ", individual_id))].append(individual_id)
    return [" / ".join(group) for group in groups.values() if len(group) > 1]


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
