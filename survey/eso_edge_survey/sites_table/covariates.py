"""Turn the columns that say nothing of place or time into a value for each site."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from eso_edge.console import some_of
from eso_edge.files.tables import Row, has_bad_bytes
from eso_edge.names import folded
from eso_edge.numbers import parse_number
from eso_edge_survey.typed_values import may_be_thousands, typed_cell

# Such as 007, which names something and counts nothing.
_CODE = re.compile(r"0\d")
_POSITION_HEADING = re.compile(
    r"(?<![a-z])(lat|lon|lng|gps|utm|coord|easting|northing|position|wkt|geom|[xy](?![a-z]))"
)
# Degrees to three decimals or with minutes, or metres on a grid.
_POSITION_CELL = re.compile(r"\d[.,]\d{3}|\d{6}|\d ?[°º] ?\d")


def read_covariates(
    rows_by_site: Sequence[Sequence[Row]], headings: Mapping[str, str], separator: str
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each site, and notices. `headings` has the file's heading for each of the rows' columns."""
    columns: dict[str, list[str | float | None]] = {}
    varying = []
    undecodable = []
    doubtful = []
    positions = []
    for column, heading in headings.items():
        # Forest and forest would be two habitats to a model.
        spellings: dict[str, str] = {}
        texts_by_site = [
            {
                spellings.setdefault(folded(text), " ".join(text.split()))
                for row in rows
                if (text := typed_cell(row, column))
            }
            for rows in rows_by_site
        ]
        if not spellings:
            continue
        if has_bad_bytes(heading + "".join(spellings.values())):
            undecodable.append(heading.encode(errors="replace").decode())
        elif _holds_positions(heading, spellings.values()):
            positions.append(heading)
        elif any(len(texts) > 1 for texts in texts_by_site):
            varying.append(heading)
        else:
            texts = [texts.pop() if texts else None for texts in texts_by_site]
            if _are_doubtful_numbers(list(spellings.values()), separator):
                doubtful.append(heading)
                columns[heading] = list(texts)
            else:
                columns[heading] = _as_numbers(texts) or list(texts)

    findings = {
        "these columns are kept as site covariates": list(columns),
        "these columns are left out, since they differ between the rows of one site": varying,
        "these columns are left out, since they could give a site's position away": positions,
        "these columns are left out, since they are not UTF-8 text": undecodable,
        "these columns stay text, since a number such as 1,200 could be a decimal or thousands": doubtful,
    }
    notices = [f"{finding}: {some_of(names, 20)}" for finding, names in findings.items() if names]
    return pd.DataFrame(columns, index=range(len(rows_by_site))), notices


def _holds_positions(heading: str, texts: Iterable[str]) -> bool:
    """The tables are passed around with a paper, and must not lead anybody to a rare animal."""
    return bool(_POSITION_HEADING.search(folded(heading))) and any(map(_POSITION_CELL.search, texts))


def _are_doubtful_numbers(texts: Sequence[str], separator: str) -> bool:
    """A point is a decimal point unless the file has semicolons. Any other decimal shows what a comma is."""
    marks = ",." if separator == ";" else ","
    for mark in marks:
        marked = [text for text in texts if mark in text]
        if marked and all(map(may_be_thousands, marked)):
            return True
    return False


def _as_numbers(texts: Sequence[str | None]) -> list[str | float | None] | None:
    numbers: list[str | float | None] = []
    for text in texts:
        number = None if text is None else parse_number(text.replace("−", "-"), decimal_comma=True)
        if text is not None and (number is None or _CODE.match(text) or "_" in text):
            return None
        numbers.append(number)
    return numbers
