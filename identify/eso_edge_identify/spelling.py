"""Compare IDs, species and image names as people see them.

Text that was pasted from a web page, or listed on a Mac, can differ in ways that no spreadsheet
shows: a no-break space, a zero-width character, or an accent stored apart from its letter.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

from eso_edge_identify.proposals import NEW_INDIVIDUAL

# Control characters, the soft hyphen, zero-width spaces and joiners, marks of writing direction,
# variation selectors and the byte order mark.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x7f\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
# The typographic and the no-break hyphen, which look just like the keyboard's.
_HYPHENS = re.compile(r"[\u2010\u2011]")
_NOT_LETTER_OR_DIGIT = re.compile(r"[\W_]")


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
        groups[_NOT_LETTER_OR_DIGIT.sub(" ", individual_id).casefold()].append(individual_id)
    return [" / ".join(group) for group in groups.values() if len(group) > 1]
