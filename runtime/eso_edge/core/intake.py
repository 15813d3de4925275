"""Turn blocks of any size and format into whole seconds of mono audio at the model's rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.dead import DeadSecondFinder
from eso_edge.core.offset import OffsetRemover
from eso_edge.core.resampler import resampler_for
from eso_edge.core.ring import RingBuffer
from eso_edge.core.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, FeatureSettings, Flags, Floats

# Full scale is 1. The power of samples past this overflows, so they count as not finite.
MAX_SAMPLE = 1e12


class Intake:
    """Holds source audio until whole seconds are ready, and gives them out checked and resampled.

    `push` and `flush` yield a number of ready seconds, at most `batch_s`. Call `take` for each.
    The buffer holds audio at the source's rate:

        | history | second | second | ... | lookahead |  spare room
          ^         ^                       ^
          |         `first_second`          for the resampler's filter, and to see a dropout whole
          already taken, and kept for the resampler's filter
    """

    def __init__(self, settings: FeatureSettings, rate_hz: int, bits: int | None, batch_s: int) -> None:
        if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise ValueError(
                f"the sample rate is {rate_hz} Hz, but must be {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz"
            )
        self._rate_hz = rate_hz
        self._bits = bits
        self._batch_s = batch_s
        self._resampler = resampler_for(settings, rate_hz)
        self._dead_finder = DeadSecondFinder(rate_hz)
        self._offset_remover = OffsetRemover(rate_hz)
        self._history = self._resampler.history
        self.lookahead = max(self._resampler.lookahead, self._dead_finder.lookahead)
        """The source samples that must have come after a second before it is ready."""
        self._model_rate_hz = settings.rate_hz
        self._resampled: Floats = np.zeros(batch_s * settings.rate_hz + self._resampler.overrun, np.float32)
        self.overrun = self._resampler.overrun
        """The spare samples that `take` needs at the end of its output."""

        # One sample more would make more than `batch_s` seconds ready.
        self._capacity = self._history + (batch_s + 1) * rate_hz + self.lookahead - 1
        spare_room = self._resampler.lookahead + self._resampler.overrun + 1
        self._ring = RingBuffer(self._capacity + spare_room, leading_zeros=self._history)
        self._integer_step = 0.0
        self._has_ended = False
        self.first_second = 0
        """The second of the recording that `take` gives next."""

    @property
    def length(self) -> int:
        """The recording's number of source samples so far."""
        return self.first_second * self._rate_hz + self._held_samples

    @property
    def is_exhausted(self) -> bool:
        """Whether the recording has ended, and its last whole second has been taken."""
        return self._has_ended and self._held_samples < self._rate_hz

    @property
    def _held_samples(self) -> int:
        return self._ring.filled - self._history

    def restart(self, first_second: int = 0) -> None:
        """Forget all audio, and take what follows as a recording from this second on."""
        self._ring.clear()
        self._dead_finder.restart()
        self._offset_remover.restart()
        self._has_ended = False
        self.first_second = first_second

    def mark_padding(self, samples: range) -> None:
        """Take note of source samples whose silence is an encoder's padding, and no dropout."""
        self._dead_finder.mark_padding(samples)

    def push(self, block: NDArray[Any], whole_batches: bool = False) -> Iterator[int]:
        """Take in a block: floats with full scale 1, or signed integers; mono or (frames, channels)."""
        min_ready_s = self._batch_s if whole_batches else 1
        check_block(block)
        while len(block):
            room = self._capacity - self._ring.filled
            self._append(block[:room])
            block = block[room:]
            ready_s = (self._held_samples - self.lookahead) // self._rate_hz
            if ready_s >= min_ready_s:
                yield ready_s

    def flush(self) -> Iterator[int]:
        """End the recording, which makes all its whole seconds ready. Call `restart` before more audio."""
        self._has_ended = True
        while ready_s := self._held_samples // self._rate_hz:
            yield min(ready_s, self._batch_s)

    def take_seconds(self, count: int) -> tuple[Floats, Flags]:
        """As `take`, but gives the samples too. The next call overwrites them."""
        dead = self.take(count, self._resampled)
        return self._resampled[: count * self._model_rate_hz], dead

    def take(self, count: int, out: Floats) -> Flags:
        """Write the next `count` seconds to `out`, at the model's rate, and say which of them are dead."""
        seconds = range(self.first_second, self.first_second + count)
        held = self._ring.samples[self._history : self._ring.filled]
        sample_count = count * self._rate_hz
        dead = self._dead_finder.judge(held[: sample_count + self.lookahead], seconds, self._integer_step)
        self._offset_remover.remove(held[:sample_count].reshape(count, -1), dead)
        self._resample(seconds, held[sample_count : sample_count + self._resampler.lookahead], out)
        self._ring.drop(sample_count)
        self.first_second += count
        return dead

    def _resample(self, seconds: range, lookahead: Floats, out: Floats) -> None:
        ring = self._ring
        length = None
        if self._has_ended:
            length = self.length
            ring.samples[ring.filled : ring.filled + self._resampler.lookahead] = 0
        if not self._offset_remover.offset:
            self._resampler.convert(ring.samples, seconds, length, out)
            return
        # The lookahead loses the offset only for now, since its own second has yet to be judged.
        uncorrected = lookahead.copy()
        lookahead -= np.float32(self._offset_remover.offset)
        self._resampler.convert(ring.samples, seconds, length, out)
        lookahead[:] = uncorrected

    def _append(self, block: NDArray[Any]) -> None:
        ring = self._ring
        mono = ring.samples[ring.filled : ring.filled + len(block)]
        bits = self._bits
        if block.dtype.kind == "i":
            mix_to_mono(block, mono)
            bits = bits or 8 * block.itemsize
        else:
            with np.errstate(all="ignore"):
                mix_to_mono(block, mono)
                self._silence_samples_that_are_not_finite(mono)
        self._integer_step = 2.0 ** (1 - bits) if bits else 0.0
        ring.filled += len(block)

    def _silence_samples_that_are_not_finite(self, mono: Floats) -> None:
        # Any comparison with NaN is false, and one dot product looks at every sample.
        if np.dot(mono, mono) < MAX_SAMPLE**2:
            return
        broken = np.flatnonzero(~(np.abs(mono) < MAX_SAMPLE))
        mono[broken] = 0
        broken_seconds = np.unique((broken + np.int64(self.length)) // self._rate_hz)
        self._dead_finder.mark_dead(broken_seconds.tolist())


def check_block(block: NDArray[Any]) -> None:
    is_float = block.dtype.kind == "f"
    is_integer = block.dtype.kind == "i" and block.itemsize <= 4
    if not (is_float or is_integer):
        raise ValueError(f"samples must be floats, int8, int16 or int32, not {block.dtype}")
    has_channels = block.ndim == 2 and 1 <= block.shape[1] <= MAX_CHANNELS
    if block.ndim != 1 and not has_channels:
        raise ValueError(f"samples must have the shape (frames,) or (frames, channels), not {block.shape}")


def mix_to_mono(block: NDArray[Any], mono: Floats) -> None:
    """Write the mean of the channels, with full scale 1."""
    scale = 1.0
    if block.dtype.kind == "i":
        scale = 2.0 ** (1 - 8 * block.itemsize)
    if block.ndim == 1:
        mono[:] = block
    else:
        mono[:] = block[:, 0]
        for channel in range(1, block.shape[1]):
            np.add(mono, block[:, channel], out=mono, dtype=np.float32)
        scale /= block.shape[1]
    if scale != 1:
        mono *= np.float32(scale)
