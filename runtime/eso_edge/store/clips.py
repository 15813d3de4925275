"""The names and lengths of a data folder's clips."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from eso_edge.audio.riff import read_wave
from eso_edge.files.atomic import PARTIAL_SUFFIX

BACKGROUND_FOLDER = "background"
"""Beside the clips folder, and with the same kind of names: recordings that were made on a schedule."""

CLIP_NAME = re.compile(r"\d{6}/\d{9}_[\w.-]+\.(?:flac|wav)", re.ASCII)
"""Clips are numbered, a thousand to a folder, so that their order owes nothing to the clock."""

# A FLAC file starts with its STREAMINFO. Bytes 18 to 25 hold 20 bits of rate, 8 of layout and 36 of frames.
_FLAC_LENGTH_BYTES = slice(18, 26)


def partial_path(clip_path: Path) -> Path:
    """Where a clip's audio gathers, as a WAV, until the clip is complete."""
    return clip_path.with_name(f".{clip_path.name}{PARTIAL_SUFFIX}")


def is_being_written(folder: Path | str, name: str | None) -> bool:
    if not name or not CLIP_NAME.fullmatch(name):
        return False
    return partial_path(Path(folder, name)).exists()


def is_there(path: str) -> bool:
    """Most of a season's clips have been deleted, and this says so without the cost of an exception."""
    return "\0" not in path and os.access(path, os.F_OK)


def clip_length(folder: Path | str, name: str | None) -> tuple[float, int] | None:
    """A clip's seconds and sample rate. None if it is gone, or if the name is not one of ours."""
    if not name or not CLIP_NAME.fullmatch(name):
        return None
    try:
        with open(f"{folder}/{name}", "rb") as file:  # noqa: PTH123 (Path is slow by the million)
            return read_flac_length(file) if name.endswith(".flac") else _read_wav_length(file)
    except (OSError, ValueError):
        return None


def read_flac_length(file: BinaryIO) -> tuple[float, int] | None:
    """The seconds and sample rate in a FLAC's header. An export asks for millions, so no decoder is used."""
    header = file.read(_FLAC_LENGTH_BYTES.stop)
    if len(header) < _FLAC_LENGTH_BYTES.stop or not header.startswith(b"fLaC"):
        return None
    bits = int.from_bytes(header[_FLAC_LENGTH_BYTES], "big")
    rate_hz = bits >> 44
    frames = bits % 2**36
    if not rate_hz or not frames:
        return None
    return frames / rate_hz, rate_hz


def _read_wav_length(file: BinaryIO) -> tuple[float, int] | None:
    wave = read_wave(file)
    if wave is None or not wave.rate_hz:
        return None
    return wave.declared_bytes / wave.frame_bytes / wave.rate_hz, wave.rate_hz
