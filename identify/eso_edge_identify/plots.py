"""Plot MAP@5 by species and by threshold."""

from pathlib import Path

from eso_edge.errors import needs_extra
from eso_edge_identify.scoring import IdScores

with needs_extra("identify"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAXIMUM_SPECIES = 100
_MAXIMUM_NAME_LENGTH = 40
_DOTS_PER_INCH = 130
_WHITE_BACKGROUND = {"color": "white", "pad": 1}
_BLUE = "#1f5f8b"
_GREY = "#767676"
_LIGHT_GREY = "#ececec"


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
