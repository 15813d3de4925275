"""The runtime gives the answers of the eso package."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from eso_edge import Detector
from eso_edge.core.settings import FeatureSettings, Gene
from eso_edge.core.windows import WindowCutter
from tests import reference
from tests.signals import noise

RUNS = ["boobook", "gibbon-shape", "thyolo-shape", "whydah-shape", "stacked", "deep"]
ESO = FeatureSettings(9600, 2, 1024, 256, 128, 0, 5000, (Gene(24, 9), Gene(100, 4)))


def streamed_images(samples, rate_hz, settings):
    cutter = WindowCutter(settings, rate_hz)
    batches = [batch.images.copy() for batch in cutter.push(samples)]
    return np.concatenate(batches + [batch.images.copy() for batch in cutter.flush()])


def worst_error(samples, rate_hz, settings):
    expected = np.array(list(reference.images(samples, rate_hz, settings)))
    found = streamed_images(samples, rate_hz, settings)
    assert found.shape == expected.shape
    return np.abs(found - expected).max()


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
@pytest.mark.parametrize("kind", ["baseline", "eso"])
@pytest.mark.parametrize("run", RUNS)
def test_every_window_of_every_recording_matches_the_package(shared, exported, run, kind, backend):
    expected = json.loads((shared / "runs" / run / "expected.json").read_text())["probabilities"][kind]
    detector = Detector(exported(run) / kind, backend=backend)
    assert len(expected) == 27
    for name, probabilities in expected.items():
        path = shared / "boobook" / "Audio" / f"{name.removesuffix('.wav')}.wav"
        found = detector.detect(*soundfile.read(path, dtype="int16")).probabilities
        # The package drops the window that ends with the file.
        np.testing.assert_allclose(found[:-1], probabilities, atol=1e-3, rtol=0)


@pytest.mark.parametrize("lowpass_ratio", [None, 2000 / 2400, 9000 / 9200, 0.2])
@pytest.mark.parametrize("rate_hz", [8000, 9600, 11_025, 22_000, 44_100, 47_999, 96_000, 250_000, 384_000])
def test_any_source_rate_gives_the_features_of_scipy_and_resampy(rate_hz, lowpass_ratio):
    settings = replace(
        ESO,
        lowpass_ratio=lowpass_ratio,
        f_max_hz=700 if lowpass_ratio == 0.2 else 3000,
        n_mels=40,
        genes=(Gene(0, 40),),
    )
    with_offset = noise(4.001, rate_hz) / 32768 + 0.05
    assert worst_error(with_offset.astype(np.float32), rate_hz, settings) < 2e-4


@pytest.mark.parametrize(
    ("source_hz", "rate_hz"),
    [(24_000, 18_400), (44_100, 32_000), (48_000, 22_050), (22_050, 4800), (44_100, 6400)],
)
def test_resampy_is_followed_where_rounding_moves_its_outputs(source_hz, rate_hz):
    settings = FeatureSettings(rate_hz, 1, 256, 128, 32, 0, rate_hz / 2, (Gene(0, 32),))
    assert worst_error(noise(20, source_hz) / 32768, source_hz, settings) < 5e-5


@given(
    rate_hz=st.sampled_from([4800, 9600, 16_000, 22_050, 48_000]),
    window_s=st.integers(1, 4),
    n_fft=st.sampled_from([64, 255, 400, 512, 1024, 2048, 8192]),
    hop=st.sampled_from([100, 128, 200, 256, 441, 512, 3000]),
    n_mels=st.integers(8, 64),
    f_max_hz=st.sampled_from([1000, 2400, 5000]),
    stacked=st.booleans(),
    scaled_by=st.sampled_from(["spectrogram", "genes"]),
)
def test_any_spectrogram_settings_give_the_plain_computation(
    rate_hz, window_s, n_fft, hop, n_mels, f_max_hz, stacked, scaled_by
):
    genes = (Gene(n_mels - 6, 4), Gene(1, 4), Gene(3, 4))
    settings = FeatureSettings(
        rate_hz, window_s, n_fft, hop, n_mels, 50, f_max_hz, genes, stacked, scaled_by=scaled_by
    )
    assert worst_error(noise(21, rate_hz) / 32768, rate_hz, settings) < 5e-4


@pytest.mark.parametrize("rate_hz", [24_000, 32_000, 48_000])
@pytest.mark.parametrize("tone_hz", [5500, 7000, 8100, 9050, 12_000, 15_000])
def test_a_loud_insect_above_the_bands_changes_nothing_that_it_should_not(rate_hz, tone_hz):
    settings = replace(ESO, rate_hz=rate_hz)
    tone = 0.5 * np.sin(2 * np.pi * tone_hz * np.arange(3 * rate_hz) / rate_hz)
    samples = (tone + noise(3, rate_hz, level=10) / 32768).astype(np.float32)
    assert worst_error(samples, rate_hz, settings) < 1e-3
