"""Read the samples of an uncompressed WAV file or stream."""

from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.decoder import Decoder, limited
from eso_edge.audio.riff import Wave, starts_a_chunk

_INTEGER_FORMAT = 1
_FLOAT_FORMAT = 3
# By format code and bytes per sample.
_SAMPLE_TYPES = {
    (_INTEGER_FORMAT, 1): "u1",
    (_INTEGER_FORMAT, 2): "<i2",
    (_INTEGER_FORMAT, 3): "<i4",
    (_INTEGER_FORMAT, 4): "<i4",
    (_FLOAT_FORMAT, 4): "<f4",
    (_FLOAT_FORMAT, 8): "<f8",
}
# A byte of padding, and a chunk's name and size.
_BYTES_TO_TELL_A_CHUNK = 9


def is_pcm(wave: Wave) -> bool:
    return (wave.format_code, wave.frame_bytes / wave.channels) in _SAMPLE_TYPES


def decode_pcm(
    content: bytes | memoryview, channels: int, sample_bytes: int, format_code: int = _INTEGER_FORMAT
) -> NDArray[Any]:
    """The whole frames of little-endian samples, as (frames, channels). 24 bits fill the top of an int32."""
    frame_bytes = channels * sample_bytes
    frames = len(content) // frame_bytes
    if sample_bytes == 3:
        # Each sample is read with the byte before it, which is then cleared.
        content = b"\0" + content
    samples: NDArray[Any] = np.ndarray(
        shape=(frames, channels),
        dtype=_SAMPLE_TYPES[format_code, sample_bytes],
        buffer=content,
        strides=(frame_bytes, sample_bytes),
    )
    if sample_bytes == 3:
        samples = samples & np.int32(-256)
    elif sample_bytes == 1:
        # WAV's 8-bit samples are unsigned.
        samples = (samples ^ np.uint8(128)).view(np.int8)
    return samples


class PcmDecoder(Decoder):
    """Reads uncompressed WAV, from a file or a pipe."""

    def __init__(self, file: BufferedReader, wave: Wave) -> None:
        self._file = file
        self._wave = wave
        self._sample_bytes = wave.frame_bytes // wave.channels
        self.rate_hz = wave.rate_hz
        self.channels = wave.channels
        self.tags = wave.tags
        self.bits = None
        if wave.format_code == _INTEGER_FORMAT:
            self.bits = min(wave.bits or 32, 8 * self._sample_bytes)
        self.frames = None
        if wave.data_bytes is not None:
            self.frames = wave.data_bytes // wave.frame_bytes

    def blocks(self, block_frames: int, start: int, stop: int | None) -> Iterator[NDArray[Any]]:
        if self.frames is None:
            return self._pipe_blocks(block_frames)
        return self._file_blocks(block_frames, start, limited(self.frames, stop))

    def close(self) -> None:
        self._file.close()

    def _file_blocks(self, block_frames: int, start: int, stop: int) -> Iterator[NDArray[Any]]:
        frame_bytes = self._wave.frame_bytes
        self._file.seek(self._wave.data_start + start * frame_bytes)
        bytes_left = max(0, stop - start) * frame_bytes
        buffer = np.empty(min(block_frames * frame_bytes, bytes_left), np.uint8).data
        while bytes_left and (size := self._file.readinto(buffer[:bytes_left])) >= frame_bytes:
            bytes_left -= size
            yield self._decode(buffer[:size])

    def _pipe_blocks(self, block_frames: int) -> Iterator[NDArray[Any]]:
        """Yield audio as soon as it arrives. The blocks are not overwritten."""
        frame_bytes = self._wave.frame_bytes
        part_of_a_frame = b""
        for content in self._pipe_contents(block_frames * frame_bytes):
            content = part_of_a_frame + content
            whole_bytes = len(content) - len(content) % frame_bytes
            part_of_a_frame = content[whole_bytes:]
            if whole_bytes:
                yield self._decode(content)

    def _pipe_contents(self, block_bytes: int) -> Iterator[bytes]:
        bytes_left = self._wave.declared_bytes
        while bytes_left and (content := self._file.read1(min(block_bytes, bytes_left))):
            bytes_left -= len(content)
            yield content
        # What writes to a pipe cannot know the size, so samples may go on past it.
        following = self._file.read(_BYTES_TO_TELL_A_CHUNK)
        padding_bytes = self._wave.declared_bytes % 2
        if len(following) < _BYTES_TO_TELL_A_CHUNK or starts_a_chunk(following[padding_bytes:]):
            return
        yield following
        while content := self._file.read1(block_bytes):
            yield content

    def _decode(self, content: bytes | memoryview) -> NDArray[Any]:
        return decode_pcm(content, self.channels, self._sample_bytes, self._wave.format_code)
