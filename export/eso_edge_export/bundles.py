"""Write trained models as bundles, all of them or none, each checked on both back ends."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eso_edge import Detector, Detectors, EsoEdgeError
from eso_edge.backends import MODEL_FILES
from eso_edge.bundle.folder import MANIFEST_FILE, SECOND_OPINION_FILE, second_opinions_to_bytes, write_bundle
from eso_edge.bundle.manifest import Checksums, Kind, Manifest, checksum, features_checksum, oldest_format_for
from eso_edge.bundle.streaming import STREAMING_FORMAT, Label, StreamingManifest, Teacher, Training
from eso_edge.core.second_opinion import SecondOpinion
from eso_edge.core.settings import BoutRules, Doubles, FeatureSettings, Floats
from eso_edge.core.steps import StepNetwork
from eso_edge.files.results import OutputGuard
from eso_edge_export.network import Network
from eso_edge_export.run_folder import TrainedModel
from eso_edge_export.streaming_network import StreamingNetwork
from eso_edge_export.to_onnx import streaming_to_onnx, to_onnx
from eso_edge_export.to_tflite import streaming_to_tflite, to_tflite

_PROBE_IMAGES = 16
_PROBE_S = 8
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


def write_streaming_bundle(
    folder: Path,
    network: StreamingNetwork,
    features: FeatureSettings,
    labels: Sequence[Label],
    *,
    kind: Kind = "eso",
    training: Training | None = None,
    teacher: Teacher | None = None,
    second_opinion: Sequence[SecondOpinion] = (),
) -> None:
    """Make a new folder with a streaming model's bundle, and compare its answers with a plain computation."""
    if features.steps is None or features.steps.frames_per_step != network.frames_per_step:
        raise ValueError(f"the features must have steps of {network.frames_per_step} frames")
    if len(features.rows) != network.rows or len(labels) != network.label_count:
        raise ValueError("the network does not fit the features' rows or the labels")
    if second_opinion and len(second_opinion) != len(labels):
        raise ValueError("a second opinion needs a classifier for each label")
    classifiers = second_opinions_to_bytes(second_opinion) if second_opinion else None
    steps = replace(features.steps, overlap_frames=network.overlap_frames, reach_steps=network.reach_steps)
    features = replace(features, steps=steps)
    files = {"onnx": streaming_to_onnx(network), "tflite": streaming_to_tflite(network, features.steps_per_s)}
    manifest = StreamingManifest(
        format_version=STREAMING_FORMAT,
        kind=kind,
        labels=tuple(labels),
        features=features,
        parameters=network.parameters,
        flops=network.flops_per_step * features.steps_per_s,
        checksums=replace(
            _checksums(features, network.digest, files),
            second_opinion=checksum(classifiers) if classifiers else None,
        ),
        training=training,
        teacher=teacher,
    )
    folder.mkdir()
    write_bundle(folder, manifest, files)
    if classifiers:
        (folder / SECOND_OPINION_FILE).write_bytes(classifiers)
    _check_streaming_against_reference(folder, network, features)


def _checksums(features: FeatureSettings, weights_digest: str, files: dict[str, bytes]) -> Checksums:
    return Checksums(
        features=features_checksum(features),
        weights=weights_digest,
        onnx=checksum(files["onnx"]),
        tflite=checksum(files["tflite"]),
    )


def _manifest(model: TrainedModel, rules: BoutRules, files: dict[str, bytes]) -> Manifest:
    return Manifest(
        format_version=oldest_format_for(model.features, model.training),
        kind=model.kind,
        label=model.label,
        rules=rules,
        features=model.features,
        parameters=model.network.parameters,
        flops=model.network.flops,
        checksums=_checksums(model.features, model.network.digest, files),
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
        _require_agreement(Detector(bundle, backend=backend).network(probes), expected, bundle / file_name)


def _check_streaming_against_reference(
    bundle: Path, network: StreamingNetwork, features: FeatureSettings
) -> None:
    """The frames go in two parts, so that the memory between them is checked too."""
    frames_per_s = features.frames_per_s
    frame_count = _PROBE_S * frames_per_s
    noise = np.random.default_rng(0).normal(size=(network.rows, frame_count))
    probe = (noise * np.geomspace(0.1, 4, frame_count)).astype(np.float32)
    # The back ends' scores lag behind their frames, and so begin before the probe does.
    lag_frames = network.reach_steps * network.frames_per_step
    lead_frames = network.overlap_frames // 2
    probe[:, : network.overlap_frames] = 0  # The resting memory has seen none of it.
    expected = network.scores(np.pad(probe, [(0, 0), (lag_frames, 0)]))[:, : _PROBE_S * features.steps_per_s]
    frames = np.pad(probe, [(0, 0), (lead_frames, network.overlap_frames - lead_frames)])
    cut = _PROBE_S // 2 * frames_per_s
    for backend, file_name in MODEL_FILES.items():
        loaded = next(iter(Detectors(bundle, backend=backend).values())).model.network
        assert isinstance(loaded, StepNetwork)
        first_scores, memory = loaded.run(frames[:, : cut + network.overlap_frames], loaded.resting_memory)
        second_scores, _ = loaded.run(frames[:, cut:], memory)
        _require_agreement(np.hstack([first_scores, second_scores]), expected, bundle / file_name)


def _require_agreement(found: Floats, expected: Doubles, path: Path) -> None:
    error = np.abs(found - expected).max()
    if not error <= _MAX_PROBABILITY_ERROR:
        raise EsoEdgeError(
            f"{path.parent.name}/{path.name}: differs from the reference computation by {error:.2g}, "
            "so nothing was written; this is a fault in eso-edge or the back end, please report it"
        )
