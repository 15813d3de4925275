"""Load the config's models, as its device config says."""

from collections.abc import Sequence
from pathlib import Path

from eso_edge.board.devices import Device, load_device
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config


def device_of(config: Config, folder: Path) -> Device:
    return load_device(config.device_config, folder) if config.device_config else Device()


def load_detectors(config: Config, device: Device) -> list[Detector]:
    backend = config.backend or device.backend
    detectors = [
        Detector(
            model.path,
            backend=backend,
            label=model.label,
            threshold=model.threshold,
            min_windows=model.min_windows,
            threads=device.threads,
            providers=() if backend == "tflite" else device.providers,
        )
        for model in config.model
    ]
    identities = [(detector.manifest.model_id, detector.manifest.label) for detector in detectors]
    for model, identity in zip(config.model, identities, strict=True):
        if identities.count(identity) > 1:
            raise EsoEdgeError(
                f"{model.path}: the config names this model twice, which would double its bouts"
            )
    return detectors


def highest_rate_hz(detectors: Sequence[Detector]) -> int:
    return max(detector.manifest.features.rate_hz for detector in detectors)
