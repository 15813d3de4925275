"""Find the columns of a table that say whether a row is a call, and not what it is called.

They are a reviewer's verdicts, a column for each species, and a detector's confidence. Each is known by its
heading and its cells together. A column that only may be one is never used, and is named.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from eso_edge.files.tables import Row
from eso_edge.names import folded
from eso_edge.numbers import parse_number
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.labels import (
    JUDGEMENTS,
    VERDICT_WORDS,
    Verdict,
    verdict_of_labels,
    weakest,
)

# In a column of their own, letters and digits are answers too.
_ANSWERS: Mapping[str, Verdict] = {
    **VERDICT_WORDS,
    **dict.fromkeys(("y", "t", "1", "1.0", "x", "ok", "valid", "accept", "validated", "verified"), "yes"),
    **dict.fromkeys(("n", "f", "0", "0.0", "-1", "reject"), "no"),
    **dict.fromkeys(("u", "skip", "skipped"), "unsure"),
}
# As headings, these few stand for a number, a probability and a position.
_VERDICTS_AS_HEADINGS = {
    word: verdict for word, verdict in VERDICT_WORDS.items() if word not in ("no", "prob", "pos")
}
_NO_ANSWER = ("", "na", "n/a", "nan", "none", "-", "unreviewed")
_VERDICT_HEADING = re.compile(
    r"(?!.*\b(by|date|time)\b)(.* )?(verdict|valid|verif|correct\b|confirm|accept).*"
)
_CONFIDENCE_HEADING = re.compile(r"(.* )?(confidence|conf|score|probability)")


@dataclass(frozen=True, kw_only=True)
class VerdictColumns:
    """The columns of one table that qualify its rows. Each maps a key of `Row.cells` to its heading."""

    verdicts: dict[str, str]
    species: dict[str, str]
    confidence: str | None
    unread: dict[str, str]
    """Columns of yes and no whose headings do not tell what was asked."""

    def __contains__(self, column: str) -> bool:
        return column in self.verdicts or column in self.species or column == self.confidence

    def applied_to(self, box: Box, row: Row) -> Box:
        """The box of this row, with what these columns say of it."""
        if not (self.verdicts or self.species or self.confidence or self.unread):
            return box
        labels = box.labels + self._species_in(row)
        confidence = self._confidence_in(row)
        verdict = self._verdict_on(row)
        if self.species and not labels:
            verdict = "no"
        denials = (heading for column, heading in self.unread.items() if answer_in(row.cells[column]) == "no")
        return replace(
            box, labels=labels, verdict=verdict, confidence=confidence, unread_denials=tuple(denials)
        )

    def _confidence_in(self, row: Row) -> float | None:
        """None for a row that a person has added to the detector's."""
        cell = row.cells[self.confidence] if self.confidence else ""
        confidence = fraction(cell)
        if confidence is None and folded(cell) not in _NO_ANSWER:
            raise row.error(f"the confidence is {cell!r}, but must be from 0 to 1, as in the other rows")
        return confidence

    def _species_in(self, row: Row) -> tuple[str, ...]:
        labels = []
        for column, heading in self.species.items():
            answer = _presence(row.cells[column])
            if answer == "yes":
                labels.append(heading)
            elif answer == "unsure":
                labels.append(f"{heading}?")
        return tuple(labels)

    def _verdict_on(self, row: Row) -> Verdict | None:
        verdicts = []
        for column, heading in self.verdicts.items():
            cell = row.cells[column]
            answer = answer_in(cell)
            if answer is None and folded(cell) not in _NO_ANSWER:
                raise row.error(f"{heading} is {cell!r}, but a verdict must be yes, no, unsure or empty")
            # Under a heading such as `false positive` or `uncertain`, a yes gives the heading's own verdict.
            asked = _VERDICTS_AS_HEADINGS.get(_words(heading), "yes")
            if asked != "yes" and answer in ("yes", "no"):
                answer = asked if answer == "yes" else "yes"
            if answer is not None:
                verdicts.append(answer)
        return weakest(*verdicts) if verdicts else None


def find_verdict_columns(
    rows: list[Row], headings: Mapping[str, str], labels: Collection[str]
) -> VerdictColumns:
    """`headings` are those of the columns that have no other use, and `labels` the wanted species."""
    verdicts = {}
    answers = {}
    wanted = {}
    confidence = None
    for column, heading in headings.items():
        cells = {folded(cell) for cell in {row.cells[column] for row in rows}}.difference(_NO_ANSWER)
        if any(verdict_of_labels((heading,), label) for label in labels) and all(map(_presence, cells)):
            wanted[column] = heading
        elif _holds_verdicts(heading, cells):
            verdicts[column] = heading
        elif _holds_confidences(heading, cells):
            confidence = confidence or column
        elif heading and cells and all(map(answer_in, cells)):
            answers[column] = heading
    if wanted:
        return VerdictColumns(verdicts=verdicts, species=wanted | answers, confidence=confidence, unread={})
    unread = {
        column: heading
        for column, heading in answers.items()
        if {"yes", "no"} <= {answer_in(row.cells[column]) for row in rows}
    }
    return VerdictColumns(verdicts=verdicts, species={}, confidence=confidence, unread=unread)


def _holds_verdicts(heading: str, cells: Collection[str]) -> bool:
    """A stray word does not hide such a column. It stops the reading at its row."""
    answers = [cell for cell in cells if answer_in(cell)]
    if not answers:
        return False
    if _VERDICT_HEADING.fullmatch(_words(heading)):
        return True
    judgements = {JUDGEMENTS[cell] for cell in answers if cell in JUDGEMENTS}
    if len(answers) == len(cells):
        return bool(judgements) or _words(heading) in _VERDICTS_AS_HEADINGS
    return bool(judgements - {"unsure"}) and len(answers) >= len(cells) / 2


def _holds_confidences(heading: str, cells: Collection[str]) -> bool:
    """People rate their boxes in whole numbers or in words, and detectors in fractions."""
    if not _CONFIDENCE_HEADING.fullmatch(_words(heading)):
        return False
    fractions = [cell for cell in cells if fraction(cell) is not None]
    is_ours = _words(heading) == "max probability"
    return is_ours or (len(fractions) >= len(cells) / 2 and not all(map(str.isdigit, fractions)))


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).casefold()


def fraction(cell: str) -> float | None:
    """None unless it is from 0 to 1. A spreadsheet may have turned it into a percentage."""
    number = parse_number(cell.removesuffix("%"), decimal_comma=True)
    if number is not None and cell.endswith("%"):
        number /= 100
    return number if number is not None and 0 <= number <= 1 else None


def answer_in(cell: str) -> Verdict | None:
    """None if the cell is empty, or holds something else."""
    word = folded(cell)
    if word.endswith("?") and word.rstrip("? ") in ("", *_ANSWERS):
        return "unsure"
    return _ANSWERS.get(word)


def _presence(cell: str) -> Verdict | None:
    """A species' column may also count its calls or its animals."""
    return answer_in(cell) or ("yes" if cell.isdigit() and cell.strip("0") else None)
