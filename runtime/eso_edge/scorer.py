"""Score a recording, or a piece of one, with several detectors from one decoding."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.bundle.manifest import Manifest
from eso_edge.core.settings import Floats
from eso_edge.core.stream import Result
from eso_edge.detector import Detector, unheard_bands_notice
from eso_edge.formats.rows import scored_channel

# Read around a piece, so that filters and decoders have settled where it starts and ends.
_LEAD_S = 1


@dataclass(frozen=True)
class Scores:
    rate_hz: int
    frames: int
    """How far into the recording the decoding got."""
    probabilities: list[Floats]
    """For each detector, one for each second at which a window starts. NaN where damage left none."""
    dead_s: int | None
    """Unknown for scores that were read from a table."""
    notices: list[str]
    damage: str = ""
    """Why decoding stopped early, if it did."""
    channel: int | None = None
    """The channel that results name, if the scores are from `score_file`."""


class Scorer:
    """Keeps its buffers from one recording to the next. Use it from one thread."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self._manifests = [detector.manifest for detector in detectors]
        self._longest_s = max(manifest.features.window_s for manifest in self._manifests)
        self._streams = lru_cache(maxsize=1)(
            lambda rate_hz, bits: [detector.stream(rate_hz, bits=bits) for detector in detectors]
        )

    def score(self, audio: AudioFile, first_s: int = 0, stop_s: int | None = None) -> Scores:
        """Score the windows that start from `first_s` up to `stop_s`, as in the whole recording."""
        streams = self._streams(audio.rate_hz, audio.bits)
        start_s = max(0, first_s - _LEAD_S)
        start, frames = start_s * audio.rate_hz, 0
        stop = None if stop_s is None else (stop_s + self._longest_s - 1 + _LEAD_S) * audio.rate_hz
        for stream in streams:
            stream.seek(start_s)
        parts = [array("f") for _ in streams]
        dead_seconds: set[float] = set()

        def keep(results: list[Result]) -> None:
            for part, result in zip(parts, results, strict=True):
                part.frombytes(result.probabilities.tobytes())
                dead_seconds.update(result.dead_seconds)

        damage = ""
        try:
            for block in audio.blocks(max(stream.block_frames for stream in streams), start, stop):
                frames += len(block)
                keep([stream.push(block) for stream in streams])
        except DamagedAudioError as error:
            damage = str(error)
        keep([stream.end() for stream in streams])
        wanted = slice(first_s - start_s, None if stop_s is None else stop_s - start_s)
        probabilities = [np.array(part[wanted], np.float32) for part in parts]
        dead_s = sum(first_s <= second < (stop_s or math.inf) for second in dead_seconds)
        return Scores(audio.rate_hz, frames and start + frames, probabilities, dead_s, [], damage)

    def score_file(self, path: str | Path, channel: int | None = None) -> Scores:
        """Score a whole recording in this process. Raises `EsoEdgeError` unless all of it decodes."""
        with AudioFile(path, channel) as audio:
            scores = self.score(audio)
        if scores.damage:
            raise DamagedAudioError(scores.damage)
        notices = audio.notices + scoring_notices(scores, self._manifests)
        return replace(scores, notices=notices, channel=scored_channel(channel, audio.channels))


def join_pieces(pieces: Sequence[Scores], piece_s: int) -> Scores:
    """The scores of a recording, from those of its consecutive pieces of `piece_s` seconds."""
    probabilities = []
    for parts in zip(*(piece.probabilities for piece in pieces), strict=True):
        length = max(
            (index * piece_s + len(part) for index, part in enumerate(parts) if len(part)), default=0
        )
        whole = np.full(length, np.nan, np.float32)
        for index, part in enumerate(parts):
            whole[index * piece_s : index * piece_s + len(part)] = part
        probabilities.append(whole)
    frames, dead_s = max(piece.frames for piece in pieces), sum(piece.dead_s or 0 for piece in pieces)
    damage = next((piece.damage for piece in pieces if piece.damage), "")
    return Scores(pieces[0].rate_hz, frames, probabilities, dead_s, [], damage)


def scoring_notices(scores: Scores, manifests: Sequence[Manifest]) -> list[str]:
    notices = [unheard_bands_notice(manifest, scores.rate_hz) for manifest in manifests]
    for manifest, probabilities in zip(manifests, scores.probabilities, strict=True):
        if not len(probabilities) and not scores.damage:
            window_s = manifest.features.window_s
            notices.append(f"it is shorter than one window of {window_s} s, so nothing is scored")
    if scores.dead_s:
        notices.append(
            f"{scores.dead_s} s are dead (silent, constant, NaN or infinite); windows there count as negative"
        )
    return [notice for notice in dict.fromkeys(notices) if notice]
