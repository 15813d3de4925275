"""Everything that a run of `evaluate` or `bench` found. All its outputs are made from this."""

import os
import platform
import re
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

import psutil

from eso_edge.backends import MODEL_FILES
from eso_edge.board.devices import board_model
from eso_edge.board.probes import read_text
from eso_edge.bundle.manifest import Manifest
from eso_edge_bench.footprint.measurements import BenchConditions, CaseFootprint
from eso_edge_bench.scoring import cautions
from eso_edge_bench.scoring.accuracy import (
    Accuracy,
    Chance,
    SweepPoint,
    accuracy_of,
    by_bout_rule,
    by_site,
    by_threshold,
    chance_of,
    false_alarms_by_label,
)
from eso_edge_bench.scoring.changes import Estimates, estimate
from eso_edge_bench.scoring.evaluation import Evaluation, ModelResult
from eso_edge_datasets.call_matching import CallCounts
from eso_edge_datasets.counting import share
from eso_edge_datasets.planning import Outlook


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """The figures of one bundle on one back end. Those that few outputs need are worked out on demand."""

    name: str
    bundle: Path
    model: ModelResult
    size_bytes: int
    accuracy: Accuracy
    estimates: Estimates
    footprint: CaseFootprint | None = None
    """Only `bench` measures it."""

    @property
    def manifest(self) -> Manifest:
        return self.model.detector.manifest

    @property
    def backend(self) -> str:
        return self.model.detector.backend

    @cached_property
    def chance(self) -> Chance:
        return chance_of(self.model.files, self.model.rules)

    @cached_property
    def single_calls(self) -> CallCounts | None:
        """None for a model that gives no calls."""
        if self.manifest.call_rules is None:
            return None
        return CallCounts.total(file.single_calls for file in self.model.files)

    @cached_property
    def by_site(self) -> dict[str, Accuracy]:
        return by_site(self.model)

    @cached_property
    def sweep(self) -> list[SweepPoint]:
        return by_bout_rule(self.model)

    @property
    def threshold_sweep(self) -> list[SweepPoint]:
        """The part of the sweep that has the model's own `min_windows`."""
        own = self.model.rules.bouts.min_windows
        return [point for point in self.sweep if point.rules.min_windows == own]

    @cached_property
    def plan(self) -> dict[float, Outlook]:
        """By threshold."""
        return by_threshold(self.model)

    @cached_property
    def false_alarms_by_label(self) -> dict[str, int]:
        return false_alarms_by_label(self.model)


def case_results(evaluation: Evaluation, bundles: dict[str, Path]) -> list[CaseResult]:
    """The figures of each model of one back end's evaluation."""
    models = evaluation.models
    all_estimates = estimate(
        counts=[[file.judgement.counts for file in model.files] for model in models.values()],
        scores=[[file.labelled_scores for file in model.files] for model in models.values()],
    )
    cases = []
    for (name, model), estimates in zip(models.items(), all_estimates, strict=True):
        model_file = bundles[name] / MODEL_FILES[model.detector.backend]
        case = CaseResult(
            name=name,
            bundle=bundles[name],
            model=model,
            size_bytes=model_file.stat().st_size,
            accuracy=accuracy_of(model.files),
            estimates=estimates,
        )
        cases.append(case)
    return cases


def _now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


@dataclass(frozen=True, kw_only=True)
class RunResults:
    """One run's figures, and where and how they were made."""

    evaluation: Evaluation
    """That of the main back end."""
    cases_by_backend: dict[str, list[CaseResult]]
    """The main back end is first, and in each list the reference model."""
    conditions: BenchConditions | None = None
    bench_notices: list[str] = field(default_factory=list)
    birdnet_footprint: CaseFootprint | None = None
    """That of BirdNET on all the audio, without any bundle."""
    finished_at: datetime = field(default_factory=_now)

    @property
    def cases(self) -> list[CaseResult]:
        """Those of the main back end."""
        return next(iter(self.cases_by_backend.values()))

    @property
    def cases_to_deploy(self) -> list[CaseResult]:
        """A baseline, or a student without its second opinion, is there only for comparison."""
        deployable = [case for case in self.cases if case.manifest.kind != "baseline"]
        return [case for case in deployable if case.manifest.uses_teacher] or deployable or self.cases

    @property
    def share_passed(self) -> float | None:
        """The share of the audio that went to the teacher, if there is one."""
        if not any(case.manifest.uses_teacher for case in self.cases):
            return None
        return share(self.evaluation.passed_s, self.evaluation.audio_s)

    @property
    def dataset_name(self) -> str:
        return ", ".join(folder.resolve().name for folder in self.evaluation.folders)

    @cached_property
    def machine(self) -> str:
        if self.conditions is None or self.conditions.is_the_device:
            return _describe_machine()
        return f"{_describe_machine()}; NOT a {self.conditions.device.name}, only that config's limits"

    @cached_property
    def notices(self) -> list[str]:
        """What the user must know before quoting a figure."""
        notices = [*self.bench_notices, *self.evaluation.notices]
        for case in self.cases:
            notices += cautions.about_the_ranking(case.name, case.accuracy, case.estimates.auc.interval)
            notices += cautions.about_the_bouts(case.name, case.model, case.accuracy, case.chance)
        notices += cautions.about_the_test(self.evaluation)
        return list(dict.fromkeys(notices))


def _describe_machine() -> str:
    """Without the host's name, since reports get passed around."""
    cpu_info = read_text(Path("/proc/cpuinfo")) or ""
    name = board_model() or _processor_name(cpu_info)
    if " hypervisor" in cpu_info:
        name += " (virtual machine)"
    memory_gib = psutil.virtual_memory().total / 2**30
    return (
        f"{name}, {os.cpu_count()} cores, {memory_gib:.1f} GiB, "
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    )


def _processor_name(cpu_info: str) -> str:
    found = re.search(r"^model name\s*: (.+)$", cpu_info, re.MULTILINE)
    if found:
        return found[1].strip()
    return platform.processor() or "a computer"
