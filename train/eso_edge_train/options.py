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

    window_s: int | None = None
    rate_hz: int | None = None
    frames_per_s: int | None = None
    mel_rows: int | None = None
    band_hz: Band | None = None

    steps: int = 800
    generations: int = 10
    size_weight: float = 0.15
    min_windows: int | None = None


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """How to read the DATASETs that are data folders."""

    labels: list[str]
    """The names that the species' bouts may have."""
    verdicts: Path | None
    archives: list[Path]
