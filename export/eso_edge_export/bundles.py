"""Write trained models as bundles, all of them or none, each checked on both back ends."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eso_edge import Detector, EsoEdgeError
from eso_edge.backends import MODEL_FILES
from eso_edge.bundle.folder import MANIFEST_FILE, write_bundle
from eso_edge.bundle.manifest import FORMAT_VERSION, Checksums, Manifest, checksum, features_checksum
from eso_edge.core.settings import BoutRules
from eso_edge.files.guard import OutputGuard
from eso_edge_export.network import Network
from eso_edge_export.run_folder import TrainedModel
from eso_edge_export.to_onnx import to_onnx
from eso_edge_export.to_tflite import to_tflite

_PROBES = 16
_LARGEST_ERROR = 2e-4


def refuse_to_replace_other_files(folder: Path) -> None:
    """An earlier export may be replaced, but nothing else that someone keeps there."""
    ours = {MANIFEST_FILE, *MODEL_FILES.values()}
    if folder.exists():
        for path in folder.iterdir():
            if path.name not in ours and not path.name.startswith("."):
                raise EsoEdgeError(
                    f"{folder}: holds {path.name}, which is no part of a bundle; move it or choose another -o"
                )


def write_bundles(models: Sequence[TrainedModel], rules: BoutRules, parent: Path) -> list[Path]:
    """Write `parent/KIND` for each model."""
    folders = [parent / model.kind for model in models]
    for folder in folders:
        refuse_to_replace_other_files(folder)
    with OutputGuard().folder(parent) as staged:
        for model, folder in zip(models, folders, strict=True):
            partial = staged / model.kind
            partial.mkdir()
            files = {"onnx": to_onnx(model.network), "tflite": to_tflite(model.network)}
            write_bundle(partial, _manifest(model, rules, files), files)
            _check_against_reference(partial, model.network, folder)
    return folders


def _manifest(model: TrainedModel, rules: BoutRules, files: dict[str, bytes]) -> Manifest:
    network = model.network
    checksums = Checksums(
        features_checksum(model.features), network.digest, checksum(files["onnx"]), checksum(files["tflite"])
    )
    return Manifest(
        FORMAT_VERSION,
        model.kind,
        model.label,
        rules,
        model.features,
        network.parameters,
        network.flops,
        checksums,
        model.agreement,
    )


def _check_against_reference(written: Path, network: Network, destination: Path) -> None:
    # Loud images saturate the softmax and would hide errors, so the probes run from faint to loud.
    levels = np.geomspace(0.01, 1, _PROBES).reshape(-1, 1, 1, 1)
    probes = (np.random.default_rng(0).random((_PROBES, *network.input_shape)) * levels).astype(np.float32)
    expected = 0.5 + 0.5 * np.tanh(np.array([network.logit(probe) for probe in probes]) / 2)
    for backend, file_name in MODEL_FILES.items():
        error = np.abs(Detector(written, backend=backend).network(probes) - expected).max()
        if not error <= _LARGEST_ERROR:
            raise EsoEdgeError(
                f"{destination / file_name}: differs from the reference computation by {error:.2g}, "
                "so nothing was written; this is a fault in eso-edge or the back end, please report it"
            )
