"""What `model.yaml` holds, with what a bundle from `train` says of its own training."""

import json
import zlib
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

from eso_edge.console import counted
from eso_edge.core.ranges import Range
from eso_edge.core.settings import BoutRules, FeatureSettings

HeldOutBy = Literal["list", "site", "file", "time"]
"""How validation was set aside: by the dataset's own list, or as whole sites, files or stretches of time."""

FORMAT_VERSION = 2
"""The newest format that this release reads. Format 2 adds `row_means` features and `training`."""
Kind = Literal["baseline", "eso", "bands-only"]


@dataclass(frozen=True, kw_only=True)
class DataAmount:
    """How much annotated audio one part of the data held."""

    sites: int
    recordings: int
    duration_s: int
    calls: int

    def describe(self) -> str:
        minutes = self.duration_s / 60
        recordings = counted(self.recordings, "recording")
        return f"{counted(self.calls, 'call')} in {minutes:,.1f} min of {recordings}"


@dataclass(frozen=True, kw_only=True)
class ValidationFigures:
    """How a model did on audio that it was not fitted to. Shares run from 0 to 1."""

    auc: float
    average_precision: float
    chance_average_precision: float
    f1: float
    """This and the rest count bouts, under the rules that `train` gave the bundle."""
    calls_found: int
    false_alarms: int


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """The amount of data that a model learnt from, and its figures on validation."""

    seed: int
    held_out_by: HeldOutBy
    trained_on: DataAmount
    validated_on: DataAmount
    validation: ValidationFigures

    def describe(self) -> dict[str, str]:
        """Lines for a bundle's summary, by their headings."""
        figures = self.validation
        found = counted(figures.calls_found, "call")
        false_alarms = counted(figures.false_alarms, "false alarm")
        return {
            "trained on": f"{self.trained_on.describe()}, with seed {self.seed}",
            "checked on": f"{self.validated_on.describe()}, held out by {self.held_out_by}",
            "validation": f"AUC {figures.auc:.3f}, F1 {100 * figures.f1:.0f}, {found} found, {false_alarms}",
        }


def checksum(content: bytes) -> str:
    """CRC-32 finds damage, and spares a recorder the megabytes of a crypto library."""
    return f"{zlib.crc32(content):08x}"


def oldest_format_for(features: FeatureSettings, training: TrainingRecord | None) -> int:
    """A bundle is written in the oldest format that holds it, so that older recorders can open it."""
    if features.scaled_by == "row_means" or training is not None:
        return 2
    return 1


def features_checksum(features: FeatureSettings) -> str:
    """Covers the fields of format 1 by name, so that later fields leave old checksums valid."""
    sizes = [features.rate_hz, features.window_s, features.n_fft, features.hop, features.n_mels]
    limits = [float(features.f_min_hz), float(features.f_max_hz), features.lowpass_ratio]
    genes = [asdict(gene) for gene in features.genes]
    choices = [features.stacked, features.scaled_by, features.resampler]
    return checksum(json.dumps([sizes, limits, genes, choices]).encode())


@dataclass(frozen=True)
class Checksums:
    """What shows that a bundle is undamaged, and that two bundles compute the same."""

    features: str
    weights: str
    onnx: str
    tflite: str


@dataclass(frozen=True)
class Agreement:
    """How a bands-only model decided held-out windows, by what the exact model decided."""

    threshold: float
    recordings: int
    positive_windows: int
    positive_agreed: int
    negative_windows: int
    negative_agreed: int


@dataclass(frozen=True)
class Manifest:
    """A bundle's description: what it detects, from which features, and under which rules."""

    format_version: int
    kind: Kind
    label: str
    rules: BoutRules
    features: FeatureSettings
    parameters: Annotated[int, Range(0)]
    flops: Annotated[int, Range(0)]
    """Multiply-adds a window, of the network as trained."""
    checksums: Checksums
    agreement: Agreement | None = None
    training: TrainingRecord | None = None

    def __post_init__(self) -> None:
        if not self.label.strip():
            raise ValueError("the label is empty")

    def overridden(self, label: str | None, threshold: float | None, min_windows: int | None) -> "Manifest":
        """This manifest, with whichever of these is given in place of its own."""
        return replace(
            self,
            label=(label or "").strip() or self.label,
            rules=self.rules.overridden(threshold, min_windows),
        )

    @property
    def network_id(self) -> str:
        """The same wherever the probabilities are: for the same weights and features, on either back end."""
        weights_and_features = f"{self.checksums.weights} {self.checksums.features}"
        return f"{self.kind}-{checksum(weights_and_features.encode())}"

    @property
    def model_id(self) -> str:
        """The network and its bout rules, as in `eso-7963afd2-0.8x3`."""
        return f"{self.network_id}-{float(self.rules.threshold)!r}x{self.rules.min_windows}"
