"""What loading a dataset gives: recordings with their boxes."""

from dataclasses import dataclass
from pathlib import Path

from eso_edge_datasets.annotations import Box


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One audio file of a dataset, with all its boxes, whatever their labels."""

    name: str
    """Its path within the dataset, with forward slashes. No two recordings of a dataset share one."""
    audio: Path
    annotations: Path | None
    """The file that the boxes came from. None for a sorted clip or a recording without annotations."""
    boxes: list[Box]
    site: str = ""
    """Its folder within the dataset, less any folder that names a label or a split. Empty at the top."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The recordings that were asked for from one folder, and what the user must be told about them."""

    folder: Path
    recordings: list[Recording]
    notices: list[str]


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """What may be trained on, from one dataset or several. It never holds a test recording."""

    train: list[Recording]
    validation: list[Recording]
    """Empty unless a dataset has a validation list or folder of its own."""
    calls: dict[str, list[Box]]
    """The boxes that are calls of the species, by the name of each recording in either list."""
    notices: list[str]
