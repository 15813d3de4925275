"""Walk the packets of an MP3, to count them and to find where their row is broken.

The standard calls them frames; here a frame is one sample of each channel. A packet carries no time,
so what follows damage can be placed only if the number of lost packets can be worked out.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, product

from eso_edge.audio.decoder import ReadBytes

_READ_BYTES = 1 << 18
_HEADER_BYTES = 4
_MAX_PACKET_BYTES = 1441
_PACKETS_THAT_PROVE_A_ROW = 4
_MPEG_1 = 0b11
_RATES_HZ = {0b11: (44100, 48000, 32000), 0b10: (22050, 24000, 16000), 0b00: (11025, 12000, 8000)}
_MPEG_1_KBITS_PER_SECOND = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KBITS_PER_SECOND = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
# An encoder may start with a packet without audio, which states the file's numbers of packets and bytes.
_TOTALS = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{4})(.{4})", re.DOTALL)
_TAG = re.compile(rb"TAG|ID3|APETAGEX|LYRICSBEGIN")


@dataclass(frozen=True)
class PacketRow:
    """An unbroken row of packets, by its place in the file."""

    start: int
    stop: int
    packets: int
    has_constant_bitrate: bool
    lost_before: int | None = 0
    """How many packets are missing between the row before and this one. None if that is unknown."""


@dataclass(frozen=True)
class Mp3Layout:
    """Where an MP3's packets are."""

    rows: tuple[PacketRow, ...]
    packet_frames: int
    silent_packet: bytes
    stated_packets: int | None
    """The number of audio packets, where a first packet without audio states it."""
    ends_in_damage: bool

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == 1 and self.rows[0].lost_before == 0 and not self.ends_in_damage


def read_layout(read: ReadBytes, size_bytes: int, rate_hz: int) -> Mp3Layout | None:
    """None for what is not MPEG layer III with a stated bitrate."""
    sizes = _packet_sizes(rate_hz)
    rows: list[PacketRow] = []
    place = 0
    while (start := _find_row(read, after_tags(read, place), sizes)) is not None:
        row = _walk_row(read, start, sizes)
        follows_damage = bool(rows) and start != after_tags(read, place)
        rows.append(replace(row, lost_before=None) if follows_damage else row)
        place = row.stop
    if not rows:
        return None

    first_packet = read(rows[0].start, _MAX_PACKET_BYTES)
    totals = _TOTALS.search(first_packet, 0, 64)
    stated_packets = int.from_bytes(totals[1], "big") if totals else None
    is_whole_size = totals is not None and int.from_bytes(totals[2], "big") == place - rows[0].start
    lost_in_all = None
    if stated_packets is not None and is_whole_size:
        lost_in_all = stated_packets + 1 - sum(row.packets for row in rows)

    # A little may lie before the first packet, as in a file that was cut from a stream.
    if totals is None and rows[0].start - after_tags(read, 0) > 2 * _MAX_PACKET_BYTES:
        rows[0] = replace(rows[0], lost_before=None)

    silent_header = first_packet[:_HEADER_BYTES]
    return Mp3Layout(
        rows=_with_losses_counted(rows, lost_in_all),
        packet_frames=_packet_frames(rate_hz),
        silent_packet=silent_header.ljust(sizes[silent_header[:3]], b"\0"),
        stated_packets=stated_packets,
        ends_in_damage=size_bytes - place > _MAX_PACKET_BYTES and not _TAG.match(read(place, 16)),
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


def _find_row(read: ReadBytes, place: int, sizes: dict[bytes, int]) -> int | None:
    """The next place at which several packets follow one another, which chance does not bring about."""
    while content := read(place, _READ_BYTES + _PACKETS_THAT_PROVE_A_ROW * _MAX_PACKET_BYTES):
        candidate = content.find(b"\xff")
        while 0 <= candidate < _READ_BYTES:
            end = candidate
            for _ in range(_PACKETS_THAT_PROVE_A_ROW):
                size = sizes.get(content[end : end + 3])
                if size is None:
                    break
                end += size
            else:
                return place + candidate
            candidate = content.find(b"\xff", candidate + 1)
        place += _READ_BYTES
    return None


def _walk_row(read: ReadBytes, start: int, sizes: dict[bytes, int]) -> PacketRow:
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
    return PacketRow(
        start=start,
        stop=place,
        packets=audio_sizes.total() + 1,
        has_constant_bitrate=max(audio_sizes) - min(audio_sizes) <= 1,
    )


def _with_losses_counted(rows: list[PacketRow], lost_in_all: int | None) -> tuple[PacketRow, ...]:
    """Work out each loss from the stated totals or from a constant bitrate, where that is possible."""
    breaks = sum(row.lost_before is None for row in rows)
    has_constant_bitrate = all(row.has_constant_bitrate for row in rows)
    longest = max(rows, key=lambda row: row.packets)
    mean_packet_bytes = (longest.stop - longest.start) / longest.packets
    counted = [rows[0]]
    for before, row in pairwise(rows):
        lost = row.lost_before
        if lost is None and breaks == 1 and lost_in_all is not None and lost_in_all >= 0:
            lost = lost_in_all
        elif lost is None and has_constant_bitrate:
            gap_bytes = row.start - before.stop
            nearest = round(gap_bytes / mean_packet_bytes)
            # Damage that took bytes away leaves a gap that no number of packets fills.
            if abs(gap_bytes - nearest * mean_packet_bytes) <= 2 + gap_bytes / 5000:
                lost = nearest
        counted.append(replace(row, lost_before=lost))
    return tuple(counted)
