"""Write one clip's file, so that a power failure at any moment loses none of it.

While a clip grows, its samples are appended to a hidden WAV, which can be read wherever it is cut off.
The complete clip gets its name in one step, and only then is the hidden file deleted.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from eso_edge.audio.pcm import decode_pcm
from eso_edge.audio.riff import WAV_HEADER_BYTES, Wave, read_wave, wav_header
from eso_edge.files.atomic import PARTIAL_SUFFIX
from eso_edge.recorder.capture.pcm import Samples
from eso_edge.store.clips import CLIP_NAME, partial_path, read_flac_length

_ENCODING_SUFFIX = ".encoding"
_ENCODE_BLOCK_FRAMES = 16_384
_MAX_FLAC_CHANNELS = 8
_MAX_FLAC_RATE_HZ = 655_350
_MAX_FLAC_RATE_IN_SINGLE_HZ = 65_535


def fits_flac(rate_hz: int, channels: int) -> bool:
    is_valid_rate = rate_hz <= _MAX_FLAC_RATE_IN_SINGLE_HZ or rate_hz % 10 == 0
    return is_valid_rate and rate_hz <= _MAX_FLAC_RATE_HZ and channels <= _MAX_FLAC_CHANNELS


def append_samples(path: Path, blocks: Sequence[Samples], rate_hz: int, is_first: bool) -> None:
    """Add to the clip that will be at `path`. Raises `OSError`."""
    if is_first:
        path.parent.mkdir(parents=True, exist_ok=True)
    with partial_path(path).open("wb" if is_first else "rb+") as file:
        if is_first:
            channels = blocks[0].shape[1]
            file.write(wav_header(rate_hz, channels, blocks[0].itemsize, data_bytes=0))
        file.seek(0, os.SEEK_END)
        file.writelines(samples.tobytes() for samples in blocks)


def complete_clip(path: Path) -> None:
    """Make the clip at `path` from the samples that were appended. Raises `OSError` or `ValueError`."""
    partial = partial_path(path)
    with partial.open("rb+") as file:
        wave = read_wave(file)
        if wave is None:
            raise ValueError(f"{partial} holds no audio")
        frames = (partial.stat().st_size - WAV_HEADER_BYTES) // wave.frame_bytes
        if path.suffix == ".flac":
            _write_flac(file, wave, path)
        else:
            _finish_wav(file, wave, frames)
    if path.suffix == ".flac":
        partial.unlink()
    else:
        partial.replace(path)


def discard_clip(path: Path) -> None:
    """Delete what there is of a clip that cannot be completed."""
    with suppress(OSError):
        partial_path(path).unlink()


def salvage_clips(folder: Path) -> None:
    """Complete the clips that a power failure cut short, as far as they got."""
    for partial in list(folder.glob(f"*/.*{PARTIAL_SUFFIX}")):
        path = partial.with_name(partial.name[1:].removesuffix(PARTIAL_SUFFIX))
        if not CLIP_NAME.fullmatch(f"{path.parent.name}/{path.name}"):
            continue
        try:
            complete_clip(path)
        except ValueError:
            discard_clip(path)
        except OSError:
            continue  # The card may be full. The next start tries again.


def _finish_wav(file: BinaryIO, wave: Wave, frames: int) -> None:
    if not frames:
        raise ValueError("the clip holds no audio")
    data_bytes = frames * wave.frame_bytes
    file.truncate(WAV_HEADER_BYTES + data_bytes)
    file.seek(0)
    file.write(wav_header(wave.rate_hz, wave.channels, wave.frame_bytes // wave.channels, data_bytes))
    file.flush()
    os.fsync(file.fileno())


def _write_flac(samples_file: BinaryIO, wave: Wave, path: Path) -> None:
    encoded = path.with_name(f".{path.name}{_ENCODING_SUFFIX}")
    try:
        frames = _encode(samples_file, wave, encoded)
        if not frames:
            raise ValueError("the clip holds no audio")
        with encoded.open("rb+") as file:
            # The encoder does not report a failure of its last write, but it then leaves the length out.
            if read_flac_length(file) != (frames / wave.rate_hz, wave.rate_hz):
                raise OSError(f"{path} could not be written to its end")
            os.fsync(file.fileno())
        encoded.replace(path)
    finally:
        encoded.unlink(missing_ok=True)


def _encode(samples_file: BinaryIO, wave: Wave, destination: Path) -> int:
    """Give the number of frames."""
    import soundfile  # A recorder that keeps no FLAC is spared its memory.

    sample_bytes = wave.frame_bytes // wave.channels
    subtype = "PCM_16" if sample_bytes == 2 else "PCM_24"
    frames = 0
    try:
        with soundfile.SoundFile(
            destination, "w", wave.rate_hz, wave.channels, subtype, format="FLAC"
        ) as flac:
            while data := samples_file.read(_ENCODE_BLOCK_FRAMES * wave.frame_bytes):
                samples = decode_pcm(data, wave.channels, sample_bytes)
                flac.write(samples)
                frames += len(samples)
    except (soundfile.SoundFileError, AssertionError) as error:  # It asserts that all was written.
        raise OSError(f"{destination} could not be written") from error
    return frames
