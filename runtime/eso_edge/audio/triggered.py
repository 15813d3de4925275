"""Notice AudioMoth's triggered recordings, in which quiet stretches are packed into marker blocks."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

# A marker is 256 samples: the 32 bits of a count as -1 or 1, lowest first, and then zeros.
_MARKER_BYTES = 512
_LOW_BITS = re.compile(rb"(?:\x01\x00|\xff\xff){30}")
_LOW_BITS_BYTES = 60
_HIGH_BITS_AND_ZEROS = b"\xff\xff" * 2 + bytes(448)
_TRIGGERED_NAME = re.compile(r"\dT\.wav$", re.IGNORECASE)
_TRIGGER_IN_COMMENT = re.compile("[Tt]hreshold|[Tt]rigger")


class TriggeredRecordingError(ValueError):
    """No part of the file can be trusted to have true times."""


def may_be_triggered(name: str, comment: str) -> bool:
    return bool(_TRIGGERED_NAME.search(name) or _TRIGGER_IN_COMMENT.search(comment))


def refuse_markers(blocks: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Pass the blocks on, or raise at a marker, as every time after it would be early."""
    content = b""
    for block in blocks:
        content = content[-_MARKER_BYTES:] + block.tobytes()
        if _has_marker(content):
            raise TriggeredRecordingError(
                "it is a triggered AudioMoth recording with its silences packed; "
                "expand it first, with the AudioMoth Configuration App"
            )
        yield block


def _has_marker(content: bytes) -> bool:
    place = content.find(_HIGH_BITS_AND_ZEROS, _LOW_BITS_BYTES)
    while place >= 0:
        if _LOW_BITS.match(content, place - _LOW_BITS_BYTES):
            return True
        place = content.find(_HIGH_BITS_AND_ZEROS, place + 1)
    return False
