"""The detector behind imported bouts. Their model's ID spells it out, as that of a bundle does its rules."""

import re
from dataclasses import dataclass

_MODEL_ID = re.compile(
    r"imported: (?P<name>.+?)(?:, scores from (?P<min_score>\d[\d.e-]*))?(?P<chosen>, chosen species)?"
)


@dataclass(frozen=True)
class ImportedDetector:
    """A program other than eso-edge, whose tables `eso-edge import` has read."""

    name: str
    """Such as `BirdNET`, or what the user gave with --detector."""
    min_score: float = 0.0
    """Rows below it were left out. At 0, all the tables' rows count."""
    has_chosen_species: bool = False
    """Whether only some of the tables' species were imported."""

    @property
    def model_id(self) -> str:
        least = f", scores from {self.min_score:g}" if self.min_score else ""
        chosen = ", chosen species" if self.has_chosen_species else ""
        return f"imported: {self.name}{least}{chosen}"


def imported_detector(model_id: str) -> ImportedDetector | None:
    """None for a model that eso-edge ran itself.

    >>> imported_detector(ImportedDetector("BirdNET 2.4", 0.25).model_id)
    ImportedDetector(name='BirdNET 2.4', min_score=0.25, has_chosen_species=False)
    """
    match = _MODEL_ID.fullmatch(model_id)
    if match is None:
        return None
    return ImportedDetector(match["name"], float(match["min_score"] or 0), bool(match["chosen"]))
