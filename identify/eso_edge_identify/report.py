"""Write the figures, tables and plots of `score-ids` into a folder."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from eso_edge.confidence import RESAMPLES
from eso_edge.errors import needs_extra
from eso_edge.files.atomic import open_for_text
from eso_edge.files.csv_output import open_for_csv
from eso_edge.files.results import OutputGuard
from eso_edge.files.tables import table_writer
from eso_edge_identify.scoring import IdScores, ImageScore, ThresholdMap

with needs_extra("identify"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_DECIMALS = 6
_FILES_OF_EVERY_REPORT = ("metrics.json", "by_image.csv", "changed_ids.csv")
_SPECIES_FILES = ("by_species.csv", "by_species.png")
_THRESHOLD_FILES = ("by_threshold.csv", "by_threshold.png")

MAXIMUM_SPECIES = 100
_MAXIMUM_NAME_LENGTH = 40
_DOTS_PER_INCH = 130
_WHITE_BACKGROUND = {"color": "white", "pad": 1}
_BLUE = "#1f5f8b"
_GREY = "#767676"
_LIGHT_GREY = "#ececec"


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


def plot_species(scores: IdScores, path: Path) -> None:
    """A dot for each species, best at the top, with its interval and its value."""
    by_species = scores.by_species
    commonest = sorted(by_species, key=lambda species: -by_species[species].images)[:MAXIMUM_SPECIES]
    shown = sorted(commonest, key=lambda species: by_species[species].map)
    figure, axes = _new_figure(height_inches=1.3 + 0.26 * len(shown))
    labels = []
    for row, species in enumerate(shown):
        score = by_species[species]
        low, high = score.interval or (score.map, score.map)
        axes.plot([low, high], [row, row], color=_BLUE, alpha=0.35, linewidth=2)
        axes.plot(score.map, row, "o", color=_BLUE, clip_on=False)
        text_start = max(high, score.map) + 0.014
        axes.text(text_start, row, f"{score.map:.3f}", va="center", fontsize=9, bbox=_WHITE_BACKGROUND)
        name = species[:_MAXIMUM_NAME_LENGTH].replace("_", " ")
        labels.append(f"{name} ({score.images:,})")
    axes.axvline(scores.map, color=_GREY, linestyle=":", linewidth=1, zorder=0)
    axes.set_yticks(range(len(shown)), labels, fontsize=9, parse_math=False)
    axes.set(xlim=(0, 1.1), ylim=(-0.7, len(shown) - 0.3), xlabel="MAP@5, with 95 % interval")
    axes.spines["bottom"].set_bounds(0, 1)
    subject = "species"
    if len(shown) < len(by_species):
        subject = f"{len(shown)} commonest species"
    axes.set_title(f"By {subject} (images); dotted: all, {scores.map:.3f}", loc="left", fontsize=11)
    figure.savefig(path, dpi=_DOTS_PER_INCH)


def plot_thresholds(scores: IdScores, path: Path) -> None:
    """MAP against the threshold: a line where it is known, a band where it is only bounded."""
    curve = scores.by_threshold
    figure, axes = _new_figure(height_inches=4.2)
    known = [point for point in curve if point.map_least == point.map_most]
    if len(known) < len(curve):
        axes.fill_between(
            [point.threshold for point in curve],
            [point.map_least for point in curve],
            [point.map_most for point in curve],
            color=_BLUE,
            alpha=0.25,
            linewidth=0,
            label="Range that the listed proposals leave open",
        )
    axes.plot([point.threshold for point in known], [point.map_least for point in known], color=_BLUE)
    best = max(curve, key=lambda point: point.map_least)
    best_label = f"Highest on these images: {best.map_least:.3f} at {best.threshold:.2f}"
    axes.plot(best.threshold, best.map_least, "o", color=_BLUE, clip_on=False, label=best_label)
    axes.axhline(scores.map, color=_GREY, linestyle=":", linewidth=1, label=f"As ranked: {scores.map:.3f}")
    axes.set(xlim=(0, 1), xlabel="Score given to new_individual (--new-below)", ylabel="MAP@5")
    axes.legend(frameon=False, loc="best")
    figure.savefig(path, dpi=_DOTS_PER_INCH)


def _new_figure(height_inches: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height_inches), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=_LIGHT_GREY)
    axes.set_axisbelow(True)
    return figure, axes
