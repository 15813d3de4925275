"""Read and write the tables of identities and of predictions."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.results import OutputGuard
from eso_edge.files.tables import Columns, Row, read_table, table_writer
from eso_edge_identify.proposals import Predictions, Proposal
from eso_edge_identify.spelling import visible_id, visible_text

_IMAGE_COLUMN: Columns = {"image": ["image_name", "filename", "file"]}
# Enough to tell float32 scores near the threshold apart.
_SCORE_DECIMALS = 8


class Identities(NamedTuple):
    """Individual and species by image name. An image whose cell is empty is absent from that dict."""

    ids: dict[str, str]
    species: dict[str, str]
    images: list[str]


def read_identities(path: str | os.PathLike[str]) -> Identities:
    """Read a table with `image`, `individual_id` and perhaps `species`."""
    identities = Identities(ids={}, species={}, images=[])
    first_line_by_image: dict[str, int] = {}
    duplicates = []
    for row in _read_image_rows(Path(path), required={"individual_id": []}, optional={"species": []}):
        image = row.cells["image"]
        first_line = first_line_by_image.setdefault(visible_text(image), row.line)
        if first_line != row.line:
            duplicates.append(f"{image} (lines {first_line} and {row.line})")
        identities.images.append(image)
        individual_id = visible_id(row.cells["individual_id"])
        if individual_id:
            identities.ids[image] = individual_id
        species = visible_text(row.cells.get("species", ""))
        if species:
            identities.species[image] = species
    if duplicates:
        raise EsoEdgeError(f"{path}: duplicate names: {some_of(duplicates)}")
    return identities


def read_image_names(path: Path) -> list[str]:
    """Read the `image` column of any table."""
    return [row.cells["image"] for row in _read_image_rows(path, required={}, optional={})]


def read_predictions(path: str | os.PathLike[str]) -> dict[str, list[Proposal]]:
    """Read a table with `image`, `rank`, `predicted_id` and perhaps `score`, in any row order."""
    first_spellings: dict[str, str] = {}
    by_image_and_rank: dict[str, dict[int, Proposal]] = defaultdict(dict)
    for row in _read_image_rows(
        Path(path), required={"rank": [], "predicted_id": []}, optional={"score": []}
    ):
        image = first_spellings.setdefault(visible_text(row.cells["image"]), row.cells["image"])
        proposal = _read_proposal(row)
        if proposal.rank in by_image_and_rank[image]:
            raise row.error(f"{image} has rank {proposal.rank} twice")
        by_image_and_rank[image][proposal.rank] = proposal
    return {image: sorted(by_rank.values()) for image, by_rank in by_image_and_rank.items()}


def print_predictions(predictions: Predictions, file: TextIO) -> None:
    write_row = table_writer(file, ["image", "rank", "predicted_id", "score"])
    for image, proposals in predictions.items():
        for rank, predicted_id, score in proposals:
            score_cell = "" if score is None else round(score, _SCORE_DECIMALS)
            write_row([image, rank, predicted_id, score_cell])


def write_predictions(
    predictions: Predictions, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write `image,rank,predicted_id,score`, whole or not at all.

    Without `overwrite`, a file is replaced only if it is an untouched result of eso-edge.
    """
    with OutputGuard("identify", overwrite).csv(Path(path)) as file:
        print_predictions(predictions, file)


def _read_image_rows(path: Path, required: Columns, optional: Columns) -> Iterator[Row]:
    """The rows of a table that has at least one, each of which names an image."""
    has_rows = False
    for row in read_table(path, {**_IMAGE_COLUMN, **required}, optional):
        if not row.cells["image"]:
            raise row.error("image is empty")
        has_rows = True
        yield row
    if not has_rows:
        raise EsoEdgeError(f"{path}: has a header but no rows")


def _read_proposal(row: Row) -> Proposal:
    rank = row.number("rank")
    if rank < 1 or not rank.is_integer():
        raise row.error(f"rank is {row.cells['rank']!r}, but ranks are whole numbers from 1")
    predicted_id = visible_id(row.cells["predicted_id"])
    if not predicted_id:
        raise row.error("predicted_id is empty")
    score = row.number("score") if row.cells.get("score") else None
    return Proposal(rank=int(rank), predicted_id=predicted_id, score=score)
