"""Streaming models: their answers against a plain computation, their calls, and their bundles."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from eso_edge import Call, Detector, Detectors, EsoEdgeError, Result
from eso_edge.core.calls import CallTracker, find_calls
from eso_edge.core.intake import Intake
from eso_edge.core.mel import filterbank
from eso_edge.core.settings import CallRules, Gene, StepSettings
from eso_edge.core.steps import lag_s
from eso_edge.core.stream import SETTLING_S, StreamGroup
from eso_edge.report.chromosome import read_excerpt
from tests.signals import RATE_HZ, calls, noise
from tests.streaming import FEATURES, songs, write_birds, write_random

AUDIO = calls(30)
OWL = "{name: owl, calls: 1, rules: {threshold: 1, min_windows: 1}, call_rules: {edge: 1, gap_s: 0}}"
SHAPES = {
    "usual": FEATURES,
    "long frames and windows": replace(
        FEATURES,
        rate_hz=8000,
        hop=125,
        n_fft=500,
        window_s=3,
        genes=(Gene(2, 9), Gene(15, 8)),
        steps=StepSettings(frames_per_step=8, level_s=0.4),
    ),
}


@pytest.fixture(scope="module", params=SHAPES)
def random_model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random") / "eso"
    return folder, write_random(folder, SHAPES[request.param])


def plain_frames(samples, settings, dead_seconds):
    """A whole recording's input to the network, frame by frame and step by step."""
    seconds = len(samples) // settings.rate_hz
    filters = filterbank(settings, settings.rows)
    filters[:, :2] = 0
    log_power = np.full((len(filters), seconds * settings.frames_per_s), np.nan)
    for frame in range(log_power.shape[1]):
        start = frame * settings.hop + settings.hop // 2 - (settings.n_fft - settings.hop % 2) // 2
        touched = {start // settings.rate_hz, (start + settings.n_fft - 1) // settings.rate_hz}
        if touched <= set(range(seconds)) - dead_seconds:
            tapered = samples[start : start + settings.n_fft] * signal.get_window("hann", settings.n_fft)
            log_power[:, frame] = np.log(filters @ np.abs(np.fft.rfft(tapered)) ** 2)
    frames = np.zeros_like(log_power)
    reach = round(settings.steps.level_s * settings.steps_per_s) * 8
    for first in range(0, log_power.shape[1], 8):
        own = log_power[:, first : first + 8]
        if np.isfinite(own).any():
            level = np.nanmean(log_power[:, max(0, first - reach) : first + 8 + reach], axis=1, keepdims=True)
            frames[:, first : first + 8] = np.nan_to_num(own - level)
    return frames


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
@pytest.mark.parametrize(("seconds", "dead_seconds"), [(1, set()), (4, set()), (37, {0, 9, 20, 21})])
def test_scores_are_those_of_the_plain_computation(random_model, backend, seconds, dead_seconds):
    folder, network = random_model
    detectors = Detectors(folder, backend=backend)
    settings = detectors["bird 00"].manifest.features
    samples = calls(80)[: seconds * settings.rate_hz + 77] / 32768
    for second in dead_seconds:
        samples[second * settings.rate_hz + 2000 :][:1000] = 0

    results = detectors.detect(samples, settings.rate_hz)

    expected = network.scores(plain_frames(samples, settings, dead_seconds)).reshape(2, seconds, -1)
    expected[:, list(dead_seconds)] = 0
    windows = [range(first, first + settings.window_s) for first in range(seconds - settings.window_s + 1)]
    for result, steps in zip(results.values(), expected, strict=True):
        np.testing.assert_allclose(result.steps, steps.ravel(), atol=2e-5, rtol=0)
        highest = [0 if dead_seconds & set(window) else steps[window].max() for window in windows]
        np.testing.assert_allclose(result.probabilities, highest, atol=2e-5, rtol=0)
        assert result.dead.tolist() == [bool(dead_seconds & set(window)) for window in windows]
    assert seconds < 4 or np.ptp(expected[expected > 0]) > 0.05


@given(
    cuts=st.lists(st.integers(0, len(AUDIO)) | st.integers(RATE_HZ - 99, RATE_HZ + 999), max_size=40),
    rate_hz=st.sampled_from([RATE_HZ, 15_000]),
)
def test_any_split_into_blocks_gives_the_same_calls(bird_models, cuts, rate_hz):
    detectors = Detectors(bird_models / "eso")
    wholes = detectors.detect(AUDIO, rate_hz)
    streams = detectors.stream(rate_hz)
    by_block = [*map(streams.push, np.split(AUDIO, sorted(cuts))), streams.end()]
    for whole, results in zip(wholes.values(), zip(*by_block, strict=True), strict=True):
        parts = Result.join(list(results))
        np.testing.assert_allclose(parts.steps, whole.steps, atol=2e-5, rtol=0)
        np.testing.assert_array_equal(parts.start_s, whole.start_s)
        assert spans(parts.calls) == spans(whole.calls)
        assert spans(parts.bouts) == spans(whole.bouts)
    assert wholes["whistler"].calls


def spans(found):
    return [(each.start_s, each.end_s) for each in found]


@pytest.mark.parametrize("first_s", [1, 7])
def test_a_stream_that_starts_late_settles_on_the_scores_of_the_whole(random_model, first_s):
    detector = Detector(random_model[0], label="bird 01")
    settled_s = SETTLING_S + lag_s(detector.manifest.features)
    stream = detector.stream(RATE_HZ)
    stream.push(noise(5.5, RATE_HZ))
    stream.seek(first_s)

    late = Result.join([stream.push(AUDIO[first_s * RATE_HZ :]), stream.end()])

    expected = detector.detect(AUDIO, RATE_HZ).probabilities[first_s + settled_s :]
    assert late.start_s[0] == first_s
    np.testing.assert_allclose(late.probabilities[settled_s:], expected, atol=2e-5, rtol=0)


def test_songs_five_seconds_apart_are_each_counted_under_their_own_label(bird_models, tmp_path):
    samples, boxes = songs({"whistler": np.arange(12) * 5 + 1.3, "piper": [2, 30.5], "hooter": [44]}, 62)
    soundfile.write(tmp_path / "songs.wav", samples, RATE_HZ)

    results = Detectors(bird_models / "eso").detect_file(tmp_path / "songs.wav")

    for label, result in results.items():
        expected = [(start_s, end_s) for start_s, end_s, name in boxes if name == label]
        np.testing.assert_allclose(spans(result.calls), expected, atol=0.25)


def test_the_ends_of_a_recording_and_of_a_dropout_are_no_calls(bird_models):
    rumble = 3000 + 9000 * np.sin(np.arange(12 * RATE_HZ) * 0.011 + 1)
    samples = (noise(12, RATE_HZ, level=20) + rumble).astype(np.int16)
    samples[5 * RATE_HZ : 7 * RATE_HZ] = 0
    for result in Detectors(bird_models / "eso").detect(samples, RATE_HZ).values():
        assert result.dead_seconds == (5, 6)
        assert result.steps.max() < 0.1


def test_no_call_spans_a_gap_and_time_runs_on(bird_models):
    samples, _ = songs({"whistler": [5]}, 14, notes=8)
    stream = Detector(bird_models / "eso", label="Whistler").stream(RATE_HZ)
    before = Result.join([stream.push(samples[: 7 * RATE_HZ]), stream.gap(10)])
    after = Result.join([stream.push(samples[7 * RATE_HZ :]), stream.end()])
    np.testing.assert_allclose(spans(before.calls + after.calls), [(5, 6.85), (17, 18.85)], atol=0.2)


def test_a_window_is_scored_when_the_stream_says(bird_models):
    stream = Detector(bird_models / "eso", label="piper").stream(RATE_HZ)
    due = round(stream.next_score_s * RATE_HZ)
    assert stream.next_score_s == pytest.approx(1 + stream.lookahead_s)
    assert len(stream.push(AUDIO[: due - 1]).probabilities) == 0
    assert len(stream.push(AUDIO[due - 1 : due]).probabilities) == 1


def test_a_recorders_stream_scores_three_seconds_at_a_time_and_finds_the_same(bird_models):
    detector = Detector(bird_models / "eso", label="whistler")
    stream = detector.stream(RATE_HZ, bouts_only=True)

    results = [*map(stream.push, np.split(AUDIO, 30)), stream.end()]

    assert [len(result.probabilities) for result in results[4:10]] == [0, 0, 3, 0, 0, 3]
    np.testing.assert_allclose(Result.join(results).steps, detector.detect(AUDIO, RATE_HZ).steps, atol=2e-5)


def test_bundles_at_one_rate_share_their_resampling_and_score_as_alone(
    bird_models, example_models, tmp_path, monkeypatch
):
    write_random(tmp_path / "narrow", replace(FEATURES, genes=(Gene(3, 12),)), label_count=1)
    detectors = [*Detectors(bird_models / "eso").values(), Detector(tmp_path / "narrow")]
    detectors += [Detector(example_models / "eso"), Detector(example_models / "eso", threshold=0.5)]
    alone = [detector.detect(AUDIO, RATE_HZ) for detector in detectors]
    taken_s = []
    take = Intake.take
    monkeypatch.setattr(
        Intake, "take", lambda intake, count, out: taken_s.append(count) or take(intake, count, out)
    )

    streams = StreamGroup([detector.model for detector in detectors], RATE_HZ, bits=None)
    together = zip(streams.push(AUDIO), streams.end(), strict=True)

    assert sum(taken_s) == 2 * 30
    for expected, parts in zip(alone, together, strict=True):
        np.testing.assert_allclose(Result.join(list(parts)).probabilities, expected.probabilities, atol=2e-5)


def plain_calls(scores, rules, threshold):
    runs = []
    for step in np.flatnonzero(scores > min(rules.edge, threshold)):
        if runs and step - runs[-1][1] <= round(rules.gap_s * 10):
            runs[-1][1] = step + 1
        else:
            runs.append([step, step + 1])
    found = [Call(start / 10, stop / 10, scores[start:stop].max()) for start, stop in runs]
    return [call for call in found if call.probability > threshold]


@given(
    scores=st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), max_size=60).map(np.array),
    cuts=st.lists(st.integers(0, 60), max_size=6),
    rules=st.builds(CallRules, st.sampled_from([0.25, 0.5, 0.9]), st.sampled_from([0, 0.1, 0.3])),
    threshold=st.sampled_from([0.3, 0.75]),
)
def test_calls_follow_their_rules_in_any_split(scores, cuts, rules, threshold):
    tracker = CallTracker(rules, threshold, steps_per_s=10)
    found = [call for part in np.split(scores, sorted(cuts)) for call in tracker.push(part)] + tracker.close()
    assert found == find_calls(scores, rules, threshold, 10) == plain_calls(scores, rules, threshold)
    for call in found:
        first = round(call.start_s * 10)
        assert call.trigger_s == (first + np.argmax(scores[first:] > threshold)) / 10


def test_each_label_has_its_own_threshold_and_model_id(bird_models):
    detectors = Detectors(bird_models / "eso", labels=["piper", "Hooter"], threshold={"PIPER": 0.95})
    manifests = [detector.manifest for detector in detectors.values()]
    assert [(each.label, each.rules.threshold) for each in manifests] == [("hooter", 0.8), ("piper", 0.95)]
    assert manifests[0].network_id != manifests[1].network_id
    with pytest.raises(EsoEdgeError, match="pipper: no model has this label; did you mean piper"):
        Detectors(bird_models / "eso", threshold={"pipper": 0.9})
    with pytest.raises(EsoEdgeError, match=r"has several labels \(whistler, hooter, piper\)"):
        Detector(bird_models / "eso")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("level_s: 1", "level_s: 2", "its features are not those"),
        ("name: hooter", "name: Piper", "each label needs a name of its own"),
        (
            "labels:\n",
            f"labels:\n- {OWL}\n",
            "it scores 3 labels",
        ),
        ("format_version: 3", "format_version: 4", "upgrade eso-edge"),
    ],
)
def test_a_changed_manifest_is_refused(bird_models, tmp_path, old, new, message):
    manifest = shutil.copytree(bird_models / "eso", tmp_path / "eso") / "model.yaml"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(EsoEdgeError, match=message):
        Detectors(manifest.parent)


def test_the_picture_of_a_window_shows_the_frames_that_the_network_got(random_model, tmp_path):
    detector = Detector(random_model[0], label="bird 00")
    settings = detector.manifest.features
    samples = AUDIO[: 12 * settings.rate_hz]
    soundfile.write(tmp_path / "a.wav", samples, settings.rate_hz)

    excerpt = read_excerpt(detector, tmp_path / "a.wav", window_start_s=5, channel=None)

    expected = plain_frames(samples / 32768, settings, set())[:, 5 * settings.frames_per_s :]
    np.testing.assert_allclose(excerpt.cnn_input[0], expected[:, : settings.frames], atol=1e-3)


def test_inspect_describes_each_label_and_draws_a_call(cli, tmp_path):
    bundle = write_birds(tmp_path / "eso", rough=["piper"])
    soundfile.write(tmp_path / "song.wav", songs({"piper": [6]}, 12)[0], RATE_HZ)

    outcome = cli(
        "inspect", bundle, "--plot", tmp_path / "a.png", "--audio", tmp_path / "song.wav", "--label", "piper"
    )

    assert outcome.status == 0
    _network, whistler, _hooter, piper = outcome.out.split("\n\n")
    assert "whistler, 900-1600 Hz, from 30 calls" in whistler
    assert "rough" in piper and "rough" not in whistler
    assert (tmp_path / "a.png").stat().st_size > 10_000
