"""What `model.yaml` holds in format 3: one streaming network, and an entry for each of its labels."""

from dataclasses import dataclass, replace
from typing import Annotated

from eso_edge.bundle.manifest import (
    Checksums,
    DataAmount,
    HeldOutBy,
    Kind,
    Manifest,
    ValidationFigures,
    checksum,
)
from eso_edge.core.ranges import Range
from eso_edge.core.settings import BoutRules, CallRules, FeatureSettings
from eso_edge.names import folded

STREAMING_FORMAT = 3
MAX_LABELS = 256


@dataclass(frozen=True)
class Band:
    """The frequencies that a label's calls take up."""

    low_hz: Annotated[float, Range(0)]
    high_hz: Annotated[float, Range(0)]

    def __post_init__(self) -> None:
        if self.low_hz >= self.high_hz:
            raise ValueError("the lowest frequency must lie below the highest")


@dataclass(frozen=True, kw_only=True)
class Label:
    """One output of the network: its name, its rules, and what is known of how well it works."""

    name: str
    rules: BoutRules
    call_rules: CallRules
    band: Band | None = None
    rough_times: bool = False
    """Whether it was learned only from sorted clips, which do not say where a call is."""
    calls: Annotated[int, Range(0)]
    """How many calls it was learned from."""
    validation: ValidationFigures | None = None
    """None for a label that had too few calls to be checked."""


@dataclass(frozen=True, kw_only=True)
class Training:
    """How a streaming model was trained, and on how much annotated audio."""

    seed: int
    folds: int
    held_out_by: HeldOutBy | None = None
    amount: DataAmount


@dataclass(frozen=True, kw_only=True)
class Teacher:
    """The pretrained model that a bundle has learned from."""

    name: str
    checksum: str


@dataclass(frozen=True, kw_only=True)
class StreamingManifest:
    """The whole file. The labels are in the order of the network's outputs."""

    format_version: int
    kind: Kind
    labels: tuple[Label, ...]
    features: FeatureSettings
    parameters: Annotated[int, Range(0)]
    flops: Annotated[int, Range(0)]
    """Multiply-adds for a second of audio."""
    checksums: Checksums
    training: Training | None = None
    teacher: Teacher | None = None

    def __post_init__(self) -> None:
        names = {folded(label.name) for label in self.labels}
        if not 1 <= len(self.labels) <= MAX_LABELS:
            raise ValueError(f"there must be 1 to {MAX_LABELS} labels")
        if len(names) < len(self.labels) or "" in names:
            raise ValueError("each label needs a name of its own")
        if not self.features.steps:
            raise ValueError("the features of format 3 need steps")
        if self.checksums.second_opinion and not self.teacher:
            raise ValueError("a second opinion needs its teacher")

    def by_label(self) -> list[Manifest]:
        return [
            LabelManifest(
                format_version=self.format_version,
                kind=self.kind,
                label=label.name,
                rules=label.rules,
                features=self.features,
                parameters=self.parameters,
                flops=self.flops,
                checksums=self.checksums,
                bundle=self,
                position=position,
            )
            for position, label in enumerate(self.labels)
        ]


@dataclass(frozen=True, kw_only=True)
class LabelManifest(Manifest):
    """One label of a streaming bundle, in the form of a model of its own."""

    bundle: StreamingManifest
    position: int
    is_with_teacher: bool = False

    def with_second_opinion(self) -> "LabelManifest":
        return replace(self, is_with_teacher=self.checksums.second_opinion is not None)

    @property
    def uses_teacher(self) -> bool:
        return self.is_with_teacher

    @property
    def network_id(self) -> str:
        """The joint scores of a second opinion are another model's than the student's own."""
        if not self.is_with_teacher:
            return super().network_id
        both = f"{super().network_id} {self.checksums.second_opinion}"
        return f"{self.kind}+teacher-{checksum(both.encode())}"

    @property
    def entry(self) -> Label:
        """As the file has it, without any overrides."""
        return self.bundle.labels[self.position]

    @property
    def output(self) -> int:
        return self.position

    @property
    def call_rules(self) -> CallRules:
        return self.entry.call_rules

    @property
    def has_rough_times(self) -> bool:
        return self.entry.rough_times

    @property
    def band_hz(self) -> tuple[float, float]:
        band = self.entry.band
        return (band.low_hz, band.high_hz) if band else super().band_hz

    def _facts(self) -> dict[str, object]:
        facts = super()._facts()
        if self.bundle.training:
            facts |= self.bundle.training.amount.facts()
            facts["is_unchecked"] = self.entry.validation is None
        if self.bundle.teacher:
            facts["teacher"] = self.bundle.teacher.name
        return facts | {"calls": self.entry.calls, "second_opinion": self.is_with_teacher}
