"""Recognise audio that cannot be used as it is, and say how to convert it.

That is a format that cannot be decoded here, or a triggered AudioMoth recording, in which quiet stretches
are packed into marker blocks.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from numpy.typing import NDArray

_WITH_KALEIDOSCOPE = "convert it to WAV with Wildlife Acoustics' Kaleidoscope"
_WITH_FFMPEG = "convert it with: ffmpeg -i FILE NEW.flac"
_WITH_FLAC = "convert it to WAV with: flac --decode FILE"
_READABLE_FLAC_BITS = (8, 16, 24)

# A marker is 256 samples: the 32 bits of a count as -1 or 1, lowest first, and then zeros.
_MARKER_BYTES = 512
_LOW_BITS = re.compile(rb"(?:\x01\x00|\xff\xff){30}")
_LOW_BITS_BYTES = 60
_HIGH_BITS_AND_ZEROS = b"\xff\xff" * 2 + bytes(448)
_TRIGGERED_NAME = re.compile(r"\dT\.wav$", re.IGNORECASE)
_TRIGGER_IN_COMMENT = re.compile("[Tt]hreshold|[Tt]rigger")


class _UnsupportedFormat(NamedTuple):
    """A format that cannot be decoded, and the way to convert it."""

    name: str
    suffixes: tuple[str, ...]
    advice: str
    signature: bytes | None = None
    """A pattern for the file's first bytes."""


_FORMATS = (
    _UnsupportedFormat("W4V", (".w4v",), _WITH_KALEIDOSCOPE, rb"RIFF....WAVEfmt ....AW"),
    _UnsupportedFormat("WAC", (".wac",), _WITH_KALEIDOSCOPE, rb"WAac"),
    _UnsupportedFormat("SUD", (".sud",), "convert it to WAV with SoundTrap Host"),
    _UnsupportedFormat("WavPack", (".wv",), _WITH_FFMPEG, rb"wvpk"),
    _UnsupportedFormat("M4A", (".m4a", ".m4b"), _WITH_FFMPEG, rb"....ftypM4[AB]"),
    _UnsupportedFormat("Ogg FLAC", (), _WITH_FLAC, rb"OggS.{24}\x7fFLAC"),
    _UnsupportedFormat("Speex", (".spx",), _WITH_FFMPEG, rb"OggS.{24}Speex"),
    _UnsupportedFormat("AAC", (".aac",), _WITH_FFMPEG),
    _UnsupportedFormat("WMA", (".wma",), _WITH_FFMPEG),
    _UnsupportedFormat("AMR", (".amr", ".3ga"), _WITH_FFMPEG, rb"#!AMR"),
    _UnsupportedFormat("APE", (".ape",), _WITH_FFMPEG),
    _UnsupportedFormat("Matroska", (".mka", ".weba"), _WITH_FFMPEG),
    _UnsupportedFormat("MP2", (".mp2",), _WITH_FFMPEG),
    _UnsupportedFormat("CAF", (".caf",), _WITH_FFMPEG),
    _UnsupportedFormat("AU", (".au",), _WITH_FFMPEG),
)
# The first bytes of the formats that can be decoded, and the suffix that a search looks for.
_SUFFIXES_BY_SIGNATURE = {
    rb"(?:RIFF|RF64|BW64)....WAVE": ".wav",
    rb"fLaC": ".flac",
    rb"OggS": ".ogg",
    rb"ID3[\x02-\x04]|\xff[\xe3\xf3\xfb]": ".mp3",
    rb"FORM....AIF[FC]": ".aiff",
}
SIGNATURE_BYTES = 32


def conversion_advice(name: str, start: bytes) -> str | None:
    """What to do with a file of this name and these first bytes, if it is audio of another format.

    >>> conversion_advice("dawn.m4a", b"")
    'it is M4A audio, which cannot be read; convert it with: ffmpeg -i FILE NEW.flac'
    """
    suffix = PurePath(name).suffix.lower()
    for kind in _FORMATS:
        if suffix in kind.suffixes or (kind.signature and re.match(kind.signature, start, re.DOTALL)):
            return f"it is {kind.name} audio, which cannot be read; {kind.advice}"
    if (bits := _flac_bits(start)) and bits not in _READABLE_FLAC_BITS:
        return f"it is FLAC of {bits} bits, which cannot be read; {_WITH_FLAC}"
    return None


def _flac_bits(start: bytes) -> int | None:
    """The depth less one has five bits, across two bytes of the block that describes the stream."""
    if match := re.match(rb"fLaC[\x00\x80]\x00\x00\x22.{12}(..)", start, re.DOTALL):
        return (int.from_bytes(match[1], "big") >> 4 & 0b11111) + 1
    return None


def renaming_advice(start: bytes) -> str | None:
    """What to do with a file that is not named like a recording, if its first bytes are those of one."""
    for signature, suffix in _SUFFIXES_BY_SIGNATURE.items():
        if re.match(signature, start, re.DOTALL):
            return f"it holds audio, but is not named like a recording; rename it to end in {suffix}"
    return None


class TriggeredRecordingError(ValueError):
    """No part of the file can be trusted to have true times."""


def may_be_triggered(name: str, comment: str) -> bool:
    return bool(_TRIGGERED_NAME.search(name) or _TRIGGER_IN_COMMENT.search(comment))


def refuse_markers(blocks: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Pass the blocks on, or raise at a marker, as every time after it would be early."""
    content = b""
    for block in blocks:
        content = content[-_MARKER_BYTES:] + block.tobytes()
        if _has_marker(content):
            raise TriggeredRecordingError(
                "it is a triggered AudioMoth recording with its silences packed; "
                "expand it first, with the AudioMoth Configuration App"
            )
        yield block


def _has_marker(content: bytes) -> bool:
    place = content.find(_HIGH_BITS_AND_ZEROS, _LOW_BITS_BYTES)
    while place >= 0:
        if _LOW_BITS.match(content, place - _LOW_BITS_BYTES):
            return True
        place = content.find(_HIGH_BITS_AND_ZEROS, place + 1)
    return False
