"""The checksum by which release 0.2.0 knew a recording, so that what it stored still finds its audio.

It is in schema 2 of the data folder, in saved scores and in the `used_audio.json` of bundles. It covered
32 samples of a file's bytes: of the audio in a WAV, and of the whole of any other file.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from eso_edge.audio.reader import AudioFile
from eso_edge.audio.riff import read_wave
from eso_edge.blake2 import blake2b
from eso_edge.errors import EsoEdgeError

_SAMPLES = 32
_SAMPLE_BYTES = 1024
_CHECKSUM_BYTES = 8


def is_byte_checksum(checksum: str) -> bool:
    return len(checksum) == 2 * _CHECKSUM_BYTES


def byte_checksums(path: str | Path, frames: int | None = None) -> set[str]:
    """Those of this file, and of the WAV that it may have been converted from. Empty if it is unreadable.

    A file that has grown since gives its earlier checksum for its earlier number of `frames`.
    """
    checksums = set()
    if os.path.isfile(path):  # noqa: PTH113 (it never raises)
        with suppress(OSError, ValueError, EsoEdgeError):
            checksums.add(_of_file(path))
            with AudioFile(path) as audio:
                if audio.bits:
                    checksums.add(_of_decoded(audio, audio.bits // 8, frames or audio.true_frames() or 0))
    return checksums


def _of_file(path: str | Path) -> str:
    with Path(path).open("rb", buffering=_SAMPLE_BYTES) as file:
        first_byte = 0
        size_bytes = os.fstat(file.fileno()).st_size
        wave = read_wave(file)
        if wave and wave.data_bytes is not None:
            first_byte = wave.data_start
            size_bytes = wave.data_bytes

        def read(start: int, stop: int) -> bytes:
            file.seek(first_byte + start)
            return file.read(stop - start)

        return _checksum(size_bytes, read)


def _of_decoded(audio: AudioFile, sample_bytes: int, frames: int) -> str:
    frame_bytes = sample_bytes * audio.channels

    def read(start: int, stop: int) -> bytes:
        first_frame, skipped_bytes = divmod(start, frame_bytes)
        content = b""
        for block in audio.blocks(_SAMPLE_BYTES, first_frame, -(-stop // frame_bytes)):
            bytes_of_samples = np.ascontiguousarray(block).view(np.uint8).reshape(-1, block.itemsize)
            content += bytes_of_samples[:, -sample_bytes:].tobytes()
        return content[skipped_bytes:][: stop - start]

    return _checksum(frames * frame_bytes, read)


def _checksum(size_bytes: int, read: Callable[[int, int], bytes]) -> str:
    checksum = blake2b(str(size_bytes).encode(), digest_size=_CHECKSUM_BYTES)
    for start in range(0, size_bytes, max(_SAMPLE_BYTES, size_bytes // _SAMPLES)):
        checksum.update(read(start, min(start + _SAMPLE_BYTES, size_bytes)))
    return checksum.hexdigest()
