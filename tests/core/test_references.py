"""The core matches answers that the eso package and librosa gave, which are committed in tests/data."""

import numpy as np
import pytest

from eso_edge import Detector
from eso_edge.core.mel import filterbank
from eso_edge.core.settings import FeatureSettings, Gene
from tests.conftest import TEST_DATA
from tests.core.reference_recordings import RATES_HZ, reference_recording

REFERENCES = dict(np.load(TEST_DATA / "references.npz"))


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
@pytest.mark.parametrize("kind", ["baseline", "eso"])
@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_probabilities_are_those_of_the_package(example_models, rate_hz, kind, backend):
    expected = REFERENCES[f"probabilities {kind} {rate_hz}"]
    detector = Detector(example_models / kind, backend=backend)

    found = detector.detect(reference_recording(rate_hz), rate_hz).probabilities

    # Saturated probabilities would hide an error.
    assert np.count_nonzero((expected > 0.02) & (expected < 0.98)) >= 10
    # The package drops the window that ends with the file.
    np.testing.assert_allclose(found[:-1], expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("name", [name for name in REFERENCES if name.startswith("filterbank")])
def test_the_filterbank_is_that_of_librosa(name):
    rate_hz, n_fft, n_mels, low_hz, high_hz = map(int, name.split()[1:])
    settings = FeatureSettings(rate_hz, 1, n_fft, 256, n_mels, low_hz, high_hz, (Gene(0, n_mels),))

    np.testing.assert_allclose(filterbank(settings, settings.rows), REFERENCES[name], rtol=1e-5, atol=1e-9)
