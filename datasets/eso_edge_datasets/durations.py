"""The length of a recording, for the few boxes that depend on it."""

from pathlib import Path

from eso_edge.audio.reader import AudioFile
from eso_edge.errors import EsoEdgeError

_BLOCK_FRAMES = 1 << 16


def duration_s(audio: Path) -> float | None:
    """None if the recording cannot be read. Whoever reads its samples next reports why."""
    try:
        with AudioFile(audio) as file:
            frames = file.frames
            if frames is None:
                frames = sum(len(block) for block in file.blocks(_BLOCK_FRAMES))
            return frames / file.rate_hz
    except EsoEdgeError:
        return None
