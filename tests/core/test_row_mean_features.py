"""The features of trained models match a plain computation, and ignore gain and offset."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from eso_edge.core.mel import filterbank
from eso_edge.core.settings import FeatureSettings, Gene
from tests.core.test_answers import streamed_images
from tests.signals import noise


def trained_settings(window_s=2, n_fft=240, hop=120):
    genes = (Gene(3, 4), Gene(12, 5))
    return FeatureSettings(
        4800, window_s, n_fft, hop, 24, 200, 2000, genes, scaled_by="row_means", resampler="short"
    )


def plain_images(samples, settings):
    filters = filterbank(settings, settings.rows)
    filters[:, :2] = 0
    for start in range(0, len(samples) - settings.window_samples + 1, settings.rate_hz):
        window = samples[start : start + settings.window_samples]
        frames = np.lib.stride_tricks.sliding_window_view(window, settings.n_fft)[:: settings.hop]
        power = np.abs(np.fft.rfft(frames * signal.get_window("hann", settings.n_fft))) ** 2
        log_power = np.log(filters @ power.T)
        yield (log_power - log_power.mean(axis=1, keepdims=True))[None]


@given(
    window_s=st.integers(1, 4),
    n_fft=st.sampled_from([100, 240, 255, 512]),
    hop=st.sampled_from([60, 120, 400]),
)
def test_images_are_those_of_a_plain_computation(window_s, n_fft, hop):
    settings = trained_settings(window_s, n_fft, hop)
    samples = noise(37.5, settings.rate_hz) / 32768

    found = streamed_images(samples, settings.rate_hz, settings)

    np.testing.assert_allclose(found, list(plain_images(samples, settings)), atol=2e-3)


@pytest.mark.parametrize("rate_hz", [4800, 44_100, 48_000])
@pytest.mark.parametrize("offset_over_signal", [0, 1, 9, 30, 300])
def test_gain_and_any_offset_change_nothing(rate_hz, offset_over_signal):
    settings = trained_settings()
    samples = noise(6, rate_hz) / 32768
    changed = 0.1 * (samples + offset_over_signal * samples.std())

    difference = streamed_images(changed, rate_hz, settings) - streamed_images(samples, rate_hz, settings)

    # In units of the natural logarithm; the images themselves have a standard deviation of about 0.7.
    assert np.abs(difference).mean() < 2e-3
