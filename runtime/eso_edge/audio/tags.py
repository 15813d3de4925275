"""Turn the metadata that recorders write into one dictionary of text.

| Keys | From |
|---|---|
| `guano:Timestamp`, `guano:Serial`, ... | GUANO, in a `guan` chunk |
| `wamd:Timestamp`, `wamd:Serial`, `wamd:TE` | Wildlife Acoustics' `wamd` chunk |
| `bext:Timestamp` | The Broadcast Wave chunk of handheld recorders |
| `ICMT`, `IART`, ... | A WAV's INFO list; the comment and artist of other formats |
| `vorbis:RECORDINGSTART`, ... | A FLAC's comments, as Frontier Labs' recorders write them |
"""

import struct
from collections.abc import Mapping

from eso_edge.numbers import parse_number

TAG_CHUNKS = (b"guan", b"wamd", b"bext", b"LIST")

_WAMD_ENTRY_HEADER = struct.Struct("<HI")
_WAMD_SERIAL = 0x02
_WAMD_TIMESTAMP = 0x05
_WAMD_TIME_EXPANSION = 0x0F
_INFO_ENTRY_HEADER = struct.Struct("<4sI")
_BEXT_DATE = slice(320, 330)
_BEXT_TIME = slice(330, 338)


def read_wav_tags(chunk_name: bytes, content: bytes) -> dict[str, str]:
    """The tags in one chunk of a WAV file. Most kinds of chunk have none."""
    if chunk_name == b"guan":
        return _read_guano(content)
    if chunk_name == b"wamd":
        return _read_wamd(content)
    if chunk_name == b"bext":
        return _read_bext(content)
    if chunk_name == b"LIST" and content.startswith(b"INFO"):
        return _read_info(content)
    return {}


def read_vorbis_comments(content: bytes) -> dict[str, str]:
    """The tags in a block that holds the writer's name, a count, and then `KEY=value` entries."""
    tags = {}
    writer_bytes = int.from_bytes(content[:4], "little")
    place = 4 + writer_bytes + 4
    while place + 4 < len(content):
        size = int.from_bytes(content[place : place + 4], "little")
        place += 4
        key, _, value = _text(content[place : place + size]).partition("=")
        tags[f"vorbis:{key.upper()}"] = value.strip()
        place += size
    return tags


def time_expansion(tags: Mapping[str, str], header_rate_hz: int) -> int:
    """How many times slower than life the file plays, as bat detectors save it. Usually 1."""
    factor = parse_number(tags.get("guano:TE") or tags.get("wamd:TE") or "1")
    # GUANO's own rate is the true one. If the header has that too, the expansion has been undone.
    true_rate_hz = parse_number(tags.get("guano:Samplerate", ""))
    if factor is None or factor < 2 or true_rate_hz == header_rate_hz:
        return 1
    return round(factor)


def _read_guano(content: bytes) -> dict[str, str]:
    tags = {}
    for line in _text(content).splitlines():
        key, colon, value = line.partition(":")
        if colon:
            tags[f"guano:{key.strip()}"] = value.strip()
    return tags


def _read_wamd(content: bytes) -> dict[str, str]:
    tags = {}
    place = 0
    while place + _WAMD_ENTRY_HEADER.size <= len(content):
        kind, size = _WAMD_ENTRY_HEADER.unpack_from(content, place)
        place += _WAMD_ENTRY_HEADER.size
        value = content[place : place + size]
        if kind == _WAMD_SERIAL:
            tags["wamd:Serial"] = _text(value)
        elif kind == _WAMD_TIMESTAMP:
            tags["wamd:Timestamp"] = _text(value)
        elif kind == _WAMD_TIME_EXPANSION:
            tags["wamd:TE"] = str(int.from_bytes(value[:2], "little"))
        place += size  # Unlike chunks, these entries are not padded.
    return tags


def _read_bext(content: bytes) -> dict[str, str]:
    """The standard allows any separator between the fields of the date and of the time."""
    day = _text(content[_BEXT_DATE])
    clock = _text(content[_BEXT_TIME])
    return {"bext:Timestamp": f"{day[:4]}-{day[5:7]}-{day[8:]} {clock[:2]}:{clock[3:5]}:{clock[6:]}"}


def _read_info(content: bytes) -> dict[str, str]:
    tags = {}
    place = len(b"INFO")
    while place + _INFO_ENTRY_HEADER.size <= len(content):
        key, size = _INFO_ENTRY_HEADER.unpack_from(content, place)
        place += _INFO_ENTRY_HEADER.size
        tags[_text(key)] = _text(content[place : place + size])
        place += size + size % 2
    return tags


def _text(content: bytes) -> str:
    return content.decode("utf-8", errors="replace").strip("\0 ")
