"""The reference sets, and the models that `eso-edge train` makes of them with each seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from inputs import CHECKOUT, SHARED
from measure import ESO_EDGE, Cost, measure, print_table

from eso_edge.bundle.folder import is_bundle, read_manifest
from eso_edge.core.mel import bands_hz
from eso_edge_datasets.loading import load_test_set
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset

SCRATCH = CHECKOUT / "build" / "accuracy"
SEEDS = (0, 1, 2)
KINDS = ("baseline", "eso")


@dataclass(frozen=True, kw_only=True)
class ReferenceSet:
    """A dataset beside the checkout, with a part to train on and a part to test on."""

    name: str
    label: str
    birdnet_species: str

    def test_part(self) -> Dataset:
        return load_test_set(SHARED / self.name, [self.label], DatasetOptions())

    def train(self, seed: int) -> Cost:
        command = [ESO_EDGE, "train", SHARED / self.name, "--label", self.label, "--seed", seed]
        return measure(*command, "-o", self._folder(seed), "--overwrite")

    def models(self, seed: int) -> Path:
        if not is_bundle(self._folder(seed) / "eso"):
            self.train(seed)
        return self._folder(seed)

    def _folder(self, seed: int) -> Path:
        return SCRATCH / "models" / self.name / f"seed{seed}"


BOOBOOK = ReferenceSet(name="boobook", label="boobook", birdnet_species="Ninox boobook")
SETS = (
    ReferenceSet(name="powdermill", label="BTNW", birdnet_species="Setophaga virens"),
    ReferenceSet(name="bobwhite", label="Presence", birdnet_species="Colinus virginianus"),
    BOOBOOK,
)


def with_range(values: Sequence[float], style: str) -> str:
    """The median, and in brackets the lowest and the highest if they differ."""
    lowest = format(min(values), style)
    highest = format(max(values), style)
    if lowest == highest:
        return lowest
    return f"{median(values):{style}} ({lowest}–{highest})"


def print_training() -> None:
    header = [
        "Set",
        "Seed",
        "CPU s",
        "Wall s",
        "Peak MB",
        "`eso` bands, Hz",
        "Rows",
        "Rate, Hz",
        "`min_windows`",
    ]
    print_table("Training", header, _training_rows())


def _training_rows() -> Iterator[list[object]]:
    for reference in SETS:
        for seed in SEEDS:
            cost = reference.train(seed)
            manifest = read_manifest(reference.models(seed) / "eso")
            features = manifest.features
            yield [
                reference.name,
                seed,
                f"{cost.cpu_s:.0f}",
                f"{cost.wall_s:.0f}",
                f"{cost.peak_mb:.0f}",
                ", ".join(f"{low_hz:,.0f}–{high_hz:,.0f}" for low_hz, high_hz in bands_hz(features)),
                f"{len(features.rows)} of {features.n_mels}",
                f"{features.rate_hz:,}",
                manifest.rules.min_windows,
            ]
