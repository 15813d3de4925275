"""Compare the names of labels, sites, recorders and files as people mean them."""

import unicodedata
from functools import lru_cache

_REMEMBERED_NAMES = 4096


@lru_cache(_REMEMBERED_NAMES)
def folded(name: str) -> str:
    """The same for every way of typing one name.

    Letter case, spacing, invisible characters, a closing full stop and how an accent is stored do not count.

    >>> folded(" Hainan  GIBBON. ")
    'hainan gibbon'
    """
    words = unicodedata.normalize("NFKC", name).casefold().split()
    visible = "".join(character for character in " ".join(words) if not _is_invisible(character))
    return visible.rstrip(". ")


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf")
