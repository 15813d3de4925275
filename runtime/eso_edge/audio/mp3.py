"""Decode MP3, to its true end and with true times after damage."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from io import BufferedReader, FileIO
from typing import IO, Any

from numpy.typing import NDArray

from eso_edge.audio.compressed import CompressedDecoder, SequentialSoundFile
from eso_edge.audio.mp3_packets import Mp3Layout, read_layout

# The highest bitrate is less than this many times the lowest.
_BITRATE_RANGE = 64
# Encoder and decoder add up to three packets of silence at each end.
_MAX_PADDING_FRAMES = 3 * 1152
# A packet may keep part of its audio in the ones before it, so damage spoils some neighbours too.
_SPOILT_NEIGHBOUR_PACKETS = 12
_COPY_BYTES = 1 << 18
_CACHED_ABOVE_BYTES = 1 << 20

# Each piece of a long MP3 opens it anew, and need not walk all its packets again.
_latest_layout: dict[tuple[int, ...], Mp3Layout | None] = {}


class _OverstatedFile(BufferedReader):
    """A file that claims to be far larger than it is.

    Libsndfile guesses the length of an MP3 that states none from its size and its first bitrate, and
    reads no further. A size that no bitrate can fall short of lets it reach the end.
    """

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = super().seek(offset, whence)
        if offset == 0 and whence == os.SEEK_END:
            return super().seek(position * _BITRATE_RANGE)
        return position


class Mp3Decoder(CompressedDecoder):
    """Reads MP3. A damaged file is decoded from a temporary copy, with silent packets for the lost ones."""

    seeks_slowly = True

    def __init__(self, file: BufferedReader) -> None:
        self._resources = ExitStack()
        self._decoded_file: IO[bytes] = file
        self._is_prepared = False
        self._overstates_size = False
        self._spans: list[range] = []
        super().__init__(file)

    def true_frames(self) -> int | None:
        layout = self._layout
        if layout is None:
            return self.frames
        packets = 0
        for row in layout.rows:
            if row.lost_before is None:
                break
            packets += row.lost_before + row.packets
        if layout.stated_packets is None or self.frames is None:
            return packets * layout.packet_frames
        # The stated length leaves out the encoder's padding, and the first packet holds no audio.
        missing_packets = max(0, layout.stated_packets + 1 - packets)
        return max(0, self.frames - missing_packets * layout.packet_frames)

    def padding(self) -> list[range]:
        frames = self.true_frames() or 0
        return [range(_MAX_PADDING_FRAMES), range(max(0, frames - _MAX_PADDING_FRAMES), frames)]

    def blocks(self, block_frames: int, start: int, stop: int | None) -> Iterator[NDArray[Any]]:
        if not self._is_prepared:
            self._prepare()
        return super().blocks(block_frames, start, stop)

    def close(self) -> None:
        super().close()
        self._resources.close()

    @cached_property
    def _layout(self) -> Mp3Layout | None:
        status = os.fstat(self._file.fileno())
        version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        with suppress(KeyError):
            return _latest_layout[version]
        layout = read_layout(self._read_bytes, status.st_size, self.rate_hz)
        _latest_layout.clear()
        if status.st_size > _CACHED_ABOVE_BYTES:
            _latest_layout[version] = layout
        return layout

    def _prepare(self) -> None:
        layout = self._layout
        self._is_prepared = True
        if layout and layout.is_whole and self.frames == self.true_frames():
            return  # Libsndfile reaches the end by itself, and far faster than through a Python file.
        if layout and not layout.is_whole:
            from tempfile import TemporaryFile  # It costs a megabyte, and damage is rare.

            self._decoded_file = self._resources.enter_context(TemporaryFile())  # noqa: SIM115
            self._write_repaired_copy(layout)
        self._overstates_size = True
        self._position = None  # The next read reopens the file, to read it to its end.

    def _write_repaired_copy(self, layout: Mp3Layout) -> None:
        packets = 0
        for row in layout.rows:
            if row.lost_before is None:
                break
            if row.lost_before:
                for _ in range(row.lost_before):
                    self._decoded_file.write(layout.silent_packet)
                first_spoilt = max(0, packets - _SPOILT_NEIGHBOUR_PACKETS)
                packets += row.lost_before
                first_sound = packets + _SPOILT_NEIGHBOUR_PACKETS
                stop = min(first_sound * layout.packet_frames, self.true_frames() or 0)
                self._spans.append(range(first_spoilt * layout.packet_frames, stop))
            for place in range(row.start, row.stop, _COPY_BYTES):
                self._decoded_file.write(self._read_bytes(place, min(_COPY_BYTES, row.stop - place)))
            packets += row.packets
        self._decoded_file.flush()

    def _open_sound(self) -> SequentialSoundFile:
        if not self._overstates_size:
            return super()._open_sound()
        os.lseek(self._decoded_file.fileno(), 0, os.SEEK_SET)
        overstated = _OverstatedFile(FileIO(self._decoded_file.fileno(), closefd=False))
        return SequentialSoundFile(overstated)

    def _lost_spans(self, start: int, stop: int | None) -> list[range]:
        return self._spans

    def _next_readable_frame(self, failed_frame: int) -> int | None:
        """A seek counts packets, so past damage that was not repaired it would land at a wrong time."""
        return None

    def _unread_bytes(self) -> int:
        descriptor = self._decoded_file.fileno()
        return os.fstat(descriptor).st_size - os.lseek(descriptor, 0, os.SEEK_CUR)

    def _has_lost_its_end(self) -> bool:
        layout = self._layout
        if layout is None:
            return False
        # Where two files were joined, decoding ends at the length that the first one states.
        packets = sum(row.packets for row in layout.rows)
        if layout.stated_packets is not None and packets > layout.stated_packets + _SPOILT_NEIGHBOUR_PACKETS:
            return True
        return layout.ends_in_damage or any(row.lost_before is None for row in layout.rows)
