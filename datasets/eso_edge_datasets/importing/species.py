"""Which of a table's species to import, and under which label."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import open_text
from eso_edge.names import folded
from eso_edge_datasets.annotations.labels import birdnet_names

_SPACES_AND_CONTROLS = re.compile(r"[\s\x00-\x1f]+")


class Species:
    """Gives each row its label, and notes the labels that it has met. Without `wanted` names, all count."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self._wanted = {key: name for name in wanted for key in _keys_of(name)}
        self._met: set[str] = set()
        self._labels: dict[str, str] = {}
        self._label_by_names: dict[tuple[str, ...], str | None] = {}

    def label_of(self, names: tuple[str, ...]) -> str | None:
        """None for a species that is not wanted. `names` are a row's, with the one for its label first."""
        if names not in self._label_by_names:
            matches = {self._wanted[key] for name in names for key in _keys_of(name) if key in self._wanted}
            self._met |= matches
            self._label_by_names[names] = self._spelt(names[0]) if matches or not self._wanted else None
        return self._label_by_names[names]

    @property
    def without_rows(self) -> list[str]:
        """The wanted names that no row has."""
        return [name for name in dict.fromkeys(self._wanted.values()) if name not in self._met]

    @property
    def is_any_met(self) -> bool:
        return bool(self._met) or not self._wanted

    def labels(self) -> list[str]:
        """All that were listened for. A wanted species without rows was listened for and never found."""
        return sorted({*map(self._spelt, self.without_rows), *self._labels.values()})

    def _spelt(self, name: str) -> str:
        """As a person would type it: on one line, with plain spaces and with accents joined to letters."""
        label = _SPACES_AND_CONTROLS.sub(" ", unicodedata.normalize("NFC", birdnet_names(name)[-1])).strip()
        return self._labels.setdefault(folded(label), label)


def read_species_list(path: Path) -> list[str]:
    """A name on each line, as in BirdNET's `species_list.txt`."""
    with open_text(path) as file:
        names = [name for line in file if (name := line.strip().strip('",;\t'))]
    if not names:
        raise EsoEdgeError(f"{path}: names no species; give one on each line")
    return names


def _keys_of(name: str) -> list[str]:
    return [folded(each) for each in (name, *birdnet_names(name)) if each]
