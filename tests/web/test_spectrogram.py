"""A clip's picture shows the same sound at the same place, however the clip is read."""

from io import BytesIO

import numpy as np
import pytest
import soundfile
from PIL import Image

from eso_edge.core.settings import FeatureSettings, Gene
from eso_edge.web.spectrogram import spectrogram_png
from tests.signals import noise

RATE_HZ = 48_000
FEATURES = FeatureSettings(8000, 2, 256, 128, 32, 0, 4000, (Gene(2, 3),))


@pytest.mark.parametrize("duration_s", [2, 12, 240])
def test_a_tone_in_the_third_quarter_of_a_clip_is_drawn_there(tmp_path, duration_s):
    samples = noise(duration_s, RATE_HZ, level=10)
    tone = np.arange(len(samples) // 2, len(samples) * 3 // 4)
    samples[tone] += (5000 * np.sin(2 * np.pi * 1000 * tone / RATE_HZ)).astype(samples.dtype)
    pictures = []
    for name in ("a.wav", "a.flac"):
        soundfile.write(tmp_path / name, samples, RATE_HZ)
        pictures.append(spectrogram_png(tmp_path / name, FEATURES))

    brightest = np.array(Image.open(BytesIO(pictures[0]))).max(axis=0)
    columns = np.flatnonzero(brightest > 200)
    assert columns[0] == pytest.approx(240, abs=5)
    assert columns[-1] == pytest.approx(360, abs=8)
    assert len(columns) == columns[-1] - columns[0] + 1
    assert pictures[0] == pictures[1]
