"""Plots of an evaluation."""

from pathlib import Path

from eso_edge.errors import needs_extra
from eso_edge.files.atomic import atomic_path
from eso_edge_identify.scoring import Evaluation

with needs_extra("identify"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SPECIES = 100
_MOST_LETTERS = 40
_BLANK = {"color": "white", "pad": 1}
_BLUE, _GREY = "#1f5f8b", "#767676"


def plot_species(evaluation: Evaluation, path: Path) -> None:
    """A dot for each species, best at the top, with its interval and its value."""
    commonest = sorted(evaluation.by_species.items(), key=lambda entry: -entry[1].images)[:MOST_SPECIES]
    shown = sorted(commonest, key=lambda entry: entry[1].map)
    figure, axes = _figure(height_in=1.3 + 0.26 * len(shown))
    for row, (_, summary) in enumerate(shown):
        low, high = summary.interval or (summary.map, summary.map)
        axes.plot([low, high], [row, row], color=_BLUE, alpha=0.35, linewidth=2)
        axes.text(
            max(high, summary.map) + 0.014, row, f"{summary.map:.3f}", va="center", fontsize=9, bbox=_BLANK
        )
    axes.plot([summary.map for _, summary in shown], range(len(shown)), "o", color=_BLUE, clip_on=False)
    axes.axvline(evaluation.map, color=_GREY, linestyle=":", linewidth=1, zorder=0)
    labels = [f"{name[:_MOST_LETTERS].replace('_', ' ')} ({summary.images:,})" for name, summary in shown]
    axes.set_yticks(range(len(shown)), labels, fontsize=9, parse_math=False)
    axes.set(xlim=(0, 1.1), ylim=(-0.7, len(shown) - 0.3), xlabel="MAP@5, with 95 % interval")
    axes.spines["bottom"].set_bounds(0, 1)
    which = "species" if len(shown) == len(evaluation.by_species) else f"{len(shown)} commonest species"
    axes.set_title(f"By {which} (images); dotted: all, {evaluation.map:.3f}", loc="left", fontsize=11)
    _save(figure, path)


def plot_thresholds(evaluation: Evaluation, path: Path) -> None:
    """MAP against the threshold: a line where it is known, a band where it is only bounded."""
    figure, axes = _figure(height_in=4.2)
    thresholds, least, most = zip(*evaluation.by_threshold, strict=True)
    known = [point for point in evaluation.by_threshold if point.map_least == point.map_most]
    if len(known) < len(thresholds):
        label = "Range that the listed proposals leave open"
        axes.fill_between(thresholds, least, most, color=_BLUE, alpha=0.25, linewidth=0, label=label)
    axes.plot([point.threshold for point in known], [point.map_least for point in known], color=_BLUE)
    best = max(evaluation.by_threshold, key=lambda point: point.map_least)
    label = f"Highest on these images: {best.map_least:.3f} at {best.threshold:.2f}"
    axes.plot(best.threshold, best.map_least, "o", color=_BLUE, clip_on=False, label=label)
    axes.axhline(
        evaluation.map, color=_GREY, linestyle=":", linewidth=1, label=f"As ranked: {evaluation.map:.3f}"
    )
    axes.set(xlim=(0, 1), xlabel="Score given to new_individual (--new-below)", ylabel="MAP@5")
    axes.legend(frameon=False, loc="best")
    _save(figure, path)


def _figure(height_in: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height_in), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#ececec")
    axes.set_axisbelow(True)
    return figure, axes


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=130)
