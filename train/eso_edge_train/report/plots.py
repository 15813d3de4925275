"""The plots of the training report. Each is small, so that it stays readable on a phone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from eso_edge.core.mel import bands_hz
from eso_edge.report.figures import BLUE, new_plot
from eso_edge_datasets.windows import precision_recall_curve, share_positive
from eso_edge_train.search import Trial
from eso_edge_train.training import TrainingResult
from eso_edge_train.validation import Validation

_TRIED_COLOUR = "#b8c0cc"
_PLOT_INCHES = 3.2


def plot_precision_against_recall(validation: Validation) -> Figure:
    figure, axes = new_plot(_PLOT_INCHES)
    scores = validation.scores
    curve = precision_recall_curve(scores)
    recall = 100 * np.append(0, curve.recall)
    precision = 100 * np.append(curve.precision[0], curve.precision)
    axes.step(recall, precision, where="pre", color=BLUE, label="the folds' networks", clip_on=False)
    hits = np.count_nonzero(scores.positives > validation.rules.threshold)
    false_hits = np.count_nonzero(scores.negatives > validation.rules.threshold)
    if hits:
        point = (100 * hits / len(scores.positives), 100 * hits / (hits + false_hits))
        axes.plot(*point, "o", color=BLUE, clip_on=False)
    chance = 100 * (share_positive(scores) or 0)
    axes.axhline(chance, color=_TRIED_COLOUR, linestyle="--", label="chance")
    axes.set(xlim=(0, 102), ylim=(0, 103), xlabel="Recall, %", ylabel="Precision, %")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_generations(trials: Sequence[Trial]) -> Figure:
    """Each chromosome's fitness in the generation that first had it, and the best so far."""
    figure, axes = new_plot(_PLOT_INCHES)
    numbers = np.array([trial.generation + 1 for trial in trials])
    fitnesses = np.array([trial.fitness for trial in trials])
    generations = np.arange(1, numbers.max() + 1)
    best = [fitnesses[numbers <= generation].max() for generation in generations]
    axes.plot(numbers, fitnesses, ".", color=_TRIED_COLOUR, label="a new chromosome")
    axes.plot(generations, best, color=BLUE, label="best so far")
    axes.set(xlabel="Generation", ylabel="Fitness")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_tried_bands(result: TrainingResult) -> Figure:
    """Each chromosome's bands, at the height of its fitness."""
    figure, axes = new_plot(_PLOT_INCHES)
    for trial in reversed(result.trials):
        is_chosen = trial.chromosome == result.eso.features.genes
        for low_hz, high_hz in bands_hz(replace(result.plan.features, genes=trial.chromosome)):
            (line,) = axes.plot([low_hz, high_hz], [trial.fitness] * 2, color=_TRIED_COLOUR, linewidth=1)
            if is_chosen:
                line.set(color=BLUE, linewidth=3, zorder=3)
                chosen = line
    axes.set(xlabel="Frequency, Hz", ylabel="Fitness")
    axes.locator_params("x", nbins=5)
    figure.legend([chosen], ["the chosen bands"], loc="outside upper center", frameon=False)
    return figure
