"""Load what the shared options of `evaluate` and `bench` name."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from eso_edge.bundle.folder import find_bundles, read_manifest
from eso_edge_bench.scoring.evaluation import EvaluationOptions
from eso_edge_datasets.loading import load_test_sets
from eso_edge_datasets.options import dataset_options
from eso_edge_datasets.recordings import Dataset


class RuleOverrides(TypedDict):
    """The keyword arguments of `Detector` that take the place of a bundle's own. None keeps the bundle's."""

    label: str | None
    threshold: float | None
    min_windows: int | None


@dataclass(frozen=True, kw_only=True)
class RunInputs:
    """The models and the recordings of a run, and how to judge the one on the other."""

    bundles: dict[str, Path]
    """By name. The first is the one to compare the others with."""
    rule_overrides: RuleOverrides
    datasets: list[Dataset]
    options: EvaluationOptions


def load_inputs(arguments: argparse.Namespace) -> RunInputs:
    bundles = {}
    for bundle in find_bundles(arguments.models):
        # A path such as `.` or `..` has no name of its own.
        name = bundle.resolve().name if bundle == arguments.models else bundle.name
        bundles[name] = bundle
    chosen_label = (arguments.label or "").strip()
    labels = {chosen_label or read_manifest(bundle).label for bundle in bundles.values()}
    options = EvaluationOptions(
        counting=arguments.counting,
        overlap=arguments.overlap,
        channel=arguments.channel,
        dataset=dataset_options(arguments),
    )
    return RunInputs(
        bundles=bundles,
        rule_overrides=RuleOverrides(
            label=arguments.label, threshold=arguments.threshold, min_windows=arguments.min_windows
        ),
        datasets=load_test_sets(arguments.datasets, sorted(labels), options.dataset),
        options=options,
    )
