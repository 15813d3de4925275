"""Turn a run's results into `metrics.json`. Its keys are public: add to them, and rename none."""

from dataclasses import asdict, fields
from importlib.metadata import version
from typing import Any

from eso_edge.core.mel import bands_hz
from eso_edge.times import iso_time
from eso_edge_bench.footprint.measurements import BenchConditions, CaseFootprint, Measurements
from eso_edge_bench.outputs.comparison_table import PAPER_CHANGES
from eso_edge_bench.outputs.text import battery_sentence
from eso_edge_bench.results import CaseResult, RunResults
from eso_edge_bench.scoring.accuracy import Accuracy, SweepPoint
from eso_edge_bench.scoring.cautions import short_calls
from eso_edge_bench.scoring.changes import Change
from eso_edge_datasets.planning import NIGHT_HOURS, Expected

FORMAT_VERSION = 1
JsonObject = dict[str, Any]


def metrics_json(results: RunResults) -> dict[str, JsonObject]:
    """A key for each bundle, and no other, so that each entry says how and where it was made."""
    run = _run_json(results)
    reference_name = results.cases[0].name
    metrics = {}
    for index, case in enumerate(results.cases):
        backends = {
            backend: _case_json(cases[index], reference_name)
            for backend, cases in results.cases_by_backend.items()
        }
        metrics[case.name] = {
            **backends[case.backend],
            "chance": {
                "coin": _chance_json(case.chance.coin),
                "always_fires": _chance_json(case.chance.always),
            },
            "plan": plan_json(case),
            "false_alarms_by_label": case.false_alarms_by_label,
            "backends": backends,
            "run": run,
            "by_site": {site: accuracy_json(accuracy) for site, accuracy in case.by_site.items()},
            "by_file": {file.source.file: file.judgement.counts.figures() for file in case.model.files},
            "sweep": [sweep_point_json(point) for point in case.sweep],
        }
    return metrics


def accuracy_json(accuracy: Accuracy) -> JsonObject:
    return {
        **accuracy.counts.figures(),
        "average_precision": accuracy.average_precision,
        "auc": accuracy.auc,
        "false_alarms_per_hour": accuracy.false_alarms_per_hour,
        "positive_windows": accuracy.positive_windows,
        "negative_windows": accuracy.negative_windows,
        "files": accuracy.files,
        "listened_s": accuracy.listened_s,
    }


def sweep_point_json(point: SweepPoint) -> JsonObject:
    return {
        "threshold": point.rules.threshold,
        "min_windows": point.rules.min_windows,
        **point.counts.figures(),
        "false_alarms_per_hour": point.false_alarms_per_hour,
    }


def plan_json(case: CaseResult) -> list[JsonObject]:
    rows = []
    for threshold, outlook in case.plan.items():
        counts = outlook.counts
        row = {
            "threshold": threshold,
            "calls": counts.calls,
            "calls_found": counts.calls_found,
            **_expected_json("share_of_calls_found", outlook.share_found),
            "false_alarms": counts.fp,
            **_expected_json("false_alarms_per_night", outlook.false_alarms_a_night),
            "night_hours": NIGHT_HOURS,
            "share_in_bouts": counts.share_in_bouts,
        }
        rows.append(row)
    return rows


def _expected_json(key: str, expected: Expected | None) -> JsonObject:
    keys = (key, f"{key}_low", f"{key}_high")
    if expected is None:
        return dict.fromkeys(keys)
    return dict(zip(keys, (expected.value, expected.low, expected.high), strict=True))


def _chance_json(accuracy: Accuracy) -> JsonObject:
    """Only the ratios, since the coin's counts are summed over several rounds."""
    figures = accuracy_json(accuracy)
    ratios = (
        "f1",
        "precision",
        "recall",
        "average_precision",
        "auc",
        "false_alarms_per_hour",
        "share_of_calls_found",
        "share_in_bouts",
    )
    return {name: figures[name] for name in ratios}


def _case_json(case: CaseResult, reference_name: str) -> JsonObject:
    manifest = case.manifest
    counts = case.accuracy.counts
    rules = case.model.rules
    estimates = case.estimates
    figures = {
        **accuracy_json(case.accuracy),
        "f1_interval": estimates.f1.interval,
        "f1_change": _change_json(estimates.f1.change, reference_name),
        "average_precision_interval": estimates.average_precision.interval,
        "average_precision_change": _change_json(estimates.average_precision.change, reference_name),
        "auc_interval": estimates.auc.interval,
        "auc_change": _change_json(estimates.auc.change, reference_name),
        "confusion_matrix": {
            "call": {"detected": counts.tp, "not_detected": counts.fn},
            "no_call": {"detected": counts.fp, "not_detected": counts.tn},
        },
        "calls_too_short": len(short_calls(case.model)) if rules.counting == "eso" else 0,
        "single_calls": case.single_calls.figures() if case.single_calls else None,
        "parameters": manifest.parameters,
        "flops": manifest.flops,
        "input_shape": manifest.features.input_shape,
        "size_bytes": case.size_bytes,
        "bands_hz": bands_hz(manifest.features),
        "agreement": asdict(manifest.agreement) if manifest.agreement else None,
        "model": manifest.model_id,
        "label": manifest.label,
        "bundle": case.name,
        "backend": case.backend,
        "rate_hz": manifest.features.rate_hz,
        "window_s": rules.window_s,
        "threshold": rules.bouts.threshold,
        "min_windows": rules.bouts.min_windows,
        "overlap": rules.overlap,
        "counting": rules.counting,
    }
    if case.footprint:
        figures["footprint"] = _footprint_json(case.footprint)
    return figures


def _change_json(change: Change | None, reference_name: str) -> JsonObject | None:
    if change is None:
        return None
    return {
        "against": reference_name,
        "difference": change.difference,
        "interval": change.interval,
        "reading": change.reading,
    }


def _footprint_json(footprint: CaseFootprint) -> JsonObject:
    """A figure that was not measured is left out, but the energy of each part is then null."""
    figures: JsonObject = {"cpu_energy_wh": None, "gpu_energy_wh": None, "ram_energy_wh": None}
    for field in fields(Measurements):
        figure = footprint.figure(field.name)
        if figure is None:
            continue
        entry: JsonObject = {
            "median": figure.median,
            "min": figure.minimum,
            "max": figure.maximum,
            "runs": figure.runs,
        }
        if figure.basis:
            entry["basis"] = figure.basis
        figures[field.name] = entry
    figures["throttled"] = sorted(footprint.throttled)
    figures["over_ram_budget"] = footprint.over_ram_budget
    figures["busy_machine"] = footprint.busy_machine
    return figures


def _run_json(results: RunResults) -> JsonObject:
    run: JsonObject = {
        "format_version": FORMAT_VERSION,
        "eso_edge": version("eso-edge"),
        "time": iso_time(results.finished_at),
        "machine": results.machine,
        "dataset": results.dataset_name,
        "files": len(results.evaluation.reference.files),
        "audio_s": results.evaluation.audio_s,
    }
    if results.conditions:
        run.update(_conditions_json(results.conditions))
        run["battery"] = battery_sentence(results.cases)
        run["paper_changes"] = PAPER_CHANGES
    if results.share_passed is not None:
        run["share_passed_to_teacher"] = results.share_passed
    if results.birdnet_footprint:
        run["birdnet"] = _footprint_json(results.birdnet_footprint)
    run["notices"] = results.notices
    run["failures"] = results.evaluation.failures
    return run


def _conditions_json(conditions: BenchConditions) -> JsonObject:
    meter = conditions.meter
    return {
        "device": asdict(conditions.device),
        "is_the_device": conditions.is_the_device,
        "meter": {"name": meter.name, "covers": meter.covers} if meter else None,
        "throttling_known": conditions.throttling_known,
        "repeats": conditions.plan.repeats,
        "least_s": conditions.plan.minimum_run_s,
        "power_s": conditions.plan.listening_s,
        "battery_wh": conditions.plan.battery_wh,
    }
