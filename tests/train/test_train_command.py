"""`eso-edge train`, briefly, on synthetic audio."""

import json
import re
import shutil
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import soundfile

from eso_edge import Detector
from eso_edge.bundle.folder import read_manifest
from eso_edge.cli.main import main
from eso_edge.core.mel import heard_range_hz
from tests.optional import needs_torch
from tests.train.datasets import (
    CALL_BAND_HZ,
    CALL_S,
    DECOY_HZ,
    LABEL,
    RATE_HZ,
    audio_with,
    sweep,
    write_clips,
    write_recording,
    write_recordings,
)

pytestmark = needs_torch

BRIEFLY = ["--steps", "200", "--generations", "3", "--mel-rows", "32"]
BUNDLE_LABEL = "<b>Peeper</b> & co"


def assert_finds_new_calls(bundle, backend="onnx", offset=0.0):
    calls_s = np.arange(4.3, 115, 11)
    samples = audio_with(calls_s, 120, np.random.default_rng(99)) + offset
    bouts = Detector(bundle, backend=backend).detect(samples, RATE_HZ).bouts
    holds = np.array([[bout.start_s < call_s + 0.3 < bout.end_s for call_s in calls_s] for bout in bouts])
    assert holds.any(axis=0).sum() >= len(calls_s) - 1
    assert holds.any(axis=1).all()


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Its validation part has a call without a box, and a box without a call. Its test part is not audio."""
    folder = tmp_path_factory.mktemp("dataset")
    write_recordings(folder / "train", 4)
    write_recording(folder / "validation" / "dawn.wav", seed=10, calls=14)
    table = folder / "validation" / "dawn.Table.1.selections.txt"
    rows = table.read_text().splitlines()
    table.write_text("\n".join([rows[0], *rows[2:], f"55.2\t55.8\t{LABEL}\t1200\t1600"]))
    write_recordings(folder / "test", 1)
    (folder / "test" / "night0.wav").write_text("never opened")
    return folder


def words_for(dataset, models):
    return [
        "train",
        str(dataset),
        "--label",
        LABEL,
        "--bundle-label",
        BUNDLE_LABEL,
        "-o",
        str(models),
        *BRIEFLY,
    ]


@pytest.fixture(scope="module")
def models(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    assert main([*words_for(dataset, folder), "--jobs", "2"]) == 0
    return folder


@pytest.mark.parametrize("kind", ["baseline", "eso"])
@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_both_bundles_find_new_calls_on_both_back_ends(models, kind, backend):
    assert_finds_new_calls(models / kind, backend)


def test_a_dc_offset_changes_nothing(models):
    assert_finds_new_calls(models / "eso", offset=0.05)


def test_the_eso_model_computes_few_bands_at_a_lower_rate(models):
    eso = read_manifest(models / "eso")
    baseline = read_manifest(models / "baseline")

    assert eso.label == baseline.label == BUNDLE_LABEL
    assert len(eso.features.rows) <= len(baseline.features.rows) / 2
    assert eso.features.rate_hz < baseline.features.rate_hz == RATE_HZ
    assert eso.flops < 0.75 * baseline.flops


def test_the_eso_model_is_judged_on_every_call_and_learns_from_every_call(models):
    manifest = read_manifest(models / "eso")

    amount = manifest.bundle.training.amount
    assert (amount.calls, amount.duration_s, manifest.entry.calls) == (38, 4 * 48 + 112, 38)
    assert 30 < manifest.entry.validation.calls_found < 38
    assert manifest.entry.validation.false_alarms >= 1


def test_calls_two_seconds_apart_are_each_given_with_their_start_and_end(models):
    starts_s = np.arange(3.3, 27, 2)

    calls = Detector(models / "eso").detect(audio_with(starts_s, 30, np.random.default_rng(7)), RATE_HZ).calls

    np.testing.assert_allclose([call.start_s for call in calls], starts_s, atol=0.21)
    np.testing.assert_allclose([call.end_s for call in calls], starts_s + CALL_S, atol=0.21)
    assert not read_manifest(models / "eso").has_rough_times


def test_new_sounds_in_the_bands_stay_below_the_threshold_and_calls_get_distinct_scores(models):
    random = np.random.default_rng(5)
    times_s = np.arange(RATE_HZ) / RATE_HZ
    strangers = [
        np.sin(2 * np.pi * 1400 * times_s) * (times_s % 0.125 < 0.05),
        random.normal(0, 1, RATE_HZ) * np.hanning(RATE_HZ),
        sum(np.sin(2 * np.pi * 200 * harmonic * times_s) for harmonic in range(1, 15)) * np.hanning(RATE_HZ),
        random.normal(0, 3, RATE_HZ) * np.exp(-(times_s % 0.25) / 0.01),
    ]
    samples = audio_with([], 40, random)
    for index, sound in enumerate(strangers):
        samples[(4 + 9 * index) * RATE_HZ :][:RATE_HZ] += 0.08 * sound
    detector = Detector(models / "eso")

    assert not detector.detect(samples, RATE_HZ).bouts
    bouts = detector.detect(audio_with(np.arange(4.3, 115, 6), 120, random), RATE_HZ).bouts
    scores = [round(bout.max_probability, 4) for bout in bouts]
    assert max(scores) < 0.9995
    assert len(set(scores)) >= 0.8 * len(scores) > 10


def test_an_archive_full_of_the_species_does_not_teach_the_model_to_ignore_it(cli, dataset, tmp_path):
    archive = write_recordings(tmp_path / "archive", 8, first_seed=60)
    shutil.copy(dataset / "train" / "night0.wav", archive / "annotated-too.wav")
    (archive / "broken.wav").write_text("not audio")

    outcome = cli(*words_for(dataset, tmp_path / "m"), "--unlabelled", archive)

    assert outcome.status == 1
    assert outcome.err.count("broken.wav") == 1
    assert "reading 6 min of unlabelled audio" in outcome.err
    assert_finds_new_calls(tmp_path / "m" / "eso")


def test_clips_that_are_padded_with_silence_beside_background_at_other_rates(cli, tmp_path):
    random = np.random.default_rng(0)
    clips = tmp_path / "clips"
    for name in ("yes", "no"):
        (clips / name).mkdir(parents=True)
    for number in range(24):
        call = random.normal(0, 0.01, int(1.3 * RATE_HZ))
        call[RATE_HZ // 5 :][: len(sweep(*CALL_BAND_HZ))] += 0.06 * sweep(*CALL_BAND_HZ)
        soundfile.write(clips / "yes" / f"{number}.wav", np.pad(call, (0, 4 * RATE_HZ)), RATE_HZ)
        rate_hz = (6000, 7000)[number % 2]
        soundfile.write(clips / "no" / f"{number}.wav", random.normal(0, 0.01, 5 * rate_hz), rate_hz)
    soundfile.write(clips / "no" / "slow.wav", random.normal(0, 0.01, 10_000), 2000)

    outcome = cli("train", clips, "--label", "yes", "-o", tmp_path / "m", *BRIEFLY)

    assert outcome.status == 0, outcome.err
    assert re.search(r"cannot hold the bands.*: no/slow.wav\n", outcome.err)
    manifest = read_manifest(tmp_path / "m" / "eso")
    assert manifest.bundle.training.amount.recordings == 48


def test_a_scan_of_more_background_than_fits_finds_the_sound_that_resembles_the_calls(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("eso_edge_train.excerpts._scale", lambda *_: 0.05)
    write_recordings(tmp_path / "data", 3)
    soundfile.write(tmp_path / "data" / "long.wav", audio_with([431], 600, np.random.default_rng(1)), RATE_HZ)
    words = ["--label", LABEL, "--keep-unannotated", "-o", tmp_path / "m", *BRIEFLY]

    outcome = cli("train", tmp_path / "data", *words)

    assert outcome.status == 0, outcome.err
    listed = json.loads((tmp_path / "m" / "eso" / "used_audio.json").read_text())["recordings"]
    (used_s,) = (recording["training"] for recording in listed if recording["name"] == "long.wav")
    assert sum(stop - start for start, stop in used_s) < 300
    assert any(start < 431 < stop for start, stop in used_s)


def test_the_report_plays_the_mistakes_and_keeps_text_as_text(models):
    page = (models / "report.html").read_text(encoding="utf-8")

    assert BUNDLE_LABEL not in page
    assert "&lt;b&gt;Peeper&lt;/b&gt; &amp; co" in page
    assert "What these figures cannot show" in page
    assert "at 55.2 s" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    sounds = re.findall(r'src="data:audio/wav;base64,([^"]+)"', page)
    assert len(sounds) >= 2
    for sound in sounds:
        samples, rate_hz = soundfile.read(BytesIO(b64decode(sound)))
        assert rate_hz == RATE_HZ
        assert len(samples) > 2 * RATE_HZ
        assert np.abs(samples).max() > 0.5


def test_a_seed_gives_the_same_models_on_any_number_of_threads(cli, models, dataset, tmp_path):
    assert cli(*words_for(dataset, tmp_path), "--jobs", 1).status == 0

    for kind in ("baseline", "eso"):
        assert read_manifest(tmp_path / kind) == read_manifest(models / kind)


def test_an_edited_bundle_is_refused_before_any_training(cli, models, dataset):
    manifest = models / "eso" / "model.yaml"
    original = manifest.read_bytes()
    edited = original.replace(b"threshold: 0.8", b"threshold: 0.95")
    manifest.write_bytes(edited)

    outcome = cli(*words_for(dataset, models))

    left = manifest.read_bytes()
    manifest.write_bytes(original)
    assert outcome.status == 1
    assert re.search(r"eso.model\.yaml.*--overwrite", outcome.err)
    assert "learning from" not in outcome.err
    assert left == edited


def test_one_file_with_boxes_that_have_no_frequencies(cli, tmp_path):
    write_recording(tmp_path / "data" / "night.wav", seed=0, calls=30, frequencies=False)

    assert cli("train", tmp_path / "data", "--label", LABEL, "-o", tmp_path / "m", *BRIEFLY).status == 0

    manifest = read_manifest(tmp_path / "m" / "eso")
    assert manifest.bundle.training.held_out_by == "time"
    low_hz, high_hz = heard_range_hz(manifest.features)
    assert low_hz < np.mean(CALL_BAND_HZ) < high_hz < DECOY_HZ
    assert_finds_new_calls(tmp_path / "m" / "eso")


@pytest.mark.parametrize("clip_s", [2, 8])
def test_clips_sorted_into_folders_among_which_one_is_broken(cli, tmp_path, clip_s):
    clips = write_clips(tmp_path / "clips", 32, clip_s)
    (clips / "no" / "broken.wav").write_text("not audio")

    outcome = cli("train", clips, "--label", "yes", "-o", tmp_path / "m", *BRIEFLY)

    assert outcome.status == 1
    assert outcome.err.count("broken.wav") == 1
    assert read_manifest(tmp_path / "m" / "eso").has_rough_times
    assert_finds_new_calls(tmp_path / "m" / "eso")


def test_boxes_that_mark_nothing_give_no_model(cli, tmp_path):
    first = write_recordings(tmp_path / "first", 3, boxes_on_calls=False)
    second = write_recordings(tmp_path / "second", 3, first_seed=3, boxes_on_calls=False)

    outcome = cli("train", first, second, "--label", LABEL, "-o", tmp_path / "m", *BRIEFLY)

    assert outcome.status == 1
    assert re.search("better than chance.*annotate more calls", outcome.err)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--label", "owl"], 1, "occurs nowhere"),
        (["--label", LABEL, "--label", "owl", "--bundle-label", "x"], 2, "a single --label"),
        (["--label", "bat", "--label", "owl"], 1, "occurs nowhere"),
        (["--label", LABEL, "--teacher", "birdnet.tflite"], 2, "--unlabelled"),
        (["--label", LABEL, "--unlabelled", "nowhere"], 1, "nowhere: does not exist"),
        (["--label", LABEL, "--split", "test"], 2, "test"),
        (["--label", LABEL, "--band", 900, 300], 2, "lower frequency first"),
        (["--label", LABEL, "--rate", 8001], 2, "no multiple"),
        (["--label", LABEL, "--rate", 2000], 2, "cannot hold"),
        (["--label", LABEL, "--mel-rows", 256, "--frames-per-second", 400], 2, "empty"),
    ],
)
def test_what_cannot_work_gets_one_message(cli, dataset, tmp_path, words, status, cause):
    outcome = cli("train", dataset, "-o", tmp_path / "m", *words)

    assert outcome.status == status
    assert cause in outcome.err.splitlines()[-1]
    assert not (tmp_path / "m").exists()
