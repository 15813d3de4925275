"""What `bench` is asked to do, and what it measures. Importing this module loads no measuring tool."""

from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from eso_edge.board.devices import Device
from eso_edge.board.meters import Meter

Basis = Literal["measured", "given", "estimated"]
"""Where a figure of energy is from: the board's meter, the user's device config, or a model."""


@dataclass(frozen=True, kw_only=True)
class BenchPlan:
    """How often and how long each case runs."""

    repeats: int
    minimum_run_s: float
    """The test set is scored over and over for this long, since energy needs time to show."""
    listening_s: int
    battery_wh: float


@dataclass(frozen=True, kw_only=True)
class BenchConditions:
    """What a bench ran on and with."""

    device: Device
    is_the_device: bool
    meter: Meter | None
    throttling_known: bool
    plan: BenchPlan


@dataclass(kw_only=True)
class Measurements:
    """The figures of one run of one case, under their names in `metrics.json`. None is unmeasured."""

    start_up_s: float | None = None

    # One pass over the test set, as fast as it goes.
    inference_s: float | None = None
    cpu_s: float | None = None
    real_time_factor: float | None = None
    peak_ram_mb: float | None = None
    mean_ram_mb: float | None = None
    cpu_energy_wh: float | None = None
    gpu_energy_wh: float | None = None
    ram_energy_wh: float | None = None
    energy_wh: float | None = None
    meter_energy_wh: float | None = None
    temperature_c: float | None = None

    # CPU time for each second of audio, in each stage.
    decoding_ms: float | None = None
    resampling_ms: float | None = None
    features_ms: float | None = None
    cnn_ms: float | None = None

    latency_median_ms: float | None = None
    latency_p99_ms: float | None = None

    # Listening at true pace.
    listening_cpu_share: float | None = None
    idle_w: float | None = None
    listening_w: float | None = None
    wh_a_day: float | None = None
    battery_days: float | None = None

    other_load_cores: float | None = None
    """How many cores other programs kept busy meanwhile."""


@dataclass(frozen=True)
class RepeatedFigure:
    """One figure, from each run that measured it."""

    runs: list[float]
    basis: Basis | None = None

    @property
    def median(self) -> float:
        return median(self.runs)

    @property
    def minimum(self) -> float:
        return min(self.runs)

    @property
    def maximum(self) -> float:
        return max(self.runs)

    def clearly_differs_from(self, other: "RepeatedFigure") -> bool:
        """Whether there are enough runs, and the two ranges do not overlap."""
        # Two sets of four runs of the same thing lie clear of each other 1 time in 35; of three, 1 in 10.
        if min(len(self.runs), len(other.runs)) < 4:
            return False
        return self.minimum > other.maximum or self.maximum < other.minimum


@dataclass(frozen=True, slots=True)
class MemorySample:
    """A process's resident memory, some time after it started."""

    time_s: float
    resident_mb: float


@dataclass(kw_only=True)
class CaseFootprint:
    """All runs of one bundle on one back end, and what casts doubt on them."""

    runs: list[Measurements] = field(default_factory=list)
    basis_by_figure: dict[str, Basis] = field(default_factory=dict)
    memory_by_run: list[list[MemorySample]] = field(default_factory=list)
    throttled: set[str] = field(default_factory=set)
    over_ram_budget: bool = False
    busy_machine: bool = False

    def figure(self, name: str) -> RepeatedFigure | None:
        """By the name of a field of `Measurements`. None if no run measured it."""
        values = [getattr(run, name) for run in self.runs]
        measured = [value for value in values if value is not None]
        if not measured:
            return None
        return RepeatedFigure(measured, self.basis_by_figure.get(name))
