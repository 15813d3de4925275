import json
import os
import pickle
import shutil
import zipfile
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from eso_edge.backends.onnx import OnnxBackend
from eso_edge.backends.tflite import TfliteBackend
from eso_edge.bundle.folder import read_manifest
from eso_edge_export import bundles
from eso_edge_export.network import Convolution, Dense, Network
from eso_edge_export.to_onnx import to_onnx
from eso_edge_export.to_tflite import to_tflite
from tests.conftest import TEST_DATA


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(TEST_DATA / "run", tmp_path / "run")


def change_settings(run, **preprocessing):
    settings = json.loads((run / "settings.json").read_text())
    settings["preprocessing"].update(preprocessing)
    (run / "settings.json").write_text(json.dumps(settings))


def refusal(cli, run):
    models = run.parent / "models"
    outcome = cli("export", run, "-o", models)
    assert outcome.status == 1
    assert outcome.err.count("\n") == 1
    assert not list(models.glob("*"))
    return outcome.err


@pytest.mark.parametrize(
    ("name", "parameters", "shape"),
    [
        ("gibbon-shape", 47_754, (1, 29, 151)),
        ("thyolo-shape", 9098, (1, 13, 126)),
        ("whydah-shape", 93_834, (1, 42, 188)),
        ("stacked", 14_218, (3, 14, 188)),
    ],
)
def test_shapes_and_parameters_are_those_of_the_run(exported, name, parameters, shape):
    manifest = read_manifest(exported(name) / "eso")
    assert (manifest.parameters, manifest.features.input_shape) == (parameters, shape)
    assert manifest.rules.min_windows == (1 if name == "thyolo-shape" else 3)


def test_flops_are_those_of_fvcore(exported):
    flops = [read_manifest(exported("gibbon-shape") / kind).flops for kind in ("baseline", "eso")]
    assert flops == [4_406_336, 1_669_184]


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@pytest.mark.parametrize(("write", "backend"), [(to_onnx, OnnxBackend), (to_tflite, TfliteBackend)])
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(20, 45), st.integers(20, 45)),
    filters=st.sampled_from([1, 3, 8, 40]),
    kernel=pairs(1, 6),
    padding=pairs(0, 7),
    pool=st.integers(1, 4),
    stride=st.none() | st.integers(1, 5),
    layers=st.integers(1, 2),
    hidden=st.integers(0, 2),
)
def test_any_architecture_is_written_rightly(
    write, backend, shape, filters, kernel, padding, pool, stride, layers, hidden
):
    random = np.random.default_rng(0)

    def arrays(*size):
        weight = random.normal(size=size) / np.sqrt(np.prod(size[1:]))
        return weight.astype(np.float32), random.normal(0, 0.1, size[0]).astype(np.float32)

    convolutions, size = [], shape
    for index in range(layers):
        extras = (
            ((0, 0), (pool, pool), (pool, pool)) if index else (padding, (pool, pool), (stride or pool,) * 2)
        )
        convolutions.append(Convolution(*arrays(filters, size[0], *kernel), *extras))
        size = convolutions[-1].output_shape(size)
        assume(min(size) > 0)
    widths = [int(np.prod(size)), *[7] * hidden, 2]
    dense = [Dense(*arrays(after, before)) for before, after in pairwise(widths)]
    network = Network(shape, tuple(convolutions), tuple(dense))
    images = random.random((3, *shape), np.float32)
    expected = 1 / (1 + np.exp([-network.logit(image) for image in images]))
    np.testing.assert_allclose(backend(write(network))(images), expected, atol=1e-5)


def test_options_are_stored_and_the_summary_is_printed(cli, run, tmp_path):
    outcome = cli(
        "export", run, "-o", tmp_path / "m", "--label", "Ninox", "--threshold", "0.6", "--min-windows", "2"
    )
    manifest = read_manifest(tmp_path / "m" / "baseline")
    assert (manifest.label, manifest.rules.threshold, manifest.rules.min_windows) == ("Ninox", 0.6, 2)
    assert all(text in outcome.out for text in ("128x38", "0-2400 Hz", f"{manifest.flops:,}", "model.tflite"))
    assert cli("export", run, "-o", tmp_path / "m").status == 0
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == ["baseline", "eso"]
    assert read_manifest(tmp_path / "m" / "baseline").label == "whistler"


@pytest.mark.parametrize(
    "name", ["settings.json", "baseline_cnn_state.pth", "eso_chromosome_cnn_state.pth", "eso_chromosome.pkl"]
)
def test_a_missing_or_cut_file_is_named(cli, run, name):
    (run / name).write_bytes((run / name).read_bytes()[:700])
    assert f"{name}: is not" in refusal(cli, run)
    (run / name).unlink()
    assert f"{name}: is missing" in refusal(cli, run)


def test_settings_that_are_only_a_path_ask_for_the_file(cli, run, tmp_path):
    real = shutil.copy(run / "settings.json", tmp_path / "real.json")
    (run / "settings.json").write_text('"configs/real.json"')
    assert "'configs/real.json', not the settings; pass that file with --settings" in refusal(cli, run)
    assert cli("export", run, "-o", tmp_path / "models", "--settings", real).status == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_rate": 32_000}, "input of 16x251, but eso_chromosome_cnn_state.pth was trained on 16x126"),
        ({"hop_length": "many"}, "hop_length: must be a whole number"),
        ({"lowpass_cutoff": 3000}, "lowpass_cutoff must be"),
        ({"f_min": 4000, "f_max": 9000}, "every mel filter of the baseline model is empty"),
    ],
)
def test_settings_that_cannot_be_right_are_explained(cli, run, change, message):
    change_settings(run, **change)
    assert message in refusal(cli, run)


def test_the_eso_model_can_be_exported_without_a_useless_baseline(cli, run, tmp_path):
    change_settings(run, f_min=4000, f_max=9000)
    assert cli("export", run, "-o", tmp_path / "m", "--only", "eso").status == 0
    assert [path.name for path in (tmp_path / "m").iterdir()] == ["eso"]


def test_no_code_runs_from_a_pickle(cli, run, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (run / "eso_chromosome.pkl").write_bytes(pickle.dumps(MakesAFolder()))
    assert "eso_chromosome.pkl" in refusal(cli, run)
    with zipfile.ZipFile(run / "baseline_cnn_state.pth", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(MakesAFolder()))
    assert "not allowed" in refusal(cli, run)
    assert not (tmp_path / "ran").exists()


def test_a_wrongly_written_model_is_caught(cli, run, monkeypatch):
    def with_rows_reversed(network):
        first = network.convolutions[0]
        wrong = Convolution(
            first.weight[:, :, ::-1], first.bias, first.padding, first.pool, first.pool_stride
        )
        return to_tflite(Network(network.input_shape, (wrong,), network.dense))

    monkeypatch.setattr(bundles, "to_tflite", with_rows_reversed)
    assert "model.tflite: differs from the reference" in refusal(cli, run)


def test_edited_rules_are_refused_and_neither_bundle_changes(cli, run, tmp_path):
    models = tmp_path / "m"
    cli("export", run, "-o", models)
    manifest = models / "eso" / "model.yaml"
    manifest.write_text(manifest.read_text().replace("threshold: 0.8", "threshold: 0.95"))

    outcome = cli("export", run, "-o", models, "--label", "other")

    assert outcome.status == 1
    assert "model.yaml: exists" in outcome.err
    assert read_manifest(models / "eso").rules.threshold == 0.95
    assert read_manifest(models / "baseline").label == "whistler"


def test_a_repository_in_a_bundle_outlives_even_overwrite(cli, run, tmp_path):
    head = tmp_path / "m" / "eso" / ".git" / "HEAD"
    cli("export", run, "-o", tmp_path / "m")
    head.parent.mkdir()
    head.write_text("mine")

    assert cli("export", run, "-o", tmp_path / "m", "--label", "other", "--overwrite").status == 0
    assert head.read_text() == "mine"


def scale_weights(checkpoint, factor):
    """Rewrite a run's checkpoint with all its numbers multiplied."""
    with zipfile.ZipFile(checkpoint) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(checkpoint, "w") as archive:
        for name, content in entries.items():
            if "/data/" in name:
                content = (np.frombuffer(content, np.float32) * np.float32(factor)).tobytes()
            archive.writestr(name, content)


def test_one_model_is_not_exported_beside_another_run_s(cli, run, tmp_path):
    models = tmp_path / "m"
    cli("export", run, "-o", models)
    assert cli("export", run, "-o", models, "--only", "eso", "--threshold", "0.9").status == 0
    before = read_manifest(models / "eso")
    for checkpoint in run.glob("*.pth"):
        scale_weights(checkpoint, 0.9)

    outcome = cli("export", run, "-o", models, "--only", "eso")

    assert outcome.status == 1
    assert "baseline: did not come from" in outcome.err
    assert read_manifest(models / "eso") == before
    assert cli("export", run, "-o", models).status == 0


def test_a_collapsed_model_is_named(cli, run, tmp_path):
    scale_weights(run / "eso_chromosome_cnn_state.pth", 0.1)

    outcome = cli("export", run, "-o", tmp_path / "m")

    assert outcome.status == 0
    assert outcome.err.count("\n") == 1
    assert "eso: its training seems to have collapsed" in outcome.err


def test_a_run_that_really_collapsed_is_named_and_weak_ones_are_not(cli, shared, tmp_path):
    assert (
        cli("export", shared / "cases" / "collapsed-run", "-o", tmp_path / "a").err.count("collapsed:") == 2
    )
    assert cli("export", shared / "runs" / "deep", "-o", tmp_path / "b").err == ""


def test_other_files_in_the_way_are_kept(cli, run, tmp_path):
    notes = tmp_path / "m" / "eso" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    assert cli("export", run, "-o", tmp_path / "m").status == 0
    assert notes.read_text() == "mine"
