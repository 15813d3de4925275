"""The names that the evaluation still imports from here."""

from pathlib import Path

from eso_edge_bench.dataset.annotation_files import REVIEW_SUFFIXES
from eso_edge_bench.dataset.loading import load_test_set
from eso_edge_bench.dataset.options import DatasetOptions
from eso_edge_bench.dataset.recordings import Dataset, Recording

__all__ = ["REVIEW_SUFFIXES", "Dataset", "Recording", "load_dataset"]


def load_dataset(
    folder: Path,
    *,
    split: str | None = None,
    pattern: str = "*",
    label_column: str | None = None,
    keep_unannotated: bool = False,
) -> Dataset:
    options = DatasetOptions(
        split=split, annotation_pattern=pattern, label_column=label_column, keep_unannotated=keep_unannotated
    )
    return load_test_set(folder, [], options)
