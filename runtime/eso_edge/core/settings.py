"""What a detector computes: its features, and its rules for bouts and calls."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.ranges import Range

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

MIN_RATE_HZ = 1_000
MAX_RATE_HZ = 768_000
MAX_CHANNELS = 64
MAX_GENES = 256
MAX_WINDOW_VALUES = 1 << 25
DEFAULT_THRESHOLD = 0.8


@dataclass(frozen=True)
class Gene:
    """A band of consecutive mel rows."""

    position: Annotated[int, Range(0)]
    height: Annotated[int, Range(1)]


@dataclass(frozen=True)
class StepSettings:
    """How a streaming model groups frames into steps, each of which gets a score, and how far it looks."""

    frames_per_step: Annotated[int, Range(1, 1024)]
    level_s: Annotated[float, Range(0, 30)]
    """A row's level is its mean over this much time on either side of a step."""
    overlap_frames: Annotated[int, Range(0, 1024)] = 0
    """The frames that the frame layers need besides a step's own. The smaller half comes before them."""
    reach_steps: Annotated[int, Range(0, 1024)] = 0
    """The steps that the step layers need on either side. A bundle's writer takes both from its network."""


@dataclass(frozen=True)
class FeatureSettings:
    """How a window of audio becomes the CNN's input. A baseline has one gene, of all rows."""

    rate_hz: Annotated[int, Range(MIN_RATE_HZ, MAX_RATE_HZ)]
    window_s: Annotated[int, Range(1, 120)]
    n_fft: Annotated[int, Range(8, 65_536)]
    """The length of a frame, in samples."""
    hop: Annotated[int, Range(1)]
    """The samples from the start of one frame to the start of the next."""
    n_mels: Annotated[int, Range(1, 1024)]
    f_min_hz: Annotated[float, Range(0)]
    f_max_hz: Annotated[float, Range(1)]
    genes: tuple[Gene, ...]
    stacked: bool = False
    """Whether each gene is a channel of the image. Otherwise they lie one above the other."""
    lowpass_ratio: Annotated[float, Range(0.002, 0.999)] | None = None
    """The cutoff as ESO applies it: a share of the Nyquist frequency of the source, whatever its rate."""
    scaled_by: Literal["spectrogram", "genes", "row_means", "running_level"] = "spectrogram"
    """ESO scales to 0-1 by the range of the whole `spectrogram`, and a bands-only model by that of its
    `genes`. A trained model of format 2 subtracts its `row_means`, and has no frames that overhang the
    window. A streaming model subtracts each row's `running_level`, and has `steps`.
    """
    resampler: Literal["kaiser_fast", "short"] = "kaiser_fast"
    steps: StepSettings | None = None

    def __post_init__(self) -> None:
        if not 1 <= len(self.genes) <= MAX_GENES:
            raise ValueError(f"there must be 1 to {MAX_GENES} genes")
        if any(gene.position + gene.height > self.n_mels for gene in self.genes):
            raise ValueError(f"a gene lies outside the {self.n_mels} mel bands")
        if self.stacked and len({gene.height for gene in self.genes}) > 1:
            raise ValueError("stacked genes must have one height")
        if self.f_min_hz >= self.f_max_hz:
            raise ValueError("the lowest frequency must lie below the highest")
        if self.scaled_by == "row_means" and self.rate_hz % self.hop:
            raise ValueError("with row_means, a second must hold a whole number of hops")
        if (self.scaled_by == "running_level") != (self.steps is not None):
            raise ValueError("running_level and steps go together")
        if self.steps and self.rate_hz % (self.hop * self.steps.frames_per_step):
            raise ValueError("a second must hold a whole number of steps")
        if self.steps and (self.stacked or self.resampler != "short" or self.n_fft < self.hop):
            raise ValueError(
                "steps need the short resampler, frames that touch, and genes that are not stacked"
            )
        if self.frames < 1 or self.frames * max(self.n_fft, len(self.rows)) > MAX_WINDOW_VALUES:
            raise ValueError(f"a window's frames must hold 1 to {MAX_WINDOW_VALUES:,} values")

    @property
    def window_samples(self) -> int:
        return self.window_s * self.rate_hz

    @property
    def frames_per_s(self) -> int:
        """Exact for a trained model."""
        return self.rate_hz // self.hop

    @property
    def steps_per_s(self) -> int:
        """0 for a model that scores whole windows."""
        return self.frames_per_s // self.steps.frames_per_step if self.steps else 0

    @property
    def frames(self) -> int:
        """The number of frames in a window."""
        if self.steps:
            return self.window_s * self.frames_per_s
        if self.scaled_by == "row_means":
            return 1 + (self.window_samples - self.n_fft) // self.hop
        # Librosa centres its frames, so the window grows by half a frame of zeros at each end.
        padded_samples = self.window_samples + 2 * (self.n_fft // 2)
        return 1 + (padded_samples - self.n_fft) // self.hop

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

    def overridden(self, threshold: float | None, min_windows: int | None) -> "BoutRules":
        """These rules, with whichever of the two is not None in place of their own."""
        return BoutRules(
            threshold=self.threshold if threshold is None else threshold,
            min_windows=self.min_windows if min_windows is None else min_windows,
        )


@dataclass(frozen=True)
class CallRules:
    """A call is a run of steps above `edge`, whose highest score is above the bouts' threshold.

    Where that threshold is lower than `edge`, it takes its place.
    """

    edge: Annotated[float, Range(0, 1)]
    gap_s: Annotated[float, Range(0, 60)]
    """A pause up to this long does not end a call."""
