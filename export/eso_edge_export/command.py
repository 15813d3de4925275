"""`eso-edge export`."""

import argparse
from dataclasses import replace
from pathlib import Path

from eso_edge.cli.options import add_rule_options
from eso_edge.errors import EsoEdgeError, UsageError, needs_extra

DEFAULT_THRESHOLD = 0.8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_folder", type=Path, metavar="RUN", help="the results folder of an ESO run")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODELS", help="the folder for the bundles"
    )
    parser.add_argument(
        "--settings", type=Path, metavar="FILE", help="use this in place of RUN/settings.json"
    )
    parser.add_argument("--only", choices=["baseline", "eso"], help="export one of the two models")
    parser.add_argument(
        "--bands-only",
        nargs="+",
        metavar="AUDIO",
        help="also tune a model that computes only the genes' bands, on these recordings",
    )
    add_rule_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from eso_edge import Detector
    from eso_edge.audio.search import find_audio
    from eso_edge.bundle.folder import read_manifest
    from eso_edge.bundle.manifest import Kind
    from eso_edge.bundle.summary import summarise
    from eso_edge.core.settings import BoutRules
    from eso_edge_export.run_folder import TrainedModel, read_trained_model

    with needs_extra("export"):
        from eso_edge_export.bundles import write_bundles

    if arguments.bands_only:
        if arguments.only == "baseline":
            raise UsageError("--bands-only tunes the ESO model, so it cannot go with --only baseline")
        with needs_extra("tune"):
            from eso_edge_export.bands_only.survey import survey
            from eso_edge_export.bands_only.tuning import tune_bands_only

    kinds: list[Kind] = [arguments.only] if arguments.only else ["baseline", "eso"]
    models = [read_trained_model(arguments.run_folder, kind, arguments.settings) for kind in kinds]
    label = (arguments.label or models[0].label).strip()
    if not label:
        raise EsoEdgeError(f"{arguments.run_folder}: its settings name no data.positive_class; give --label")
    models = [replace(model, label=label) for model in models]
    rules = BoutRules(
        DEFAULT_THRESHOLD if arguments.threshold is None else arguments.threshold,
        arguments.min_windows or (1 if models[0].features.window_s == 1 else 3),
    )

    def write(models: list[TrainedModel]) -> None:
        for folder in write_bundles(models, rules, arguments.output):
            print(summarise(folder, read_manifest(folder)), flush=True)

    write(models)
    if not arguments.bands_only:
        return 0
    exact = Detector(arguments.output / "eso")
    recordings, failures = survey(find_audio(arguments.bands_only), exact)
    write([tune_bands_only(models[-1], exact, recordings)])
    return 1 if failures else 0
