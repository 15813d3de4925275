"""Decode FLAC, with the recorder's comments and the true length.

The length comes from the headers of the file's packets, which are found without decoding them.
The standard calls them frames; here a frame is one sample of each channel. A packet's header has two
bytes of sync code, two of format, and its number, which is coded as UTF-8 codes a character.
"""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from io import BufferedReader, RawIOBase
from typing import Any, NamedTuple

from eso_edge.audio.compressed.libsndfile import CompressedDecoder, SequentialSoundFile
from eso_edge.audio.decoder import ReadBytes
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

_SYNC_CODE = re.compile(rb"\xff[\xf8\xf9]")
_NUMBER_COUNTS_FRAMES = 0x01
_MAX_HEADER_BYTES = 16
_READ_BYTES = 1 << 15
# How far back from the end a search for the last packet starts.
_TAIL_BYTES = 1 << 15


class FlacPacket(NamedTuple):
    """A packet's place in the file, and the frames that it holds."""

    place: int
    start: int
    stop: int


class FlacPackets:
    """The packets between `start` and `stop` in a file."""

    def __init__(self, read: ReadBytes, start: int, stop: int, usual_frames: int) -> None:
        self._read = read
        self._start = start
        self._stop = stop
        self._usual_frames = usual_frames
        self._first_header = read(start, _MAX_HEADER_BYTES)

    def last(self) -> FlacPacket | None:
        tail_bytes = _TAIL_BYTES
        while True:
            place = max(self._start, self._stop - tail_bytes)
            last = max(self._from(place), key=lambda packet: packet.stop, default=None)
            if last or place == self._start:
                return last
            tail_bytes *= 2

    def at_or_after(self, frame: int) -> FlacPacket | None:
        """The packet that holds this frame or, if that is lost, the next one."""
        before = self._start
        after = self._stop
        while after - before > _READ_BYTES:
            middle = (before + after) // 2
            packet = next(self._from(middle), None)
            if packet is not None and packet.start <= frame:
                before = middle
            else:
                after = middle
        return next((packet for packet in self._from(before) if packet.stop > frame), None)

    def _from(self, place: int) -> Iterator[FlacPacket]:
        """Compressed audio can look like a header, so a packet counts only if it adjoins another."""
        latest = None
        candidates_by_stop: dict[int, FlacPacket] = {}
        for packet in self._candidates(place):
            if before := candidates_by_stop.get(packet.start):
                if before != latest:
                    yield before
                yield packet
                latest = packet
                candidates_by_stop.clear()
            candidates_by_stop[packet.stop] = packet

    def _candidates(self, start: int) -> Iterator[FlacPacket]:
        for place in range(start, self._stop, _READ_BYTES):
            content = self._read(place, _READ_BYTES + _MAX_HEADER_BYTES)
            if b"\xff" not in content:  # This passes over zeros far faster than the pattern.
                continue
            for sync in _SYNC_CODE.finditer(content, 0, _READ_BYTES + 1):
                if packet := self._parse(
                    content[sync.start() : sync.start() + _MAX_HEADER_BYTES], place + sync.start()
                ):
                    yield packet

    def _parse(self, header: bytes, place: int) -> FlacPacket | None:
        if len(header) < 6 or _format_codes(header) != _format_codes(self._first_header):
            return None
        number, number_bytes = _coded_number(header[4:])
        start = number if header[1] & _NUMBER_COUNTS_FRAMES else number * self._usual_frames
        return FlacPacket(
            place, start, stop=start + _packet_frames(header[2] >> 4, header[4 + number_bytes :])
        )


def _format_codes(header: bytes) -> list[int]:
    """The codes of the rate and of the depth, which all packets of a file share."""
    return [byte & 0x0F for byte in header[2:4]]


def _coded_number(content: bytes) -> tuple[int, int]:
    """The number and its size in bytes. The leading ones of the first byte give the size."""
    leading_ones = 8 - (content[0] ^ 0xFF).bit_length()
    number = content[0] & (0x7F >> leading_ones)
    for byte in content[1:leading_ones]:
        number = number << 6 | byte & 0x3F
    return number, max(1, leading_ones)


def _packet_frames(code: int, after_number: bytes) -> int:
    if code == 0:
        return 0
    if code == 1:
        return 192
    if code <= 5:
        return 144 << code
    if code <= 7:
        return int.from_bytes(after_number[: code - 5], "big") + 1
    return 1 << code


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
