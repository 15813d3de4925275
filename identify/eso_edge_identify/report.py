"""Write the figures, tables and plots of `score-ids` into a folder."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from eso_edge.confidence import RESAMPLES
from eso_edge.files.atomic import open_for_text
from eso_edge.files.csv_output import open_for_csv
from eso_edge.files.results import OutputGuard
from eso_edge.files.tables import table_writer
from eso_edge_identify.plots import plot_species, plot_thresholds
from eso_edge_identify.scoring import IdScores, ImageScore
from eso_edge_identify.thresholds import ThresholdMap

FORMAT_VERSION = 1
_DECIMALS = 6
_FILES_OF_EVERY_REPORT = ("metrics.json", "by_image.csv", "changed_ids.csv")
_SPECIES_FILES = ("by_species.csv", "by_species.png")
_THRESHOLD_FILES = ("by_threshold.csv", "by_threshold.png")


class IdReport:
    """The report's folder, which may also hold an earlier report and the user's own files."""

    def __init__(self, folder: Path, guard: OutputGuard) -> None:
        self._folder = folder
        self._guard = guard

    def check(self, *, with_species: bool, with_thresholds: bool) -> None:
        """Refuse now if a file that the report will have could not be written."""
        names = list(_FILES_OF_EVERY_REPORT)
        if with_species:
            names += _SPECIES_FILES
        if with_thresholds:
            names += _THRESHOLD_FILES
        self._guard.check(*[self._folder / name for name in names])

    def write(self, scores: IdScores) -> None:
        """Write all files or none, and delete the untouched ones that only an earlier report had."""
        with self._guard.folder(self._folder, [*_SPECIES_FILES, *_THRESHOLD_FILES]) as staged:
            _write_metrics(scores, staged / "metrics.json")
            _write_table(staged / "by_image.csv", ImageScore._fields, scores.by_image)
            _write_changed_ids(scores, staged / "changed_ids.csv")
            if scores.by_species:
                _write_species(scores, staged / "by_species.csv")
                plot_species(scores, staged / "by_species.png")
            if scores.by_threshold:
                _write_table(staged / "by_threshold.csv", ThresholdMap._fields, scores.by_threshold)
                plot_thresholds(scores, staged / "by_threshold.png")


def _write_metrics(scores: IdScores, path: Path) -> None:
    restored = [changed for changed in scores.changed_ids if changed.restored]
    left = [changed for changed in scores.changed_ids if not changed.restored]
    metrics = {
        "format_version": FORMAT_VERSION,
        "map": scores.map,
        "map_interval": scores.overall.interval,
        "bootstrap": {"level": 0.95, "resamples": RESAMPLES, "unit": "individual"},
        "top1_accuracy": scores.overall.top1_accuracy,
        "images": scores.overall.images,
        "images_without_predictions": sum(not score.top_id for score in scores.by_image),
        "images_restored": sum(changed.true_images for changed in restored),
        "images_left": sum(changed.true_images for changed in left),
        "ids_restored": {changed.found: changed.originals[0] for changed in restored},
        "ids_left": [changed.found for changed in left],
    }
    with open_for_text(path) as file:
        print(json.dumps(metrics, indent=2), file=file)


def _write_changed_ids(scores: IdScores, path: Path) -> None:
    rows = []
    for changed in scores.changed_ids:
        outcome = "restored" if changed.restored else "left"
        rows.append(
            [changed.found, outcome, " ".join(changed.originals), changed.true_images, changed.proposals]
        )
    _write_table(path, ["found", "outcome", "possible_originals", "test_images", "proposals"], rows)


def _write_species(scores: IdScores, path: Path) -> None:
    rows = []
    for species, score in scores.by_species.items():
        low, high = score.interval or ("", "")
        rows.append([species, score.images, score.map, score.top1_accuracy, low, high])
    _write_table(path, ["species", "images", "map", "top1_accuracy", "map_low", "map_high"], rows)


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with open_for_csv(path) as file:
        write_row = table_writer(file, header)
        for row in rows:
            write_row([round(cell, _DECIMALS) if isinstance(cell, float) else cell for cell in row])
