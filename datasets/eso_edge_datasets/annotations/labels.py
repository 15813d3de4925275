"""What the words of a label say: which species they name, and how sure the annotator was.

Cells of a table, labels of a track and names of folders are all read this way.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal

from eso_edge.names import folded

Verdict = Literal["yes", "unsure", "no"]
"""Whether a sound is a call of some species."""

UNNAMED = ""
"""Stands for the species of a sound that has a verdict but no name, as in the label `?`."""

_REMEMBERED_LABELS = 4096

_HEDGE_WORDS = (
    *("unsure", "not sure", "uncertain", "doubtful", "unconfirmed", "maybe", "perhaps", "likely"),
    *("possible", "possibly", "poss", "probable", "probably", "prob", "cf"),
)
_UNIDENTIFIED_WORDS = ("unknown", "unk", "unkn", "unidentified", "unid")

JUDGEMENTS: Mapping[str, Verdict] = {
    **dict.fromkeys(("positive", "pos", "true positive", "tp", "correct", "confirmed", "accepted"), "yes"),
    **dict.fromkeys(("certain", "sure", "definite"), "yes"),
    **dict.fromkeys(("negative", "neg", "false positive", "fp", "false alarm"), "no"),
    **dict.fromkeys(("incorrect", "wrong", "rejected", "invalid"), "no"),
    **dict.fromkeys(_HEDGE_WORDS, "unsure"),
}
"""Words that can only be about whether an identification is right."""

VERDICT_WORDS: Mapping[str, Verdict] = {
    **JUDGEMENTS,
    **dict.fromkeys(("yes", "true", "present", "presence"), "yes"),
    **dict.fromkeys(("no", "false", "absent", "absence"), "no"),
    **dict.fromkeys(("?", *_UNIDENTIFIED_WORDS), "unsure"),
}
"""Those, and the whole words that answer any question. None of them is taken for a species or a site."""

_HEDGE = re.compile(rf"\?|(?<![^\W_])(?:{'|'.join(_HEDGE_WORDS + _UNIDENTIFIED_WORDS)})(?![^\W_])")
_BETWEEN_SPECIES = re.compile(r"[,;|+&]| and ")
_BETWEEN_ALTERNATIVES = re.compile(r"/| or ")
# BirdNET writes `Strix aluco_Tawny Owl`, or `Dog_Dog`. Other underscores, as in `no_call`, divide nothing.
_TWO_NAMES = re.compile(r"(?!no[nt]? )([^\W\d_]+(?: [^\W\d_][\w-]*?){1,2}|([^\W_]+)(?=_\2$))_(.+)")


@lru_cache(_REMEMBERED_LABELS)
def verdicts_in(labels: tuple[str, ...]) -> Mapping[str, Verdict]:
    """The verdict on each species that the labels of one box name, by its folded name.

    >>> verdicts_in(("Owl, frog?",))
    {'owl': 'yes', 'frog': 'unsure'}
    >>> verdicts_in(("Strix aluco_Tawny Owl", "false positive"))
    {'strix aluco': 'no', 'tawny owl': 'no'}
    """
    verdicts: dict[str, Verdict] = {}
    on_all: set[Verdict] = set()
    for label in labels:
        for part in _parts(folded(label)):
            if part in _UNIDENTIFIED_WORDS:
                verdicts[UNNAMED] = "unsure"
            elif part in VERDICT_WORDS:
                on_all.add(VERDICT_WORDS[part])
            elif not (name := _without_hedges(part)):
                on_all.add("unsure")
            else:
                alternatives = _BETWEEN_ALTERNATIVES.split(name)
                is_sure = name == part and len(alternatives) == 1
                for alternative in filter(None, map(str.strip, alternatives)):
                    verdicts.setdefault(alternative, "yes" if is_sure else "unsure")
    if not on_all:
        return verdicts
    return {name: weakest(verdict, *on_all) for name, verdict in (verdicts or {UNNAMED: "yes"}).items()}


def verdict_of_labels(labels: tuple[str, ...], wanted: str) -> Verdict | None:
    """What the labels say of the wanted species. None if they do not name it."""
    verdict = verdicts_in(labels).get(folded(wanted))
    if verdict is not None:
        return verdict
    # The wanted label may itself look like a list or a verdict, as `Owl, Tawny` and `Presence` do.
    for index, label in enumerate(labels):
        if folded(label) == folded(wanted):
            others = labels[:index] + labels[index + 1 :]
            return weakest(*(VERDICT_WORDS.get(folded(other), "yes") for other in others))
        if _without_hedges(folded(label)) == folded(wanted):
            return "unsure"
    return None


def birdnet_names(label: str) -> tuple[str, ...]:
    """The scientific and the common name, if the label joins them as BirdNET does. Otherwise the label.

    >>> birdnet_names("Strix aluco_Tawny Owl"), birdnet_names("no_call")
    (('Strix aluco', 'Tawny Owl'), ('no_call',))
    """
    names = _TWO_NAMES.fullmatch(label)
    return (names[1], names[3]) if names else (label,)


def weakest(*verdicts: Verdict) -> Verdict:
    """A rejection outranks a doubt, and a doubt a confirmation."""
    if "no" in verdicts:
        return "no"
    return "unsure" if "unsure" in verdicts else "yes"


def _parts(label: str) -> Iterator[str]:
    for part in filter(None, map(str.strip, _BETWEEN_SPECIES.split(label))):
        names = _TWO_NAMES.fullmatch(part)
        if names is None:
            yield part
        elif _HEDGE.search(part):
            yield from (f"{names[1]}?", f"{names[3]}?")
        else:
            yield from (names[1], names[3])


def _without_hedges(name: str) -> str:
    if not _HEDGE.search(name):
        return name
    return re.sub(r"\( *\)|\[ *\]", "", _HEDGE.sub("", name)).strip(" _-.:")
