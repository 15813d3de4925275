"""The parts that learn: features, examples, invented sounds, the network and the search."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from eso_edge import Detector
from eso_edge.bundle.streaming import Label
from eso_edge.core.mel import corners_hz
from eso_edge.core.settings import BoutRules, CallRules, Gene
from eso_edge_datasets.annotations import Box
from eso_edge_export.bundles import write_streaming_bundle
from eso_edge_train.calibration import Calibration, sigmoid
from eso_edge_train.chromosomes import ChromosomeSpace
from eso_edge_train.examples import Examples, Source, where_calls_stand_out
from eso_edge_train.invented_sounds import SOUND_FRAMES, InventedSounds, SoundInventor
from eso_edge_train.marks import ABSENT, PRESENT, SOMEWHERE, UNKNOWN, Kinds, annotated_marks
from eso_edge_train.mixing import Mixer
from eso_edge_train.options import TrainingOptions
from eso_edge_train.resolution import only_bands, rows_of, whole_spectrogram
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import whole
from eso_edge_train.tape import RecordedTape
from eso_edge_train.time_budget import TimeBudget
from eso_edge_train.validation import ScoredStretch, choose_call_rules
from tests.optional import HAS_TORCH, needs_torch
from tests.train.datasets import CALL_BAND_HZ, LABEL, RATE_HZ, annotated, audio_with, sweep

if HAS_TORCH:
    import torch

    from eso_edge_train.device import prepare_torch
    from eso_edge_train.learning import learn
    from eso_edge_train.network import StepNetwork
    from eso_edge_train.search import ChromosomeJudge

WHOLE = whole_spectrogram([], CALL_BAND_HZ, RATE_HZ, TrainingOptions(mel_rows=48))
STEPS_PER_S = 10
BANDS = only_bands(WHOLE, (Gene(14, 8), Gene(24, 8)))
CALLS_S = [3.3, 11.5, 19.2, 27.9, 35.0]


def recording(path, samples, calls_s=CALLS_S):
    soundfile.write(path, samples, RATE_HZ)
    return annotated(path.name, len(samples) / RATE_HZ, calls_s, path=path)


@pytest.fixture
def audio(tmp_path):
    return recording(tmp_path / "a.wav", audio_with(CALLS_S, 40, np.random.default_rng(0)))


def source_of(audio, features=WHOLE, labels=(LABEL,)):
    stretch = whole(audio)
    tape = RecordedTape(len(stretch.seconds_heard), features)
    tape.record(*SpectrogramReader().read([stretch], features))
    kinds = Kinds.of(labels, [stretch])
    return Source.of(tape, kinds, annotated_marks(tape, kinds))


def mixer_for(audio, features, whole_features=WHOLE):
    random = np.random.default_rng(0)
    invented = InventedSounds(100, whole_features, rows_of(CALL_BAND_HZ, whole_features), random)
    return Mixer(Examples(annotated=source_of(audio, whole_features)), invented, features, random)


def trained(mixer, steps, blank=None):
    random = np.random.default_rng(0)
    model = StepNetwork(mixer.features, mixer.kinds, random)
    learn(model, mixer, steps, random, lambda _: None, TimeBudget(1e6).deadline(), blank=blank)
    return model


def seconds_marked(source, kind, mark):
    """The start and the end of the one run of steps that has this mark."""
    steps = np.flatnonzero(source.marks[source.tape.places[0], kind] == mark)
    assert np.all(np.diff(steps) == 1)
    return steps[0] / STEPS_PER_S, (steps[-1] + 1) / STEPS_PER_S


@needs_torch
@pytest.mark.parametrize("frames_per_s", [80, 50, 25])
@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_bundle_scores_as_its_network_did_in_training(tmp_path, frames_per_s, backend):
    """Training cuts the bands from the whole spectrogram, where the runtime resamples first."""
    samples = audio_with(CALLS_S, 70, np.random.default_rng(0))
    samples[22 * RATE_HZ : 24 * RATE_HZ] = 0
    audio = recording(tmp_path / "a.wav", samples)
    options = TrainingOptions(mel_rows=48, frames_per_s=frames_per_s)
    whole_features = whole_spectrogram([], CALL_BAND_HZ, RATE_HZ, options)
    mixer = mixer_for(audio, replace(whole_features, genes=BANDS.genes), whole_features)
    model = trained(mixer, steps=25)
    label = Label(name=LABEL, rules=BoutRules(0.8, 1), call_rules=CallRules(edge=0.5, gap_s=0), calls=5)

    write_streaming_bundle(
        tmp_path / "eso", model.to_network(), only_bands(whole_features, BANDS.genes), [label]
    )

    (spectrogram,) = mixer.examples.annotated.spectrograms
    (logits,) = model.logits_of_recordings([spectrogram])
    expected = sigmoid(logits[:, 0]) * np.repeat(spectrogram.live_seconds, whole_features.steps_per_s)
    deployed = Detector(tmp_path / "eso", backend=backend).detect_file(audio.recording.audio).steps
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(deployed, expected, atol=0.01)


def test_the_marks_follow_the_boxes_and_no_background_is_dead_or_doubtful(tmp_path):
    samples = audio_with([10], 40, np.random.default_rng(0))
    samples[20 * RATE_HZ : 23 * RATE_HZ] = 0
    audio = recording(tmp_path / "dropout.wav", samples, [10])
    audio = replace(audio, doubtful=[Box(30, 31, (LABEL,))], non_calls=[Box(4, 5, ("wren",))])

    source = source_of(audio)

    assert source.kinds == Kinds((LABEL,), ("wren",))
    assert seconds_marked(source, 0, PRESENT) == pytest.approx((10, 10.6), abs=0.11)
    assert seconds_marked(source, 0, UNKNOWN) == (30, 31)
    assert seconds_marked(source, 1, PRESENT) == (4, 5)
    background_s = (source.background.steps - source.tape.places[0].start) / STEPS_PER_S
    for first_s, stop_s in [(10, 10.6), (20, 23), (30, 31)]:
        assert not np.any((background_s >= first_s) & (background_s < stop_s))


@pytest.mark.parametrize(
    ("calls", "mark"), [([Box(11, 12, (LABEL,), whole_clip=True)], SOMEWHERE), ([], ABSENT)]
)
def test_a_reviewed_bout_tells_only_of_its_own_label(audio, calls, mark):
    bout = replace(audio, calls=calls, reviewed_seconds=range(11, 12), reviewed_label=LABEL)

    source = source_of(bout, labels=(LABEL, "owl"))

    marks = source.marks[source.tape.places[0]]
    around_it = [UNKNOWN if calls else ABSENT] * 10
    assert marks[:, 0].tolist() == around_it + [mark] * 10 + around_it
    assert set(marks[:, 1]) == {UNKNOWN}


def test_whatever_is_done_to_a_crop_its_marks_stay_on_the_call(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.001, 20 * RATE_HZ)
    for start_s, sound in [(10, sweep(*CALL_BAND_HZ)), (10.8, sweep(3000, 3100))]:
        samples[int(start_s * RATE_HZ) :][: len(sound)] += 0.1 * sound
    mixer = mixer_for(recording(tmp_path / "a.wav", samples, [10]), WHOLE)

    crops = mixer.rearranged(np.zeros(200, np.intp))

    is_high = corners_hz(WHOLE)[1:-1] > 2300
    by_step = crops.power.reshape(200, -1, 8, WHOLE.n_mels).mean(axis=2)
    hears_call = by_step[:, :, ~is_high].max(axis=2) > 1e4
    hears_neighbour = by_step[:, :, is_high].max(axis=(1, 2)) > 1e4
    assert np.mean(crops.marks[:, :, 0][hears_call] > ABSENT) > 0.97
    has_call = (crops.marks[:, :, 0] == PRESENT).any(axis=1)
    assert np.sum(has_call & ~hears_neighbour) > 20
    assert np.sum(~has_call & hears_neighbour) > 5


def test_the_first_band_lies_on_the_calls_and_not_on_a_neighbour(audio):
    (shares,) = where_calls_stand_out(source_of(audio))

    assert int(np.argmax(shares)) in rows_of(CALL_BAND_HZ, WHOLE)


@pytest.mark.parametrize(
    ("band_hz", "source_rate_hz", "frames_per_s"),
    [
        ((15, 80), 48_000, None),
        ((2000, 9000), 44_100, None),
        ((42_000, 75_000), 384_000, 400),
        (None, 2000, 10),
    ],
)
def test_invented_sounds_are_varied_and_mostly_where_the_calls_are(band_hz, source_rate_hz, frames_per_s):
    features = whole_spectrogram([], band_hz, source_rate_hz, TrainingOptions(frames_per_s=frames_per_s))
    call_rows = rows_of(band_hz, features) if band_hz else range(20, 40)
    inventor = SoundInventor(features, SOUND_FRAMES, call_rows, np.random.default_rng(0))

    sounds = np.array([inventor.sound() for _ in range(200)])

    assert np.isfinite(sounds).all()
    assert sounds.min() >= 0
    assert np.mean(sounds[:, :, call_rows].max(axis=(1, 2)) > 5) > 0.65
    assert len(set(sounds.max(axis=1).argmax(axis=1))) > len(call_rows) / 2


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
    standing_out = where_calls_stand_out(mixer.examples.annotated)
    judge = ChromosomeJudge(trained(mixer, 200, space), mixer, space, 0.15, standing_out)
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


@pytest.mark.parametrize(("call_s", "bridges_the_pause"), [(1.2, True), (0.4, False)])
def test_a_pause_is_bridged_only_where_the_boxes_join_the_notes(call_s, bridges_the_pause):
    """Pairs of notes of 0.4 s, with as long between them."""
    pairs_s = np.arange(5, 100, 10)
    notes_s = np.sort(np.append(pairs_s, pairs_s + 0.8))
    logits = np.full(100 * STEPS_PER_S, -8, np.float32)
    logits[np.rint(notes_s[:, None] * STEPS_PER_S).astype(int) + np.arange(4)] = 5
    stretch = whole(annotated("a.wav", 100, pairs_s if bridges_the_pause else notes_s, call_s=call_s))
    scored = ScoredStretch(stretch=stretch, logits=logits, probabilities=None, dead=None)

    rules = choose_call_rules([scored], Calibration(slope=0.5, offset=0.5), STEPS_PER_S)

    assert (rules.gap_s >= 0.4) == bridges_the_pause


def test_without_boxes_the_notes_of_a_call_are_joined():
    assert choose_call_rules([], Calibration(slope=0.5, offset=0.5), STEPS_PER_S).gap_s == 0.8
