"""Write the header of a plain WAV file of integer samples."""

import struct

WAV_HEADER_BYTES = 44

_INTEGER_FORMAT = 1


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
