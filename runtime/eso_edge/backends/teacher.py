"""A large pretrained model that gives embeddings of audio, for `train` and for a second opinion."""

import math
import zlib
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile
from eso_edge.backends import birdnet
from eso_edge.core.second_opinion import HeldAudio
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError

MAX_TEACHER_BYTES = 512 << 20
_BLOCK_S = 4
# More than any resampling filter reaches past a window.
_FILTER_MARGIN_S = 0.25


class LoadedTeacher:
    """The user's file of BirdNET 2.4, loaded. Raises `EsoEdgeError` for any other. Use it from one thread."""

    name = birdnet.NAME
    rate_hz = birdnet.RATE_HZ
    window_s = birdnet.WINDOW_S
    embedding_size = birdnet.EMBEDDING_SIZE

    def __init__(self, path: str | PathLike[str], threads: int = 1) -> None:
        self.path = Path(path)
        wanted = f"the teacher must be {self.name}'s {birdnet.WANTED_FILE}"
        if not self.path.is_file():
            raise EsoEdgeError(
                f"{path}: {'is not a file' if self.path.exists() else 'no such file'}; {wanted}"
            )
        if self.path.stat().st_size > MAX_TEACHER_BYTES:
            raise EsoEdgeError(f"{path}: is larger than the limit of {MAX_TEACHER_BYTES >> 20} MiB; {wanted}")
        model = self.path.read_bytes()
        self.checksum = f"{zlib.crc32(model):08x}"
        try:
            self._embedder = birdnet.load_embedder(model, threads)
        except ValueError as error:
            raise EsoEdgeError(f"{path}: cannot be used ({error}); {wanted}") from error

    def embed(self, audio: HeldAudio, start_s: float) -> Floats:
        """The embedding of the window that starts at this time."""
        return self._embedder(audio.window(start_s, self.window_s, self.rate_hz))

    def embed_file(
        self, path: str | PathLike[str], starts_s: Sequence[float], channel: int | None = None
    ) -> Floats:
        """As `embed_samples`, but reads only from the first window to the last."""
        with AudioFile(Path(path), channel) as file:
            rate_hz = file.rate_hz
            first = max(0, math.floor(min(starts_s, default=0) - _FILTER_MARGIN_S)) * rate_hz
            stop = math.ceil(max(starts_s, default=0) + self.window_s + _FILTER_MARGIN_S) * rate_hz
            blocks = file.blocks(_BLOCK_S * rate_hz, first, max(first, stop))
            return self._embed_blocks(blocks, HeldAudio(rate_hz, first), starts_s)

    def embed_samples(self, samples: NDArray[Any], rate_hz: int, starts_s: Sequence[float]) -> Floats:
        """The embeddings (windows, values) of the windows that start at these times, in any order.

        There is silence beyond the ends of the audio.
        """
        block_frames = _BLOCK_S * rate_hz
        blocks = (samples[first : first + block_frames] for first in range(0, len(samples), block_frames))
        return self._embed_blocks(blocks, HeldAudio(rate_hz), starts_s)

    def _embed_blocks(
        self, blocks: Iterable[NDArray[Any]], audio: HeldAudio, starts_s: Sequence[float]
    ) -> Floats:
        embeddings = np.empty((len(starts_s), self.embedding_size), np.float32)
        remaining_blocks = iter(blocks)
        for index in np.argsort(starts_s).tolist():
            start_s = starts_s[index]
            while audio.end_s < start_s + self.window_s + _FILTER_MARGIN_S:
                audio.forget_before(start_s - _FILTER_MARGIN_S)
                if (block := next(remaining_blocks, None)) is None:
                    break
                audio.append(block)
            embeddings[index] = self.embed(audio, start_s)
        return embeddings
