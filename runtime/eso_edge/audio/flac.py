"""Decode FLAC, with the recorder's comments and the true length."""

import os
from functools import cached_property
from io import BufferedReader, RawIOBase
from typing import Any

from eso_edge.audio.compressed import CompressedDecoder, SequentialSoundFile
from eso_edge.audio.flac_packets import FlacPacket, FlacPackets
from eso_edge.audio.riff import MAX_CHUNKS, MAX_METADATA_BYTES
from eso_edge.audio.tags import read_vorbis_comments

FLAC_SIGNATURE = b"fLaC"

_BLOCK_HEADER_BYTES = 4
_IS_LAST_BLOCK = 0x80
_COMMENTS_BLOCK = 4
# The first block describes the stream, and is all that a decoder needs.
_STREAM_INFO_END = 42
_PACKET_FRAMES_AT = 10
_BUFFER_BYTES = 1 << 17


class FlacDecoder(CompressedDecoder):
    """Reads FLAC. Its packets carry their own numbers, so the times after damage are true."""

    def __init__(self, file: BufferedReader) -> None:
        super().__init__(file)
        self._audio_start = self._read_metadata()

    def true_frames(self) -> int | None:
        """Some Frontier Labs recorders state twice the length, and so does a file that was cut in half."""
        if self.frames is None or self._last_packet is None:
            return self.frames
        return min(self.frames, self._last_packet.stop)

    def _move_to(self, frame: int) -> bool:
        """Open the file anew at the frame's packet. The library's own seek can take hours near damage."""
        if self._last_packet is None:
            return super()._move_to(frame)
        packet = self._packets.at_or_after(frame)
        if packet is None or packet.start > frame:
            return False
        self._sound.close()
        self._sound = SequentialSoundFile(self._from_packet(packet))
        self._sound_start = packet.start
        unwanted = frame - packet.start
        return len(self._sound.read(unwanted, dtype=self._sample_type())) == unwanted

    def _from_packet(self, packet: FlacPacket) -> BufferedReader:
        head = bytearray(self._read_bytes(0, _STREAM_INFO_END))
        head[len(FLAC_SIGNATURE)] |= _IS_LAST_BLOCK
        return BufferedReader(_SplicedFile(bytes(head), self._file.fileno(), packet.place), _BUFFER_BYTES)

    def _next_readable_frame(self, failed_frame: int) -> int | None:
        packet = self._packets.at_or_after(failed_frame + self.rate_hz)
        if packet is None:
            return None
        return super()._next_readable_frame(max(failed_frame, packet.start))

    @cached_property
    def _packets(self) -> FlacPackets:
        usual_frames = int.from_bytes(self._read_bytes(_PACKET_FRAMES_AT, 2), "big")
        return FlacPackets(self._read_bytes, self._audio_start, self._size_bytes(), usual_frames)

    @cached_property
    def _last_packet(self) -> FlacPacket | None:
        return self._packets.last()

    def _read_metadata(self) -> int:
        """Add the comments to the tags, and give the place of the first packet."""
        place = len(FLAC_SIGNATURE)
        for _ in range(MAX_CHUNKS):
            header = self._read_bytes(place, _BLOCK_HEADER_BYTES)
            if len(header) < _BLOCK_HEADER_BYTES:
                break
            size = int.from_bytes(header[1:], "big")
            place += _BLOCK_HEADER_BYTES
            if header[0] & ~_IS_LAST_BLOCK == _COMMENTS_BLOCK:
                self.tags.update(read_vorbis_comments(self._read_bytes(place, min(size, MAX_METADATA_BYTES))))
            place += size
            if header[0] & _IS_LAST_BLOCK:
                break
        return place


class _SplicedFile(RawIOBase):
    """Reads like a file that holds `head`, and then an open file from some place on."""

    def __init__(self, head: bytes, descriptor: int, place: int) -> None:
        self._head = head
        self._descriptor = descriptor
        self._skipped_bytes = place - len(head)
        self._size_bytes = os.fstat(descriptor).st_size - self._skipped_bytes
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size_bytes}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = len(buffer)
        content = self._head[self._position : self._position + size]
        os.lseek(self._descriptor, self._position + len(content) + self._skipped_bytes, os.SEEK_SET)
        content += os.read(self._descriptor, size - len(content))
        self._position += len(content)
        buffer[: len(content)] = content
        return len(content)
