"""Fit a network's weights to batches of images. `train` and `export --bands-only` share this loop."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional

from eso_edge.core.settings import Floats
from eso_edge_train.network import TorchNetwork
from eso_edge_train.time_budget import Deadline

_SHARE_WARMING_UP = 0.15


@dataclass(frozen=True)
class Batch:
    """Images, as (windows, channels, rows, frames), and the probability that each should get."""

    images: Floats
    targets: Floats


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to learn. The rate rises to its peak, and falls to nearly nothing."""

    steps: int
    peak_learning_rate: float
    weight_decay: float = 0.0


def fit(
    model: TorchNetwork,
    batch_for_step: Callable[[int], Batch],
    schedule: Schedule,
    advance: Callable[[float], object],
    deadline: Deadline | None = None,
) -> None:
    """Change the model's weights with AdamW. `advance` is told of each step."""
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=schedule.weight_decay, foreach=True)
    learning_rate = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, schedule.peak_learning_rate, schedule.steps, pct_start=_SHARE_WARMING_UP
    )
    model.train()
    for step in range(schedule.steps):
        # Skipping steps, where stopping would leave the rate high, lets a hurried fit still settle.
        is_late = step > 0 and deadline is not None and deadline.is_behind(step / schedule.steps)
        if not is_late:
            batch = batch_for_step(step)
            targets = torch.from_numpy(batch.targets).to(model.device)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(model(batch.images), targets).backward()
            optimiser.step()
        learning_rate.step()
        advance(1)
    model.eval()
