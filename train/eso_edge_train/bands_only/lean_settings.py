"""Choose the cheapest features that still show the CNN nearly the same picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from eso_edge.core.mel import heard_range_hz
from eso_edge.core.settings import MIN_RATE_HZ, FeatureSettings
from eso_edge_export.network import Network

# Room between the top gene and the new Nyquist frequency, where a short filter can roll off.
_HEADROOM = 1.2
# Rates on this grid have short polyphase filters from all the usual source rates.
_RATE_GRID_HZ = 100
_QUICK_FFT_SIZES = [factor * 2**twos for factor in (1, 3, 5, 9, 15, 25) for twos in range(3, 17)]
# Tuning absorbs this much change in the length of the frames, and in their spacing.
_MAXIMUM_STRETCH = 0.02


@dataclass(frozen=True, order=True, kw_only=True)
class _Framing:
    """One way to cut frames at a lower rate. The cheapest sorts first, and then the truest."""

    cost: int
    hop_error: float
    rate_hz: int
    n_fft: int
    hop: int


def lean_model(exact: FeatureSettings, network: Network) -> tuple[FeatureSettings, Network]:
    """The settings, and the network with the input shape that they give."""
    at_same_rate = replace(exact, scaled_by="genes", resampler="short")
    for framing in sorted(_framings(exact)):
        try:
            lean = replace(at_same_rate, rate_hz=framing.rate_hz, n_fft=framing.n_fft, hop=framing.hop)
            return lean, replace(network, input_shape=lean.input_shape)
        except ValueError:
            continue  # A few frames more or less fit only if the pools leave as many values.
    return at_same_rate, network


def _framings(exact: FeatureSettings) -> Iterator[_Framing]:
    """At each rate that holds the genes, the ways that keep the frames' length and spacing in time."""
    minimum_rate_hz = max(2 * _HEADROOM * heard_range_hz(exact)[1], 2 * MIN_RATE_HZ)
    first_rate_hz = math.ceil(minimum_rate_hz / _RATE_GRID_HZ) * _RATE_GRID_HZ
    for rate_hz in range(first_rate_hz, exact.rate_hz + 1, _RATE_GRID_HZ):
        ideal_n_fft = exact.n_fft * rate_hz / exact.rate_hz
        n_fft = min(_QUICK_FFT_SIZES, key=lambda size: abs(size - ideal_n_fft))
        if abs(n_fft / ideal_n_fft - 1) > _MAXIMUM_STRETCH:
            continue
        ideal_hop = exact.hop * rate_hz / exact.rate_hz
        shortest_hop = math.ceil(ideal_hop * (1 - _MAXIMUM_STRETCH))
        longest_hop = math.floor(ideal_hop * (1 + _MAXIMUM_STRETCH))
        for hop in range(shortest_hop, longest_hop + 1):
            # Windows share their frames where a whole number of hops lies between their starts.
            seconds_until_shared = hop // math.gcd(hop, rate_hz)
            yield _Framing(
                cost=min(exact.window_s, seconds_until_shared) * n_fft,
                hop_error=abs(hop - ideal_hop),
                rate_hz=rate_hz,
                n_fft=n_fft,
                hop=hop,
            )
