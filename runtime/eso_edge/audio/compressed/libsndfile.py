"""Decode whatever libsndfile reads, and go on after damage. FLAC, Ogg and MP3 build on this."""

import os
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from eso_edge.audio.decoder import Decoder, limited, silence
from eso_edge.console import without_native_messages

_BITS_BY_SUBTYPE = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
# Libsndfile states a length past this when it knows none.
_UNKNOWN_FRAMES = 1 << 62
# More unread bytes than this are audio, not tags.
_MAX_TRAILER_BYTES = 1 << 18
# The search for intact audio goes a second at a time at first, and then in steps of this share of its way.
_SEARCH_STEP_SHARE = 0.125


class SequentialSoundFile(soundfile.SoundFile):  # type: ignore[misc]
    """A sound file that seeks only when told to."""

    def seekable(self) -> bool:
        """Soundfile seeks after every read if it can, which is slow, and garbles MP3."""
        return False


class CompressedDecoder(Decoder):
    """Reads a file through libsndfile. Raises `ValueError` if that cannot open it."""

    # After a spell of decoding, the core takes longer over its first block than over the next.
    blocks_per_read = 3

    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        try:
            with without_native_messages():
                self._sound = self._open_sound()
        except soundfile.LibsndfileError as error:
            raise ValueError("it is not WAV, FLAC, MP3 or Ogg audio, or its header is damaged") from error
        self._sound_start = 0
        """The frame of the recording that `_sound` counts as its first."""
        self._position: int | None = 0
        """The next frame that `_sound` gives. None once it has failed, after which it must be reopened."""
        self.rate_hz = self._sound.samplerate
        self.channels = self._sound.channels
        self.bits = _BITS_BY_SUBTYPE.get(self._sound.subtype)
        self.frames = self._sound.frames if self._sound.frames < _UNKNOWN_FRAMES else None
        self.tags = {"ICMT": self._sound.comment, "IART": self._sound.artist}

    def blocks(self, block_frames: int, start: int, stop: int | None) -> Iterator[NDArray[Any]]:
        self.first_lost_frame = None
        buffer = np.empty((block_frames, self.channels), self._sample_type())
        position = start
        for lost in self._lost_spans(start, stop):
            if lost.stop <= position:
                continue
            if stop is not None and lost.start >= stop:
                break
            for block in self._blocks_across_errors(buffer, position, lost.start):
                position += len(block)
                yield block
            self._note_loss(position)
            silence_stop = limited(lost.stop, stop)
            yield from silence(silence_stop - position, self.channels, block_frames)
            position = silence_stop
        for block in self._blocks_across_errors(buffer, position, stop):
            position += len(block)
            yield block
        if position != stop and position > start and self._has_lost_its_end():
            self._note_loss(position)

    def close(self) -> None:
        self._sound.close()
        self._file.close()

    def _open_sound(self) -> SequentialSoundFile:
        # Libsndfile reads a descriptor faster than a Python file, and from wherever it stands.
        os.lseek(self._file.fileno(), 0, os.SEEK_SET)
        return SequentialSoundFile(os.dup(self._file.fileno()))

    def _lost_spans(self, start: int, stop: int | None) -> list[range]:
        """In order, the damaged frames from `start` to `stop` that libsndfile would pass over silently."""
        return []

    def _has_lost_its_end(self) -> bool:
        """Whether the audio ends at damage that libsndfile takes for the end of the file."""
        return False

    def _sample_type(self) -> str:
        if self.bits is None:
            return "float32"
        return "int16" if self.bits <= 16 else "int32"

    def _note_loss(self, frame: int) -> None:
        if self.first_lost_frame is None:
            self.first_lost_frame = frame

    def _blocks_across_errors(
        self, buffer: NDArray[Any], start: int, stop: int | None
    ) -> Iterator[NDArray[Any]]:
        position = start
        while stop is None or position < stop:
            wanted = limited(position + len(buffer), stop) - position
            count = self._read(position, buffer[:wanted])
            if count:
                position += count
                yield buffer[:count]
            if self._position is None:
                self._note_loss(position)
                resume = self._next_readable_frame(position)
                if resume is None:
                    return
                silence_stop = limited(resume, stop)
                yield from silence(silence_stop - position, self.channels, len(buffer))
                position = silence_stop
            elif count < wanted:
                if position > start:
                    self._check_that_nothing_is_left(position)
                return

    def _read(self, frame: int, buffer: NDArray[Any]) -> int:
        """Fill the buffer from this frame on, as far as possible, and give the number of frames read."""
        filled = 0
        with without_native_messages():
            if not self._seek(frame):
                return 0
            try:
                # A second at a time, since a read that fails may lose all that it had decoded.
                while filled < len(buffer):
                    count = len(self._sound.read(out=buffer[filled : filled + self.rate_hz]))
                    if not count:
                        break
                    filled += count
            except soundfile.LibsndfileError:
                self._position = None
                return self._frames_before_error(frame, filled, len(buffer))
        self._position = frame + filled
        return filled

    def _frames_before_error(self, frame: int, filled: int, wanted: int) -> int:
        """The read that failed may have put intact audio into the buffer first."""
        try:
            decoded: int = self._sound_start + self._sound.tell() - frame
        except soundfile.LibsndfileError:
            return filled
        return decoded if filled <= decoded <= wanted else filled

    def _seek(self, frame: int) -> bool:
        if frame != self._position:
            try:
                self._position = frame if self._move_to(frame) else None
            except soundfile.LibsndfileError:
                self._position = None
        return self._position is not None

    def _move_to(self, frame: int) -> bool:
        """Make `_sound` give this frame next, and say whether that worked."""
        if self._position is None:
            self._sound.close()
            self._sound = self._open_sound()
            if frame == 0:
                return True
        self._sound.seek(frame)
        return True

    def _can_read(self, frame: int) -> bool:
        count = self._read(frame, np.empty((1, self.channels), self._sample_type()))
        return count == 1 and self._position is not None

    def _next_readable_frame(self, failed_frame: int) -> int | None:
        """The start of the first second after some damage that decodes, if there is one."""
        failed_s = failed_frame // self.rate_hz
        second = failed_s + 1
        while second * self.rate_hz < (self.frames or 0):
            if self._can_read(second * self.rate_hz):
                return second * self.rate_hz
            second += max(1, int((second - failed_s) * _SEARCH_STEP_SHARE))
        return None

    def _unread_bytes(self) -> int:
        descriptor = self._file.fileno()
        return os.fstat(descriptor).st_size - os.lseek(descriptor, 0, os.SEEK_CUR)

    def _check_that_nothing_is_left(self, end_frame: int) -> None:
        """Decoders stop without a word where two files were joined."""
        unread_bytes = self._unread_bytes()
        if unread_bytes > _MAX_TRAILER_BYTES:
            raise ValueError(
                f"it stops decoding at {end_frame / self.rate_hz:.0f} s, "
                f"with {unread_bytes:,} bytes left; convert it to FLAC"
            )

    def _read_bytes(self, start: int, size: int) -> bytes:
        """Read from the file itself, and leave the descriptor where libsndfile expects it."""
        descriptor = self._file.fileno()
        place = os.lseek(descriptor, 0, os.SEEK_CUR)
        try:
            os.lseek(descriptor, start, os.SEEK_SET)
            return os.read(descriptor, size)
        finally:
            os.lseek(descriptor, place, os.SEEK_SET)

    def _size_bytes(self) -> int:
        return os.fstat(self._file.fileno()).st_size
