"""Decode MP3, to its true end and with true times after damage.

Both come from walking the file's packets, to count them and to find where their sequence is broken.
The standard calls them frames; here a frame is one sample of each channel. A packet carries no time,
so what follows damage can be placed only if the number of lost packets can be worked out.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from io import BufferedReader, FileIO
from itertools import pairwise, product
from typing import IO, Any

from numpy.typing import NDArray

from eso_edge.audio.compressed.libsndfile import CompressedDecoder, SequentialSoundFile
from eso_edge.audio.decoder import ReadBytes

_READ_BYTES = 1 << 18
_HEADER_BYTES = 4
_MAX_PACKET_BYTES = 1441
_PACKETS_THAT_PROVE_A_RUN = 4
_MPEG_1 = 0b11
_RATES_HZ = {0b11: (44100, 48000, 32000), 0b10: (22050, 24000, 16000), 0b00: (11025, 12000, 8000)}
_MPEG_1_KBITS_PER_SECOND = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KBITS_PER_SECOND = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
# An encoder may start with a packet without audio, which states the file's numbers of packets and bytes.
_TOTALS = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{4})(.{4})", re.DOTALL)
_TAG = re.compile(rb"TAG|ID3|APETAGEX|LYRICSBEGIN")

# The highest bitrate is less than this many times the lowest.
_BITRATE_RANGE = 64
# Encoder and decoder add up to three packets of silence at each end.
_MAX_PADDING_FRAMES = 3 * 1152
# A packet may keep part of its audio in the ones before it, so damage spoils some neighbours too.
_SPOILT_NEIGHBOUR_PACKETS = 12
_COPY_BYTES = 1 << 18
_CACHED_ABOVE_BYTES = 1 << 20

# Each piece of a long MP3 opens it anew, and need not walk all its packets again.
_latest_layout: dict[tuple[int, ...], "Mp3Layout | None"] = {}


@dataclass(frozen=True)
class PacketRun:
    """An unbroken run of packets, by its place in the file."""

    start: int
    stop: int
    packets: int
    has_constant_bitrate: bool
    lost_before: int | None = 0
    """How many packets are missing between the run before and this one. None if that is unknown."""


@dataclass(frozen=True)
class Mp3Layout:
    """Where an MP3's packets are."""

    runs: tuple[PacketRun, ...]
    packet_frames: int
    silent_packet: bytes
    stated_packets: int | None
    """The number of audio packets, where a first packet without audio states it."""
    ends_in_damage: bool

    @property
    def is_whole(self) -> bool:
        return len(self.runs) == 1 and self.runs[0].lost_before == 0 and not self.ends_in_damage


def read_layout(read: ReadBytes, size_bytes: int, rate_hz: int) -> Mp3Layout | None:
    """None for what is not MPEG layer III with a stated bitrate."""
    sizes = _packet_sizes(rate_hz)
    runs: list[PacketRun] = []
    place = 0
    while (start := _find_run(read, after_tags(read, place), sizes)) is not None:
        run = _walk_run(read, start, sizes)
        follows_damage = bool(runs) and start != after_tags(read, place)
        runs.append(replace(run, lost_before=None) if follows_damage else run)
        place = run.stop
    if not runs:
        return None

    first_packet = read(runs[0].start, _MAX_PACKET_BYTES)
    totals = _TOTALS.search(first_packet, 0, 64)
    stated_packets = int.from_bytes(totals[1], "big") if totals else None
    is_whole_size = totals is not None and int.from_bytes(totals[2], "big") == place - runs[0].start
    lost_in_all = None
    if stated_packets is not None and is_whole_size:
        lost_in_all = stated_packets + 1 - sum(run.packets for run in runs)

    # A little may lie before the first packet, as in a file that was cut from a stream.
    if totals is None and runs[0].start - after_tags(read, 0) > 2 * _MAX_PACKET_BYTES:
        runs[0] = replace(runs[0], lost_before=None)

    silent_header = first_packet[:_HEADER_BYTES]
    return Mp3Layout(
        runs=_with_losses_counted(runs, lost_in_all),
        packet_frames=_packet_frames(rate_hz),
        silent_packet=silent_header.ljust(sizes[silent_header[:3]], b"\0"),
        stated_packets=stated_packets,
        ends_in_damage=size_bytes - place > _MAX_PACKET_BYTES and not _TAG.match(read(place, 16)),
    )


def has_early_packets(read: ReadBytes) -> bool:
    """Whether a run of packets starts soon after the tags, as in a file that was cut from a stream."""
    start = read(after_tags(read, 0), 4 * _PACKETS_THAT_PROVE_A_RUN * _MAX_PACKET_BYTES)
    return any(
        _find_run(lambda place, size: start[place : place + size], 0, _packet_sizes(rate_hz)) is not None
        for rates_hz in _RATES_HZ.values()
        for rate_hz in rates_hz
    )


def _packet_frames(rate_hz: int) -> int:
    return 1152 if rate_hz in _RATES_HZ[_MPEG_1] else 576


@cache
def _packet_sizes(rate_hz: int) -> dict[bytes, int]:
    """For each way in which a packet at this rate can start, its size in bytes."""
    sizes = {}
    for version, rates_hz in _RATES_HZ.items():
        if rate_hz not in rates_hz:
            continue
        bitrates = _MPEG_1_KBITS_PER_SECOND if version == _MPEG_1 else _MPEG_2_KBITS_PER_SECOND
        for bitrate_code, kbits_per_second in enumerate(bitrates, 1):
            size = _packet_frames(rate_hz) * kbits_per_second * 125 // rate_hz
            # One bit says whether there is a checksum, one adds a byte, and one is free for any use.
            for no_checksum, extra_byte, free_bit in product((0, 1), repeat=3):
                second_byte = 0b1110_0010 | version << 3 | no_checksum
                third_byte = bitrate_code << 4 | rates_hz.index(rate_hz) << 2 | extra_byte << 1 | free_bit
                sizes[bytes([0xFF, second_byte, third_byte])] = size + extra_byte
    return sizes


def after_tags(read: ReadBytes, place: int) -> int:
    """Step over ID3 tags, which stand at a file's ends and where two files were joined."""
    while True:
        header = read(place, 10)
        if header.startswith(b"TAG"):
            place += 128
        elif header.startswith(b"ID3") and len(header) == 10:
            # The size has seven bits in each byte.
            place += 10 + sum(byte << shift for byte, shift in zip(header[6:], (21, 14, 7, 0), strict=True))
        else:
            return place


def _find_run(read: ReadBytes, place: int, sizes: dict[bytes, int]) -> int | None:
    """The next place at which several packets follow one another, which chance does not bring about."""
    while content := read(place, _READ_BYTES + _PACKETS_THAT_PROVE_A_RUN * _MAX_PACKET_BYTES):
        candidate = content.find(b"\xff")
        while 0 <= candidate < _READ_BYTES:
            end = candidate
            for _ in range(_PACKETS_THAT_PROVE_A_RUN):
                size = sizes.get(content[end : end + 3])
                if size is None:
                    break
                end += size
            else:
                return place + candidate
            candidate = content.find(b"\xff", candidate + 1)
        place += _READ_BYTES
    return None


def _walk_run(read: ReadBytes, start: int, sizes: dict[bytes, int]) -> PacketRun:
    counts: Counter[int] = Counter()
    place = start
    while True:
        content = read(place, _READ_BYTES)
        found = []
        done = 0
        while size := sizes.get(content[done : done + 3]):
            found.append(size)
            done += size
        if not found:
            break
        counts.update(found)
        place += done
    # A first packet that states the totals may have a size of its own.
    counts.subtract([sizes[read(start, 3)]])
    audio_sizes = +counts
    return PacketRun(
        start=start,
        stop=place,
        packets=audio_sizes.total() + 1,
        has_constant_bitrate=max(audio_sizes) - min(audio_sizes) <= 1,
    )


def _with_losses_counted(runs: list[PacketRun], lost_in_all: int | None) -> tuple[PacketRun, ...]:
    """Work out each loss from the stated totals or from a constant bitrate, where that is possible."""
    breaks = sum(run.lost_before is None for run in runs)
    has_constant_bitrate = all(run.has_constant_bitrate for run in runs)
    longest = max(runs, key=lambda run: run.packets)
    mean_packet_bytes = (longest.stop - longest.start) / longest.packets
    counted = [runs[0]]
    for before, run in pairwise(runs):
        lost = run.lost_before
        if lost is None and breaks == 1 and lost_in_all is not None and lost_in_all >= 0:
            lost = lost_in_all
        elif lost is None and has_constant_bitrate:
            gap_bytes = run.start - before.stop
            nearest = round(gap_bytes / mean_packet_bytes)
            # Damage that took bytes away leaves a gap that no number of packets fills.
            if abs(gap_bytes - nearest * mean_packet_bytes) <= 2 + gap_bytes / 5000:
                lost = nearest
        counted.append(replace(run, lost_before=lost))
    return tuple(counted)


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
        for run in layout.runs:
            if run.lost_before is None:
                break
            packets += run.lost_before + run.packets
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
        for run in layout.runs:
            if run.lost_before is None:
                break
            if run.lost_before:
                for _ in range(run.lost_before):
                    self._decoded_file.write(layout.silent_packet)
                first_spoilt = max(0, packets - _SPOILT_NEIGHBOUR_PACKETS)
                packets += run.lost_before
                first_sound = packets + _SPOILT_NEIGHBOUR_PACKETS
                stop = min(first_sound * layout.packet_frames, self.true_frames() or 0)
                self._spans.append(range(first_spoilt * layout.packet_frames, stop))
            for place in range(run.start, run.stop, _COPY_BYTES):
                self._decoded_file.write(self._read_bytes(place, min(_COPY_BYTES, run.stop - place)))
            packets += run.packets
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
        packets = sum(run.packets for run in layout.runs)
        if layout.stated_packets is not None and packets > layout.stated_packets + _SPOILT_NEIGHBOUR_PACKETS:
            return True
        return layout.ends_in_damage or any(run.lost_before is None for run in layout.runs)
