"""Write an evaluation's figures, tables and plots into a folder."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from eso_edge.files.atomic import atomic_text
from eso_edge.files.tables import table_writer
from eso_edge_bench.scoring.bootstrap import RESAMPLES
from eso_edge_identify.plots import plot_species, plot_thresholds
from eso_edge_identify.scoring import Evaluation, ImageScore
from eso_edge_identify.thresholds import ThresholdMap

FORMAT_VERSION = 1
_SPECIES_FILES = ("by_species.csv", "by_species.png")
_THRESHOLD_FILES = ("by_threshold.csv", "by_threshold.png")
FILES = ("metrics.json", "by_image.csv", "changed_ids.csv", *_SPECIES_FILES, *_THRESHOLD_FILES)


def write_report(evaluation: Evaluation, folder: Path) -> None:
    """Other files in the folder stay, but none of `FILES` is left over from an earlier run."""
    _write_table(folder / "by_image.csv", ImageScore._fields, evaluation.by_image)
    _write_table(
        folder / "changed_ids.csv",
        ["found", "outcome", "possible_originals", "test_images", "proposals"],
        (
            (found, "restored" if restored else "left", " ".join(originals), *counts)
            for found, originals, restored, *counts in evaluation.changed_ids
        ),
    )
    if evaluation.by_species:
        _write_table(
            folder / "by_species.csv",
            ["species", "images", "map", "top1_accuracy", "map_low", "map_high"],
            (
                (name, *figures, *(interval or ("", "")))
                for name, (*figures, interval) in evaluation.by_species.items()
            ),
        )
        plot_species(evaluation, folder / "by_species.png")
    if evaluation.by_threshold:
        _write_table(folder / "by_threshold.csv", ThresholdMap._fields, evaluation.by_threshold)
        plot_thresholds(evaluation, folder / "by_threshold.png")
    for written, names in (
        (evaluation.by_species, _SPECIES_FILES),
        (evaluation.by_threshold, _THRESHOLD_FILES),
    ):
        for name in () if written else names:
            (folder / name).unlink(missing_ok=True)
    with atomic_text(folder / "metrics.json") as file:
        print(json.dumps(_metrics(evaluation), indent=2), file=file)


def _metrics(evaluation: Evaluation) -> dict[str, object]:
    changed = evaluation.changed_ids
    return {
        "format_version": FORMAT_VERSION,
        "map": evaluation.map,
        "map_interval": evaluation.overall.interval,
        "bootstrap": {"level": 0.95, "resamples": RESAMPLES, "unit": "individual"},
        "top1_accuracy": evaluation.overall.top1_accuracy,
        "images": evaluation.overall.images,
        "images_without_predictions": sum(not score.top_id for score in evaluation.by_image),
        "images_restored": sum(entry.true_images for entry in changed if entry.restored),
        "images_left": sum(entry.true_images for entry in changed if not entry.restored),
        "ids_restored": {entry.found: entry.originals[0] for entry in changed if entry.restored},
        "ids_left": [entry.found for entry in changed if not entry.restored],
    }


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic_text(path) as file:
        write = table_writer(file, header)
        for row in rows:
            write(round(cell, 6) if isinstance(cell, float) else cell for cell in row)
