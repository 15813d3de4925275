"""Everything that a run found, and its form as `metrics.json`, from which the other outputs are made."""

from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eso_edge.backends import MODEL_FILES
from eso_edge.core.mel import bands_hz
from eso_edge.times import iso_time
from eso_edge_bench.machine import describe_machine
from eso_edge_bench.scoring.counting import Counts
from eso_edge_bench.scoring.evaluation import Evaluation, ModelResult
from eso_edge_bench.scoring.intervals import change_interval, f1_interval, reading_of

FORMAT_VERSION = 1
Figures = dict[str, Any]


@dataclass
class Results:
    bundles: dict[str, Path]
    dataset: Path
    evaluation: Evaluation
    # The rest is `bench`'s. Cases are (bundle, back end).
    by_backend: dict[str, Evaluation] = field(default_factory=dict)
    footprints: dict[tuple[str, str], Figures] = field(default_factory=dict)
    memory: dict[tuple[str, str], list[list[tuple[float, float]]]] = field(default_factory=dict)
    conditions: Figures = field(default_factory=dict)

    @property
    def audio_s(self) -> float:
        return sum(source.duration_s for source in self.evaluation.sources)

    @cached_property
    def run(self) -> Figures:
        """What all bundles share."""
        machine = describe_machine()
        if not self.conditions.get("is_the_device", True):
            machine += f"; NOT a {self.conditions['device']['name']}, only that config's limits"
        return {
            "format_version": FORMAT_VERSION,
            "eso_edge": version("eso-edge"),
            "time": iso_time(datetime.now(timezone.utc).replace(microsecond=0)),
            "machine": machine,
            "dataset": self.dataset.resolve().name,
            "files": len(self.evaluation.sources),
            "audio_s": self.audio_s,
            **self.conditions,
            "notices": self.evaluation.notices,
            "failures": self.evaluation.failures,
        }

    @cached_property
    def cases(self) -> dict[str, dict[str, Figures]]:
        """The figures by back end, then by bundle. The main back end is first."""
        evaluations = list(self.by_backend.values()) or [self.evaluation]
        return {
            evaluation.reference.detector.backend: {
                name: self._case(name, model, evaluation) for name, model in evaluation.models.items()
            }
            for evaluation in evaluations
        }

    @cached_property
    def metrics(self) -> dict[str, Figures]:
        """A key for each bundle, and no other, so that each entry says how and where it was made."""
        main = next(iter(self.cases.values()))
        return {
            name: main[name]
            | {
                "backends": {backend: cases[name] for backend, cases in self.cases.items()},
                "run": self.run,
                "by_file": {file.source.file: file.verdict.counts.figures() for file in model.files},
                "sweep": [{"threshold": at, **counts.figures()} for at, counts in model.by_threshold.items()],
            }
            for name, model in self.evaluation.models.items()
        }

    def _case(self, name: str, model: ModelResult, evaluation: Evaluation) -> Figures:
        manifest, backend, counts = model.manifest, model.detector.backend, Counts.total(model.by_file)
        footprint = self.footprints.get((name, backend))
        return {
            **counts.figures(),
            "f1_interval": f1_interval(model.by_file),
            "f1_change": None if model is evaluation.reference else _change(model, evaluation),
            "confusion_matrix": {
                "call": {"detected": counts.tp, "not_detected": counts.fn},
                "no_call": {"detected": counts.fp, "not_detected": counts.tn},
            },
            "calls_too_short": len(model.short_calls()),
            "parameters": manifest.parameters,
            "flops": manifest.flops,
            "input_shape": manifest.features.input_shape,
            "size_bytes": (self.bundles[name] / MODEL_FILES[backend]).stat().st_size,
            "bands_hz": bands_hz(manifest.features),
            "agreement": asdict(manifest.agreement) if manifest.agreement else None,
            "model": manifest.model_id,
            "label": manifest.label,
            "backend": backend,
            "rate_hz": manifest.features.rate_hz,
            "window_s": model.rules.window_s,
            **asdict(manifest.rules),
            "overlap": model.rules.overlap,
            "counting": model.rules.counting,
            **({"footprint": footprint} if footprint else {}),
        }


def _change(model: ModelResult, evaluation: Evaluation) -> Figures:
    ours, theirs = model.by_file, evaluation.reference.by_file
    f1, reference_f1 = (Counts.total(counts).figures()["f1"] for counts in (ours, theirs))
    interval = change_interval(ours, theirs)
    return {
        "against": next(iter(evaluation.models)),
        "difference": None if f1 is None or reference_f1 is None else f1 - reference_f1,
        "interval": interval,
        "reading": reading_of(interval, len(ours)),
    }
