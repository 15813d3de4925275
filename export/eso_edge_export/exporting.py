"""The steps of `eso-edge export`: read a run's models, write their bundles, and tune a bands-only one."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from eso_edge import Detector
from eso_edge.audio.search import find_audio
from eso_edge.bundle.folder import read_manifest
from eso_edge.bundle.manifest import Kind
from eso_edge.bundle.summary import summarise
from eso_edge.console import say, some_of
from eso_edge.core.settings import DEFAULT_THRESHOLD, BoutRules
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.files.results import OutputGuard
from eso_edge_export.bundles import bundle_files, write_bundles
from eso_edge_export.collapse import collapse_notice
from eso_edge_export.other_runs import bundles_of_other_runs
from eso_edge_export.run_folder import TrainedModel, read_trained_model


def export_run(arguments: argparse.Namespace) -> int:
    """Give the exit status."""
    guard = OutputGuard("export", arguments.overwrite, inputs=[arguments.run_folder])
    if arguments.bands_only:
        # Learn of a missing extra, or of a bundle in the way, before anything is written.
        with needs_extra("tune"):
            from eso_edge_export.bands_only.decisions import decide_all
            from eso_edge_export.bands_only.tuning import tune_bands_only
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
    exact = Detector(arguments.output / "eso")
    recordings, failures = decide_all(find_audio(arguments.bands_only), exact)
    write([tune_bands_only(models[-1], exact, recordings)])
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
    written = [model.kind for model in models]
    if arguments.bands_only:
        written.append("bands-only")
    strangers = bundles_of_other_runs(arguments.run_folder, arguments.output, written)
    if not strangers:
        return
    fact = f"{some_of(strangers)}: did not come from {arguments.run_folder}"
    if not arguments.overwrite:
        raise EsoEdgeError(f"{fact}, and would stay beside its models; move it away, or choose another -o")
    say(f"eso-edge: {fact}, and stays beside its models")
