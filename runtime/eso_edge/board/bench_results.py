"""Read what `bench` measured from its `metrics.json`, to plan a deployment with it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eso_edge.errors import EsoEdgeError


@dataclass(frozen=True, kw_only=True)
class BenchResult:
    """The medians for one model on one back end. A figure that was not measured is None."""

    model_id: str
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
