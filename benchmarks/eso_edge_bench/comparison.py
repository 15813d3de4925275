"""Evaluate and measure every bundle on every back end, under a device's limits."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from eso_edge.backends import MODEL_FILES, default_backend
from eso_edge.board.devices import Device
from eso_edge.console import say, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_bench.footprint.measurements import BenchConditions, CaseFootprint
from eso_edge_bench.footprint.runs import Bench, BenchCase
from eso_edge_bench.footprint.worker import WorkerSettings
from eso_edge_bench.inputs import RunInputs
from eso_edge_bench.results import RunResults, case_results
from eso_edge_bench.scoring.evaluation import Evaluation, evaluate

_BIRDNET = BenchCase("BirdNET", "tflite")


def compare(
    inputs: RunInputs, conditions: BenchConditions, birdnet_file: Path | None
) -> dict[str, RunResults]:
    """Each part's results. The device's own back end must work, and the other is measured too if it does."""
    device = conditions.device
    own_backend = device.backend or default_backend()
    evaluations: dict[str, dict[str, Evaluation]] = {}
    notices = []
    for backend in dict.fromkeys([own_backend, *MODEL_FILES]):
        device_options = device.detector_options(backend)
        try:
            detectors = inputs.load_detectors(**device_options)
        except EsoEdgeError as error:
            if backend == own_backend or device_options["providers"]:
                raise EsoEdgeError(f"device {device.name}: {error}") from error
            notices.append(f"the {backend} back end was not measured: {error}")
            continue
        evaluations[backend] = evaluate(detectors, inputs.datasets, inputs.options)

    main = next(iter(evaluations[own_backend].values()))
    if not main.audio_s:
        raise EsoEdgeError(f"{some_of(main.folders)}: the recordings hold no audio to measure with")
    files = [str(path) for path in main.audio_paths]
    workers = _workers(inputs, device, list(evaluations), files, birdnet_file)
    repeats = conditions.plan.repeats
    say(f"measuring {len(workers)} cases, {repeats} times each; leave the machine alone meanwhile")
    footprints = Bench(conditions, main.audio_s).run(workers)

    notices += _busy_machine_notices(footprints)
    for case, footprint in footprints.items():
        notices += _case_notices(case, footprint, device)
    notices += _machine_notices(conditions)
    if len(inputs.parts) > 1:
        notices.append("a bundle's time, memory and energy are for all its labels together")
    results = {}
    for part in inputs.parts:
        cases_by_backend = {
            backend: [
                replace(case, footprint=footprints[BenchCase(case.name, backend)])
                for case in case_results(by_part[part], inputs.bundles)
            ]
            for backend, by_part in evaluations.items()
        }
        results[part] = RunResults(
            evaluation=evaluations[own_backend][part],
            cases_by_backend=cases_by_backend,
            conditions=conditions,
            bench_notices=notices,
            birdnet_footprint=footprints.get(_BIRDNET),
        )
    return results


def _workers(
    inputs: RunInputs, device: Device, backends: list[str], files: list[str], birdnet_file: Path | None
) -> dict[BenchCase, WorkerSettings]:
    """A bundle is measured once on each back end, with all its chosen labels."""
    common = WorkerSettings(
        bundle=None, detector_options={}, files=files, channel=inputs.options.channel, cores=device.cores
    )
    workers = {}
    for backend in backends:
        for name, bundle in inputs.bundles.items():
            manifests = [manifest for key, manifest in inputs.manifests.items() if key.name == name]
            options = {
                **device.detector_options(backend),
                "labels": [manifest.label for manifest in manifests],
                "threshold": {manifest.label: manifest.rules.threshold for manifest in manifests},
                "min_windows": manifests[0].rules.min_windows,
                "teacher": str(inputs.teacher) if manifests[0].uses_teacher else None,
            }
            workers[BenchCase(name, backend)] = replace(common, bundle=str(bundle), detector_options=options)
    if birdnet_file:
        options = {"model_file": str(birdnet_file), "threads": device.threads}
        workers[_BIRDNET] = replace(common, detector_options=options)
    return workers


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
