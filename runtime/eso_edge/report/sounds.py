"""Examples that a report's reader can see and play, such as a model's worst misses and false alarms."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.audio.reader import AudioFile
from eso_edge.audio.riff import wav_header
from eso_edge.core.intake import mix_to_mono
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.report.figures import BLUE, GREEN, data_uri, new_plot

EXAMPLES_SHOWN = 6
"""Of each kind. More would make the page too large to send."""

_CONTEXT_S = 1
_LONGEST_SOUND_S = 6
# Browsers play nothing faster, and people hear nothing higher. Faster audio is played slowed.
_HIGHEST_PLAYED_RATE_HZ = 96_000
_SLOWED_BY = 10
_PEAK_SAMPLE = 30_000
_PICTURE_INCHES = 2.0
_PICTURE_ROWS = 128
_PICTURE_COLUMNS = 400


@dataclass(frozen=True, kw_only=True)
class Example:
    """A call or a bout in a recording, with the highest probability that a model gave it."""

    audio: Path
    channel: int | None
    name: str
    """What the reader knows the recording as."""
    start_s: float
    end_s: float
    probability: float
    other_labels: Sequence[str] = ()
    """What else was annotated at that time."""


@dataclass(frozen=True, kw_only=True)
class PlayableExample:
    """An example with its spectrogram and its sound as data URIs, for the macro `examples`."""

    example: Example
    picture: str
    sound: str
    slowed_by: int


@dataclass(frozen=True, kw_only=True)
class _Sound:
    """The audio around an example, in mono."""

    samples: Floats
    rate_hz: int
    start_s: float


def playable(examples: Sequence[Example], bands_hz: Sequence[tuple[float, float]]) -> list[PlayableExample]:
    """The first few of the examples. `bands_hz` are the frequencies that the model listens to."""
    shown = []
    for example in examples[:EXAMPLES_SHOWN]:
        sound = _read_sound(example)
        if sound is None:
            continue
        slowed_by = _SLOWED_BY if sound.rate_hz > _HIGHEST_PLAYED_RATE_HZ else 1
        one = PlayableExample(
            example=example,
            picture=data_uri(_spectrogram(sound, example, bands_hz)),
            sound=_wav_uri(sound.samples, sound.rate_hz // slowed_by),
            slowed_by=slowed_by,
        )
        shown.append(one)
    return shown


def _read_sound(example: Example) -> _Sound | None:
    """As much as can be decoded. Whoever scored the recording has reported any damage."""
    start_s = max(0, example.start_s - _CONTEXT_S)
    stop_s = min(example.end_s + _CONTEXT_S, start_s + _LONGEST_SOUND_S)
    parts = []
    with suppress(EsoEdgeError), AudioFile(example.audio, example.channel) as file:
        rate_hz = file.rate_hz
        for block in file.blocks(rate_hz, int(start_s * rate_hz), int(stop_s * rate_hz)):
            mono = np.empty(len(block), np.float32)
            mix_to_mono(block, mono)
            parts.append(mono)
    if sum(map(len, parts)) < _PICTURE_ROWS:
        return None
    samples = np.nan_to_num(np.concatenate(parts), posinf=0, neginf=0)
    return _Sound(samples=samples - samples.mean(), rate_hz=rate_hz, start_s=start_s)


def _wav_uri(samples: Floats, rate_hz: int) -> str:
    """A WAV file for the `src` of an `<audio>`, made loud enough to hear."""
    peak = float(np.abs(samples).max(initial=1e-9))
    content = np.rint(samples * (_PEAK_SAMPLE / peak)).astype("<i2").tobytes()
    header = wav_header(rate_hz, 1, 2, len(content))
    return f"data:audio/wav;base64,{b64encode(header + content).decode()}"


def _spectrogram(sound: _Sound, example: Example, bands_hz: Sequence[tuple[float, float]]) -> Figure:
    """A bar marks the example, and dotted lines are the edges of the model's bands."""
    top_hz = min(1.5 * max(high_hz for _, high_hz in bands_hz), sound.rate_hz / 2)
    n_fft = int(min(_PICTURE_ROWS * sound.rate_hz / top_hz, len(sound.samples)))
    frames = sliding_window_view(np.pad(sound.samples, n_fft // 2, "reflect"), n_fft)
    frames = frames[:: max(1, len(frames) // _PICTURE_COLUMNS)]
    spectra = np.fft.rfft(frames * np.hanning(n_fft))[:, : round(top_hz * n_fft / sound.rate_hz) + 1]
    level_db = 20 * np.log10(np.abs(spectra.T) + 1e-12)
    # Each row is shown against its own level, so that a faint call shows beside wind.
    level_db -= np.median(level_db, axis=1, keepdims=True)

    figure, axes = new_plot(_PICTURE_INCHES, grid=False)
    end_s = sound.start_s + len(sound.samples) / sound.rate_hz
    extent = (sound.start_s, end_s, 0, top_hz / 1000)
    loudest_db = max(15, float(np.percentile(level_db, 99.8)))
    axes.imshow(level_db, "magma_r", aspect="auto", origin="lower", extent=extent, vmin=3, vmax=loudest_db)
    for edge_hz in np.ravel(bands_hz):
        axes.axhline(edge_hz / 1000, color=BLUE, linestyle=":", linewidth=1)
    axes.axvspan(example.start_s, example.end_s, ymin=0.95, color=GREEN, linewidth=0)
    axes.set(xlim=extent[:2], ylim=extent[2:], ylabel="kHz")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params("x", nbins=5, integer=True)
    return figure
