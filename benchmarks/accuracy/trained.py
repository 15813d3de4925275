"""The trials, and the models that `eso-edge train` makes of them. Finished trainings are kept."""

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from statistics import median

from birdnet import model_file
from inputs import CHECKOUT, SHARED
from measure import ESO_EDGE, Cost, measure, print_table

from eso_edge.bundle.folder import read_manifests
from eso_edge.core.mel import bands_hz
from eso_edge_datasets.loading import load_test_set, load_training_set
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset, TrainingSet

SCRATCH = CHECKOUT / "build" / "accuracy"
MODELS = SCRATCH / "models"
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

    @property
    def folder_name(self) -> str:
        return self.name.replace(" ", "-")

    def training_part(self) -> TrainingSet:
        return load_training_set([self.folder], [self.label], DatasetOptions())

    def test_part(self) -> Dataset:
        return load_test_set(self.folder, [self.label], DatasetOptions())


BOBWHITE = Trial("bobwhite", "bobwhite", "Presence", "Colinus virginianus")
EIGHT_BIRDS = (
    Trial("robin", "trials/nips4b", "Erithacus rubecula", "Erithacus rubecula"),
    Trial("subalpine warbler", "trials/nips4b", "Sylvia cantillans", "Curruca iberiae"),
    Trial("song thrush", "trials/nips4b", "Turdus philomelos", "Turdus philomelos"),
    Trial("coal tit", "trials/nips4b", "Periparus ater", "Periparus ater"),
    Trial("rock sparrow", "trials/nips4b", "Petronia petronia", "Petronia petronia"),
    Trial("firecrest", "trials/nips4b", "Regulus ignicapillus", "Regulus ignicapilla"),
    Trial("blackbird", "trials/nips4b", "Turdus merula", "Turdus merula"),
    Trial("nightingale", "trials/nips4b", "Luscinia megarhynchos", "Luscinia megarhynchos"),
)
TEN_BIRDS = (
    *EIGHT_BIRDS,
    Trial("crested lark", "trials/nips4b", "Galerida cristata", None),
    Trial("cirl bunting", "trials/nips4b", "Emberiza cirlus", None),
)
TWELVE_TRIALS = (
    BOBWHITE,
    Trial("ovenbird", "trials/ovenbird", "ovenbird", "Seiurus aurocapilla"),
    Trial("rooster", "trials/esc10", "rooster", "Gallus gallus"),
    Trial("chainsaw", "trials/esc10", "chainsaw", None),
    *EIGHT_BIRDS,
)
WARBLER = Trial("warbler", "powdermill", "BTNW", "Setophaga virens")
BOOBOOK = Trial("boobook", "boobook", "boobook", "Ninox boobook")
THREE_SETS = (WARBLER, BOBWHITE, BOOBOOK)


class Recipe(Enum):
    """What a training has beside its annotations. The value ends its folder's name."""

    PLAIN = ""
    UNLABELLED = "-unlabelled"
    TAUGHT = "-taught"

    def options(self) -> list[object]:
        options: list[object] = []
        if self is not Recipe.PLAIN:
            options += ["--unlabelled", UNLABELLED]
        if self is Recipe.TAUGHT:
            options += ["--teacher", model_file(), "--cache", MODELS / "cache"]
        return options


@dataclass(frozen=True)
class Training:
    """One run of `train` with its defaults, for one or more labels of a dataset."""

    trials: tuple[Trial, ...]
    seed: int
    recipe: Recipe = Recipe.PLAIN

    @property
    def name(self) -> str:
        return self.trials[0].folder_name if len(self.trials) == 1 else f"{len(self.trials)}-birds"

    @property
    def folder(self) -> Path:
        return MODELS / self.name / f"seed{self.seed}{self.recipe.value}"

    def models(self) -> Path:
        self.cost()
        return self.folder

    def cost(self) -> Cost:
        labels = [word for trial in self.trials for word in ("--label", trial.label)]
        words = [self.trials[0].folder, *labels, "--seed", self.seed, *self.recipe.options()]
        return train_once(self.folder, *words)


def train_once(folder: Path, *words: object) -> Cost:
    """What the training took. It is run now, unless an earlier run finished it."""
    kept = folder / "cost.json"
    if not kept.exists():
        source = _source_checksum()
        shutil.rmtree(folder, ignore_errors=True)
        cost = measure(ESO_EDGE, "train", *words, "--jobs", 1, "--minutes", 60, "-o", folder)
        kept.write_text(json.dumps({"source": source, "cost": cost}), encoding="utf-8")
    return Cost(*json.loads(kept.read_text(encoding="utf-8"))["cost"])


def eso_edge(*words: object) -> str:
    """Run the command, and give its standard output."""
    command = [str(word) for word in (ESO_EDGE, *words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def all_trainings() -> list[Training]:
    trainings = [Training(TEN_BIRDS, SEEDS[0])]
    for seed in SEEDS:
        trainings += [Training((trial,), seed, recipe) for recipe in Recipe for trial in TWELVE_TRIALS]
        trainings += [Training(trials, seed) for trials in ((WARBLER,), (BOOBOOK,), EIGHT_BIRDS)]
    return trainings


def warn_of_outdated_models() -> None:
    sources = [json.loads(kept.read_text(encoding="utf-8"))["source"] for kept in MODELS.rglob("cost.json")]
    if count := len(sources) - sources.count(_source_checksum()):
        print(f"{count} kept models are from other code; delete {MODELS}", file=sys.stderr)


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
    header = ["Trial", "Training", "CPU s", "Peak MB", "`eso` bands, Hz", "Rows", "Rate, Hz"]
    print_table("Training", header, _training_rows())


def _training_rows() -> Iterator[list[object]]:
    for training in all_trainings():
        cost = training.cost()
        features = read_manifests(training.models() / "eso")[0].features
        yield [
            training.name,
            training.folder.name,
            f"{cost.cpu_s:.0f}",
            f"{cost.peak_mb:.0f}",
            ", ".join(f"{low_hz:,.0f}–{high_hz:,.0f}" for low_hz, high_hz in bands_hz(features)),
            f"{len(features.rows)} of {features.n_mels}",
            f"{features.rate_hz:,}",
        ]
