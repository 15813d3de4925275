"""Decode Ogg Vorbis and Opus, and find the damaged pages that libsndfile would drop without a word.

An Ogg file is a sequence of pages. Each has a number, a checksum and a granule position: the count of
samples up to its end. A missing number shows damage, and the granule positions show what was lost.
"""

import os
import re
import struct
import zlib
from collections.abc import Iterator
from functools import cached_property
from io import BufferedReader
from typing import NamedTuple

from eso_edge.audio.compressed.libsndfile import CompressedDecoder

OGG_SIGNATURE = b"OggS"

# Flags, the granule position, the stream's serial number, the page's number and the count of segments.
_PAGE_HEADER = struct.Struct("<5xBqII4xB")
_ENDS_STREAM_FLAG = 0x04
# The signature, the version, and the flag of a stream's first page.
_STREAM_START = OGG_SIGNATURE + b"\x00\x02"
_CHECKSUM = slice(22, 26)
_MAX_PAGE_BYTES = _PAGE_HEADER.size + 255 + 255 * 255
_READ_BYTES = 4 * _MAX_PAGE_BYTES
_OPUS_GRANULES_PER_SECOND = 48_000
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

# Each piece of a long file opens it anew, and need not search it again.
_latest_single_file: list[tuple[int, ...]] = []


class _Page(NamedTuple):
    """What an intact page's header says."""

    granule: int
    stream: int
    number: int
    ends_stream: bool
    size_bytes: int


class OggDecoder(CompressedDecoder):
    """Reads Ogg. The times after damage are true."""

    def __init__(self, file: BufferedReader) -> None:
        super().__init__(file)
        status = os.fstat(file.fileno())
        version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if version not in _latest_single_file and self._has_later_stream():
            self._sound.close()
            raise ValueError(
                "it is several Ogg files in a row, of which only the first could be read; "
                "replay the originals, or convert it with: ffmpeg -i FILE NEW.flac"
            )
        _latest_single_file[:] = [version]

    def _has_later_stream(self) -> bool:
        """Whether a stream starts after the audio has begun. Joined files may share their serial number."""
        audio_start = 0
        while (page := self._page_at(audio_start)) and page.number == 0:
            audio_start += page.size_bytes
        for place in range(audio_start, self._size_bytes(), _READ_BYTES):
            content = self._read_bytes(place, _READ_BYTES + len(_STREAM_START))
            if any(self._page_at(place + match.start()) for match in re.finditer(_STREAM_START, content)):
                return True
        return False

    def _page_at(self, place: int) -> _Page | None:
        return _read_page(self._read_bytes(place, _MAX_PAGE_BYTES), 0)

    def _lost_spans(self, start: int, stop: int | None) -> list[range]:
        if self.frames is None or self._last_page is None:
            return []
        spans = []
        previous = None
        whole_until = 0
        loss_start = None
        for page in self._pages(self._place_before(start)):
            if page.stream != self._last_page.stream:
                continue
            follows_damage = previous is not None and page.number != previous.number + 1
            previous = page
            if follows_damage and loss_start is None:
                loss_start = whole_until
            if page.granule <= 0:  # No audio ends in this page.
                continue
            whole_until = self._frame_at(page.granule)
            if loss_start is not None:
                # The first page after damage may lack the start of its first packet, so it is left out too.
                spans.append(self._whole_seconds(loss_start, whole_until))
                loss_start = None
            if stop is not None and whole_until >= stop + self.rate_hz:
                break
        return spans

    def _has_lost_its_end(self) -> bool:
        """A file that is still whole ends with an intact page, even if it was never closed."""
        if self._last_page is None or self._last_page.ends_stream:
            return False
        return self._page_at(self._size_bytes() - self._last_page.size_bytes) is None

    def _whole_seconds(self, start: int, stop: int) -> range:
        """Widen a span to whole seconds, with one more after it, in which a decoder settles."""
        first_s = start // self.rate_hz
        stop_s = stop // self.rate_hz + 2
        return range(first_s * self.rate_hz, min(stop_s * self.rate_hz, self.frames or 0))

    @cached_property
    def _last_page(self) -> _Page | None:
        """The last intact page of the stream that libsndfile reads, which is the file's first."""
        first = next(self._pages(0), None)
        for place in range(self._size_bytes() - _READ_BYTES, -_READ_BYTES, -_READ_BYTES):
            pages = self._pages(max(0, place), place + _READ_BYTES)
            with_audio = [
                page for page in pages if first and page.stream == first.stream and page.granule > 0
            ]
            if with_audio:
                return with_audio[-1]
        return None

    @cached_property
    def _granules_per_second(self) -> int:
        return _OPUS_GRANULES_PER_SECOND if self._sound.subtype == "OPUS" else self.rate_hz

    def _frame_at(self, granule: int) -> int:
        """Counted back from the end, since a stream's granule positions need not start at 0."""
        assert self._last_page is not None and self.frames is not None
        frames_after = (self._last_page.granule - granule) * self.rate_hz // self._granules_per_second
        return max(0, self.frames - frames_after)

    def _place_before(self, frame: int) -> int:
        """A place in the file whose next intact page ends a few seconds before this frame, or else 0."""
        before = 0
        after = self._size_bytes() if frame else 0
        while after - before > _MAX_PAGE_BYTES:
            middle = (before + after) // 2
            page = next((page for page in self._pages(middle) if page.granule > 0), None)
            if page and self._frame_at(page.granule) < frame - 2 * self.rate_hz:
                before = middle
            else:
                after = middle
        return before

    def _pages(self, start: int, stop: int | None = None) -> Iterator[_Page]:
        """The intact pages that start between these places in the file."""
        place = start
        while (stop is None or place < stop) and (content := self._read_bytes(place, _READ_BYTES)):
            # A page that starts past this point may be cut off, so it waits for the next read.
            whole_before = len(content) if len(content) < _READ_BYTES else _READ_BYTES - _MAX_PAGE_BYTES
            done = 0
            while 0 <= (page_start := content.find(OGG_SIGNATURE, done)) < whole_before:
                done = page_start + 1
                if page := _read_page(content, page_start):
                    done = page_start + page.size_bytes
                    yield page
            place += max(done, whole_before)


def _read_page(content: bytes, start: int) -> _Page | None:
    """The page at this place, or None if it is damaged."""
    table_start = start + _PAGE_HEADER.size
    if table_start > len(content) or not content.startswith(OGG_SIGNATURE, start):
        return None
    flags, granule, stream, number, segments = _PAGE_HEADER.unpack_from(content, start)
    size = _PAGE_HEADER.size + segments + sum(content[table_start : table_start + segments])
    if not _has_right_checksum(content[start : start + size]):
        return None
    return _Page(granule, stream, number, ends_stream=bool(flags & _ENDS_STREAM_FLAG), size_bytes=size)


def _has_right_checksum(page: bytes) -> bool:
    """Ogg's checksum is zlib's with the bits of each byte reversed, and without its two inversions."""
    reversed_page = bytearray(page.translate(_REVERSED_BITS))
    stated = int.from_bytes(reversed_page[_CHECKSUM], "big")
    reversed_page[_CHECKSUM] = bytes(4)
    return stated == zlib.crc32(reversed_page, 0xFFFF_FFFF) ^ 0xFFFF_FFFF
