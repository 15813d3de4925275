"""What a detector computes: its features and its bout rules."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.ranges import Range

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

MIN_RATE_HZ, MAX_RATE_HZ = 1_000, 768_000
MAX_CHANNELS = 64
MAX_WINDOW_VALUES = 1 << 25


@dataclass(frozen=True)
class Gene:
    """A band of consecutive mel rows."""

    position: Annotated[int, Range(0)]
    height: Annotated[int, Range(1)]


@dataclass(frozen=True)
class FeatureSettings:
    """How a window of audio becomes the CNN's input. A baseline has one gene, of all rows."""

    rate_hz: Annotated[int, Range(MIN_RATE_HZ, MAX_RATE_HZ)]
    window_s: Annotated[int, Range(1, 120)]
    n_fft: Annotated[int, Range(8, 65_536)]
    hop: Annotated[int, Range(1)]
    n_mels: Annotated[int, Range(1, 1024)]
    f_min_hz: Annotated[float, Range(0)]
    f_max_hz: Annotated[float, Range(1)]
    genes: tuple[Gene, ...]
    stacked: bool = False
    # As ESO applies it: a share of the Nyquist frequency of the source, whatever its rate.
    lowpass_ratio: Annotated[float, Range(0.002, 0.999)] | None = None
    scaled_by: Literal["spectrogram", "genes"] = "spectrogram"
    resampler: Literal["kaiser_fast", "short"] = "kaiser_fast"

    def __post_init__(self) -> None:
        if not 1 <= len(self.genes) <= 256:
            raise ValueError("there must be 1 to 256 genes")
        if any(gene.position + gene.height > self.n_mels for gene in self.genes):
            raise ValueError(f"a gene lies outside the {self.n_mels} mel bands")
        if self.stacked and len({gene.height for gene in self.genes}) > 1:
            raise ValueError("stacked genes must have one height")
        if self.f_min_hz >= self.f_max_hz:
            raise ValueError("the lowest frequency must lie below the highest")
        if self.frames < 1 or self.frames * max(self.n_fft, len(self.rows)) > MAX_WINDOW_VALUES:
            raise ValueError(f"a window's frames must hold 1 to {MAX_WINDOW_VALUES:,} values")

    @property
    def window_samples(self) -> int:
        return self.window_s * self.rate_hz

    @property
    def frames(self) -> int:
        return 1 + (self.window_samples - self.n_fft % 2) // self.hop

    @property
    def rows(self) -> list[int]:
        """The mel rows that the CNN sees, in its order."""
        return [row for gene in self.genes for row in range(gene.position, gene.position + gene.height)]

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """Channels, rows and frames."""
        channels = len(self.genes) if self.stacked else 1
        return channels, len(self.rows) // channels, self.frames


@dataclass(frozen=True)
class BoutRules:
    """A bout is at least `min_windows` consecutive windows above `threshold`."""

    threshold: float
    min_windows: int

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"the threshold must be from 0 to 1, not {self.threshold}")
        if self.min_windows < 1:
            raise ValueError(f"min_windows must be at least 1, not {self.min_windows}")
