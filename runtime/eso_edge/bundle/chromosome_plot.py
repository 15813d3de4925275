"""Draw a chromosome's bands, in hertz, over a spectrogram."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from eso_edge.audio.reader import AudioFile
from eso_edge.bundle.summary import describe_shape
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import Doubles, Floats
from eso_edge.core.stream import Result, Stream
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.scorer import Scorer

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties, findfont, get_font

_BLUE, _COLOURS = "#0072b2", "magma_r"
_CONTEXT_S, _RANGE_DB = 3, 60
_ROWS, _COLUMNS = 200, 900
_MOST_LABELS = 16


@dataclass(frozen=True)
class _Excerpt:
    """A window with a few seconds around it."""

    name: str
    samples: Doubles
    rate_hz: int
    first_s: int
    window_start_s: int
    cnn_input: Floats
    probability: float


def plot_chromosome(
    model: Detector | str | PathLike[str],
    audio: str | PathLike[str] | None = None,
    *,
    start_s: int | None = None,
    channel: int | None = None,
) -> Figure:
    """A matplotlib figure of a bundle's bands. Call its `savefig`, or show it in a notebook.

    With `audio`, the bands lie over the window at `start_s`, by default the one that scores
    highest, and beside them is that window as the CNN gets it.
    """
    detector = model if isinstance(model, Detector) else Detector(model)
    manifest, features = detector.manifest, detector.manifest.features
    nyquist_hz = features.rate_hz / 2
    bands = [(min(low, nyquist_hz), min(high, nyquist_hz)) for low, high in bands_hz(features)]
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    if audio is None:
        axes = figure.add_subplot(xticks=[], facecolor="#f1f3f5")
        for low, high in bands:
            axes.axhspan(low, high, color=_BLUE, alpha=0.45, linewidth=0)
    else:
        excerpt = _excerpt(detector, Path(audio), start_s, channel)
        axes, beside = figure.subplots(1, 2, width_ratios=(3, 1))
        _draw_spectrogram(axes, excerpt, bands, features.window_s, features.f_max_hz)
        _draw_cnn_input(beside, excerpt)
    axes.set(ylim=(features.f_min_hz, min(features.f_max_hz, nyquist_hz)), ylabel="Frequency, Hz")
    _label_bands(axes, bands)
    title = f"{manifest.label}, {manifest.kind}: {len(set(features.rows))} of {features.n_mels} mel bands"
    axes.set_title(_drawable(title), loc="left", fontsize=11, parse_math=False)
    return figure


def _drawable(text: str) -> str:
    """Matplotlib warns of each letter that its font lacks, and fails on a file name that is not text."""
    letters = get_font(findfont(FontProperties())).get_charmap()
    return "".join(letter if ord(letter) in letters else "?" for letter in text)


def _excerpt(detector: Detector, path: Path, start_s: int | None, channel: int | None) -> _Excerpt:
    manifest, window_s = detector.manifest, detector.manifest.features.window_s
    if start_s is None:
        (probabilities,) = Scorer([detector]).score_file(path, channel).probabilities
        # Many windows score 1, so of equals take the one with the surest neighbours.
        around = np.convolve(np.append(probabilities, 0), np.ones(2 * window_s + 1))[window_s:]
        start_s = int(np.argmax(np.append(probabilities.round(3) + 1e-6 * around[: len(probabilities)], -1)))
    first_s = max(0, start_s - _CONTEXT_S)
    images: list[Floats] = []

    def keep_images(batch: Floats) -> Floats:
        images.extend(batch.copy())
        return detector.network(batch)

    with AudioFile(path, channel) as file:
        rate_hz = file.rate_hz
        stream = Stream(manifest.features, manifest.rules, keep_images, rate_hz, file.bits)
        stream.seek(first_s)
        stop = (start_s + window_s + _CONTEXT_S) * rate_hz
        blocks = [block.copy() for block in file.blocks(rate_hz, first_s * rate_hz, stop)]
    scores, index = Result.join([*map(stream.push, blocks), stream.end()]).probabilities, start_s - first_s
    if not 0 <= index < len(scores):
        raise EsoEdgeError(f"{path}: has no whole window of {window_s} s at {start_s} s")
    samples = np.nan_to_num(np.concatenate(blocks).mean(axis=1, dtype=np.float64), posinf=0, neginf=0)
    return _Excerpt(path.name, samples, rate_hz, first_s, start_s, images[index], float(scores[index]))


def _draw_spectrogram(
    axes: Axes, excerpt: _Excerpt, bands: list[tuple[float, float]], window_s: int, top_hz: float
) -> None:
    """Grey, but in colour within the bands."""
    samples, rate_hz = excerpt.samples, excerpt.rate_hz
    n_fft = int(np.clip(_ROWS * rate_hz / min(top_hz, rate_hz / 2), 16, len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, n_fft // 2), n_fft)
    frames = frames[:: max(1, len(samples) // _COLUMNS)]
    bin_hz = rate_hz / n_fft
    spectra = np.fft.rfft(frames * np.hanning(n_fft))[:, : int(top_hz / bin_hz) + 2]
    level_db = 20 * np.log10(np.abs(spectra.T) + 1e-12)
    end_s = excerpt.first_s + len(samples) / rate_hz
    extent = (excerpt.first_s, end_s, -bin_hz / 2, (len(level_db) - 0.5) * bin_hz)
    heard = np.zeros(len(level_db), np.bool_)
    for low, high in bands:
        heard[round(low / bin_hz) : round(high / bin_hz) + 1] = True
    in_bands = np.where(heard[:, None], level_db, np.nan)
    layers = [(level_db, "Greys", 0.6), (in_bands, _COLOURS, 1)]
    for levels, colours, alpha in layers if heard.any() else layers[:1]:
        picture = axes.imshow(levels, colours, aspect="auto", alpha=alpha, origin="lower", extent=extent)
        # Each has its own scale, so that a faint call shows beside loud insects.
        floor_db, top_db = np.nanpercentile(levels, [40, 99.95])
        picture.set_clim(max(floor_db, top_db - _RANGE_DB), top_db)
    for edge_s in (excerpt.window_start_s, excerpt.window_start_s + window_s):
        axes.axvline(edge_s, color=_BLUE, linestyle="--", linewidth=1.1)
    axes.set_xlabel(f"Seconds into {_drawable(excerpt.name[:70])}", parse_math=False)


def _draw_cnn_input(axes: Axes, excerpt: _Excerpt) -> None:
    image = excerpt.cnn_input
    axes.imshow(
        image.reshape(-1, image.shape[-1]), _COLOURS, aspect="auto", origin="lower", interpolation="none"
    )
    shape = describe_shape(image.shape, " × ")
    axes.set(xticks=[], yticks=[], xlabel=f"The dashed window\nprobability {excerpt.probability:.2f}")
    axes.set_title(f"CNN input, {shape}", loc="right", fontsize=11)


def _label_bands(axes: Axes, bands: list[tuple[float, float]]) -> None:
    """Beside the axes, moved apart where bands lie close."""
    bottom_hz, top_hz = axes.get_ylim()
    shown = sorted(set(bands), key=sum)[:_MOST_LABELS]
    middles = np.array([((low + high) / 2 - bottom_hz) / (top_hz - bottom_hz) for low, high in shown])
    steps = np.arange(len(shown)) * 0.055
    places = np.minimum(np.maximum.accumulate(np.maximum(middles - steps, 0.02)), 0.98 - steps[-1]) + steps
    for (low, high), middle, place in zip(shown, middles, places, strict=True):
        axes.annotate(
            f"{low:,.0f}–{high:,.0f} Hz",
            (1, min(middle, 1)),
            (1.035, place),
            xycoords="axes fraction",
            color=_BLUE,
            fontsize=9,
            va="center",
            arrowprops={"arrowstyle": "-", "color": _BLUE, "linewidth": 0.8, "relpos": (0, 0.5)},
        )
