"""Repeat and interleave the cases, so that drift in the machine falls on all alike."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

import numpy as np

from eso_edge.board.meters import find_meter
from eso_edge.console import progress
from eso_edge_bench.footprint.carbon import CarbonTracker, EnergyEstimate
from eso_edge_bench.footprint.measurements import Basis, BenchConditions, CaseFootprint, Measurements
from eso_edge_bench.footprint.process import WATCH_EVERY_S, CaseProcess
from eso_edge_bench.footprint.stages import StageTimes
from eso_edge_bench.footprint.watches import BoardWatch, LoadWatch, is_busy
from eso_edge_bench.footprint.worker import PassTimes, WorkerSettings

T = TypeVar("T")

_LATENCY_WINDOWS = 500
_MAX_SAMPLED_AUDIO_S = 600
_LISTENING_STEP_S = 53
_MAX_MEMORY_SAMPLES_KEPT = 500
# A meter needs this long to give a few readings.
_MINIMUM_METERED_RUN_S = 1.0


@dataclass(frozen=True)
class BenchCase:
    """One bundle on one back end."""

    bundle: str
    backend: str

    def __str__(self) -> str:
        return f"{self.bundle} on {self.backend}"


class Bench:
    """Measures the time, memory and energy of several cases on the same `audio_s` seconds of audio."""

    def __init__(self, conditions: BenchConditions, audio_s: float) -> None:
        self._conditions = conditions
        self._plan = conditions.plan
        self._meter = conditions.meter
        self._audio_s = audio_s
        # On a Pi 5, CodeCarbon reads the PMIC only once, after the work, and so gives the idle power.
        self._carbon: CarbonTracker | None = None
        if find_meter("pmic") is None:
            self._carbon = CarbonTracker()

    def run(self, cases: Mapping[BenchCase, WorkerSettings]) -> dict[BenchCase, CaseFootprint]:
        footprints = {case: CaseFootprint(basis_by_figure=self._bases()) for case in cases}
        with progress(self._plan.repeats * len(cases), "run") as advance:
            for round_of_cases in interleaved(list(cases), self._plan.repeats):
                idle_w = self._measure_idle_watts()
                for case in round_of_cases:
                    self._run_once(case, cases[case], footprints[case], idle_w)
                    advance(1)
        for footprint in footprints.values():
            self._flag(footprint)
        return footprints

    def _bases(self) -> dict[str, Basis]:
        """Only what our own meter reads is called measured."""
        bases: dict[str, Basis] = {"meter_energy_wh": "measured"}
        for name in ("cpu_energy_wh", "gpu_energy_wh", "ram_energy_wh"):
            bases[name] = "estimated"
        bases["energy_wh"] = "estimated" if self._carbon else "measured"
        bases["idle_w"] = "measured" if self._meter else "given"
        for name in ("listening_w", "wh_a_day", "battery_days"):
            bases[name] = "measured" if self._meter else "estimated"
        return bases

    def _run_once(
        self, case: BenchCase, settings: WorkerSettings, footprint: CaseFootprint, idle_w: float | None
    ) -> None:
        run = Measurements()
        load = LoadWatch()
        with CaseProcess(str(case), settings) as process:
            run.start_up_s = process.start_up_s
            self._score(process, run, footprint)
            self._time_stages_and_windows(process, run, footprint)
            if self._plan.listening_s:
                self._listen(process, run, footprint, idle_w)
            run.other_load_cores = load.other_load_cores(process.cpu_s)
        footprint.runs.append(run)

    def _score(self, process: CaseProcess, run: Measurements, footprint: CaseFootprint) -> None:
        minimum_s = self._plan.minimum_run_s
        if self._meter:
            minimum_s = max(minimum_s, _MINIMUM_METERED_RUN_S)
        samples_while_loading = len(process.memory)
        watch = BoardWatch(self._meter)
        estimate: EnergyEstimate | None = None
        if self._carbon:
            self._carbon.start()
        try:
            times = PassTimes(**process.ask("score", minimum_s, process.sample_memory, watch.tick))
        finally:
            if self._carbon:
                estimate = self._carbon.stop()
        process.sample_memory()
        watts = watch.finish()

        run.inference_s = times.wall_s
        run.cpu_s = times.cpu_s
        run.real_time_factor = times.wall_s / self._audio_s
        run.peak_ram_mb = process.peak_mb
        run.mean_ram_mb = fmean(sample.resident_mb for sample in process.memory[samples_while_loading:])
        run.temperature_c = watch.hottest_c
        if watts is not None:
            run.meter_energy_wh = watts * times.wall_s / 3600
        if estimate is None:
            run.energy_wh = run.meter_energy_wh
        else:
            run.energy_wh = estimate.total_wh / times.passes
            run.cpu_energy_wh = estimate.cpu_wh / times.passes
            run.ram_energy_wh = estimate.ram_wh / times.passes
            if estimate.gpu_wh is not None:
                run.gpu_energy_wh = estimate.gpu_wh / times.passes
        footprint.throttled |= watch.throttled
        step = 1 + len(process.memory) // _MAX_MEMORY_SAMPLES_KEPT
        footprint.memory_by_run.append(process.memory[::step])

    def _time_stages_and_windows(
        self, process: CaseProcess, run: Measurements, footprint: CaseFootprint
    ) -> None:
        watch = BoardWatch(None)
        if times := process.ask("stages", _MAX_SAMPLED_AUDIO_S):
            stages = StageTimes(**times)
            run.decoding_ms = 1000 * stages.decoding_s / stages.audio_s
            run.resampling_ms = 1000 * stages.resampling_s / stages.audio_s
            run.features_ms = 1000 * stages.features_s / stages.audio_s
            run.cnn_ms = 1000 * stages.cnn_s / stages.audio_s
        latencies_s = process.ask("latencies", _LATENCY_WINDOWS)
        if latencies_s:
            run.latency_median_ms = 1000 * float(np.median(latencies_s))
            run.latency_p99_ms = 1000 * float(np.percentile(latencies_s, 99))
        watch.finish()
        footprint.throttled |= watch.throttled

    def _measure_idle_watts(self) -> float | None:
        if self._meter is None or not self._plan.listening_s:
            return None
        watch = BoardWatch(self._meter)
        end_s = time.monotonic() + self._plan.listening_s
        while time.monotonic() < end_s:
            time.sleep(WATCH_EVERY_S)  # As often as beside a worker, so that the watching costs the same.
            watch.tick()
        return watch.finish()

    def _listen(
        self, process: CaseProcess, run: Measurements, footprint: CaseFootprint, idle_w: float | None
    ) -> None:
        # A bout costs more than quiet does, so each round listens to another place in the test set.
        round_number = len(footprint.runs)
        process.ask("start_listening", round_number * _LISTENING_STEP_S % _MAX_SAMPLED_AUDIO_S)
        watch = BoardWatch(self._meter)
        cpu_share = process.ask("listen", self._plan.listening_s, watch.tick)
        watts = watch.finish()
        footprint.throttled |= watch.throttled
        run.listening_cpu_share = cpu_share
        # The user's own watts are a board's, so they say nothing with another machine's CPU time.
        if self._meter is None and self._conditions.is_the_device:
            idle_w = self._conditions.device.idle_watts
            watts = self._conditions.device.watts_at(cpu_share)
        if watts:
            run.idle_w = idle_w
            run.listening_w = watts
            run.wh_a_day = 24 * watts
            run.battery_days = self._plan.battery_wh / run.wh_a_day

    def _flag(self, footprint: CaseFootprint) -> None:
        budget_mb = self._conditions.device.ram_budget_mb
        peak_mb = footprint.figure("peak_ram_mb")
        if budget_mb is not None and peak_mb is not None:
            footprint.over_ram_budget = peak_mb.maximum > budget_mb
        other_load = footprint.figure("other_load_cores")
        if other_load is not None:
            footprint.busy_machine = is_busy(other_load.median)


def interleaved(cases: list[T], repeats: int) -> Iterator[list[T]]:
    """Every case once in each round, with another one first."""
    for repeat in range(repeats):
        first = repeat % len(cases)
        yield cases[first:] + cases[:first]
