"""Find the mean power of a recorder, from the best source that there is, such as `bench`'s `metrics.json`."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eso_edge.board.devices import Device
from eso_edge.board.meters import find_meter
from eso_edge.core.stream import StreamGroup
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.doctor.history import DeploymentHistory
from eso_edge.recorder.doctor.results import Basis, PlanFigure

_READ_METER_TIMES = 8
_READ_METER_EVERY_S = 0.25
_TRIAL_AUDIO_S = 30


@dataclass(frozen=True, kw_only=True)
class BenchResult:
    """The medians for one model on one back end. A figure that was not measured is None."""

    model_id: str
    bundle: str
    """Its name in the bench. The figures are for all the labels of that bundle together."""
    backend: str
    machine: str
    """The machine that ran the bench, in words."""
    device: str
    """The name of the device config."""
    is_the_device: bool
    """False if another machine ran the bench under that config's limits."""
    cpu_share: float | None
    """The share of one core that listening at true pace takes."""
    idle_watts: float | None
    listening_watts: float | None
    meter_covers: str | None
    """What part of the machine the watts are for, in words."""


def read_bench_results(path: Path) -> list[BenchResult]:
    """From a bench's folder or its `metrics.json`. Each model's result on the device's back end is first."""
    if path.is_dir():
        path = path / "metrics.json"
    try:
        bundles = json.loads(path.read_bytes()).values()
        return [_result(case, bundle["run"]) for bundle in bundles for case in bundle["backends"].values()]
    except OSError as error:
        raise EsoEdgeError(f"{path}: cannot be read ({error.strerror})") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise EsoEdgeError(f"{path}: is not a metrics.json that `eso-edge bench` wrote") from error


def _result(case: dict[str, Any], run: dict[str, Any]) -> BenchResult:
    footprint = case["footprint"]
    meter = run["meter"] or {}
    return BenchResult(
        model_id=str(case["model"]),
        # Release 0.2.0 had one model in each bundle, and did not name the bundle here.
        bundle=str(case.get("bundle", case["model"])),
        backend=str(case["backend"]),
        machine=str(run["machine"]),
        device=str(run["device"]["name"]),
        is_the_device=bool(run["is_the_device"]),
        cpu_share=_median(footprint, "listening_cpu_share"),
        idle_watts=_median(footprint, "idle_w"),
        listening_watts=_median(footprint, "listening_w"),
        meter_covers=meter.get("covers"),
    )


def _median(footprint: dict[str, Any], key: str) -> float | None:
    figure = footprint.get(key)
    # Without a meter, a bench works watts out from the device config's own figures.
    if figure is None or figure.get("basis", "measured") != "measured":
        return None
    return float(figure["median"])


def bench_results_for(path: Path, detectors: Sequence[Detector], backend: str | None) -> list[BenchResult]:
    """One for each of these detectors' bundles, on this back end where the bench had that."""
    results = read_bench_results(path)
    by_bundle = {}
    for detector in detectors:
        model_id = detector.manifest.model_id
        of_model = [result for result in results if result.model_id == model_id]
        if not of_model:
            raise EsoEdgeError(f"{path}: has no result for the config's model {model_id}; run `bench` on it")
        on_backend = [result for result in of_model if result.backend == backend]
        chosen = (on_backend or of_model)[0]
        by_bundle[chosen.bundle] = chosen
    return list(by_bundle.values())


def cpu_share(detectors: Sequence[Detector], rate_hz: int, bench: Sequence[BenchResult]) -> PlanFigure:
    """The share of one core that listening takes."""
    shares = [result.cpu_share for result in bench if result.cpu_share is not None]
    if shares and len(shares) == len(bench):
        return PlanFigure(sum(shares), _basis_of(bench), f"by bench on {bench[0].machine}")
    noise = np.random.default_rng(0).integers(-300, 300, rate_hz, dtype=np.int16)
    stream = StreamGroup([detector.model for detector in detectors], rate_hz, bits=16, bouts_only=True)
    started_s = time.perf_counter()
    for _ in range(_TRIAL_AUDIO_S):
        stream.push(noise)
    share = (time.perf_counter() - started_s) / _TRIAL_AUDIO_S
    return PlanFigure(share, Basis.ESTIMATED, "from scoring alone on this machine; a board takes more")


def mean_watts(
    device: Device,
    bench: Sequence[BenchResult],
    history: DeploymentHistory,
    listening_share: float,
    listening_cpu_share: float,
) -> PlanFigure | None:
    """Over a whole day, of which `listening_share` is listened to. None if nothing tells."""
    if from_bench := _watts_from_bench(bench, listening_share):
        return from_bench
    given_watts = device.watts_at(min(1, listening_cpu_share) * listening_share)
    if given_watts is not None:
        origin = f"{device.idle_watts:g} W idle and {device.busy_watts:g} W busy, in the device config"
        return PlanFigure(given_watts, Basis.GIVEN, origin)
    if history.metered_s:
        origin = (
            f"by {history.meter} over {history.metered_s / 3600:,.1f} h, under that deployment's schedule"
        )
        return PlanFigure(history.metered_j / history.metered_s, Basis.MEASURED, origin)
    return _watts_from_meter(device)


def _basis_of(bench: Sequence[BenchResult]) -> Basis:
    """What another machine measured is only an estimate for this device."""
    return Basis.MEASURED if all(result.is_the_device for result in bench) else Basis.ESTIMATED


def _watts_from_bench(bench: Sequence[BenchResult], listening_share: float) -> PlanFigure | None:
    idle_watts = None
    extra_watts = 0.0
    for result in bench:
        if result.idle_watts is None or result.listening_watts is None:
            return None
        idle_watts = result.idle_watts
        extra_watts += max(0, result.listening_watts - result.idle_watts)
    if idle_watts is None:
        return None
    origin = f"by bench on {bench[0].machine}; the meter covers {bench[0].meter_covers}"
    return PlanFigure(idle_watts + listening_share * extra_watts, _basis_of(bench), origin)


def _watts_from_meter(device: Device) -> PlanFigure | None:
    meter = find_meter(device.meter) if device.is_this_machine() else None
    # RAPL is a laptop's processor, which says nothing about a recorder.
    if meter is None or meter.name == "rapl":
        return None
    started_s = time.monotonic()
    meter.take_joules()
    energy_j = 0.0
    for _ in range(_READ_METER_TIMES):
        time.sleep(_READ_METER_EVERY_S)
        joules = meter.take_joules()
        if joules is None:
            return None
        energy_j += joules
    origin = f"by {meter.name} just now, with whatever is running; it covers {meter.covers}"
    return PlanFigure(energy_j / (time.monotonic() - started_s), Basis.MEASURED, origin)
