"""Find the packets of a FLAC by their headers, without decoding them.

The standard calls them frames; here a frame is one sample of each channel. A packet's header has two
bytes of sync code, two of format, and its number, which is coded as UTF-8 codes a character.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from eso_edge.audio.decoder import ReadBytes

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
