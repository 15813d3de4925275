"""The plots of the training report. Each is small, so that it stays readable on a phone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.core.mel import bands_hz, heard_range_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge_datasets.windows import precision_recall_curve, share_positive
from eso_edge_train.report.mistakes import Event, Sound
from eso_edge_train.search import Trial
from eso_edge_train.training import TrainingResult

COLOURS = {"baseline": "#6b7280", "eso": "#0072b2"}
_TRIED_COLOUR = "#b8c0cc"
_EVENT_COLOUR = "#009e73"
_PLOT_INCHES = (4.2, 3.2)
_SOUND_INCHES = (3.6, 1.9)
_SOUND_ROWS = 128
_SOUND_COLUMNS = 400


def plot_precision_against_recall(result: TrainingResult) -> Figure:
    figure, axes = _new_plot(_PLOT_INCHES)
    for name, model in {"baseline": result.baseline, "eso": result.eso}.items():
        curve = precision_recall_curve(model.scores)
        recall = 100 * np.append(0, curve.recall)
        precision = 100 * np.append(curve.precision[0], curve.precision)
        axes.step(recall, precision, where="pre", color=COLOURS[name], label=name, clip_on=False)
        hits = np.count_nonzero(model.scores.positives > model.rules.threshold)
        false_hits = np.count_nonzero(model.scores.negatives > model.rules.threshold)
        if hits:
            point = (100 * hits / len(model.scores.positives), 100 * hits / (hits + false_hits))
            axes.plot(*point, "o", color=COLOURS[name], clip_on=False)
    chance = 100 * (share_positive(result.eso.scores) or 0)
    axes.axhline(chance, color=_TRIED_COLOUR, linestyle="--", label="chance")
    axes.set(xlim=(0, 102), ylim=(0, 103), xlabel="Recall, %", ylabel="Precision, %")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_generations(trials: Sequence[Trial]) -> Figure:
    """Each chromosome's fitness in the generation that first had it, and the best so far."""
    figure, axes = _new_plot(_PLOT_INCHES)
    numbers = np.array([trial.generation + 1 for trial in trials])
    fitnesses = np.array([trial.fitness for trial in trials])
    generations = np.arange(1, numbers.max() + 1)
    best = [fitnesses[numbers <= generation].max() for generation in generations]
    axes.plot(numbers, fitnesses, ".", color=_TRIED_COLOUR, label="a new chromosome")
    axes.plot(generations, best, color=COLOURS["eso"], label="best so far")
    axes.set(xlabel="Generation", ylabel="Fitness")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_tried_bands(result: TrainingResult) -> Figure:
    """Each chromosome's bands, at the height of its fitness."""
    figure, axes = _new_plot(_PLOT_INCHES)
    for trial in reversed(result.trials):
        is_chosen = trial.chromosome == result.eso.features.genes
        for low_hz, high_hz in bands_hz(replace(result.plan.features, genes=trial.chromosome)):
            (line,) = axes.plot([low_hz, high_hz], [trial.fitness] * 2, color=_TRIED_COLOUR, linewidth=1)
            if is_chosen:
                line.set(color=COLOURS["eso"], linewidth=3, zorder=3)
                chosen = line
    axes.set(xlabel="Frequency, Hz", ylabel="Fitness")
    axes.locator_params("x", nbins=5)
    figure.legend([chosen], ["the chosen bands"], loc="outside upper center", frameon=False)
    return figure


def plot_sound(sound: Sound, event: Event, features: FeatureSettings) -> Figure:
    """The spectrogram around an event, which a bar marks. Dotted lines are the edges of the model's bands."""
    figure, axes = _new_plot(_SOUND_INCHES)
    top_hz = min(1.5 * heard_range_hz(features)[1], sound.rate_hz / 2)
    n_fft = int(min(_SOUND_ROWS * sound.rate_hz / top_hz, len(sound.samples)))
    frames = sliding_window_view(np.pad(sound.samples, n_fft // 2, "reflect"), n_fft)
    frames = frames[:: max(1, len(frames) // _SOUND_COLUMNS)]
    spectra = np.fft.rfft(frames * np.hanning(n_fft))[:, : round(top_hz * n_fft / sound.rate_hz) + 1]
    level_db = 20 * np.log10(np.abs(spectra.T) + 1e-12)
    # As the model does, show each row against its own level, so that a faint call shows beside wind.
    level_db -= np.median(level_db, axis=1, keepdims=True)

    end_s = sound.start_s + len(sound.samples) / sound.rate_hz
    extent = (sound.start_s, end_s, 0, top_hz / 1000)
    loudest_db = max(15, float(np.percentile(level_db, 99.8)))
    axes.imshow(level_db, "magma_r", aspect="auto", origin="lower", extent=extent, vmin=3, vmax=loudest_db)
    for edge_hz in np.ravel(bands_hz(features)):
        axes.axhline(edge_hz / 1000, color=COLOURS["eso"], linestyle=":", linewidth=1)
    axes.axvspan(event.start_s, event.end_s, ymin=0.95, color=_EVENT_COLOUR, linewidth=0)
    axes.set(xlim=extent[:2], ylim=extent[2:], ylabel="kHz")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params("x", nbins=5, integer=True)
    return figure


def _new_plot(inches: tuple[float, float]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
