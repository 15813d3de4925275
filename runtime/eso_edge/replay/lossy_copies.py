"""Find the MP3 and Ogg files that were made from another file of the archive, such as `a.mp3` beside `a.wav`.

A lossy encoder changes every sample, so no checksum shows such a copy. A file is taken for one if its path
differs from the other's only in the format, it is as long, and it has the same waveform.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.identity import is_lossy
from eso_edge.audio.reader import AudioFile
from eso_edge.errors import EsoEdgeError

# As in `mp3/north` and `north_wav`.
_FORMAT_IN_FOLDER = re.compile(r"[\W_](?:wav|flac|mp3|ogg|opus)s?(?![a-z0-9])")

# An encoder pads both ends.
_MAX_LENGTH_DIFFERENCE_S = 0.5
_EXCERPT_S = 4
_EXCERPT_PLACES = (0.1, 0.5, 0.9)
# Even a low bitrate keeps the waveform up to here.
_HIGHEST_COMPARED_HZ = 3000
_MIN_LIKENESS = 0.5
_BLOCK_FRAMES = 1 << 16


def find_lossy_copies(names: Sequence[str]) -> dict[str, str]:
    """For each lossy copy among these files, the name of the lossless file that it was made from."""
    lossy_names = [name for name in names if is_lossy(name)]
    if len(lossy_names) in (0, len(names)):
        return {}
    lossless_namesakes = defaultdict(list)
    for name in names:
        if not is_lossy(name):
            lossless_namesakes[_without_format(name)].append(name)
    return {
        name: original
        for name in lossy_names
        for original in lossless_namesakes.get(_without_format(name), ())
        if _have_same_waveform(name, original)
    }


def _without_format(name: str) -> tuple[str, str]:
    """The folder and the stem, which are the same for `wav/north/a.wav` and `mp3/north/a.mp3`."""
    folder, file_name = os.path.split(os.path.abspath(name).lower())  # noqa: PTH100 (no Path is made)
    stem, _, _suffix = file_name.rpartition(".")
    return _FORMAT_IN_FOLDER.sub("", folder), stem


def _have_same_waveform(name: str, other_name: str) -> bool:
    """False if either cannot be read. That file is then reported when it is scored."""
    # A pipe can be read only once, so it is not opened.
    if not all(map(os.path.isfile, (name, other_name))):
        return False
    try:
        with AudioFile(name) as audio, AudioFile(other_name) as other:
            shorter_s, longer_s = sorted((each.true_frames() or 0) / each.rate_hz for each in (audio, other))
            excerpt_s = min(_EXCERPT_S, int(shorter_s))
            if not excerpt_s or longer_s - shorter_s > _MAX_LENGTH_DIFFERENCE_S:
                return False
            starts_s = [int(place * (shorter_s - excerpt_s)) for place in _EXCERPT_PLACES]
            return all(
                _likeness(_spectrum(audio, start_s, excerpt_s), _spectrum(other, start_s, excerpt_s))
                >= _MIN_LIKENESS
                for start_s in starts_s
            )
    except EsoEdgeError:
        return False


def _spectrum(audio: AudioFile, start_s: int, duration_s: int) -> NDArray[np.complex128]:
    """Of the mean of the channels. Its bins have the same frequencies whatever the sample rate."""
    start = start_s * audio.rate_hz
    frames = duration_s * audio.rate_hz
    blocks = [block.mean(axis=1) for block in audio.blocks(_BLOCK_FRAMES, start, start + frames)]
    samples = np.concatenate([np.empty(0), *blocks])
    samples = np.pad(samples, (0, frames - len(samples)))
    # Without the taper, the cut ends of any two rumbles would look alike at all frequencies.
    return np.fft.rfft(samples * np.hanning(frames))[: _HIGHEST_COMPARED_HZ * duration_s]


def _likeness(spectrum: NDArray[np.complex128], other: NDArray[np.complex128]) -> float:
    """The highest correlation at any delay: 1 for the same waveform, and near 0 for another.

    Every frequency has the same weight, so two recorders that heard one loud call differ by their noise.
    """
    bins = min(len(spectrum), len(other))
    products = spectrum[:bins] * other[:bins].conj()
    phases = np.divide(products, np.abs(products), out=np.zeros_like(products), where=products != 0)
    # The padding finds the delays that lie between two samples.
    return float(np.abs(np.fft.ifft(phases, 4 * bins)).max() * 4)
