"""The trials, and the models that `eso-edge train` makes of them. Finished trainings are kept."""

import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from inputs import CHECKOUT, SHARED
from measure import ESO_EDGE, Cost, measure, print_table

from eso_edge.bundle.folder import read_manifest
from eso_edge.core.mel import bands_hz
from eso_edge_datasets.loading import load_test_set, load_training_set
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset, TrainingSet

SCRATCH = CHECKOUT / "build" / "accuracy"
UNLABELLED = SHARED / "trials" / "unlabelled"
SEEDS = (0, 1)


@dataclass(frozen=True)
class Trial:
    """A label in a dataset beside the checkout, which has a part to train on and a part to test on."""

    name: str
    dataset: str
    label: str
    birdnet_species: str | None

    @property
    def folder(self) -> Path:
        return SHARED / self.dataset

    def training_part(self) -> TrainingSet:
        return load_training_set([self.folder], [self.label], DatasetOptions())

    def test_part(self) -> Dataset:
        return load_test_set(self.folder, [self.label], DatasetOptions())


BOBWHITE = Trial("bobwhite", "bobwhite", "Presence", "Colinus virginianus")
TWELVE_TRIALS = (
    BOBWHITE,
    Trial("ovenbird", "trials/ovenbird", "ovenbird", "Seiurus aurocapilla"),
    Trial("rooster", "trials/esc10", "rooster", "Gallus gallus"),
    Trial("chainsaw", "trials/esc10", "chainsaw", None),
    Trial("robin", "trials/nips4b", "Erithacus rubecula", "Erithacus rubecula"),
    Trial("subalpine warbler", "trials/nips4b", "Sylvia cantillans", "Curruca iberiae"),
    Trial("song thrush", "trials/nips4b", "Turdus philomelos", "Turdus philomelos"),
    Trial("coal tit", "trials/nips4b", "Periparus ater", "Periparus ater"),
    Trial("rock sparrow", "trials/nips4b", "Petronia petronia", "Petronia petronia"),
    Trial("firecrest", "trials/nips4b", "Regulus ignicapillus", "Regulus ignicapilla"),
    Trial("blackbird", "trials/nips4b", "Turdus merula", "Turdus merula"),
    Trial("nightingale", "trials/nips4b", "Luscinia megarhynchos", "Luscinia megarhynchos"),
)
WARBLER = Trial("warbler", "powdermill", "BTNW", "Setophaga virens")
BOOBOOK = Trial("boobook", "boobook", "boobook", "Ninox boobook")
THREE_SETS = (WARBLER, BOBWHITE, BOOBOOK)


@dataclass(frozen=True)
class Training:
    """One run of `train` with its defaults."""

    trial: Trial
    seed: int
    with_unlabelled: bool = False

    @property
    def folder(self) -> Path:
        suffix = "-unlabelled" if self.with_unlabelled else ""
        return SCRATCH / "models" / self.trial.name.replace(" ", "-") / f"seed{self.seed}{suffix}"

    def models(self) -> Path:
        self.cost()
        return self.folder

    def cost(self) -> Cost:
        """What the training took. It is run now, unless an earlier run finished it."""
        kept = self.folder / "cost.json"
        if not kept.exists():
            command = [ESO_EDGE, "train", self.trial.folder, "--label", self.trial.label, "--seed", self.seed]
            if self.with_unlabelled:
                command += ["--unlabelled", UNLABELLED]
            source = _source_checksum()
            cost = measure(*command, "--jobs", 1, "--minutes", 60, "-o", self.folder, "--overwrite")
            kept.write_text(json.dumps({"source": source, "cost": cost}), encoding="utf-8")
        return Cost(*json.loads(kept.read_text(encoding="utf-8"))["cost"])

    def is_outdated(self) -> bool:
        kept = self.folder / "cost.json"
        return kept.exists() and json.loads(kept.read_text(encoding="utf-8"))["source"] != _source_checksum()


def all_trainings() -> list[Training]:
    trainings = []
    for seed in SEEDS:
        trainings += [Training(trial, seed) for trial in (*TWELVE_TRIALS, WARBLER, BOOBOOK)]
        trainings += [Training(trial, seed, with_unlabelled=True) for trial in TWELVE_TRIALS]
    return trainings


def warn_of_outdated_models() -> None:
    if count := sum(training.is_outdated() for training in all_trainings()):
        print(f"{count} kept models are from other code; delete {SCRATCH / 'models'}", file=sys.stderr)


def _source_checksum() -> str:
    files = sorted((CHECKOUT / "train").rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def with_range(values: Sequence[float], style: str) -> str:
    """The median, and in brackets the lowest and the highest if they differ."""
    lowest = format(min(values), style)
    highest = format(max(values), style)
    if lowest == highest:
        return lowest
    return f"{median(values):{style}} ({lowest}–{highest})"


def print_training(jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(Training.cost, all_trainings()))
    header = ["Trial", "Seed", "`--unlabelled`", "CPU s", "Peak MB", "`eso` bands, Hz", "Rows", "Rate, Hz"]
    print_table("Training", header, _training_rows())


def _training_rows() -> Iterator[list[object]]:
    for training in all_trainings():
        cost = training.cost()
        features = read_manifest(training.models() / "eso").features
        yield [
            training.trial.name,
            training.seed,
            "yes" if training.with_unlabelled else "",
            f"{cost.cpu_s:.0f}",
            f"{cost.peak_mb:.0f}",
            ", ".join(f"{low_hz:,.0f}–{high_hz:,.0f}" for low_hz, high_hz in bands_hz(features)),
            f"{len(features.rows)} of {features.n_mels}",
            f"{features.rate_hz:,}",
        ]
