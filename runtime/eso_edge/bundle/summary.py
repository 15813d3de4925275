"""Describe a bundle to a person."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from eso_edge.backends import MODEL_FILES
from eso_edge.bundle.manifest import Agreement, Manifest
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import FeatureSettings


def describe_shape(shape: Sequence[int], times: str = "x") -> str:
    """Rows x frames, with the channels in front where there are several."""
    if len(shape) == 3 and shape[0] == 1:
        shape = shape[1:]
    return times.join(map(str, shape))


def describe_agreement(agreement: Agreement) -> str:
    return (
        f"{agreement.positive_agreed} of {agreement.positive_windows} positive and "
        f"{agreement.negative_agreed} of {agreement.negative_windows} negative windows "
        f"in {agreement.recordings} held-out recordings"
    )


def unheard_bands_notice(manifest: Manifest, rate_hz: int) -> str | None:
    """What to tell the user if audio at this rate leaves some of the model's bands empty."""
    return _unheard_bands_notice(manifest.features, rate_hz)


@lru_cache  # It is asked for every recording.
def _unheard_bands_notice(features: FeatureSettings, rate_hz: int) -> str | None:
    unheard = []
    for low_hz, high_hz in bands_hz(features):
        from_hz = max(low_hz, rate_hz / 2)
        to_hz = min(high_hz, features.rate_hz / 2)
        if from_hz < to_hz:
            unheard.append(f"{from_hz:.0f}-{to_hz:.0f} Hz")
    if not unheard:
        return None
    return f"at {rate_hz} Hz, the model's bands have no signal in {', '.join(unheard)}"


def summarise(folder: Path, manifest: Manifest) -> str:
    """The lines that `inspect` prints."""
    features = manifest.features
    rules = manifest.rules
    sizes = (f"{name} {(folder / name).stat().st_size / 1000:.0f} kB" for name in MODEL_FILES.values())
    lines = {
        "model": manifest.model_id,
        "label": manifest.label,
        "audio": f"{features.window_s} s windows at {features.rate_hz} Hz",
        "input": describe_shape(features.input_shape),
        "bands": ", ".join(f"{low:.0f}-{high:.0f} Hz" for low, high in bands_hz(features)),
        "bout": f"{rules.min_windows} or more windows in a row above {rules.threshold:g}",
        "parameters": f"{manifest.parameters:,}",
        "FLOPs": f"{manifest.flops:,} multiply-adds a window",
        "size": ", ".join(sizes),
    }
    if manifest.training:
        lines |= manifest.training.describe()
    if manifest.agreement:
        lines["agreement"] = describe_agreement(manifest.agreement)
    return "\n".join([str(folder), *(f"  {name:<11}{text}" for name, text in lines.items())])
