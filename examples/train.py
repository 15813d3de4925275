"""Remake examples/run by training the `eso` package on the synthetic dataset.

Run it through `make example`, which sets up the package's own environment.
Usage: python examples/train.py DATASET RUN
"""

import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from eso import ESO

SETTINGS = {
    "data": {"species_folder": "dataset", "positive_class": "whistler", "negative_class": "no-whistler"},
    # The paper's settings for the Hainan gibbon.
    "preprocessing": {
        "sample_rate": 9600,
        "segment_duration": 4,
        "lowpass_cutoff": 2000,
        "nyquist_rate": 2400,
        "downsample_rate": 4800,
        "f_min": 0,
        "f_max": 2400,
        # Not the paper's. With more negatives than calls to validate on, training stops before it learns.
        "nb_negative_class": 2,
    },
    # The paper's gibbon chromosome has five genes, of 29 rows in all.
    "chromosome": {"num_genes": 5, "lambda_1": 0.9, "lambda_2": 0.1},
    # The search is far shorter than the paper's, so it is kept to the rows around the whistle.
    "gene": {"min_height": 4, "max_height": 8, "min_position": 45, "max_position": 80},
    "algorithm": {"max_generations": 2},
    "population": {"pop_size": 6},
    "selection_operator": {"tournament_size": 2},
    "model": {"num_epochs": 8, "batch_size": 16},
    "cnn_architecture": {"dropout_rate": 0.1},
}
KEPT_FILES = ("settings.json", "baseline_cnn_state.pth", "eso_chromosome_cnn_state.pth", "eso_chromosome.pkl")


def train(dataset: Path, run: Path) -> None:
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        # The package stores the paths that it is given, so they must be relative.
        os.chdir(scratch)
        shutil.copytree(dataset, "dataset")
        Path("run").mkdir()
        ESO(SETTINGS, results_path="run", log_path="logs").run()
        run.mkdir(exist_ok=True)
        for name in KEPT_FILES:
            shutil.copy(Path("run", name), run)


if __name__ == "__main__":
    train(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
