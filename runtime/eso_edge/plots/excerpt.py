"""Read one window of a recording, with the audio around it, as a detector sees it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge.audio.reader import AudioFile
from eso_edge.core.settings import Doubles, Floats
from eso_edge.core.stream import Result, Stream
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError

_CONTEXT_S = 3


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

    images: list[Floats] = []

    def score_and_keep(batch: Floats) -> Floats:
        images.extend(batch.copy())
        return detector.network(batch)

    with AudioFile(path, channel) as audio:
        rate_hz = audio.rate_hz
        blocks = [block.copy() for block in audio.blocks(rate_hz, start_s * rate_hz, stop_s * rate_hz)]
        stream = Stream(manifest.features, manifest.rules, score_and_keep, rate_hz, audio.bits)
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
        cnn_input=images[index],
        probability=float(probabilities[index]),
    )


def _surest_window(probabilities: Floats, window_s: int) -> int:
    """Many windows score 1, so of equals it is the one with the surest neighbours."""
    if len(probabilities) == 0:
        return 0
    sums_around = np.convolve(probabilities, np.ones(2 * window_s + 1))[window_s:-window_s]
    is_best = probabilities.round(3) == probabilities.round(3).max()
    return int(np.argmax(np.where(is_best, sums_around, -1)))
