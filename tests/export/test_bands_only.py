import json
import os
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile

from eso_edge import Detector
from eso_edge.bundle.folder import read_manifest
from eso_edge.core import features, spectra
from eso_edge.core.mel import filterbank
from eso_edge.core.windows import WindowCutter
from eso_edge.scorer import Scorer
from eso_edge_export.bands_only import lessons
from eso_edge_export.bands_only.lean_settings import lean_model
from eso_edge_export.run_folder import read_trained_model
from tests.conftest import TEST_DATA
from tests.signals import RATE_HZ, calls, noise

RUN = TEST_DATA / "run"
needs_torch = pytest.mark.skipif(
    not find_spec("torch") and not os.environ.get("CI"), reason="the tune extra is not installed"
)


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "_WINDOWS", 2000)
    (tmp_path / "audio").mkdir()
    for number in range(4):
        soundfile.write(tmp_path / "audio" / f"{number}.wav", calls(120, seed=10 * number), RATE_HZ)
    return tmp_path / "audio"


@pytest.mark.parametrize(
    "run", ["gibbon-shape", "thyolo-shape", "whydah-shape", "stacked", "deep", "boobook"]
)
def test_no_filter_outside_the_genes_is_applied_and_no_other_bin_squared(shared, run, monkeypatch):
    model = read_trained_model(shared / "runs" / run, "eso")
    lean, _ = lean_model(model.features, model.network)
    under_genes = np.flatnonzero(filterbank(lean, lean.rows).any(axis=0))
    rows_built, power_widths, reduce = [], set(), features.BandFeatures._reduce
    monkeypatch.setattr(features, "filterbank", lambda *a: rows_built.extend(a[1]) or filterbank(*a))
    monkeypatch.setattr(
        features.BandFeatures,
        "_reduce",
        lambda self, power: power_widths.add(power.shape[1]) or reduce(self, power),
    )
    monkeypatch.delattr(spectra.Spectra, "of_window_in_float64")
    assert sum(len(batch.images) for batch in WindowCutter(lean, 48_000).push(noise(9, 48_000))) > 0
    assert rows_built == sorted(set(model.features.rows))
    assert power_widths == {len(under_genes)}


@needs_torch
def test_gibbon_shape_agrees_on_recordings_that_it_never_saw(cli, shared, tmp_path):
    test_names = (shared / "boobook" / "DataFiles" / "test.txt").read_text().split()
    paths = sorted((shared / "boobook" / "Audio").glob("*.wav"))
    others = [path for path in paths if path.stem not in test_names]
    outcome = cli("export", shared / "runs" / "gibbon-shape", "-o", tmp_path / "m", "--bands-only", *others)
    assert outcome.status == 0
    assert (
        f"{read_manifest(tmp_path / 'm' / 'bands-only').agreement.positive_windows} positive" in outcome.out
    )
    detectors = [Detector(tmp_path / "m" / "eso"), Detector(tmp_path / "m" / "bands-only", backend="tflite")]
    exact, lean = np.hstack(
        [Scorer(detectors).score_file(path).probabilities for path in paths if path not in others]
    )
    assert len(exact) == 7 * 27
    assert np.mean((exact > 0.8) == (lean > 0.8)) >= 0.95
    assert cli("evaluate", tmp_path / "m", shared / "boobook", "-o", tmp_path / "report").status == 0
    assert {"baseline", "eso", "bands-only"} <= set(
        json.loads((tmp_path / "report" / "metrics.json").read_text())
    )


@needs_torch
def test_tuning_is_repeatable_and_skips_a_bad_file(cli, recordings, tmp_path):
    assert cli("export", RUN, "-o", tmp_path / "one", "--bands-only", recordings).status == 0
    (recordings / "void.wav").touch()
    outcome = cli("export", RUN, "-o", tmp_path / "two", "--bands-only", recordings)
    assert (outcome.status, outcome.err.count("void.wav")) == (1, 1)
    assert read_manifest(tmp_path / "one" / "bands-only") == read_manifest(tmp_path / "two" / "bands-only")


@needs_torch
def test_too_few_calls_give_no_bundle(cli, recordings, tmp_path):
    outcome = cli("export", RUN, "-o", tmp_path / "m", "--bands-only", recordings / "0.wav")
    assert outcome.status == 1
    assert "too few to tell" in outcome.err
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == ["baseline", "eso"]


@needs_torch
def test_poor_agreement_gives_no_bundle(cli, recordings, tmp_path, monkeypatch):
    def contrary_lessons(*arguments):
        images, targets = lessons.make_lessons(*arguments)
        return images, 1 - targets

    monkeypatch.setattr("eso_edge_export.bands_only.tuning.make_lessons", contrary_lessons)
    outcome = cli("export", RUN, "-o", tmp_path / "m", "--bands-only", recordings)
    assert outcome.status == 1
    assert "agrees with the exact model on only" in outcome.err
    assert not (tmp_path / "m" / "bands-only").exists()
