"""Detectors that hear nothing must not pass for good ones."""

import numpy as np
import pytest

from eso_edge.detector import Detector
from eso_edge_bench.outputs.metrics import metrics_json
from eso_edge_bench.outputs.text import summary
from eso_edge_bench.results import RunResults, case_results
from eso_edge_bench.scoring.evaluation import CaseKey, EvaluationOptions, evaluate
from eso_edge_datasets.loading import load_test_set
from eso_edge_datasets.options import DatasetOptions
from examples.soundscapes import LABEL, write_dataset


@pytest.fixture(scope="module")
def results(example_models, tmp_path_factory):
    """A real model at a threshold so strict that it misses calls, against two that ignore the audio."""
    folder = tmp_path_factory.mktemp("dataset")
    write_dataset(folder)
    bundle = example_models / "baseline"
    detectors = {
        "real": Detector(bundle, min_windows=6),
        "always": Detector(bundle),
        "coin": Detector(bundle, threshold=0.5),
    }
    random = np.random.default_rng(5)
    detectors["always"]._network = lambda images: np.ones(len(images), np.float32)
    detectors["coin"]._network = lambda images: random.random(len(images), np.float32)
    options = EvaluationOptions(counting="calls", overlap=None, channel=None, dataset=DatasetOptions())
    by_key = {CaseKey("", name): detector for name, detector in detectors.items()}
    evaluation = evaluate(by_key, [load_test_set(folder, [LABEL], options.dataset)], options)[""]
    cases = case_results(evaluation, dict.fromkeys(detectors, bundle))
    return RunResults(evaluation=evaluation, cases_by_backend={"onnx": cases})


def test_a_detector_that_always_fires_has_the_best_f1_and_is_exposed(results):
    metrics = metrics_json(results)
    always = metrics["always"]
    assert metrics["real"]["f1"] < always["f1"] == always["chance"]["always_fires"]["f1"] == 1
    assert always["auc"] == 0.5
    assert always["average_precision"] == pytest.approx(always["chance"]["coin"]["average_precision"])
    assert always["f1_change"]["reading"] == "higher F1 alone"
    assert always["auc_change"]["reading"] == "worse"
    assert not [line for line in summary(results).splitlines() if line.endswith(": better")]


def test_a_coin_scores_what_chance_is_said_to(results):
    coin = metrics_json(results)["coin"]
    assert coin["f1"] > 0.3
    assert coin["f1"] == pytest.approx(coin["chance"]["coin"]["f1"], abs=0.15)
    assert coin["auc"] == pytest.approx(0.5, abs=0.08)
    assert coin["false_alarms_per_hour"] == pytest.approx(
        coin["chance"]["coin"]["false_alarms_per_hour"], rel=0.4
    )


def test_only_those_that_hear_nothing_are_said_to_be_no_better_than_chance(results):
    exposed = [notice.split()[0] for notice in results.notices if "no better than chance" in notice]
    assert exposed == ["always", "coin"]
