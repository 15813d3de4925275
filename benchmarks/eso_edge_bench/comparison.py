"""Evaluate and measure every bundle on every back end, under a device's limits."""

import os
from collections.abc import Iterator
from dataclasses import replace

from eso_edge.backends import MODEL_FILES, default_backend
from eso_edge.board.devices import Device
from eso_edge.console import say, some_of
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge_bench.footprint.measurements import BenchConditions, CaseFootprint
from eso_edge_bench.footprint.runs import Bench, BenchCase
from eso_edge_bench.footprint.worker import WorkerSettings
from eso_edge_bench.inputs import RunInputs
from eso_edge_bench.results import CaseResult, RunResults, case_results
from eso_edge_bench.scoring.evaluation import Evaluation, evaluate


def compare(inputs: RunInputs, conditions: BenchConditions) -> RunResults:
    """The device's own back end must work. The other is measured too if it does."""
    device = conditions.device
    own_backend = device.backend or default_backend()
    evaluations: dict[str, Evaluation] = {}
    workers: dict[BenchCase, WorkerSettings] = {}
    notices = []
    for backend in dict.fromkeys([own_backend, *MODEL_FILES]):
        device_options = device.detector_options(backend)
        try:
            detectors = {
                name: Detector(bundle, **device_options, **inputs.rule_overrides)
                for name, bundle in inputs.bundles.items()
            }
        except EsoEdgeError as error:
            if backend == own_backend or device_options["providers"]:
                raise EsoEdgeError(f"device {device.name}: {error}") from error
            notices.append(f"the {backend} back end was not measured: {error}")
            continue
        evaluations[backend] = evaluate(detectors, inputs.datasets, inputs.options)
        for name, bundle in inputs.bundles.items():
            workers[BenchCase(name, backend)] = WorkerSettings(
                bundle=str(bundle),
                detector_options={**device_options, **inputs.rule_overrides},
                files=[str(path) for path in evaluations[own_backend].audio_paths],
                channel=inputs.options.channel,
                cores=device.cores,
            )

    main = evaluations[own_backend]
    if not main.audio_s:
        raise EsoEdgeError(f"{some_of(main.folders)}: the recordings hold no audio to measure with")
    repeats = conditions.plan.repeats
    say(f"measuring {len(workers)} cases, {repeats} times each; leave the machine alone meanwhile")
    footprints = Bench(conditions, main.audio_s).run(workers)

    cases_by_backend: dict[str, list[CaseResult]] = {}
    for backend, evaluation in evaluations.items():
        cases_by_backend[backend] = [
            replace(case, footprint=footprints[BenchCase(case.name, backend)])
            for case in case_results(evaluation, inputs.bundles)
        ]
    notices += _busy_machine_notices(footprints)
    for case, footprint in footprints.items():
        notices += _case_notices(case, footprint, device)
    notices += _machine_notices(conditions)
    return RunResults(
        evaluation=main,
        cases_by_backend=cases_by_backend,
        conditions=conditions,
        bench_notices=notices,
    )


def _busy_machine_notices(footprints: dict[BenchCase, CaseFootprint]) -> Iterator[str]:
    loads = {}
    for case, footprint in footprints.items():
        load = footprint.figure("other_load_cores")
        if load and footprint.busy_machine:
            loads[str(case)] = load.median
    if loads:
        yield (
            f"the machine was BUSY: other programs took up to {max(loads.values()):.1f} cores beside "
            f"{', '.join(loads)}; do not trust those timings, and run again when it is idle"
        )


def _case_notices(case: BenchCase, footprint: CaseFootprint, device: Device) -> Iterator[str]:
    if footprint.throttled:
        yield f"{case} ran THROTTLED ({', '.join(sorted(footprint.throttled))}); do not trust its timings"
    peak_mb = footprint.figure("peak_ram_mb")
    if peak_mb and footprint.over_ram_budget:
        yield (
            f"{case} took {peak_mb.maximum:.0f} MB, "
            f"OVER the RAM budget of {device.ram_budget_mb:g} MB for {device.name}"
        )


def _machine_notices(conditions: BenchConditions) -> Iterator[str]:
    device = conditions.device
    if conditions.meter is None and device.meter != "none":
        wanted = "power" if device.meter == "auto" else device.meter
        yield f"no {wanted} meter could be read, so watts, Wh a day and battery days are unmeasured"
    if device.cores and not hasattr(os, "sched_setaffinity"):
        yield f"this system cannot hold a process to {device.cores} cores"
