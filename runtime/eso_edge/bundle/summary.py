"""Describe a bundle to a person."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from eso_edge.backends import MODEL_FILES
from eso_edge.bundle.manifest import Agreement, Manifest
from eso_edge.bundle.streaming import LabelManifest, StreamingManifest
from eso_edge.console import counted, some_of
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import BoutRules, FeatureSettings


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


def summarise(folder: Path, *manifests: Manifest) -> str:
    """The lines that `inspect` prints, from the manifests of a bundle's labels."""
    manifest = manifests[0]
    features = manifest.features
    sizes = (f"{name} {(folder / name).stat().st_size / 1000:.0f} kB" for name in MODEL_FILES.values())
    of_network = {
        "audio": f"{features.window_s} s windows at {features.rate_hz} Hz",
        "input": describe_shape(features.input_shape),
        "bands": ", ".join(f"{low:.0f}-{high:.0f} Hz" for low, high in bands_hz(features)),
    }
    of_size = {
        "parameters": f"{manifest.parameters:,}",
        "FLOPs": f"{manifest.flops:,} multiply-adds a {'second' if features.steps else 'window'}",
        "size": ", ".join(sizes),
    }
    if isinstance(manifest, LabelManifest):
        of_network["audio"] += f", scored {features.steps_per_s} times a second"
        parts = [of_network | of_size | _describe_training(manifest.bundle)]
        parts += [_describe_label(each) for each in manifests if isinstance(each, LabelManifest)]
    else:
        names = {"model": manifest.model_id, "label": manifest.label}
        parts = [names | of_network | {"bout": _describe_rules(manifest.rules)} | of_size]
        if manifest.training:
            parts[0] |= manifest.training.describe()
        if manifest.agreement:
            parts[0]["agreement"] = describe_agreement(manifest.agreement)
    paragraphs = ("\n".join(f"  {name:<11}{text}" for name, text in lines.items()) for lines in parts)
    return f"{folder}\n" + "\n\n".join(paragraphs)


def _describe_rules(rules: BoutRules) -> str:
    return f"{rules.min_windows} or more windows in a row above {rules.threshold:g}"


def _describe_training(bundle: StreamingManifest) -> dict[str, str]:
    lines = {}
    if training := bundle.training:
        lines["trained on"] = f"{training.amount.describe()}, with seed {training.seed}"
        if training.held_out_by:
            lines["checked on"] = f"{counted(training.folds, 'fold')}, held out by {training.held_out_by}"
    if bundle.teacher:
        lines["teacher"] = f"{bundle.teacher.name} ({bundle.teacher.checksum})"
        if bundle.checksums.second_opinion:
            lines["teacher"] += ", which can give a second opinion"
    return lines


def _describe_label(manifest: LabelManifest) -> dict[str, str]:
    entry = manifest.entry
    low_hz, high_hz = manifest.band_hz
    edge = min(entry.call_rules.edge, manifest.rules.threshold)
    call = f"steps above {edge:g}, with pauses up to {entry.call_rules.gap_s:g} s"
    return {
        "label": f"{manifest.label}, {low_hz:.0f}-{high_hz:.0f} Hz, from {counted(entry.calls, 'call')}",
        "model": manifest.model_id,
        "bout": _describe_rules(manifest.rules),
        "call": f"{call}; its times are rough" if entry.rough_times else call,
        "validation": entry.validation.describe() if entry.validation else "none; this label is unchecked",
    }


def rough_times_notice(labels: Sequence[str]) -> str:
    """What every command says that gives the calls of these labels."""
    return (
        f"the times of the calls of {some_of(labels)} are rough, since no example had a box around its "
        "call; train with marked calls for exact ones"
    )
