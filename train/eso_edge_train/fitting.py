"""Fit a network's weights, step by step. `train` and `export --bands-only` share this loop."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from eso_edge_train.time_budget import Deadline

_SHARE_WARMING_UP = 0.15

# Muon's polynomial, a few rounds of which bring every singular value of a matrix near to 1.
_POLYNOMIAL = (3.4445, -4.775, 2.0315)
_ROUNDS = 4
# AdamW's steps have about this root mean square, so one learning rate serves both optimisers.
_STEP_SIZE = 0.2


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to learn. The rate rises to its peak, and falls to nearly nothing."""

    steps: int
    peak_learning_rate: float


def fit(
    model: Any,
    optimisers: Sequence[Any],
    loss_for_step: Callable[[int], Any],
    schedule: Schedule,
    advance: Callable[[float], object],
    deadline: Deadline | None = None,
) -> None:
    """Each of the torch `optimisers` changes its share of the weights. `advance` is told of each step."""
    learning_rates = [
        torch.optim.lr_scheduler.OneCycleLR(
            optimiser, schedule.peak_learning_rate, schedule.steps, pct_start=_SHARE_WARMING_UP
        )
        for optimiser in optimisers
    ]
    model.train()
    for step in range(schedule.steps):
        # Skipping steps, where stopping would leave the rate high, lets a hurried fit still settle.
        is_late = step > 0 and deadline is not None and deadline.is_behind(step / schedule.steps)
        if not is_late:
            model.zero_grad()
            loss_for_step(step).backward()
            for optimiser in optimisers:
                optimiser.step()
        for learning_rate in learning_rates:
            learning_rate.step()
        advance(1)
    model.eval()


class Muon(torch.optim.Optimizer):  # type: ignore[misc]
    """Momentum whose step is as long in every direction of a layer, so that rare features are learned too.

    The method is Jordan's and others' (2024). Torch's own takes no convolutions, and needs release 2.9.
    """

    def __init__(self, weights: Iterable[Any], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": 0.9, "weight_decay": weight_decay})

    def step(self) -> None:
        (group,) = self.param_groups
        with torch.no_grad():
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(group["momentum"]).add_(weight.grad)
                matrix = (weight.grad + group["momentum"] * velocity).flatten(1)
                step = _STEP_SIZE * max(matrix.shape) ** 0.5 * _orthogonalised(matrix)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(step.reshape(weight.shape), alpha=group["lr"])


def _orthogonalised(matrix: Any) -> Any:
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ROUNDS):
        square = matrix @ matrix.T
        matrix = linear * matrix + (cubic * square + quintic * square @ square) @ matrix
    return matrix
