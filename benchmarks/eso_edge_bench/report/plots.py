"""The report's plots. Each is a small figure of its own, so that they wrap on a narrow screen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from eso_edge.errors import needs_extra
from eso_edge_bench.results import CaseResult, RunResults
from eso_edge_bench.scoring.accuracy import SweepPoint
from eso_edge_datasets.windows import LabelledScores, precision_recall_curve

with needs_extra("evaluate"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from eso_edge.report.figures import PALETTE, data_uri, new_plot


@dataclass(frozen=True)
class Plot:
    """A picture for the page, with the title that stands above it."""

    title: str
    picture: str


def bundle_colours(cases: Sequence[CaseResult]) -> dict[str, str]:
    return {case.name: colour for case, colour in zip(cases, cycle(PALETTE))}


def threshold_plots(cases: Sequence[CaseResult]) -> Iterator[Plot]:
    shares: Mapping[str, Callable[[SweepPoint], float | None]] = {
        "F1": lambda point: point.counts.f1,
        "Precision": lambda point: point.counts.precision,
        "Recall": lambda point: point.counts.recall,
        "Calls found": lambda point: point.counts.share_of_calls_found,
        "Windows in bouts": lambda point: point.counts.share_in_bouts,
    }
    for title, share_of in shares.items():
        figure, axes = _against_threshold(cases, share_of)
        _show_as_percentages(axes)
        yield Plot(title, data_uri(figure))
    figure, axes = _against_threshold(cases, lambda point: point.false_alarms_per_hour)
    axes.set_ylim(0, max(1, axes.get_ylim()[1]))
    yield Plot("False alarms an hour", data_uri(figure))


def _against_threshold(
    cases: Sequence[CaseResult], value_of: Callable[[SweepPoint], float | None]
) -> tuple[Figure, Axes]:
    figure, axes = new_plot()
    colours = bundle_colours(cases)
    for case in cases:
        points = case.threshold_sweep
        thresholds = [point.rules.threshold for point in points]
        values = np.array([value_of(point) for point in points], np.float64)
        in_use = thresholds.index(case.model.rules.bouts.threshold)
        axes.plot(thresholds, values, color=colours[case.name], marker="o", markevery=[in_use], clip_on=False)
    axes.set(xlim=(0, 1), xlabel="Threshold")
    axes.xaxis.set_major_formatter("{x:g}")
    return figure, axes


def precision_recall_plot(cases: Sequence[CaseResult]) -> Plot | None:
    """None unless some model has both positive and negative windows."""
    ranked = [case for case in cases if case.accuracy.average_precision is not None]
    if not ranked:
        return None
    figure, axes = new_plot()
    colours = bundle_colours(cases)
    for case in ranked:
        curve = precision_recall_curve(
            LabelledScores.join([file.labelled_scores for file in case.model.files])
        )
        recall = np.append(0, curve.recall)
        precision = np.append(curve.precision[0], curve.precision)
        axes.step(recall, precision, where="pre", color=colours[case.name], clip_on=False)
        chance = case.chance.coin.average_precision or 0
        axes.axhline(chance, color=colours[case.name], linestyle=":", linewidth=1.2)
    axes.set(xlim=(0, 1), xlabel="Recall")
    axes.xaxis.set_major_formatter("{x:.0%}")
    _show_as_percentages(axes)
    return Plot("Precision against recall, in windows", data_uri(figure))


def memory_plots(results: RunResults) -> Iterator[Plot]:
    """One for each back end, on the same scale. None without a bench."""
    colours = bundle_colours(results.cases)
    figures: dict[str, tuple[Figure, Axes]] = {}
    highest_mb = 0.0
    for backend, cases in results.cases_by_backend.items():
        for case in cases:
            if case.footprint is None:
                return
            if backend not in figures:
                figures[backend] = new_plot()
            _, axes = figures[backend]
            for samples in case.footprint.memory_by_run:
                times_s = [sample.time_s for sample in samples]
                resident_mb = [sample.resident_mb for sample in samples]
                axes.plot(times_s, resident_mb, color=colours[case.name], linewidth=1.1, alpha=0.7)
                highest_mb = max(highest_mb, *resident_mb)
    for backend, (figure, axes) in figures.items():
        axes.set(xlim=(0, None), ylim=(0, highest_mb * 1.1), xlabel="Seconds since the process started")
        yield Plot(f"Resident MB on {backend}", data_uri(figure))


def _show_as_percentages(axes: Axes) -> None:
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter("{x:.0%}")
