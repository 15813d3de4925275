"""What `model.yaml` holds, with what a bundle from `train` says of its own training."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from typing import Annotated, Literal

from eso_edge.console import counted
from eso_edge.core.mel import heard_range_hz
from eso_edge.core.ranges import Range
from eso_edge.core.settings import BoutRules, CallRules, FeatureSettings
from eso_edge.errors import UsageError
from eso_edge.files.schema import nearest
from eso_edge.names import folded

HeldOutBy = Literal["list", "site", "file", "time"]
"""How validation was set aside: by the dataset's own list, or as whole sites, files or stretches of time."""

FORMAT_VERSION = 3
"""The newest format that this release reads. Format 2 adds `row_means` features and `training`.

Format 3 is for streaming models, and is described in `streaming.py`.
"""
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

    def facts(self) -> dict[str, object]:
        return {"calls": self.calls, "recordings": self.recordings, "duration_s": self.duration_s}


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

    def describe(self) -> str:
        found = counted(self.calls_found, "call")
        false_alarms = counted(self.false_alarms, "false alarm")
        return f"AUC {self.auc:.3f}, F1 {100 * self.f1:.0f}, {found} found, {false_alarms}"


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """The amount of data that a model learned from, and its figures on validation."""

    seed: int
    held_out_by: HeldOutBy
    trained_on: DataAmount
    validated_on: DataAmount
    validation: ValidationFigures

    def describe(self) -> dict[str, str]:
        """Lines for a bundle's summary, by their headings."""
        return {
            "trained on": f"{self.trained_on.describe()}, with seed {self.seed}",
            "checked on": f"{self.validated_on.describe()}, held out by {self.held_out_by}",
            "validation": self.validation.describe(),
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
    parts: list[object] = [sizes, limits, genes, choices]
    if features.steps:
        parts.append([float(number) for number in astuple(features.steps)])
    return checksum(json.dumps(parts).encode())


@dataclass(frozen=True)
class Checksums:
    """What shows that a bundle is undamaged, and that two bundles compute the same."""

    features: str
    weights: str
    onnx: str
    tflite: str
    second_opinion: str | None = None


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
    """What a bundle detects, from which features, and under which rules.

    It is about one label. A bundle of several labels gives one for each, so whatever takes a list of models
    takes such a bundle too.
    """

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
        if self.features.steps and not self.call_rules:
            raise ValueError("features with steps need format 3")

    def overridden(self, label: str | None, threshold: float | None, min_windows: int | None) -> "Manifest":
        """This manifest, with whichever of these is given in place of its own."""
        return replace(
            self,
            label=(label or "").strip() or self.label,
            rules=self.rules.overridden(threshold, min_windows),
        )

    @property
    def output(self) -> int:
        """Which of the network's outputs is this label's."""
        return 0

    @property
    def call_rules(self) -> CallRules | None:
        """None for a model that scores whole windows, and so finds bouts but no calls."""
        return None

    @property
    def has_rough_times(self) -> bool:
        """Whether the label was learned only from sorted clips, which do not say where a call is."""
        return False

    def with_second_opinion(self) -> "Manifest":
        """This model with its teacher's second opinion, if it holds the classifier for one."""
        return self

    @property
    def uses_teacher(self) -> bool:
        return False

    @property
    def band_hz(self) -> tuple[float, float]:
        """The label's frequencies, or where those are unknown, all that the model hears."""
        return heard_range_hz(self.features)

    @property
    def features_json(self) -> str:
        return json.dumps(asdict(self.features))

    @property
    def facts_json(self) -> str:
        """What a data folder keeps besides the features, and reads as its `ModelFacts`."""
        return json.dumps(self._facts())

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {
            "gives_calls": self.call_rules is not None,
            "rough_times": self.has_rough_times,
            "band_hz": self.band_hz,
        }
        if self.training:
            facts |= self.training.trained_on.facts()
        return facts

    @property
    def network_id(self) -> str:
        """The same wherever the probabilities are: for the same weights and features, on either back end."""
        weights_and_features = f"{self.checksums.weights} {self.checksums.features}"
        if self.output:
            weights_and_features += f" {self.output}"
        return f"{self.kind}-{checksum(weights_and_features.encode())}"

    @property
    def model_id(self) -> str:
        """The network and its bout rules, as in `eso-7963afd2-0.8x3`."""
        return f"{self.network_id}-{float(self.rules.threshold)!r}x{self.rules.min_windows}"


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What a user has put in place of the bundles' own labels and rules."""

    labels: Sequence[str] = ()
    """Among models of several labels, those to use. For models of one label, a new name for it."""
    threshold: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """By label. These go before `threshold`."""
    min_windows: int | None = None

    def apply(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        """The chosen manifests, changed. Raises `UsageError` for a label that none of them has."""
        return [manifest for manifest in self.apply_to_each(manifests) if manifest]

    def apply_to_each(self, manifests: Sequence[Manifest]) -> list[Manifest | None]:
        """The same, with None in the place of each that is not chosen."""
        labels = [label for label in self.labels if label.strip()]
        if len(labels) == 1 and len({folded(manifest.label) for manifest in manifests}) == 1:
            manifests = [manifest.overridden(labels[0], None, None) for manifest in manifests]
        for label in [*labels, *self.thresholds]:
            _require_label(label, manifests)
        chosen = {folded(label) for label in labels}
        thresholds = {folded(label): threshold for label, threshold in self.thresholds.items()}
        return [
            manifest.overridden(
                None, thresholds.get(folded(manifest.label), self.threshold), self.min_windows
            )
            if not chosen or folded(manifest.label) in chosen
            else None
            for manifest in manifests
        ]


def _require_label(label: str, manifests: Sequence[Manifest]) -> None:
    known = {folded(manifest.label): manifest.label for manifest in manifests}
    if folded(label) not in known:
        raise UsageError(f"{label}: no model has this label; {nearest(label, known.values())}")
