"""The tables of identities and of predictions."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import atomic_text
from eso_edge.files.tables import Columns, Row, read_table, table_writer
from eso_edge_identify.proposals import NEW_INDIVIDUAL, Predictions, Proposal

_IMAGE: Columns = {"image": ["image_name", "filename", "file"]}


class Identities(NamedTuple):
    """Individual and species by image name. An image whose cell is empty is absent."""

    ids: dict[str, str]
    species: dict[str, str]
    images: list[str]


def _rows(path: Path, required: Columns, optional: Columns) -> Iterator[Row]:
    row = None
    for row in read_table(path, {**_IMAGE, **required}, optional):
        if not row.cells["image"]:
            raise row.error("image is empty")
        yield row
    if row is None:
        raise EsoEdgeError(f"{path}: has a header but no rows")


def _id(cell: str) -> str:
    """An ID is kept as typed, but the one reserved word is also known as "New individual"."""
    return NEW_INDIVIDUAL if cell.lower().replace(" ", "_") == NEW_INDIVIDUAL else cell


def read_identities(path: str | os.PathLike[str]) -> Identities:
    """Read a table with `image`, `individual_id` and perhaps `species`."""
    ids, species = {}, {}
    lines: dict[str, int] = {}
    repeated = []
    for row in _rows(Path(path), {"individual_id": []}, {"species": []}):
        image = row.cells["image"]
        if lines.setdefault(image, row.line) != row.line:
            repeated.append(f"{image} (lines {lines[image]} and {row.line})")
        if row.cells["individual_id"]:
            ids[image] = _id(row.cells["individual_id"])
        if row.cells.get("species"):
            species[image] = row.cells["species"]
    if repeated:
        raise EsoEdgeError(f"{path}: duplicate names: {some_of(repeated)}")
    return Identities(ids, species, list(lines))


def read_image_names(path: Path) -> set[str]:
    return {row.cells["image"] for row in _rows(path, {}, {})}


def read_predictions(path: str | os.PathLike[str]) -> dict[str, list[Proposal]]:
    """Read a table with `image`, `rank`, `predicted_id` and perhaps `score`, in any row order."""
    by_rank: dict[str, dict[int, Proposal]] = defaultdict(dict)
    for row in _rows(Path(path), {"rank": [], "predicted_id": []}, {"score": []}):
        image, number = row.cells["image"], row.number("rank")
        if number < 1 or not number.is_integer():
            raise row.error(f"rank is {row.cells['rank']!r}, but ranks are whole numbers from 1")
        if (rank := int(number)) in by_rank[image]:
            raise row.error(f"{image} has rank {rank} twice")
        if not row.cells["predicted_id"]:
            raise row.error("predicted_id is empty")
        score = row.number("score") if row.cells.get("score") else None
        by_rank[image][rank] = Proposal(rank, _id(row.cells["predicted_id"]), score)
    return {image: sorted(proposals.values()) for image, proposals in by_rank.items()}


def print_predictions(predictions: Predictions, file: TextIO) -> None:
    write = table_writer(file, ["image", "rank", "predicted_id", "score"])
    for image, proposals in predictions.items():
        for rank, predicted_id, score in proposals:
            # Eight decimals tell float32 scores near the threshold apart.
            write((image, rank, predicted_id, "" if score is None else round(score, 8)))


def write_predictions(predictions: Predictions, path: str | os.PathLike[str]) -> None:
    """Write `image,rank,predicted_id,score`, whole or not at all."""
    with atomic_text(Path(path)) as file:
        print_predictions(predictions, file)
