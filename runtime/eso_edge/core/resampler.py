"""Bring whole seconds of source audio to the model's rate."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from eso_edge.core.kaiser_fast import KaiserFast
from eso_edge.core.lowpass import Lowpass
from eso_edge.core.mel import heard_range_hz
from eso_edge.core.polyphase import PolyphaseFilter, sinc_filter
from eso_edge.core.ring import strided
from eso_edge.core.settings import Doubles, FeatureSettings, Floats

_FLOAT32_ROUNDING = 5e-8
_SHORT_STOPBAND_DB = 60
# Bands that reach the Nyquist frequency would need an endless filter.
_MIN_TRANSITION_SHARE_OF_RATE = 1 / 16
MAX_BAND_SHARE_OF_RATE = 5 / 12
"""Streaming models whose bands end below this share of their rate all have one filter, which is short."""


class Resampler:
    """Passes samples on unchanged. The subclasses filter them. None holds a stream's state."""

    history = 0
    """The source samples that are needed before the seconds to convert."""
    lookahead = 0
    """The source samples that are needed after them."""
    overrun = 0
    """The spare samples that are needed after the lookahead, and after the output."""

    def __init__(self, source_rate_hz: int, rate_hz: int) -> None:
        self._source_rate_hz = source_rate_hz
        self._rate_hz = rate_hz
        ratio = Fraction(rate_hz, source_rate_hz)
        self._up = ratio.numerator
        self._down = ratio.denominator

    def convert(self, source: Floats, seconds: range, length: int | None, out: Floats) -> None:
        """Write these `seconds` of a recording, which start at `source[history]`, to `out`.

        `length` is the recording's number of samples, once it has ended.
        """
        count = len(seconds) * self._rate_hz
        out[:count] = source[:count]


class _ShortResampler(Resampler):
    """The shortest filter that keeps aliases out of the genes' bands, for models that learned with it."""

    def __init__(self, source_rate_hz: int, rate_hz: int, transition_hz: float, exact_at_dc: bool) -> None:
        super().__init__(source_rate_hz, rate_hz)
        self._fir = sinc_filter(
            up=self._up,
            down=self._down,
            transition=transition_hz / source_rate_hz,
            stopband_db=_SHORT_STOPBAND_DB,
            exact_at_dc=exact_at_dc,
        )
        self.history = self._fir.reach
        self.lookahead = self._fir.reach
        self.overrun = self._fir.overrun

    def convert(self, source: Floats, seconds: range, length: int | None, out: Floats) -> None:
        self._fir.apply(source, self.history, len(seconds) * self._rate_hz, out)


class _EsoResampler(Resampler):
    """ESO's low-pass, if the model has one, and resampy's `kaiser_fast`, joined into one filter."""

    def __init__(self, source_rate_hz: int, rate_hz: int, lowpass_ratio: float | None) -> None:
        super().__init__(source_rate_hz, rate_hz)
        self._kaiser = KaiserFast(source_rate_hz, rate_hz)
        self._lowpass: Lowpass | None = None
        self._full_reach = self._kaiser.reach
        if lowpass_ratio:
            self._lowpass = Lowpass(lowpass_ratio)
            self._full_reach += self._lowpass.reach

        reach = self._reach_above_rounding()
        self._fir = PolyphaseFilter(self._up, self._down, reach, lambda offsets: self._taps(offsets, reach))
        # The outputs within reach of a recording's end are computed again, from inputs a reach further in.
        self.history = 2 * self._full_reach
        self.lookahead = self._full_reach
        self.overrun = self._fir.overrun

        self._early_output_correction: Floats | None = None
        is_increment_rounded_down = Fraction(self._kaiser.increment) < Fraction(self._down, self._up)
        if is_increment_rounded_down:
            just_before_input, on_input = self._taps(np.array([-1e-12, 0]), reach)
            self._early_output_correction = (just_before_input - on_input).astype(np.float32)

    def convert(self, source: Floats, seconds: range, length: int | None, out: Floats) -> None:
        outputs = range(seconds.start * self._rate_hz, seconds.stop * self._rate_hz)
        self._fir.apply(source, self.history, len(outputs), out)
        if self._early_output_correction is not None:
            self._correct_early_outputs(self._early_output_correction, source, outputs, out)
        if self._lowpass and seconds.start == 0:
            self._redo_start(self._lowpass, source, outputs, length, out)
        if self._lowpass and length is not None:
            self._redo_end(self._lowpass, source, outputs, length, out)

    def _reach_above_rounding(self) -> int:
        """Where resampling removes what the low-pass rings with, the joint filter is far shorter."""
        taps = self._taps(np.linspace(0, 0.9, 10), self._full_reach)
        energy_up_to_tap = np.cumsum(taps**2, axis=1).max(axis=0)
        negligible_taps = int(np.searchsorted(energy_up_to_tap, _FLOAT32_ROUNDING**2 * energy_up_to_tap[-1]))
        return self._full_reach - max(0, negligible_taps - 1)

    def _taps(self, offsets: Doubles, reach: int) -> Doubles:
        taps = self._kaiser.taps(offsets)
        if self._lowpass:
            taps = np.array([np.convolve(row, self._lowpass.response) for row in taps])
        middle = self._full_reach
        return taps[:, middle - reach : middle + reach + 1]

    def _correct_early_outputs(self, correction: Floats, source: Floats, outputs: range, out: Floats) -> None:
        """Resampy's weights jump where an output that lies on an input is rounded to just before it."""
        outputs_on_inputs = np.arange(outputs.start, outputs.stop, self._up, dtype=np.int64)
        true_places = outputs_on_inputs // self._up * self._down
        early = np.flatnonzero(outputs_on_inputs * self._kaiser.increment < true_places)
        shape = (len(outputs_on_inputs), len(correction))
        inputs = strided(source, self.history - self._fir.reach, shape, steps=(self._down, 1))
        out[early * self._up] += np.einsum("ij,j->i", inputs, correction)[early]

    def _redo_start(
        self, lowpass: Lowpass, source: Floats, outputs: range, length: int | None, out: Floats
    ) -> None:
        near_start = outputs[: self._full_reach * self._up // self._down]
        input_count = min(2 * self._full_reach, len(outputs) * self._down // self._up + self.lookahead)
        if length is not None:
            input_count = min(input_count, length)
        stretch = source[self.history : self.history + input_count]
        out[: len(near_start)] = self._filter_in_two_steps(lowpass, stretch, 0, near_start)

    def _redo_end(self, lowpass: Lowpass, source: Floats, outputs: range, length: int, out: Floats) -> None:
        first_near_end = (length - self._full_reach) * self._up // self._down
        near_end = range(max(outputs.start, first_near_end), outputs.stop)
        if not near_end:
            return
        first_held_input = outputs.start * self._down // self._up - self.history
        first_input = max(0, length - 2 * self._full_reach)
        stretch = source[first_input - first_held_input : length - first_held_input]
        destination = out[near_end.start - outputs.start : len(outputs)]
        destination[:] = self._filter_in_two_steps(lowpass, stretch, first_input, near_end)

    def _filter_in_two_steps(
        self, lowpass: Lowpass, stretch: Floats, first_input: int, outputs: range
    ) -> Doubles:
        """At a recording's end one filter cannot stand for two: the low-pass mirrors, and resampy pads."""
        reach = self._kaiser.reach
        # The first output may lie up to `down` inputs before the stretch.
        slack = self._down
        filtered = np.pad(lowpass.filter_whole(stretch.astype(np.float64)), (slack + reach, reach + 1))
        places, fractions = np.divmod(np.array(outputs, dtype=np.int64) * self._kaiser.increment, 1)
        first_taps = places.astype(np.int64) - first_input + slack
        inputs = filtered[first_taps[:, None] + np.arange(2 * reach + 1)]
        # Few fractions occur, and an archive of short files comes here twice for each.
        distinct_fractions, which = np.unique(fractions, return_inverse=True)
        return np.asarray(np.einsum("ij,ij->i", inputs, self._kaiser.taps(distinct_fractions)[which]))


def resampler_for(settings: FeatureSettings, source_rate_hz: int) -> Resampler:
    """The resampler that a model learned with."""
    return _designed(*resampler_design(settings, source_rate_hz))


def resampler_design(settings: FeatureSettings, source_rate_hz: int) -> tuple[Any, ...]:
    """A resampler's class and arguments. Models with the same design can share their resampled audio."""
    rates_hz = (source_rate_hz, settings.rate_hz)
    if source_rate_hz == settings.rate_hz and settings.lowpass_ratio is None:
        return Resampler, *rates_hz
    if settings.resampler != "short":
        return _EsoResampler, *rates_hz, settings.lowpass_ratio

    lower_rate_hz = min(rates_hz)
    _, top_hz = heard_range_hz(settings)
    if settings.steps:
        usual_top_hz = lower_rate_hz * MAX_BAND_SHARE_OF_RATE
        top_hz = usual_top_hz if round(top_hz) <= round(usual_top_hz) else lower_rate_hz / 2
    # From the top of the bands to the lowest frequency whose alias falls into them.
    transition_hz = max(lower_rate_hz - 2 * top_hz, lower_rate_hz * _MIN_TRANSITION_SHARE_OF_RATE)
    exact_at_dc = settings.scaled_by in ("row_means", "running_level")
    return _ShortResampler, *rates_hz, transition_hz, exact_at_dc


@lru_cache(maxsize=8)
def _designed(kind: Callable[..., Resampler], *arguments: object) -> Resampler:
    """Designing a resampler takes a while, so streams share them."""
    return kind(*arguments)
