"""Compare the names of labels, sites, recorders and files as people mean them, and name files by labels."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_REMEMBERED_NAMES = 4096
_MAX_LABEL_IN_FILE_NAME = 60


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


def file_names_for(labels: Iterable[str]) -> dict[str, str]:
    """For each label, a name that every file system takes and tells from the others.

    >>> file_names_for(["Owl/frog", "owl frog"])
    {'Owl/frog': 'Owl_frog', 'owl frog': 'owl_frog_'}
    """
    names = {}
    taken = set()
    for label in labels:
        name = re.sub(r"[^\w-]+", "_", label)[:_MAX_LABEL_IN_FILE_NAME]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names[label] = name
    return names


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf")
