"""Fill the report's template. Pictures and sounds go inside the page, and users' text stays text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from urllib.parse import quote

from eso_edge.confidence import RESAMPLES
from eso_edge.core.mel import bands_hz
from eso_edge.errors import needs_extra
from eso_edge.spans import Timed
from eso_edge.times import iso_time
from eso_edge_bench.outputs.comparison_table import (
    PAPER_CHANGES,
    ComparisonRow,
    beside_the_paper,
    chance_cells,
    comparison_table,
    detection_cell,
    number,
)
from eso_edge_bench.outputs.measures import HEADLINE
from eso_edge_bench.outputs.plan import PLAN_HEADINGS, conclusion, plan_rows
from eso_edge_bench.outputs.text import (
    battery_sentence,
    birdnet_table,
    comparisons,
    describe_labels_test,
    describe_test,
    label_table,
)
from eso_edge_bench.report.lead_picture import WaitForPictures
from eso_edge_bench.report.plots import bundle_colours, memory_plots, precision_recall_plot, threshold_plots
from eso_edge_bench.results import CaseResult, RunResults
from eso_edge_bench.scoring.accuracy import SweepPoint, labels_under_false_alarms
from eso_edge_bench.scoring.changes import RANKING_RESAMPLES
from eso_edge_bench.scoring.evaluation import FileResult
from eso_edge_datasets.counting import Counts, probabilities_over

with needs_extra("evaluate"):
    from eso_edge.report.page import load_template
    from eso_edge.report.sounds import Example, PlayableExample, playable

_MAX_ROWS_SHOWN = 200
_MAX_LABELS_SHOWN = 12
_COST_HEADLINES = ("parameters", "size_bytes", "listening_cpu_share", "inference_s", "peak_ram_mb", "flops")
_THRESHOLDS_IN_GRID = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def render_report(results: RunResults, wait_for_lead_pictures: WaitForPictures) -> str:
    template = load_template("eso_edge_bench.report", "report.html", {"number": number, "percent": _percent})
    cases = results.cases
    rows = comparison_table(cases)
    row_by_key = {row.measure.key: row for row in rows}
    return template.render(
        results=results,
        conditions=results.conditions,
        cases=cases,
        colours=bundle_colours(cases),
        test=describe_test(results),
        headlines=[(row_by_key[measure.key], chance_cells(measure, cases)) for measure in HEADLINE],
        cost_headlines=[row_by_key[key] for key in _COST_HEADLINES if key in row_by_key],
        conclusion=conclusion(results),
        plan_headings=PLAN_HEADINGS,
        plan_rows=plan_rows,
        comparisons=list(comparisons(results)),
        errors=[_worst_errors(case) for case in results.cases_to_deploy],
        battery=battery_sentence(cases),
        birdnet_rows=birdnet_table(results),
        paper_species=list(PAPER_CHANGES),
        paper_rows=beside_the_paper(cases, rows),
        tables={
            backend: _by_section(comparison_table(backend_cases))
            for backend, backend_cases in results.cases_by_backend.items()
        },
        headline_measures=HEADLINE,
        detection_cell=detection_cell,
        ranking_plot=precision_recall_plot(cases),
        threshold_plots=list(threshold_plots(cases)),
        grids=[_sweep_grid(case) for case in cases],
        memory_plots=list(memory_plots(results)),
        files=_files_with_most_errors(cases),
        max_rows_shown=_MAX_ROWS_SHOWN,
        max_labels_shown=_MAX_LABELS_SHOWN,
        f1_resamples=RESAMPLES,
        ranking_resamples=RANKING_RESAMPLES,
        version=version("eso-edge"),
        finished_at=iso_time(results.finished_at),
        # Last, so that the plots above are drawn in the meantime.
        lead_pictures=wait_for_lead_pictures(),
    )


def render_index(results_by_label: Mapping[str, RunResults], folders: Mapping[str, str]) -> str:
    """The first page of a run with several labels. `folders` has each label's own report."""
    first = next(iter(results_by_label.values()))
    return load_template("eso_edge_bench.report", "labels.html", {}).render(
        test=describe_labels_test(first),
        rows=label_table(results_by_label),
        birdnet_rows=birdnet_table(first),
        links={label: f"{quote(folder)}/report.html" for label, folder in folders.items()},
        failures=first.evaluation.failures,
        version=version("eso-edge"),
        finished_at=iso_time(first.finished_at),
    )


def _percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{100 * share:.1f}"


def _by_section(rows: Sequence[ComparisonRow]) -> dict[str, list[ComparisonRow]]:
    sections = defaultdict(list)
    for row in rows:
        sections[row.section].append(row)
    return sections


@dataclass(frozen=True, kw_only=True)
class _WorstErrors:
    """A model's misses with the lowest scores, and its false alarms with the highest."""

    case: CaseResult
    misses: list[PlayableExample]
    false_alarms: list[PlayableExample]


def _worst_errors(case: CaseResult) -> _WorstErrors:
    window_s = case.model.rules.window_s
    misses = []
    false_alarms = []
    for file in case.model.files:
        judgement = file.judgement
        for call, is_found in zip(file.calls, judgement.found, strict=True):
            if not is_found:
                probabilities = probabilities_over(file.probabilities, call.start_s, call.end_s, window_s)
                misses.append(_example(file, call, float(probabilities.max(initial=0)), []))
        for bout, labels in zip(judgement.false_alarms, labels_under_false_alarms(file), strict=True):
            false_alarms.append(_example(file, bout, bout.max_probability, labels))
    misses.sort(key=lambda example: example.probability)
    false_alarms.sort(key=lambda example: -example.probability)
    bands = bands_hz(case.manifest.features)
    return _WorstErrors(case=case, misses=playable(misses, bands), false_alarms=playable(false_alarms, bands))


def _example(file: FileResult, span: Timed, probability: float, other_labels: list[str]) -> Example:
    return Example(
        audio=file.recording.audio,
        channel=file.source.channel,
        name=file.recording.name,
        start_s=span.start_s,
        end_s=span.end_s,
        probability=probability,
        other_labels=other_labels,
    )


@dataclass(frozen=True)
class _SweepGrid:
    """A few thresholds of a model's sweep, each with its points in the order of `min_windows`."""

    case: CaseResult
    points_by_threshold: dict[float, list[SweepPoint]]


def _sweep_grid(case: CaseResult) -> _SweepGrid:
    thresholds = sorted({*_THRESHOLDS_IN_GRID, case.model.rules.bouts.threshold})
    points = sorted(case.sweep, key=lambda point: point.rules.min_windows)
    points_by_threshold = {
        threshold: [point for point in points if point.rules.threshold == threshold]
        for threshold in thresholds
    }
    return _SweepGrid(case, points_by_threshold)


@dataclass(frozen=True)
class _FileRow:
    """One recording's counts, for each model."""

    name: str
    counts_by_model: list[Counts]

    @property
    def errors(self) -> int:
        return sum(counts.fp + counts.fn for counts in self.counts_by_model)


def _files_with_most_errors(cases: Sequence[CaseResult]) -> list[_FileRow]:
    rows = []
    for index, file in enumerate(cases[0].model.files):
        counts_by_model = [case.model.files[index].judgement.counts for case in cases]
        rows.append(_FileRow(file.source.file, counts_by_model))
    rows.sort(key=lambda row: row.errors, reverse=True)
    return rows[:_MAX_ROWS_SHOWN]
