"""Plan a deployment: hours of listening, card space and energy. It needs no microphone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from eso_edge.board.devices import Device
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.config.models import device_of, duty_cycle_faults, highest_rate_hz, load_detectors
from eso_edge.recorder.doctor import power
from eso_edge.recorder.doctor.history import DeploymentHistory
from eso_edge.recorder.doctor.results import Basis, PlanFigure
from eso_edge.recorder.status.wording import duration_text
from eso_edge.store.folders import find_data_folders, is_data_folder
from eso_edge.times import DAY_S

_HOUR_S = 3600
# A trial at the desk, with a call played to the microphone, says nothing of a season.
_MIN_HISTORY_S = _HOUR_S
_USUAL_RATE_HZ = 48_000
_ASSUMED_BOUTS_PER_HOUR = 20
_ASSUMED_BOUT_S = 10
# FLAC's size over WAV's, at the high end of what field recordings give.
_ASSUMED_FLAC_RATIO = 0.6
_DATABASE_BYTES_PER_ROW = 250
_NO_WATTS = (
    "give idle_watts and busy_watts in a device config, or pass --bench or --data from a metered board"
)


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    """What the user knows of the deployment."""

    days: float
    start_utc: float
    battery_wh: float | None = None
    bouts_per_hour: float | None = None
    data: Path | None = None
    """An earlier deployment. Without it, the config's own data folder serves."""
    bench: Path | None = None


@dataclass(frozen=True)
class PlanLine:
    """A figure with its name and unit. Without a figure, `unit` says how to get one."""

    name: str
    figure: PlanFigure | None
    unit: str

    def __str__(self) -> str:
        if self.figure is None:
            return f"{self.name:<12} {'unknown':<20} {self.unit}"
        value = self.figure.value
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        amount = f"{number} {self.unit}"
        return f"{self.name:<12} {amount:<20} {self.figure.basis.value}: {self.figure.origin}"


@dataclass(frozen=True)
class DeploymentPlan:
    """The figures, and the reasons why the deployment would find nothing."""

    lines: list[PlanLine]
    faults: list[str]


def plan_deployment(config: Config, folder: Path, request: PlanRequest) -> DeploymentPlan:
    """`folder` is where the config lies. Raises `EsoEdgeError`."""
    device = device_of(config, folder)
    # A laptop may lack the board's back end, so the models are loaded into whichever it has.
    detectors = load_detectors(replace(config, backend=None), Device())
    history = _read_history(config, request)
    bench = []
    if request.bench:
        bench = power.bench_results_for(request.bench, detectors, config.backend or device.backend)
    rate_hz = config.source.rate or max(_USUAL_RATE_HZ, highest_rate_hz(detectors))

    total_s = request.days * DAY_S
    listening_s = config.timetable().listening_s(request.start_utc, request.start_utc + total_s)
    listening = PlanFigure(listening_s / _HOUR_S, Basis.GIVEN, f"by the schedule, over {request.days:g} days")
    bout_rate = _bouts_per_hour(request, history)
    cpu = power.cpu_share(detectors, rate_hz, bench)
    watts = power.mean_watts(device, bench, history, listening_s / total_s, cpu.value)

    lines = [
        PlanLine("listening", listening, "hours"),
        PlanLine("bouts", bout_rate, "per hour"),
        *_space_lines(config, request, history, rate_hz, bouts=bout_rate.value * listening.value),
        PlanLine("processor", PlanFigure(100 * cpu.value, cpu.basis, cpu.origin), "% of a core"),
        *_energy_lines(request, watts),
    ]
    faults = list(duty_cycle_faults(config, detectors))
    if not listening_s:
        faults.append("the schedule never opens in these days")
    return DeploymentPlan(lines, faults)


def _read_history(config: Config, request: PlanRequest) -> DeploymentHistory:
    history = DeploymentHistory()
    if request.data:
        for folder in find_data_folders(request.data):
            history.add_folder(folder)
        if not history.listening_s:
            raise EsoEdgeError(f"{request.data}: holds no time of listening to plan with")
    elif is_data_folder(config.data_dir):
        history.add_folder(config.data_dir)
    return history


def _bouts_per_hour(request: PlanRequest, history: DeploymentHistory) -> PlanFigure:
    if request.bouts_per_hour is not None:
        return PlanFigure(request.bouts_per_hour, Basis.GIVEN, "by --bouts-per-hour")
    where = request.data or "data_dir"
    if history.listening_s >= _MIN_HISTORY_S:
        hours = history.listening_s / _HOUR_S
        origin = f"{history.bouts:,} in {hours:,.2f} hours of listening, in {where}"
        return PlanFigure(history.bouts / hours, Basis.MEASURED, origin)
    origin = "a guess; pass --bouts-per-hour or --data"
    if history.listening_s:
        origin = (
            f"a guess, since {duration_text(history.listening_s)} of listening in {where} "
            "is too short to plan from; listen for an hour or more, or pass --bouts-per-hour"
        )
    return PlanFigure(_ASSUMED_BOUTS_PER_HOUR, Basis.ESTIMATED, origin)


def _audio_mb_per_second(config: Config, rate_hz: int) -> float:
    channels = 1 if config.source.channel else config.source.channels or 1
    ratio = _ASSUMED_FLAC_RATIO if config.clips.format == "flac" else 1
    return 2 * channels * rate_hz * ratio / 1e6


def _clip_mb(config: Config, history: DeploymentHistory, rate_hz: int) -> PlanFigure:
    if history.sampled_clips:
        size_mb = history.sampled_clip_bytes / history.sampled_clips / 1e6
        return PlanFigure(size_mb, Basis.MEASURED, f"the mean of {history.sampled_clips:,} clips")
    bout_s: float = _ASSUMED_BOUT_S
    if history.sampled_bouts:
        bout_s = history.sampled_bout_s / history.sampled_bouts
    clip_s = min(config.clips.longest_s, config.clips.before_s + bout_s + config.clips.after_s)
    origin = f"{clip_s:.0f} s of 16-bit {config.clips.format.upper()} at {rate_hz} Hz"
    return PlanFigure(clip_s * _audio_mb_per_second(config, rate_hz), Basis.ESTIMATED, origin)


def _within_budget(wanted_mb: float, budget_mb: float, days: float, what: str) -> PlanFigure:
    if wanted_mb <= budget_mb:
        return PlanFigure(wanted_mb, Basis.ESTIMATED, f"all {what} are kept")
    return PlanFigure(
        budget_mb,
        Basis.ESTIMATED,
        f"budget_mb is full after {days * budget_mb / wanted_mb:.1f} days, and is then thinned; "
        f"all {what} would take {wanted_mb:,.0f} MB",
    )


def _background_count(config: Config, request: PlanRequest) -> int:
    """The intervals in which the schedule listens at all."""
    assert config.background
    every_s = config.background.every_s
    timetable = config.timetable()
    end_utc = request.start_utc + request.days * DAY_S
    count = 0
    utc = request.start_utc
    while utc < end_utc:
        is_open, until_utc = timetable.at(utc)
        if is_open:
            next_interval = math.ceil(min(until_utc, end_utc) / every_s)
            count += next_interval - math.floor(utc / every_s)
            utc = next_interval * every_s
        else:
            utc = until_utc
    return count


def _space_lines(
    config: Config, request: PlanRequest, history: DeploymentHistory, rate_hz: int, bouts: float
) -> Iterator[PlanLine]:
    parts = []
    if config.clips.budget_mb:
        clip = _clip_mb(config, history, rate_hz)
        yield PlanLine("one clip", clip, "MB")
        clips = _within_budget(
            bouts * clip.value, config.clips.budget_mb, request.days, f"{bouts:,.0f} clips"
        )
        parts.append(PlanLine("clips", clips, "MB"))
    duty = config.schedule.duty
    if config.background:
        count = _background_count(config, request)
        record_s = min(config.background.record_s, duty.listen_s) if duty else config.background.record_s
        wanted_mb = count * record_s * _audio_mb_per_second(config, rate_hz)
        kept = _within_budget(wanted_mb, config.background.budget_mb, request.days, f"{count:,} recordings")
        parts.append(PlanLine("background", kept, "MB"))

    total_s = request.days * DAY_S
    rows = bouts + total_s / config.footprint_interval_s
    if duty:
        rows += 3 * total_s / duty.every_s  # Starting, listening and resting.
    database = PlanFigure(rows * _DATABASE_BYTES_PER_ROW / 1e6, Basis.ESTIMATED, f"about {rows:,.0f} rows")
    parts.append(PlanLine("database", database, "MB"))
    yield from parts

    total_mb = config.clips.keep_free_mb + sum(part.figure.value for part in parts if part.figure)
    yield PlanLine("card space", PlanFigure(total_mb, Basis.ESTIMATED, "these and keep_free_mb"), "MB")


def _energy_lines(request: PlanRequest, watts: PlanFigure | None) -> Iterator[PlanLine]:
    if watts is None or watts.value <= 0:
        yield PlanLine("power", None, _NO_WATTS)
        yield PlanLine("energy", None, "it needs the power")
        yield PlanLine("battery", None, "it needs the power")
        return
    wh_per_day = 24 * watts.value
    yield PlanLine("power", watts, "W")
    energy = PlanFigure(wh_per_day * request.days, Basis.ESTIMATED, f"{wh_per_day:,.1f} Wh a day")
    yield PlanLine("energy", energy, "Wh")
    if request.battery_wh is None:
        yield PlanLine("battery", None, "pass --battery-wh")
        return
    origin = f"if all {request.battery_wh:g} Wh reach the board; cold and a converter take their share"
    yield PlanLine("battery", PlanFigure(request.battery_wh / wh_per_day, Basis.ESTIMATED, origin), "days")
