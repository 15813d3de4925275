"""A WAV file's header: find the samples and metadata whatever a power cut did to it, or write a new one."""

import os
import re
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

from eso_edge.audio.tags import TAG_CHUNKS, read_wav_tags

MAX_CHUNKS = 1000
MAX_METADATA_BYTES = 1 << 20

_CHUNK_HEADER_BYTES = 8
_EXTENSIBLE_FORMAT = 0xFFFE
# A chunk's size has 32 bits, so it wraps around at this value.
_SIZE_LIMIT = 1 << 32
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_METADATA_NAME = re.compile(rb"LIST|guan|wamd|id3 |ID3.|iXML|bext|cue |TAG.", re.DOTALL)
# Fewer bytes than this after the declared samples are padding, not audio.
_STRAY_BYTES = 1024
_SEARCHED_TAIL_BYTES = 4096

WAV_HEADER_BYTES = 44

_INTEGER_FORMAT = 1


@dataclass
class Wave:
    """What a WAV file's header says."""

    format_code: int = 0
    channels: int = 0
    rate_hz: int = 0
    frame_bytes: int = 0
    bits: int = 0
    data_start: int = 0
    declared_bytes: int = 0
    data_bytes: int | None = None
    """What is really there. Unknown for a pipe."""
    tags: dict[str, str] = field(default_factory=dict)
    """See `eso_edge.audio.tags`."""


def read_wave(file: BinaryIO) -> Wave | None:
    """Leave `file` at the first sample. None if it is no WAV; `ValueError` if it is past repair."""
    head = file.read(12)
    container = head[:4]
    if container not in (b"RIFF", b"RF64", b"BW64") or head[8:] != b"WAVE":
        return None

    wave = Wave(data_start=len(head))
    for _ in range(MAX_CHUNKS):
        name, size = _read_chunk_header(file)
        wave.data_start += _CHUNK_HEADER_BYTES
        if name == b"data" or not name:
            break
        _read_chunk(file, name, size, wave)
        wave.data_start += _padded(size)
    if name != b"data" or not wave.channels or not wave.frame_bytes:
        raise ValueError("its WAV header is cut short or damaged")

    size_is_in_ds64_chunk = container != b"RIFF" and size == _SIZE_LIMIT - 1
    if not size_is_in_ds64_chunk:
        wave.declared_bytes = size
    if file.seekable():
        wave.data_bytes = _true_data_bytes(file, wave.data_start, wave.declared_bytes)
        _read_chunks_after_samples(file, wave.data_start + wave.data_bytes, wave)
        file.seek(wave.data_start)
    return wave


def starts_a_chunk(content: bytes, bytes_left: int = MAX_METADATA_BYTES) -> bool:
    """Whether these bytes are metadata rather than more samples."""
    if _METADATA_NAME.match(content):
        return True
    if len(content) < _CHUNK_HEADER_BYTES or not _CHUNK_NAME.match(content):
        return False
    return int.from_bytes(content[4:8], "little") <= bytes_left


def _padded(size: int) -> int:
    """A chunk of odd size is followed by one byte of padding."""
    return size + size % 2


def _read_chunk_header(file: BinaryIO) -> tuple[bytes, int]:
    """A chunk's name and size. The name is empty at the end of the file."""
    header = file.read(_CHUNK_HEADER_BYTES)
    if len(header) < _CHUNK_HEADER_BYTES:
        return b"", 0
    return header[:4], int.from_bytes(header[4:], "little")


def _read_chunk(file: BinaryIO, name: bytes, size: int, wave: Wave) -> None:
    content = file.read(min(size, MAX_METADATA_BYTES))
    _skip(file, _padded(size) - len(content))
    if name == b"fmt ":
        _read_format(content, wave)
    elif name == b"ds64":
        wave.declared_bytes = int.from_bytes(content[8:16], "little")
    else:
        wave.tags.update(read_wav_tags(name, content))


def _skip(file: BinaryIO, size: int) -> None:
    if file.seekable():
        file.seek(size, os.SEEK_CUR)
        return
    while size and (skipped := file.read(min(size, MAX_METADATA_BYTES))):
        size -= len(skipped)


def _read_format(content: bytes, wave: Wave) -> None:
    if len(content) < 16:
        return
    layout = struct.unpack_from("<HHI4xHH", content)
    wave.format_code, wave.channels, wave.rate_hz, wave.frame_bytes, wave.bits = layout
    if wave.format_code == _EXTENSIBLE_FORMAT and len(content) >= 26:
        valid_bits, wave.format_code = struct.unpack_from("<H4xH", content, 18)
        wave.bits = valid_bits or wave.bits


def _true_data_bytes(file: BinaryIO, start: int, declared: int) -> int:
    """The declared size if what follows it is no audio, and otherwise all that is there."""
    available = file.seek(0, os.SEEK_END) - start
    if declared <= available:
        # Of the sizes that wrap around to the declared one, the largest that fits is meant.
        size = declared + (available - declared) // _SIZE_LIMIT * _SIZE_LIMIT
        bytes_left = available - size
        if size and not bytes_left:
            return size
        file.seek(start + size)
        following = file.read(_CHUNK_HEADER_BYTES + 1)
        if starts_a_chunk(following, bytes_left) or starts_a_chunk(following[size % 2 :], bytes_left):
            return size
        if size and bytes_left < _STRAY_BYTES:
            return size
    file.seek(start + max(0, available - _SEARCHED_TAIL_BYTES))
    return available - _closing_metadata_bytes(file.read())


def _closing_metadata_bytes(tail: bytes) -> int:
    """The size of the unbroken row of metadata chunks that ends where `tail` ends."""
    boundaries = {len(tail)}
    for match in reversed(list(_METADATA_NAME.finditer(tail))):
        size = int.from_bytes(tail[match.end() : match.end() + 4], "little")
        end = match.start() + _CHUNK_HEADER_BYTES + size
        if end in boundaries or end + 1 in boundaries:
            boundaries.add(match.start())
    return len(tail) - min(boundaries)


def _read_chunks_after_samples(file: BinaryIO, data_end: int, wave: Wave) -> None:
    file.seek(data_end)
    next_byte = file.read(1)
    if not next_byte:
        return
    if next_byte != b"\0":  # Not every writer pads an odd size.
        file.seek(data_end)
    for _ in range(MAX_CHUNKS):
        name, size = _read_chunk_header(file)
        if not _CHUNK_NAME.match(name):
            return
        if name in TAG_CHUNKS:
            _read_chunk(file, name, size, wave)
        else:
            _skip(file, _padded(size))


def wav_header(rate_hz: int, channels: int, sample_bytes: int, data_bytes: int) -> bytes:
    """The `WAV_HEADER_BYTES` that come before `data_bytes` of little-endian samples."""
    frame_bytes = channels * sample_bytes
    bytes_per_second = rate_hz * frame_bytes
    bits = 8 * sample_bytes
    layout = struct.pack("<HHIIHH", _INTEGER_FORMAT, channels, rate_hz, bytes_per_second, frame_bytes, bits)
    chunks = b"WAVE" + _chunk_header(b"fmt ", len(layout)) + layout + _chunk_header(b"data", data_bytes)
    return _chunk_header(b"RIFF", len(chunks) + data_bytes) + chunks


def _chunk_header(name: bytes, size_bytes: int) -> bytes:
    return name + struct.pack("<I", size_bytes)
