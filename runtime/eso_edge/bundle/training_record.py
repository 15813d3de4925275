"""What a bundle from `train` says of its own training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingRecord:
    """The amount of data that a model learnt from, and its figures on validation."""

    seed: int
