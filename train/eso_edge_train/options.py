"""The settings of a training. Importing this module loads nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

Band = tuple[float, float]
"""The lowest and the highest frequency, in hertz."""

MINIMUM_MEL_ROWS = 24


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """None leaves a setting to be chosen from the data."""

    seed: int = 0
    minutes: float = 10.0
    jobs: int | None = None
    channel: int | None = None

    window_s: int = 1
    rate_hz: int | None = None
    frames_per_s: int | None = None
    mel_rows: int | None = None
    band_hz: Band | None = None

    steps: int = 3000
    generations: int = 10
    size_weight: float = 0.15
    min_windows: int = 1


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """How to read the DATASETs that are data folders."""

    labels: list[str]
    """The names that the bouts of a single species may have. Several species have their own labels."""
    verdicts: Path | None
    archives: list[Path]
