"""Load what the shared options of `evaluate` and `bench` name."""

import argparse
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eso_edge.audio.identity import checksums_of
from eso_edge.bundle.folder import find_bundles, read_manifests
from eso_edge.bundle.manifest import Manifest, Overrides
from eso_edge.bundle.used_audio import read_used_audio
from eso_edge.cli.options import overrides_from
from eso_edge.console import counted, some_of
from eso_edge.detector import Detector, asking_teacher, detectors_for
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge_bench.scoring.evaluation import CaseKey, EvaluationOptions
from eso_edge_datasets.loading import load_test_sets
from eso_edge_datasets.options import dataset_options
from eso_edge_datasets.recordings import Dataset

ALONE = "-alone"
"""Ends the name of a student without its second opinion, which is evaluated beside the one with it."""


@dataclass(frozen=True, kw_only=True)
class RunInputs:
    """The models and the recordings of a run, and how to judge the one on the other."""

    bundles: dict[str, Path]
    """By name. The first is the one to compare the others with."""
    manifests: dict[CaseKey, Manifest]
    """Each chosen label of each of those, with the user's rules."""
    teacher: Path | None
    datasets: list[Dataset]
    options: EvaluationOptions

    @property
    def parts(self) -> list[str]:
        return list(dict.fromkeys(key.part for key in self.manifests))

    def load_detectors(self, **options: Any) -> dict[CaseKey, Detector]:
        """`options` are those of `Detector`."""
        bundles = list(self.bundles.values())
        detectors = detectors_for(bundles, list(self.manifests.values()), self.teacher, **options)
        return dict(zip(self.manifests, detectors, strict=True))


def load_inputs(arguments: argparse.Namespace) -> RunInputs:
    # A path such as `.` or `..` has no name of its own.
    bundles = {
        bundle.resolve().name if bundle == arguments.models else bundle.name: bundle
        for bundle in find_bundles(arguments.models)
    }
    by_name = _chosen_manifests(bundles, overrides_from(arguments))
    if arguments.teacher:
        by_name, bundles = _with_second_opinions(by_name, bundles)
    has_parts = any(len(manifests) > 1 for manifests in by_name.values())
    spellings: dict[str, str] = {}
    manifests = {
        CaseKey(
            spellings.setdefault(folded(manifest.label), manifest.label) if has_parts else "", name
        ): manifest
        for name, of_bundle in by_name.items()
        for manifest in of_bundle
    }
    options = EvaluationOptions(
        counting=arguments.counting,
        overlap=arguments.overlap,
        channel=arguments.channel,
        dataset=dataset_options(arguments),
    )
    labels = sorted({manifest.label for manifest in manifests.values()})
    datasets = load_test_sets(arguments.datasets, labels, options.dataset)
    if learned := _learned_checksums(bundles[name] for name in by_name):
        datasets = [_without_learned_audio(dataset, learned, options.dataset.split) for dataset in datasets]
    return RunInputs(
        bundles={name: bundles[name] for name in by_name},
        manifests=manifests,
        teacher=arguments.teacher,
        datasets=datasets,
        options=options,
    )


def _learned_checksums(bundles: Iterable[Path]) -> set[str]:
    """Those of the recordings on which `train` fitted or validated any of these bundles."""
    return {
        checksum
        for bundle in bundles
        if (used := read_used_audio(bundle))
        for checksum, stretches in [*used.training.items(), *used.validation.items()]
        if stretches
    }


def _without_learned_audio(dataset: Dataset, learned: set[str], split: str | None) -> Dataset:
    """Such recordings would flatter a model. They stay only if the user has asked for their part by name."""
    unseen = []
    seen_names = []
    for recording in dataset.recordings:
        if learned.isdisjoint(checksums_of(recording.audio)):
            unseen.append(recording)
        else:
            seen_names.append(recording.name)
    if not seen_names:
        return dataset

    seen = counted(len(seen_names), "recording")
    names = some_of(seen_names, 3)
    if split is not None:
        notice = f"--split {split} includes {seen} that a model learned from, which flatters it: {names}"
        return replace(dataset, notices=[*dataset.notices, notice])
    if not unseen:
        raise EsoEdgeError(
            f"{dataset.folder}: a model learned from all these recordings, so they cannot test it; "
            "evaluate on other recordings, or pass --split all to score these anyway"
        )
    notice = f"left out {seen} that a model learned from: {names}"
    return replace(dataset, recordings=unseen, notices=[*dataset.notices, notice])


def _chosen_manifests(bundles: Mapping[str, Path], overrides: Overrides) -> dict[str, list[Manifest]]:
    """By the name of each bundle that has a chosen label."""
    pairs = [(name, manifest) for name, bundle in bundles.items() for manifest in read_manifests(bundle)]
    changed = overrides.apply_to_each([manifest for _name, manifest in pairs])
    by_name: dict[str, list[Manifest]] = {}
    for (name, _original), manifest in zip(pairs, changed, strict=True):
        if manifest:
            by_name.setdefault(name, []).append(manifest)
    return by_name


def _with_second_opinions(
    by_name: Mapping[str, list[Manifest]], bundles: Mapping[str, Path]
) -> tuple[dict[str, list[Manifest]], dict[str, Path]]:
    asking_teacher(list(bundles.values()), [manifests[0] for manifests in by_name.values()])
    with_both: dict[str, list[Manifest]] = {}
    for name, manifests in by_name.items():
        asking = [manifest.with_second_opinion() for manifest in manifests]
        if asking[0].uses_teacher:
            with_both[name + ALONE] = manifests
        with_both[name] = asking
    return with_both, {**{name + ALONE: bundle for name, bundle in bundles.items()}, **bundles}
