"""The steps of `eso-edge export`: read a run's models, write their bundles, and tune a bands-only one."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import get_args

from eso_edge.bundle.folder import read_manifest
from eso_edge.bundle.manifest import Kind
from eso_edge.bundle.summary import summarise
from eso_edge.console import say, some_of
from eso_edge.core.settings import DEFAULT_THRESHOLD, BoutRules
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.files.results import OutputGuard
from eso_edge_export.bundles import bundle_files, write_bundles
from eso_edge_export.collapse import collapse_notice
from eso_edge_export.run_folder import TrainedModel, read_trained_model, read_weights

# Whatever learns lives in `train`, which builds on this package. So it is run by name, as commands are.
_TUNING_MODULE = "eso_edge_train.bands_only.tuning"


def export_run(arguments: argparse.Namespace) -> int:
    """Give the exit status."""
    guard = OutputGuard("export", arguments.overwrite, inputs=[arguments.run_folder])
    if arguments.bands_only:
        # Learn of a missing extra, or of a bundle in the way, before anything is written.
        with needs_extra("tune"):
            tuning = import_module(_TUNING_MODULE)
        guard.check(*bundle_files(arguments.output / "bands-only"))

    models = _read_models(arguments)
    rules = _rules(arguments, models[0].features.window_s)
    _refuse_to_mix_runs(arguments, models)

    def write(models: Sequence[TrainedModel]) -> None:
        folders = write_bundles(models, rules, arguments.output, guard)
        for model, folder in zip(models, folders, strict=True):
            print(summarise(folder, read_manifest(folder)), flush=True)
            if notice := collapse_notice(model.network):
                say(f"eso-edge: {folder}: {notice}")

    write(models)
    if not arguments.bands_only:
        return 0
    tuned, failures = tuning.tune_on_recordings(models[-1], arguments.output / "eso", arguments.bands_only)
    write([tuned])
    return 1 if failures else 0


def _read_models(arguments: argparse.Namespace) -> list[TrainedModel]:
    kinds: list[Kind] = ["baseline", "eso"]
    if arguments.only:
        kinds = [arguments.only]
    models = [read_trained_model(arguments.run_folder, kind, arguments.settings) for kind in kinds]
    label = (arguments.label or models[0].label).strip()
    if not label:
        raise EsoEdgeError(f"{arguments.run_folder}: its settings name no data.positive_class; give --label")
    return [replace(model, label=label) for model in models]


def _rules(arguments: argparse.Namespace, window_s: int) -> BoutRules:
    """The paper's rules, unless options say otherwise."""
    rules = BoutRules(threshold=DEFAULT_THRESHOLD, min_windows=1 if window_s == 1 else 3)
    return rules.overridden(arguments.threshold, arguments.min_windows)


def _refuse_to_mix_runs(arguments: argparse.Namespace, models: Sequence[TrainedModel]) -> None:
    """`evaluate` would compare the bundles of two runs in one folder as a pair."""
    written = [model.kind for model in models]
    if arguments.bands_only:
        written.append("bands-only")
    folder = arguments.output
    staying = [kind for kind in get_args(Kind) if kind not in written and _weights_of_bundle(folder / kind)]
    strangers = [folder / kind for kind in staying if not _came_from(arguments.run_folder, folder, kind)]
    if not strangers:
        return
    fact = f"{some_of(strangers)}: did not come from {arguments.run_folder}"
    if not arguments.overwrite:
        raise EsoEdgeError(f"{fact}, and would stay beside its models; move it away, or choose another -o")
    say(f"eso-edge: {fact}, and stays beside its models")


def _came_from(run: Path, models: Path, kind: Kind) -> bool:
    # A bands-only model has weights of its own, but was tuned from the ESO bundle beside it.
    origin: Kind = "eso" if kind == "bands-only" else kind
    try:
        return read_weights(run, origin).digest == _weights_of_bundle(models / origin)
    except EsoEdgeError:
        return False


def _weights_of_bundle(folder: Path) -> str | None:
    try:
        return read_manifest(folder).checksums.weights
    except EsoEdgeError:
        return None
