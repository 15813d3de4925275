"""The parts that learn: features, the network and its fitting."""

import numpy as np
import pytest
import soundfile

from eso_edge.core.settings import Gene
from eso_edge.core.windows import WindowCutter
from eso_edge_train.deadline import TimeBudget
from eso_edge_train.examples import Examples
from eso_edge_train.excerpts import Excerpts
from eso_edge_train.options import TrainingOptions
from eso_edge_train.resolution import only_bands, whole_spectrogram
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import Stretch, whole
from tests.optional import HAS_TORCH, needs_torch
from tests.train.datasets import CALL_BAND_HZ, CALL_S, RATE_HZ, annotated, audio_with

if HAS_TORCH:
    from eso_edge_train.hard_background import find_hard_background
    from eso_edge_train.learning import learn
    from eso_edge_train.validation import ScoredStretch, choose_min_windows

WHOLE = whole_spectrogram([], CALL_BAND_HZ, 2, RATE_HZ, TrainingOptions(mel_rows=48))
BANDS = only_bands(WHOLE, (Gene(20, 4), Gene(26, 8)))
CALLS_S = [3.3, 11.5, 19.2, 27.9, 35.0]


def recording(path, samples, calls_s=CALLS_S):
    soundfile.write(path, samples, RATE_HZ)
    return annotated(path.name, len(samples) / RATE_HZ, calls_s, path=path)


@pytest.fixture
def audio(tmp_path):
    return recording(tmp_path / "a.wav", audio_with(CALLS_S, 40, np.random.default_rng(0)))


def trained_on(audio, steps):
    examples = Examples(SpectrogramReader().read([whole(audio)], BANDS), BANDS)
    model = learn(examples, steps, np.random.default_rng(0), lambda _: None, TimeBudget(1e6).deadline())
    return model, examples


@pytest.mark.parametrize("features", [WHOLE, BANDS], ids=["whole", "bands"])
@pytest.mark.parametrize(("start_s", "stop_s"), [(0, 40), (7, 31)])
def test_training_sees_the_images_that_the_runtime_computes(audio, features, start_s, stop_s):
    cutter = WindowCutter(features, RATE_HZ)
    samples, _ = soundfile.read(audio.recording.audio, dtype="int16")
    deployed = [batch.images.copy() for batch in cutter.push(samples)]
    deployed += [batch.images.copy() for batch in cutter.flush()]

    (spectrogram,) = SpectrogramReader().read([Stretch(audio, start_s, stop_s)], features)

    images = spectrogram.images(spectrogram.starts(step=40))
    np.testing.assert_allclose(images, np.concatenate(deployed)[start_s : stop_s - 1], atol=2e-3)


def test_no_example_holds_dead_audio_or_the_edge_of_a_call(tmp_path):
    samples = audio_with([10], 30, np.random.default_rng(0))
    samples[20 * RATE_HZ : 23 * RATE_HZ] = 0
    audio = recording(tmp_path / "dropout.wav", samples, [10])

    examples = Examples(SpectrogramReader().read([whole(audio)], BANDS), BANDS)

    positives_s = examples.positives / 40
    assert positives_s.min() == pytest.approx(8 + 0.6 * CALL_S, abs=0.03)
    assert positives_s.max() == pytest.approx(10 + 0.4 * CALL_S, abs=0.03)
    negatives_s = examples.negatives / 40
    assert not np.any((negatives_s > 8) & (negatives_s < 10 + CALL_S))
    assert not np.any((negatives_s > 18) & (negatives_s < 23))
    assert np.isfinite(examples.varied_images(examples.negatives, np.random.default_rng(0))).all()


@needs_torch
def test_folding_the_batch_norm_away_changes_no_answer(audio):
    model, examples = trained_on(audio, steps=30)
    images = examples.images(np.concatenate([examples.positives[:3], examples.negatives[:3]]))

    network = model.to_network()

    np.testing.assert_allclose([network.logit(image) for image in images], model.logits(images), atol=1e-4)


@needs_torch
def test_a_scan_finds_the_sound_that_resembles_the_calls(audio, tmp_path):
    model, _ = trained_on(audio, steps=80)
    long = recording(tmp_path / "long.wav", audio_with([131], 200, np.random.default_rng(1)), [])
    excerpts = Excerpts(training=[], validation=[], to_scan=[whole(long)], hard_background_s=10)

    (hardest,) = find_hard_background(excerpts, model, BANDS, SpectrogramReader(), TimeBudget(1e6).deadline())

    assert hardest.start_s < 131 < hardest.stop_s


@needs_torch
@pytest.mark.parametrize(("lone_false_alarms", "expected"), [(0, 1), (8, 2)])
def test_a_longer_bout_is_chosen_only_where_it_helps(lone_false_alarms, expected):
    calls_s = np.arange(10, 100, 10)
    probabilities = np.full(99, 0.01, np.float32)
    probabilities[calls_s] = probabilities[calls_s - 1] = 0.99
    probabilities[calls_s[:lone_false_alarms] + 5] = 0.99
    stretch = whole(annotated("a.wav", 100, calls_s))
    scored = ScoredStretch(stretch=stretch, probabilities=probabilities, dead=np.zeros(99, np.bool_))

    assert choose_min_windows([scored], window_s=2) == expected
