"""Choose the decoder for a file that is not plain WAV."""

import re
from io import BufferedReader

from eso_edge.audio.compressed.flac import FLAC_SIGNATURE, FlacDecoder
from eso_edge.audio.compressed.libsndfile import CompressedDecoder
from eso_edge.audio.compressed.mp3 import Mp3Decoder, after_tags, has_early_packets
from eso_edge.audio.compressed.ogg import OGG_SIGNATURE, OggDecoder

# An ID3 tag, or the eleven set bits that start every packet.
_MP3_START = re.compile(rb"ID3|\xff[\xe0-\xff]")


def open_compressed(file: BufferedReader, start: bytes) -> CompressedDecoder:
    """Go by the file's first bytes, whatever its name. Raises `ValueError` if it is no audio."""
    if start.startswith(FLAC_SIGNATURE):
        return FlacDecoder(file)
    if start.startswith(OGG_SIGNATURE):
        return OggDecoder(file)

    def read(place: int, size: int) -> bytes:
        file.seek(place)
        return file.read(size)

    # Some editors put an MP3's kind of tag before a FLAC.
    is_mp3 = _MP3_START.match(start) and read(after_tags(read, 0), len(FLAC_SIGNATURE)) != FLAC_SIGNATURE
    try:
        return Mp3Decoder(file) if is_mp3 else CompressedDecoder(file)
    except ValueError:
        if has_early_packets(read):
            raise ValueError(
                "it is an MP3 that starts in the middle of a frame; "
                "mend it with: ffmpeg -i FILE -c copy NEW.mp3"
            ) from None
        raise
