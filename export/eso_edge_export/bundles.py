"""Write trained models as bundles, all of them or none, each checked on both back ends."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eso_edge import Detector, EsoEdgeError
from eso_edge.backends import MODEL_FILES
from eso_edge.bundle.folder import MANIFEST_FILE, write_bundle
from eso_edge.bundle.manifest import Checksums, Manifest, checksum, features_checksum, oldest_format_for
from eso_edge.core.settings import BoutRules
from eso_edge.files.results import OutputGuard
from eso_edge_export.network import Network
from eso_edge_export.run_folder import TrainedModel
from eso_edge_export.to_onnx import to_onnx
from eso_edge_export.to_tflite import to_tflite

_PROBE_IMAGES = 16
_MAX_PROBABILITY_ERROR = 2e-4


def bundle_files(folder: Path) -> list[Path]:
    """The files that a bundle in this folder has, for `OutputGuard.check`."""
    return [folder / name for name in (MANIFEST_FILE, *MODEL_FILES.values())]


def write_bundles(
    models: Sequence[TrainedModel], rules: BoutRules, parent: Path, guard: OutputGuard | None = None
) -> list[Path]:
    """Write `parent/KIND` for each model. Other files in those folders stay."""
    with (guard or OutputGuard("export")).folder(parent) as staged:
        for model in models:
            write_checked_bundle(model, rules, staged / model.kind)
    return [parent / model.kind for model in models]


def write_checked_bundle(model: TrainedModel, rules: BoutRules, folder: Path) -> None:
    """Make a new folder with the model's bundle, and compare its answers with a plain computation."""
    folder.mkdir()
    files = {"onnx": to_onnx(model.network), "tflite": to_tflite(model.network)}
    write_bundle(folder, _manifest(model, rules, files), files)
    _check_against_reference(folder, model.network)


def _manifest(model: TrainedModel, rules: BoutRules, files: dict[str, bytes]) -> Manifest:
    return Manifest(
        format_version=oldest_format_for(model.features, model.training),
        kind=model.kind,
        label=model.label,
        rules=rules,
        features=model.features,
        parameters=model.network.parameters,
        flops=model.network.flops,
        checksums=Checksums(
            features=features_checksum(model.features),
            weights=model.network.digest,
            onnx=checksum(files["onnx"]),
            tflite=checksum(files["tflite"]),
        ),
        agreement=model.agreement,
        training=model.training,
    )


def _check_against_reference(bundle: Path, network: Network) -> None:
    # Loud images saturate the softmax and would hide errors, so the probes run from faint to loud.
    levels = np.geomspace(0.01, 1, _PROBE_IMAGES).reshape(-1, 1, 1, 1)
    noise = np.random.default_rng(0).random((_PROBE_IMAGES, *network.input_shape))
    probes = (noise * levels).astype(np.float32)
    expected = np.array([network.probability(probe) for probe in probes])
    for backend, file_name in MODEL_FILES.items():
        error = np.abs(Detector(bundle, backend=backend).network(probes) - expected).max()
        if not error <= _MAX_PROBABILITY_ERROR:
            raise EsoEdgeError(
                f"{bundle.name}/{file_name}: differs from the reference computation by {error:.2g}, "
                "so nothing was written; this is a fault in eso-edge or the back end, please report it"
            )
