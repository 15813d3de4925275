"""Decode FLAC, with the recorder's comments and the true length."""

import re
import sys
from io import BufferedReader

from eso_edge.audio.compressed import CompressedDecoder
from eso_edge.audio.riff import MAX_CHUNKS, MAX_METADATA_BYTES
from eso_edge.audio.tags import read_vorbis_comments

FLAC_SIGNATURE = b"fLaC"

_BLOCK_HEADER_BYTES = 4
_IS_LAST_BLOCK = 0x80
_COMMENTS_BLOCK = 4
_PACKET_FRAMES_AT = 10
_SEARCHED_TAIL_BYTES = 1 << 16


class FlacDecoder(CompressedDecoder):
    """Reads FLAC. Its packets carry their own numbers, so the times after damage are true."""

    def __init__(self, file: BufferedReader) -> None:
        super().__init__(file)
        self.tags.update(self._read_comments())

    def true_frames(self) -> int | None:
        """Some Frontier Labs recorders state twice the length, and so does a file that was cut in half."""
        if not self.frames or self._ends_with_packet_of(self.frames - 1):
            return self.frames
        readable = 0
        unreadable = self.frames + 1
        while unreadable - readable > 1:
            middle = (readable + unreadable) // 2
            if self._can_read(middle - 1):
                readable = middle
            else:
                unreadable = middle
        return readable

    def _ends_with_packet_of(self, frame: int) -> bool:
        """A quick look for the header of the packet that holds this frame, which spares decoding."""
        packet_frames = int.from_bytes(self._read_bytes(_PACKET_FRAMES_AT, 2), "big")
        number = frame // max(1, packet_frames)
        if number > sys.maxunicode:
            return False
        # A header is two bytes of sync code, two of format, and the number, coded as UTF-8 codes characters.
        coded_number = chr(number).encode("utf-8", "surrogatepass")
        tail = self._read_bytes(max(0, self._size_bytes() - _SEARCHED_TAIL_BYTES), _SEARCHED_TAIL_BYTES)
        return any(tail.startswith(coded_number, sync.end() + 2) for sync in re.finditer(b"\xff\xf8", tail))

    def _read_comments(self) -> dict[str, str]:
        place = len(FLAC_SIGNATURE)
        for _ in range(MAX_CHUNKS):
            header = self._read_bytes(place, _BLOCK_HEADER_BYTES)
            if len(header) < _BLOCK_HEADER_BYTES:
                break
            size = int.from_bytes(header[1:], "big")
            place += _BLOCK_HEADER_BYTES
            if header[0] & ~_IS_LAST_BLOCK == _COMMENTS_BLOCK:
                return read_vorbis_comments(self._read_bytes(place, min(size, MAX_METADATA_BYTES)))
            if header[0] & _IS_LAST_BLOCK:
                break
            place += size
        return {}
