"""The names and lengths of a data folder's clips."""

import re

from eso_edge.audio.riff import read_wave

CLIP_NAME = re.compile(r"\d{6}/\d{9}_[\w.-]+\.wav", re.ASCII)
"""Clips are numbered, a thousand to a folder, so that their order owes nothing to the clock."""


def clip_length(folder: str, name: str | None) -> tuple[float, int] | None:
    """A clip's seconds and sample rate. None if it is gone, or if the name is not one of ours."""
    if not (name and CLIP_NAME.fullmatch(name)):
        return None
    try:
        with open(f"{folder}/{name}", "rb") as file:  # noqa: PTH123 (Path is slow by the million)
            wave = read_wave(file)
    except (OSError, ValueError):
        return None
    if wave is None or not wave.rate_hz:
        return None
    return wave.declared_bytes / wave.frame_bytes / wave.rate_hz, wave.rate_hz
