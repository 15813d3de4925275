"""What the user says about a dataset that is to be published."""

from collections.abc import Sequence
from dataclasses import dataclass

from eso_edge.console import some_of
from eso_edge.errors import UsageError
from eso_edge.names import folded

LICENSE_URLS = {
    "CC0": "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
    "CC-BY": "http://creativecommons.org/licenses/by/4.0/legalcode",
    "CC-BY-NC": "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
}
"""The three that GBIF accepts."""


@dataclass(frozen=True, kw_only=True)
class Publication:
    """The archive holds the labels that have a scientific name."""

    scientific_names: dict[str, str]
    has_exact_coordinates: bool = False
    creator: str = ""
    email: str = ""
    license: str = ""


def names_by_label(given: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Read each `LABEL=NAME`, or a bare `NAME` if there is one label."""
    spellings = {folded(label): label for label in labels}
    names = {}
    for text in given:
        label, _, name = text.rpartition("=")
        if not label and len(labels) == 1:
            label = labels[0]
        if folded(label) not in spellings or not name.strip():
            raise UsageError(
                f"--scientific-name {text!r}: write LABEL=NAME; the labels are {some_of(labels, 20)}"
            )
        if spellings[folded(label)] in names:
            raise UsageError(f"--scientific-name: {label} has two names")
        names[spellings[folded(label)]] = " ".join(name.split())
    return names
