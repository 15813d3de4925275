"""One bundle of several labels."""

import numpy as np
import pytest
import soundfile

from eso_edge import Detectors
from eso_edge.bundle.folder import read_manifests
from eso_edge.cli.main import main
from eso_edge.errors import UsageError
from eso_edge.store.study import Study
from eso_edge_datasets.calls import species_among
from eso_edge_datasets.loading import labels_to_train_on, load_training_set
from eso_edge_datasets.options import DatasetOptions
from eso_edge_train.options import ReviewOptions
from eso_edge_train.retraining.sources import load_sources
from tests.optional import needs_torch
from tests.train.datasets import CALL_S, RATE_HZ, sweep, write_clips

BRIEFLY = ["--steps", "250", "--generations", "2", "--mel-rows", "32"]
SWEEPS_HZ = {"riser": (1200, 1600), "faller": (1600, 1200), "piper": (2400, 2500)}


def chorus(seed, rounds):
    """Each of the three in turn, three seconds apart. Gives the samples, and each call's start and label."""
    random = np.random.default_rng(seed)
    calls = [
        (3 * index + random.uniform(0.5, 1.5), label) for index, label in enumerate([*SWEEPS_HZ] * rounds)
    ]
    samples = random.normal(0, 0.01, (3 * len(calls) + 4) * RATE_HZ)
    for start_s, label in calls:
        sound = random.uniform(0.03, 0.08) * sweep(*SWEEPS_HZ[label])
        samples[int(start_s * RATE_HZ) :][: len(sound)] += sound
    return samples, calls


def write_chorus(path, seed):
    """Beside the three, it has one box of `rarity`, and four of `nothing`, which mark only noise."""
    samples, calls = chorus(seed, rounds=4)
    calls += [(37.5, "rarity")] + [(2.3 + 3 * round_ + seed % 3 * 12, "nothing") for round_ in range(4)]
    soundfile.write(path, samples, RATE_HZ)
    rows = (f"{start_s}\t{start_s + CALL_S}\t{label}\n" for start_s, label in calls)
    path.with_suffix(".txt").write_text("".join(rows), encoding="utf-8")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chorus")
    for seed in range(6):
        write_chorus(folder / f"dawn{seed}.wav", seed)
    return folder


@pytest.fixture(scope="module")
def models(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    labels = [word for label in [*SWEEPS_HZ, "rarity"] for word in ("--label", label)]
    assert main(["train", str(dataset), *labels, "-o", str(folder), *BRIEFLY]) == 1
    return folder


@needs_torch
@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_each_label_finds_its_own_calls_and_no_others(models, backend):
    samples, calls = chorus(seed=99, rounds=5)

    results = Detectors(models / "eso", backend=backend).detect(samples, RATE_HZ)

    assert list(results) == list(SWEEPS_HZ)
    for label, result in results.items():
        starts_s = [start_s for start_s, sung_by in calls if sung_by == label]
        np.testing.assert_allclose([call.start_s for call in result.calls], starts_s, atol=0.3)


@needs_torch
def test_each_label_has_its_own_figures_and_frequencies_and_the_one_that_failed_is_named(models):
    for manifest in read_manifests(models / "eso"):
        low_hz, high_hz = manifest.band_hz
        assert low_hz < np.mean(SWEEPS_HZ[manifest.label]) < high_hz < 2 * low_hz
        assert (manifest.entry.calls, manifest.entry.validation.auc > 0.9) == (24, True)
    page = (models / "report.html").read_text(encoding="utf-8")
    assert "rarity&#39; is left out" in page
    assert "The worst misses of faller" in page


@needs_torch
def test_all_labels_with_verdicts_on_one_of_them_beside_an_earlier_model(cli, dataset, models, tmp_path):
    soundfile.write(tmp_path / "night.wav", chorus(seed=50, rounds=12)[0], RATE_HZ)
    data = tmp_path / "data"
    assert cli("replay", models / "eso", tmp_path / "night.wav", "--data-dir", data).status == 0
    verdicts = [f"{bout.id},yes\n" for bout in Study([data]).bouts() if bout.label == "piper"]
    (data / "verdicts.csv").write_text("".join(["id,verdict\n", *verdicts]), encoding="utf-8")

    outcome = cli("train", dataset, data, "--all-labels", "--earlier", models, "-o", tmp_path / "m", *BRIEFLY)

    assert outcome.status == 0, outcome.err
    assert "fewer than 8 calls: rarity" in outcome.err
    calls = {manifest.label: manifest.entry.calls for manifest in read_manifests(tmp_path / "m" / "eso")}
    assert (calls["riser"], calls["faller"], calls["piper"]) == (24, 24, 24 + 9)
    assert "The new model finds 3 of 3 calls (was 3)" in outcome.out
    alone = load_sources([data], None, DatasetOptions(), ReviewOptions(labels=[], verdicts=None, archives=[]))
    assert alone.labels == ["piper"]


def test_a_box_of_two_wanted_species_is_a_call_of_each(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(10 * RATE_HZ), RATE_HZ)
    (tmp_path / "a.txt").write_text("1\t2\tOwl, frog\n3\t4\tfrog?\n5\t6\twren\n", encoding="utf-8")

    data = load_training_set([tmp_path], ["owl", "frog"], DatasetOptions())

    def listed(boxes):
        return [(box.start_s, box.shown_label) for box in boxes["a.wav"]]

    assert listed(data.calls) == [(1, "owl"), (1, "frog")]
    assert listed(data.doubtful) == [(3, "frog")]
    assert listed(data.non_calls) == [(5, "wren")]


def test_all_labels_names_each_species_once():
    boxes = [
        ("Owl",),
        ("owl",),
        ("Owl",),
        ("Owl, frog",),
        ("frog",),
        ("bat?",),
        ("noise",),
        ("TAWN", "Tawny"),
    ]

    assert species_among(boxes) == ["Owl", "frog", "TAWN"]


def test_all_labels_takes_folders_of_clips_only_where_they_can_only_be_species(tmp_path):
    clips = write_clips(tmp_path / "clips", 1, 2)
    (clips / "yes").rename(clips / "owl")
    assert labels_to_train_on([clips], DatasetOptions()) == ["owl"]

    with pytest.raises(UsageError, match=r"clips/owl.*name each with --label"):
        labels_to_train_on([tmp_path], DatasetOptions())
