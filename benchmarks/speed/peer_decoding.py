"""Decode a recording with soundfile as fast as it can, and do nothing else.

Usage: python peer_decoding.py RECORDING
"""

import sys

import soundfile


class SequentialFile(soundfile.SoundFile):
    """Soundfile seeks after every read if it can, which is slow."""

    def seekable(self) -> bool:
        return False


with SequentialFile(sys.argv[1]) as file:
    native_type = "float32" if file.format == "MP3" else "int16"
    while len(file.read(1 << 18, native_type)):
        pass
