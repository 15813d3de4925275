"""The parts that learn: features, examples, invented sounds, the network and the search."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from eso_edge.core.mel import corners_hz
from eso_edge.core.settings import Gene
from eso_edge.core.windows import WindowCutter
from eso_edge_datasets.annotations import Box
from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.examples import sort_windows, where_calls_stand_out
from eso_edge_train.invented_sounds import InventedSounds, SoundInventor
from eso_edge_train.mixing import Mixer
from eso_edge_train.options import TrainingOptions
from eso_edge_train.resolution import only_bands, rows_of, whole_spectrogram
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import Stretch, whole
from eso_edge_train.tape import RecordedTape
from eso_edge_train.time_budget import TimeBudget
from tests.optional import HAS_TORCH, needs_torch
from tests.train.datasets import CALL_BAND_HZ, CALL_S, RATE_HZ, annotated, audio_with, sweep

if HAS_TORCH:
    import torch

    from eso_edge_train.learning import learn
    from eso_edge_train.network import TorchNetwork, prepare_torch, random_network
    from eso_edge_train.search import ChromosomeJudge
    from eso_edge_train.validation import ScoredStretch, choose_min_windows

FRAMES_PER_S = 40
WHOLE = whole_spectrogram(
    [], CALL_BAND_HZ, 2, RATE_HZ, TrainingOptions(mel_rows=48, frames_per_s=FRAMES_PER_S)
)
BANDS = only_bands(WHOLE, (Gene(14, 8), Gene(24, 8)))
CALLS_S = [3.3, 11.5, 19.2, 27.9, 35.0]


def recording(path, samples, calls_s=CALLS_S):
    soundfile.write(path, samples, RATE_HZ)
    return annotated(path.name, len(samples) / RATE_HZ, calls_s, path=path)


@pytest.fixture
def audio(tmp_path):
    return recording(tmp_path / "a.wav", audio_with(CALLS_S, 40, np.random.default_rng(0)))


def tape_of(stretch):
    tape = RecordedTape(stretch.duration_s, WHOLE)
    tape.record(*SpectrogramReader().read([stretch], WHOLE))
    return tape


def examples_of(audio):
    return sort_windows(tape_of(whole(audio)), [whole(audio)], WHOLE)


def mixer_for(audio, features):
    random = np.random.default_rng(0)
    invented = InventedSounds(100, WHOLE, rows_of(CALL_BAND_HZ, WHOLE), random)
    return Mixer(examples_of(audio), invented, features, random)


def seconds_at(starts):
    return (starts - 1) / FRAMES_PER_S  # A tape begins with a spare frame.


def trained(mixer, features, steps, blank=None):
    random = np.random.default_rng(0)
    model = TorchNetwork(random_network(features.input_shape, random), batch_norm=True)
    learn(model, mixer, steps, random, lambda _: None, TimeBudget(1e6).deadline(), blank)
    return model


@pytest.mark.parametrize(("features", "tolerance"), [(WHOLE, 2e-3), (BANDS, 0.05)], ids=["whole", "bands"])
@pytest.mark.parametrize(("start_s", "stop_s"), [(0, 40), (7, 31)])
def test_training_sees_the_images_that_the_runtime_computes(audio, features, tolerance, start_s, stop_s):
    """Bands are cut from the whole spectrogram, where the runtime resamples first: 0.05 is 0.2 dB."""
    cutter = WindowCutter(features, RATE_HZ)
    samples, _ = soundfile.read(audio.recording.audio, dtype="int16")
    deployed = [batch.images.copy() for batch in cutter.push(samples)]
    deployed += [batch.images.copy() for batch in cutter.flush()]

    ((_, spectrogram),) = tape_of(Stretch(audio, start_s, stop_s)).spectrograms

    images = spectrogram.images(spectrogram.starts(features, step=FRAMES_PER_S), features)
    np.testing.assert_allclose(images, np.concatenate(deployed)[start_s : stop_s - 1], atol=tolerance)


def test_no_example_holds_dead_audio_a_doubtful_box_or_the_edge_of_a_call(tmp_path):
    samples = audio_with([10], 40, np.random.default_rng(0))
    samples[20 * RATE_HZ : 23 * RATE_HZ] = 0
    audio = recording(tmp_path / "dropout.wav", samples, [10])
    audio = replace(audio, doubtful=[Box(30, 31, ("peeper?",))], non_calls=[Box(4, 5, ("wren",))])

    examples = examples_of(audio)

    calls_s = seconds_at(examples.calls.starts)
    assert calls_s.min() == pytest.approx(8 + 0.6 * CALL_S, abs=0.03)
    assert calls_s.max() == pytest.approx(10 + 0.4 * CALL_S, abs=0.03)
    background_s = seconds_at(examples.backgrounds[0].starts)
    for after_s, before_s in [(8, 10 + CALL_S), (18, 23), (28, 31)]:
        assert not np.any((background_s > after_s) & (background_s < before_s))
    wren_s = seconds_at(examples.other_sounds.starts)
    assert 2.5 < wren_s.min() < wren_s.max() < 4.5
    quick = examples.tape.frames_of(examples.backgrounds[0].starts, WHOLE.frames, paces=2)
    assert not np.any((seconds_at(quick) >= 20) & (seconds_at(quick) < 23))


def test_a_call_is_taken_apart_from_what_sings_beside_it(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.001, 20 * RATE_HZ)
    for start_s, sound in [(10, sweep(*CALL_BAND_HZ)), (10.8, sweep(3000, 3100))]:
        samples[int(start_s * RATE_HZ) :][: len(sound)] += 0.1 * sound
    mixer = mixer_for(recording(tmp_path / "a.wav", samples, [10]), WHOLE)

    alone, beside = mixer.taken_apart(np.full(20, round(9.7 * FRAMES_PER_S)))

    is_high = corners_hz(WHOLE)[1:-1] > 2300

    def typical_peak(windows, rows):
        return np.median(windows[:, :, rows].max(axis=(1, 2)))

    assert min(typical_peak(alone, ~is_high), typical_peak(beside, is_high)) > 1e4
    assert max(typical_peak(alone, is_high), typical_peak(beside, ~is_high)) < 100


def test_the_first_band_lies_on_the_calls_and_not_on_a_neighbour(audio):
    loudest_row = int(np.argmax(where_calls_stand_out(tape_of(whole(audio)), WHOLE)))

    assert loudest_row in rows_of(CALL_BAND_HZ, WHOLE)


@pytest.mark.parametrize(
    ("band_hz", "source_rate_hz", "window_s", "frames_per_s"),
    [
        ((15, 80), 48_000, 4, None),
        ((2000, 9000), 44_100, 2, None),
        ((42_000, 75_000), 384_000, 1, 400),
        (None, 2000, 1, 10),
    ],
)
def test_invented_sounds_are_varied_and_mostly_where_the_calls_are(
    band_hz, source_rate_hz, window_s, frames_per_s
):
    features = whole_spectrogram(
        [], band_hz, window_s, source_rate_hz, TrainingOptions(frames_per_s=frames_per_s)
    )
    call_rows = rows_of(band_hz, features) if band_hz else range(20, 40)
    inventor = SoundInventor(features, features.frames, call_rows, np.random.default_rng(0))

    sounds = np.array([inventor.sound() for _ in range(200)])

    assert np.isfinite(sounds).all()
    assert sounds.min() >= 0
    assert np.mean(sounds[:, :, call_rows].max(axis=(1, 2)) > 5) > 0.65
    assert len(set(sounds.max(axis=1).argmax(axis=1))) > len(call_rows) / 2


@needs_torch
def test_folding_the_batch_norm_away_changes_no_answer(audio):
    mixer = mixer_for(audio, BANDS)
    model = trained(mixer, BANDS, steps=30)
    images = mixer.images(mixer.not_calls(recorded=2, borrowed=2, invented=2))

    network = model.to_network()

    np.testing.assert_allclose([network.logit(image) for image in images], model.logits(images), atol=1e-4)


@needs_torch
def test_the_search_keeps_the_band_that_tells_the_species_from_a_mimic(tmp_path):
    """The mimic has the same sweep, and a second one high above it."""
    random = np.random.default_rng(0)
    samples = random.normal(0, 0.01, 120 * RATE_HZ)
    for start_s in np.arange(2, 118, 4):
        sound = sweep(*CALL_BAND_HZ) + (start_s % 8 == 6) * sweep(3000, 3300)
        samples[start_s * RATE_HZ :][: len(sound)] += 0.1 * sound
    mixer = mixer_for(recording(tmp_path / "a.wav", samples, np.arange(2, 118, 8)), WHOLE)
    space = ChromosomeSpace.around(None, WHOLE.n_mels)
    standing_out = where_calls_stand_out(mixer.examples.tape, WHOLE)
    judge = ChromosomeJudge(trained(mixer, WHOLE, 250, space), mixer, WHOLE, space, 0.15, standing_out)
    on_the_call = Gene(rows_of(CALL_BAND_HZ, WHOLE).start - 4, 16)
    on_the_difference = Gene(WHOLE.n_mels - 8, 8)

    narrow = judge.trial((on_the_call,), generation=0)
    wide = judge.trial((on_the_call, on_the_difference), generation=0)

    assert wide.size > narrow.size
    assert wide.fitness > narrow.fitness + 0.1


@needs_torch
@pytest.mark.skipif(HAS_TORCH and torch.cuda.is_available(), reason="it needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_use_gives_the_cpu_and_a_notice(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)

    assert prepare_torch.__wrapped__().type == "cpu"
    assert "the CPU is used" in capsys.readouterr().err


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
