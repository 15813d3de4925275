"""Choose the decoder for a file that is not plain WAV."""

import re
from io import BufferedReader

from eso_edge.audio.compressed.flac import FLAC_SIGNATURE, FlacDecoder
from eso_edge.audio.compressed.libsndfile import CompressedDecoder
from eso_edge.audio.compressed.mp3 import Mp3Decoder, after_tags
from eso_edge.audio.compressed.ogg import OGG_SIGNATURE, OggDecoder

# An ID3 tag, or the eleven set bits that start every packet.
_MP3_START = re.compile(rb"ID3|\xff[\xe0-\xff]")


def open_compressed(file: BufferedReader, start: bytes) -> CompressedDecoder:
    """Go by the file's first bytes, whatever its name. Raises `ValueError` if it is no audio."""
    if start.startswith(FLAC_SIGNATURE):
        return FlacDecoder(file)
    if start.startswith(OGG_SIGNATURE):
        return OggDecoder(file)
    if _MP3_START.match(start) and not _is_flac_after_tags(file):
        return Mp3Decoder(file)
    return CompressedDecoder(file)


def _is_flac_after_tags(file: BufferedReader) -> bool:
    """Some editors put an MP3's kind of tag before a FLAC."""

    def read(place: int, size: int) -> bytes:
        file.seek(place)
        return file.read(size)

    return read(after_tags(read, 0), len(FLAC_SIGNATURE)) == FLAC_SIGNATURE
