"""What a bundle from `train` says of its own training."""

from dataclasses import dataclass
from typing import Literal

from eso_edge.console import counted

HeldOutBy = Literal["list", "site", "file", "time"]
"""How validation was set aside: by the dataset's own list, or as whole sites, files or stretches of time."""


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
