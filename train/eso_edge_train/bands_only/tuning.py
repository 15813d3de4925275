"""From an exported ESO model and unlabelled recordings to a checked bands-only model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from eso_edge import Detector
from eso_edge.audio.search import find_audio
from eso_edge.console import progress
from eso_edge_export.bundles import write_bundles
from eso_edge_export.network import Network
from eso_edge_export.run_folder import TrainedModel
from eso_edge_train.bands_only.agreement import (
    Decisions,
    decide_all,
    hold_out,
    measure_agreement,
    require_enough_to_tell,
    require_good,
)
from eso_edge_train.bands_only.examples import ScoredImages, make_examples
from eso_edge_train.bands_only.lean_settings import lean_model
from eso_edge_train.bands_only.torch_network import TorchNetwork
from eso_edge_train.fitting import Schedule, fit

_SEED = 0
_EPOCHS = 6
_WINDOWS_PER_BATCH = 64
_PEAK_LEARNING_RATE = 1e-3


def tune_on_recordings(model: TrainedModel, bundle: Path, audio: Sequence[str]) -> tuple[TrainedModel, int]:
    """What `export --bands-only` runs: the tuned model, and the number of files that could not be read."""
    exact = Detector(bundle)
    recordings, failures = decide_all(find_audio(audio), exact)
    return tune_bands_only(model, exact, recordings), failures


def tune_bands_only(
    model: TrainedModel, exact: Detector, recordings: Sequence[Decisions], maximum_windows: int = 24_000
) -> TrainedModel:
    """Raises `EsoEdgeError` unless the result is shown to agree with `exact`."""
    for_tuning, held_out = hold_out(recordings)
    require_enough_to_tell(held_out)
    features, network = lean_model(model.features, model.network)
    examples = make_examples(for_tuning, exact, features, maximum_windows, np.random.default_rng(_SEED))
    network = _fine_tune(network, examples, np.random.default_rng(_SEED))

    tuned = replace(model, kind="bands-only", features=features, network=network)
    with TemporaryDirectory() as scratch:
        (bundle,) = write_bundles([tuned], exact.manifest.rules, Path(scratch))
        agreement = measure_agreement(held_out, Detector(bundle))
    require_good(agreement)
    return replace(tuned, agreement=agreement)


def _fine_tune(network: Network, examples: ScoredImages, random: np.random.Generator) -> Network:
    """Go through all the examples several times, each time in another order."""
    count = len(examples.images)
    batches = []
    for _ in range(_EPOCHS):
        batches += np.array_split(random.permutation(count), max(1, count // _WINDOWS_PER_BATCH))

    model = TorchNetwork(network)

    def loss_for_step(step: int) -> Any:
        targets = torch.from_numpy(examples.targets[batches[step]]).to(model.device)
        return functional.binary_cross_entropy_with_logits(model(examples.images[batches[step]]), targets)

    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0, foreach=True)
    schedule = Schedule(steps=len(batches), peak_learning_rate=_PEAK_LEARNING_RATE)
    with progress(schedule.steps, " batches", "tuning") as advance:
        fit(model, [optimiser], loss_for_step, schedule, advance)
    return model.to_network()
