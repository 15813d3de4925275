"""The baseline's low-pass: a fourth-order Butterworth filter, run forwards and backwards."""

import math

import numpy as np

from eso_edge.core.settings import Doubles

_ORDER = 4
# As many as `scipy.signal.filtfilt` mirrors for this order.
_MIRRORED_SAMPLES = 15
_NEGLIGIBLE_RESPONSE = 1e-9


class Lowpass:
    """The filter as an impulse response of finite length. `cutoff` is a share of the Nyquist frequency."""

    def __init__(self, cutoff: float) -> None:
        # Butterworth's poles lie on a half circle, and the bilinear transform makes them digital.
        angles = np.pi * (2 * np.arange(_ORDER) + _ORDER + 1) / (2 * _ORDER)
        analogue_poles = math.tan(math.pi * cutoff / 2) * np.exp(1j * angles)
        poles = (1 + analogue_poles) / (1 - analogue_poles)

        samples_to_die_away = math.ceil(math.log(_NEGLIGIBLE_RESPONSE) / math.log(np.abs(poles).max()))
        self.reach = _MIRRORED_SAMPLES + samples_to_die_away
        """The samples that count on each side of an output."""

        delays = np.exp(-1j * np.linspace(0, np.pi, self.reach + 1))[:, None]
        frequency_response = np.prod((1 + delays) / (1 - poles * delays), axis=1)
        self._one_pass = np.fft.irfft(frequency_response / frequency_response[0])[: self.reach + 1]
        self.response: Doubles = np.convolve(self._one_pass, self._one_pass[::-1])
        """Both passes as one symmetric FIR filter. It holds away from a recording's ends."""

    def filter_whole(self, samples: Doubles) -> Doubles:
        """Filter a stretch as `scipy.signal.filtfilt` does, with its treatment of the ends."""
        before = 2 * samples[0] - samples[_MIRRORED_SAMPLES:0:-1]
        after = 2 * samples[-1] - samples[-2 : -_MIRRORED_SAMPLES - 2 : -1]
        mirrored = np.concatenate([before, samples, after])
        forwards = self._filter_once(mirrored)
        backwards = self._filter_once(forwards[::-1])[::-1]
        return backwards[_MIRRORED_SAMPLES:-_MIRRORED_SAMPLES]

    def _filter_once(self, signal: Doubles) -> Doubles:
        """As if the signal had always had its first value."""
        return np.asarray(np.convolve(signal - signal[0], self._one_pass)[: len(signal)] + signal[0])
