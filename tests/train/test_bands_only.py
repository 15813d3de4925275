import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from eso_edge import Detector, EsoEdgeError
from eso_edge.bundle.folder import read_manifest
from eso_edge.core.mel import heard_range_hz
from eso_edge.core.windows import WindowCutter
from eso_edge.scorer import Scorer
from eso_edge_export.run_folder import read_trained_model
from eso_edge_train.bands_only.agreement import decide_all
from eso_edge_train.bands_only.lean_settings import lean_model
from tests.conftest import TEST_DATA
from tests.optional import HAS_TORCH, needs_torch
from tests.signals import RATE_HZ, calls, noise

if HAS_TORCH:
    from eso_edge_train.bands_only.tuning import tune_bands_only

RUN = TEST_DATA / "run"
FEW_WINDOWS = 2000


@pytest.fixture
def recordings(tmp_path):
    folder = tmp_path / "audio"
    folder.mkdir()
    for number in range(4):
        soundfile.write(folder / f"{number}.wav", calls(120, seed=10 * number), RATE_HZ)
    return folder


def images_of(settings, samples, rate_hz):
    cutter = WindowCutter(settings, rate_hz)
    return np.concatenate([batch.images.copy() for batch in cutter.push(samples)])


@pytest.mark.parametrize(
    "run", ["gibbon-shape", "thyolo-shape", "whydah-shape", "stacked", "deep", "boobook"]
)
def test_a_loud_tone_outside_the_genes_changes_only_the_exact_features(shared, run):
    model = read_trained_model(shared / "runs" / run, "eso")
    lean, network = lean_model(model.features, model.network)
    assert lean.rate_hz <= model.features.rate_hz
    assert lean.rows == model.features.rows
    assert network.input_shape == lean.input_shape

    unheard_row = max(range(2, lean.n_mels - 2), key=lambda row: min(abs(row - heard) for heard in lean.rows))
    one_row = replace(lean, genes=(replace(lean.genes[0], position=unheard_row, height=1),))
    tone_hz = np.mean(heard_range_hz(one_row))
    background = noise(9, 48_000) / 32768
    times_s = np.arange(len(background)) / 48_000
    # It fades out at whole seconds, where a window's end would cut it off and splash it into every band.
    with_tone = background + 0.04 * np.sin(2 * np.pi * tone_hz * times_s) * np.sin(np.pi * times_s) ** 2

    def change(settings):
        difference = images_of(settings, with_tone, 48_000) - images_of(settings, background, 48_000)
        return np.abs(difference).mean()

    assert change(lean) < 0.01
    assert change(model.features) > 0.05


@needs_torch
def test_gibbon_shape_agrees_on_recordings_that_it_never_saw(cli, shared, tmp_path):
    test_names = (shared / "boobook" / "DataFiles" / "test.txt").read_text().split()
    paths = sorted((shared / "boobook" / "Audio").glob("*.wav"))
    seen = [path for path in paths if path.stem not in test_names]
    unseen = [path for path in paths if path.stem in test_names]
    models = tmp_path / "models"

    outcome = cli("export", shared / "runs" / "gibbon-shape", "-o", models, "--bands-only", *seen)

    assert outcome.status == 0
    assert f"{read_manifest(models / 'bands-only').agreement.positive_windows} positive" in outcome.out
    scorer = Scorer([Detector(models / "eso"), Detector(models / "bands-only", backend="tflite")])
    exact, lean = np.hstack([scorer.score_file(path).probabilities for path in unseen])
    assert len(exact) == 7 * 27
    assert np.mean((exact > 0.8) == (lean > 0.8)) >= 0.95
    assert cli("evaluate", models, shared / "boobook", "-o", tmp_path / "report").status == 0
    metrics = json.loads((tmp_path / "report" / "metrics.json").read_text())
    assert {"baseline", "eso", "bands-only"} <= set(metrics)


@needs_torch
def test_tuning_is_repeatable_and_passes_over_a_bad_file(example_models, recordings):
    model = read_trained_model(RUN, "eso")
    exact = Detector(example_models / "eso")
    (recordings / "void.wav").touch()
    decisions, failures = decide_all(sorted(recordings.iterdir()), exact)
    assert (len(decisions), failures) == (4, 1)

    first = tune_bands_only(model, exact, decisions, FEW_WINDOWS)
    second = tune_bands_only(model, exact, decisions, FEW_WINDOWS)

    assert first.network.digest == second.network.digest != model.network.digest
    assert first.agreement == second.agreement


@needs_torch
def test_too_few_calls_give_no_bundle(cli, recordings, tmp_path):
    (recordings / "void.wav").touch()
    audio = [recordings / "0.wav", recordings / "void.wav"]

    outcome = cli("export", RUN, "-o", tmp_path / "models", "--bands-only", *audio)

    assert outcome.status == 1
    assert "too few to tell" in outcome.err
    assert outcome.err.count("void.wav") == 1
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["baseline", "eso"]


@needs_torch
def test_poor_agreement_gives_no_model(example_models, recordings):
    exact = Detector(example_models / "eso")
    decisions, _ = decide_all(sorted(recordings.iterdir()), exact)
    contrary = [replace(recording, positive=~recording.positive) for recording in decisions]

    with pytest.raises(EsoEdgeError, match="agrees with the exact model on only"):
        tune_bands_only(read_trained_model(RUN, "eso"), exact, contrary, FEW_WINDOWS)
