"""Load the config's models, as its device config says."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from eso_edge.board.devices import Device, load_device
from eso_edge.bundle.manifest import Manifest
from eso_edge.detector import Detector, asking_teacher, detectors_for
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config


def device_of(config: Config, folder: Path) -> Device:
    """The config's device config. `folder` is where the config lies."""
    if config.device_config:
        return load_device(config.device_config, folder)
    return Device()


def load_detectors(config: Config, device: Device) -> list[Detector]:
    """One for each label."""
    manifests: dict[tuple[str, str], Manifest] = {}
    for model in config.model:
        for manifest in model.manifests():
            if manifests.setdefault((manifest.model_id, manifest.label), manifest) is not manifest:
                raise EsoEdgeError(
                    f"{model.path}: the config names this model twice, which would double its bouts"
                )
    bundles = [model.path for model in config.model]
    chosen = list(manifests.values())
    teacher = config.teacher.path if config.teacher else None
    if teacher:
        chosen = asking_teacher(bundles, chosen)
    return detectors_for(bundles, chosen, teacher, **device.detector_options(config.backend))


def highest_rate_hz(detectors: Sequence[Detector]) -> int:
    return max((detector.manifest.features.rate_hz for detector in detectors), default=0)


def shortest_bout_s(detector: Detector) -> int:
    return detector.manifest.features.window_s + detector.manifest.rules.min_windows - 1


def duty_cycle_faults(config: Config, detectors: Sequence[Detector]) -> Iterator[str]:
    """A sentence for each model that can find no bout within the duty cycle."""
    duty = config.schedule.duty
    for detector in detectors:
        bout_s = shortest_bout_s(detector)
        # Opening the source takes a moment, so a cycle of exactly a bout's length is too short as well.
        if duty and duty.listen_s <= bout_s:
            yield (
                f"schedule.duty.listen_s is {duty.listen_s}, but the shortest bout of "
                f"{detector.manifest.label} lasts {bout_s} s, so none can be found; listen for longer"
            )
