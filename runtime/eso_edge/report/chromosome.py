"""Draw a chromosome's bands, in hertz, over the spectrogram of an excerpt as a detector sees it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eso_edge.audio.reader import AudioFile
from eso_edge.bundle.summary import describe_shape
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import Doubles, FeatureSettings, Floats
from eso_edge.core.steps import lag_s
from eso_edge.core.stream import LabelModel, Result, Stream, with_networks_wrapped
from eso_edge.detector import Detector, Detectors
from eso_edge.errors import EsoEdgeError, needs_extra

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties, findfont, get_font
    from matplotlib.patches import Rectangle

Band = tuple[float, float]
"""The lowest and the highest frequency, in hertz."""
BoxToDraw = tuple[float, float, float | None, float | None]
"""An annotation's start and end in seconds, and its lowest and highest frequency if it has them."""

_CONTEXT_S = 3
_BAND_COLOUR = "#0072b2"
_BOX_COLOUR = "#009e73"
_LEVEL_COLOURS = "magma_r"
_WIDE_INCHES = (10, 4.4)
_NARROW_INCHES = (4.6, 5.6)
_SPECTROGRAM_ROWS = 200
_SPECTROGRAM_COLUMNS = 900
_RANGE_DB = 60
_MAX_BAND_LABELS = 16
_LABEL_SPACING = 0.055
"""As a share of the height of the axes."""


@dataclass(frozen=True)
class Excerpt:
    """A window with a few seconds around it, its image and its score."""

    name: str
    samples: Doubles
    rate_hz: int
    start_s: int
    window_start_s: int
    cnn_input: Floats
    probability: float


def read_excerpt(detector: Detector, path: Path, window_start_s: int | None, channel: int | None) -> Excerpt:
    """Without `window_start_s`, it is the window that scores highest."""
    manifest = detector.manifest
    window_s = manifest.features.window_s
    if window_start_s is None:
        window_start_s = _surest_window(detector.detect_file(path, channel=channel).probabilities, window_s)
    start_s = max(0, window_start_s - _CONTEXT_S)
    stop_s = window_start_s + window_s + _CONTEXT_S

    with AudioFile(path, channel) as audio:
        rate_hz = audio.rate_hz
        blocks = [block.copy() for block in audio.blocks(rate_hz, start_s * rate_hz, stop_s * rate_hz)]
    model, network_inputs = _keeping_inputs(detector.model)
    stream = Stream(model, rate_hz, audio.bits)
    stream.seek(start_s)
    results = [stream.push(block) for block in blocks]
    probabilities = Result.join([*results, stream.end()]).probabilities

    index = window_start_s - start_s
    if not 0 <= index < len(probabilities):
        raise EsoEdgeError(f"{path}: has no whole window of {window_s} s at {window_start_s} s")
    mono = np.concatenate(blocks).mean(axis=1, dtype=np.float64)
    return Excerpt(
        name=path.name,
        samples=np.nan_to_num(mono, posinf=0, neginf=0),
        rate_hz=rate_hz,
        start_s=start_s,
        window_start_s=window_start_s,
        cnn_input=_image_of_window(network_inputs, index, manifest.features),
        probability=float(probabilities[index]),
    )


def _keeping_inputs(model: LabelModel) -> tuple[LabelModel, list[Floats]]:
    """The same model, and a list that gets a copy of all that its network is given."""
    inputs: list[Floats] = []

    def keeping(run: Callable[..., Any]) -> Callable[..., Any]:
        def keep_and_run(given: Floats, *more: Floats) -> Any:
            inputs.append(given.copy())
            return run(given, *more)

        return keep_and_run

    return with_networks_wrapped([model], keeping)[0], inputs


def _image_of_window(network_inputs: list[Floats], window: int, features: FeatureSettings) -> Floats:
    if not features.steps:
        image: Floats = np.concatenate(network_inputs)[window]
        return image
    overlap = features.steps.overlap_frames
    frames = np.hstack([part[:, : part.shape[1] - overlap] for part in network_inputs])
    # The frames lag behind the audio, though by less than the scores do.
    lag_frames = (
        lag_s(features) * features.frames_per_s - features.steps.reach_steps * features.steps.frames_per_step
    )
    first = window * features.frames_per_s + lag_frames + overlap // 2
    return frames[None, :, first : first + features.frames]


def _surest_window(probabilities: Floats, window_s: int) -> int:
    """Many windows score 1, so of equals it is the one with the surest neighbours."""
    if len(probabilities) == 0:
        return 0
    sums_around = np.convolve(probabilities, np.ones(2 * window_s + 1))[window_s:-window_s]
    is_best = probabilities.round(3) == probabilities.round(3).max()
    return int(np.argmax(np.where(is_best, sums_around, -1)))


def plot_chromosome(
    model: Detector | str | PathLike[str],
    audio: str | PathLike[str] | None = None,
    *,
    start_s: int | None = None,
    channel: int | None = None,
    boxes: Iterable[BoxToDraw] = (),
    narrow: bool = False,
) -> Figure:
    """A matplotlib figure of a bundle's bands. Call its `savefig`, or show it in a notebook.

    With `audio`, the bands lie over the window at `start_s`, by default the one that scores highest,
    and beside them is that window as the CNN gets it. `narrow` puts it below, to fit a phone.
    Of a bundle with several labels, the first is drawn, unless `model` is the `Detector` of another.

    >>> plot_chromosome("models/eso", "recording.wav", start_s=28).savefig("bands.pdf")
    """
    detector = model if isinstance(model, Detector) else next(iter(Detectors(model).values()))
    manifest = detector.manifest
    features = manifest.features
    nyquist_hz = features.rate_hz / 2
    top_hz = min(features.f_max_hz, nyquist_hz)
    bands = [(min(low, nyquist_hz), min(high, nyquist_hz)) for low, high in bands_hz(features)]

    figure = Figure(figsize=_NARROW_INCHES if narrow else _WIDE_INCHES, layout="constrained")
    if audio is None:
        axes = figure.add_subplot(xticks=[], facecolor="#f1f3f5")
        for low_hz, high_hz in bands:
            axes.axhspan(low_hz, high_hz, color=_BAND_COLOUR, alpha=0.45, linewidth=0)
    else:
        excerpt = read_excerpt(detector, Path(audio), start_s, channel)
        if narrow:
            axes, input_axes = figure.subplots(2, 1, height_ratios=(3, 1))
        else:
            axes, input_axes = figure.subplots(1, 2, width_ratios=(3, 1))
        _draw_spectrogram(axes, excerpt, bands, features)
        name = excerpt.name[: 30 if narrow else 70]
        axes.set_xlabel(f"Seconds into {_drawable(name)}", parse_math=False)
        _draw_boxes(axes, boxes, (features.f_min_hz, top_hz))
        _draw_cnn_input(input_axes, excerpt)

    axes.set(ylim=(features.f_min_hz, top_hz), ylabel="Frequency, Hz")
    _label_bands(axes, bands)
    title = f"{manifest.label}, {manifest.kind}: {len(set(features.rows))} of {features.n_mels} mel bands"
    axes.set_title(_drawable(title), loc="left", fontsize=11, parse_math=False)
    return figure


def _drawable(text: str) -> str:
    """Matplotlib warns of each letter that its font lacks, and fails on a file name that is not text."""
    letters = get_font(findfont(FontProperties())).get_charmap()
    return "".join(letter if ord(letter) in letters else "?" for letter in text)


def _levels_db(excerpt: Excerpt, top_hz: float) -> tuple[Doubles, float]:
    """A spectrogram (bins, frames) of about the picture's size, and the width of a bin in hertz."""
    samples = excerpt.samples
    shown_hz = min(top_hz, excerpt.rate_hz / 2)
    n_fft = int(np.clip(_SPECTROGRAM_ROWS * excerpt.rate_hz / shown_hz, 16, len(samples)))
    hop = max(1, len(samples) // _SPECTROGRAM_COLUMNS)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, n_fft // 2), n_fft)[::hop]
    bin_hz = excerpt.rate_hz / n_fft
    spectra = np.fft.rfft(frames * np.hanning(n_fft))[:, : int(top_hz / bin_hz) + 2]
    return 20 * np.log10(np.abs(spectra.T) + 1e-12), bin_hz


def _draw_spectrogram(axes: Axes, excerpt: Excerpt, bands: list[Band], features: FeatureSettings) -> None:
    """Grey, but in colour within the bands."""
    levels_db, bin_hz = _levels_db(excerpt, min(features.f_max_hz, features.rate_hz / 2))
    end_s = excerpt.start_s + len(excerpt.samples) / excerpt.rate_hz
    extent = (excerpt.start_s, end_s, -bin_hz / 2, (len(levels_db) - 0.5) * bin_hz)

    def draw_layer(layer_db: Doubles, colours: str, alpha: float) -> None:
        picture = axes.imshow(layer_db, colours, aspect="auto", alpha=alpha, origin="lower", extent=extent)
        # Each layer has its own scale, so that a faint call shows beside loud insects.
        floor_db, top_db = np.nanpercentile(layer_db, [40, 99.95])
        picture.set_clim(max(floor_db, top_db - _RANGE_DB), top_db)

    draw_layer(levels_db, "Greys", alpha=0.6)
    is_heard = np.zeros(len(levels_db), np.bool_)
    for low_hz, high_hz in bands:
        is_heard[round(low_hz / bin_hz) : round(high_hz / bin_hz) + 1] = True
    if is_heard.any():
        draw_layer(np.where(is_heard[:, None], levels_db, np.nan), _LEVEL_COLOURS, alpha=1)

    for edge_s in (excerpt.window_start_s, excerpt.window_start_s + features.window_s):
        axes.axvline(edge_s, color=_BAND_COLOUR, linestyle="--", linewidth=1.1)
    axes.set_xlim(excerpt.start_s, end_s)


def _draw_boxes(axes: Axes, boxes: Iterable[BoxToDraw], whole_height: Band) -> None:
    for start_s, end_s, low_hz, high_hz in boxes:
        if low_hz is None or high_hz is None:
            low_hz, high_hz = whole_height
        outline = Rectangle((start_s, low_hz), width=end_s - start_s, height=high_hz - low_hz)
        outline.set(fill=False, edgecolor=_BOX_COLOUR, linewidth=1.8)
        axes.add_patch(outline)


def _draw_cnn_input(axes: Axes, excerpt: Excerpt) -> None:
    image = excerpt.cnn_input
    all_channels = image.reshape(-1, image.shape[-1])
    axes.imshow(all_channels, _LEVEL_COLOURS, aspect="auto", origin="lower", interpolation="none")
    axes.set(xticks=[], yticks=[], xlabel=f"The dashed window\nprobability {excerpt.probability:.2f}")
    axes.set_title(f"CNN input, {describe_shape(image.shape, ' × ')}", loc="right", fontsize=11)


def _label_bands(axes: Axes, bands: list[Band]) -> None:
    """Beside the axes. Heights are shares of the axes' own."""
    bottom_hz, top_hz = axes.get_ylim()
    shown = sorted(set(bands), key=sum)[:_MAX_BAND_LABELS]
    band_heights = (np.mean(shown, axis=1) - bottom_hz) / (top_hz - bottom_hz)
    for (low_hz, high_hz), band_height, label_height in zip(
        shown, band_heights, _moved_apart(band_heights), strict=True
    ):
        axes.annotate(
            f"{low_hz:,.0f}–{high_hz:,.0f} Hz",
            xy=(1, min(band_height, 1)),
            xytext=(1.035, label_height),
            xycoords="axes fraction",
            color=_BAND_COLOUR,
            fontsize=9,
            va="center",
            arrowprops={"arrowstyle": "-", "color": _BAND_COLOUR, "linewidth": 0.8, "relpos": (0, 0.5)},
        )


def _moved_apart(heights: Doubles) -> Doubles:
    """Rising heights, moved so that they keep their spacing and stay within the axes."""
    # With the spacing taken out, it is enough that no label lies below the one before it.
    spacings = np.arange(len(heights)) * _LABEL_SPACING
    never_falling = np.maximum.accumulate(np.maximum(heights - spacings, 0.02))
    return np.asarray(np.minimum(never_falling, 0.98 - spacings[-1]) + spacings)
