"""The results in words and plain tables, for the terminal and the report."""

from collections.abc import Iterator, Mapping, Sequence

from eso_edge.bundle.summary import describe_agreement
from eso_edge.console import counted, some_of
from eso_edge_bench.footprint.measurements import RepeatedFigure
from eso_edge_bench.outputs.comparison_table import (
    PAPER_CHANGES,
    ComparisonCell,
    ComparisonRow,
    beside_the_paper,
    chance_cells,
    change_text,
    comparison_table,
    detection_cell,
    number,
)
from eso_edge_bench.outputs.measures import DETECTION, HEADLINE, Measure
from eso_edge_bench.outputs.plan import PLAN_HEADINGS, conclusion, describe_length, plan_rows
from eso_edge_bench.results import CaseResult, RunResults
from eso_edge_bench.scoring.changes import Change, Estimate

_MAX_SITES_PRINTED = 20
_SECTIONS_BESIDE_BIRDNET = ("Time", "Memory", "Energy over the test set", "Power")
_F1_ALONE = {
    "higher F1 alone": "higher F1 alone, which the ranking of windows does not bear out",
    "lower F1 alone": "lower F1 alone, which the ranking of windows does not bear out",
}
_COUNTED_AS = {
    "calls": "each call is a hit or a miss",
    "documented": "documented counting, as in ESO's manual",
    "eso": "eso counting, as in that package's code",
}

# A battery's capacity varies by more than this with its age and the weather.
_NEGLIGIBLE_CHANGE = 0.01
# With no watts to go by, suppose that a busy core adds twice the idle power: a generous figure for a board.
_ADDED_POWER_OF_A_BUSY_CORE = 2


def describe_test(results: RunResults) -> str:
    reference = results.cases[0]
    length = describe_length(results.evaluation.audio_s)
    files = counted(reference.accuracy.files, "file")
    calls = counted(reference.accuracy.counts.calls, "call")
    return (
        f"{results.dataset_name}: {files}, {length}, {calls} of {reference.manifest.label}; "
        f"{_COUNTED_AS[reference.model.rules.counting]}"
    )


def comparisons(results: RunResults) -> Iterator[str]:
    """What may be said of each model against the first, in sentences without their full stops."""
    reference = results.cases[0]
    for case in results.cases:
        for measure in HEADLINE:
            estimate: Estimate | None = getattr(case.estimates, measure.key, None)
            if estimate and estimate.change and estimate.change.difference is not None:
                description = _describe_change(measure, estimate.change, estimate.change.difference)
                yield f"{measure.title} of {case.name} against {reference.name}: {description}"
        if case.manifest.agreement:
            agreement = describe_agreement(case.manifest.agreement)
            yield f"{case.name} is an approximation: at export, it decided as the exact model on {agreement}"
        if (calls := case.single_calls) and calls.boxes:
            yield (
                f"Single calls of {case.name}: {calls.matched:,} of its {counted(calls.calls, 'call')} "
                f"match one of {calls.boxes:,} marked, for an F1 of {100 * (calls.f1 or 0):.1f}; "
                "a match shares half of the time that either covers"
            )
    if results.share_passed is not None:
        yield f"{results.share_passed:.1%} of the audio was passed to the teacher"


def _describe_change(measure: Measure, change: Change, difference: float) -> str:
    text = change_text(measure, difference * measure.scale)
    if change.interval:
        low, high = (f"{end * measure.scale:+.{measure.decimals}f}" for end in change.interval)
        text += f" (95 % interval {low} to {high})"
    return f"{text}: {_F1_ALONE.get(change.reading, change.reading)}"


def summary(results: RunResults) -> str:
    """All that the terminal shows: the conclusion, the test, the tables, and how the models compare."""
    cases = results.cases
    blocks = [
        conclusion(results),
        _plan_table(cases),
        [describe_test(results)],
        _detection_table(cases),
    ]
    if len(cases[0].by_site) > 1:
        blocks.append(_site_table(cases))
    # The size of a single model, whose cost was not measured, tells its user nothing.
    if len(cases) > 1 or results.conditions:
        blocks.append([f"ran on {results.machine}"])
        blocks += [_cost_table(backend, each) for backend, each in results.cases_by_backend.items()]
    blocks += [_paper_table(cases), _aligned(birdnet_table(results))]

    legend = "Brackets hold a 95 % interval"
    if results.conditions:
        legend += ", or the range of the runs"
    if len(cases) > 1:
        legend += "; ~ marks a change that may be noise"
    closing = [legend]
    closing += _explain_always_firing(cases)
    for case in cases:
        if case.false_alarms_by_label:
            labels = (f"{label} ({count})" for label, count in case.false_alarms_by_label.items())
            closing.append(f"False alarms of {case.name} overlap: {some_of(labels)}")
    closing += comparisons(results)
    battery = battery_sentence(cases)
    if battery:
        closing.append(battery)
    blocks.append(closing)
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _explain_always_firing(cases: Sequence[CaseResult]) -> list[str]:
    """A line for a table in which a detector that hears nothing has a higher F1 than a model."""
    for case in cases:
        model_f1 = case.accuracy.counts.f1
        always_f1 = case.chance.always.counts.f1
        if model_f1 is not None and always_f1 is not None and always_f1 > model_f1:
            return [
                "Always firing makes each recording one long bout, which flatters its F1; "
                "compare by window AUC and average precision"
            ]
    return []


def _plan_table(cases: Sequence[CaseResult]) -> list[str]:
    rows = [["Model", *PLAN_HEADINGS]]
    for case in cases:
        for row in plan_rows(case):
            threshold = f"{row.threshold} (in use)" if row.is_in_use else row.threshold
            rows.append([case.name, threshold, *map(_cell_text, row.cells)])
    return _aligned(rows)


def _detection_table(cases: Sequence[CaseResult]) -> list[str]:
    rows = [["", *(case.name for case in cases), *chance_cells(DETECTION[0], cases)]]
    for row in comparison_table(cases):
        if row.measure in DETECTION:
            cells = [*row.cells.values(), *chance_cells(row.measure, cases).values()]
            rows.append([_title(row), *map(_cell_text, cells)])
    all_counts = [case.accuracy.counts for case in cases]
    rows.append(["Hits, false alarms, misses", *(f"{each.tp}, {each.fp}, {each.fn}" for each in all_counts)])
    return _aligned(rows)


def _site_table(cases: Sequence[CaseResult]) -> list[str]:
    sites = list(cases[0].by_site)
    rows = [["Site", "Model", "Calls", *(measure.title for measure in HEADLINE)]]
    for site in sites[:_MAX_SITES_PRINTED]:
        for case in cases:
            accuracy = case.by_site[site]
            texts = [detection_cell(measure, accuracy).text for measure in HEADLINE]
            rows.append([site, case.name, str(accuracy.counts.calls), *texts])
    lines = _aligned(rows)
    if len(sites) > _MAX_SITES_PRINTED:
        lines.append(f"by_site.csv has all {len(sites):,} sites")
    return lines


def _cost_table(backend: str, cases: Sequence[CaseResult]) -> list[str]:
    rows = [[backend, *(case.name for case in cases)]]
    for row in comparison_table(cases):
        if row.measure not in DETECTION:
            rows.append([_title(row), *map(_cell_text, row.cells.values())])
    return _aligned(rows)


def birdnet_table(results: RunResults) -> list[list[str]]:
    """The cost of each bundle beside that of BirdNET on all the audio. The first row has the headings."""
    if results.birdnet_footprint is None:
        return []
    rows = [["Beside BirdNET", *(case.name for case in results.cases), "BirdNET"]]
    for row in comparison_table(results.cases):
        measure = row.measure
        if row.section in _SECTIONS_BESIDE_BIRDNET and (
            figure := results.birdnet_footprint.figure(measure.key)
        ):
            own = number(figure.median * measure.scale, measure.decimals)
            rows.append([_title(row), *(cell.text for cell in row.cells.values()), own])
    return rows


def label_table(results_by_label: Mapping[str, RunResults]) -> list[list[str]]:
    """A row for each label and bundle. The first row has the headings."""
    measures = [
        _title(row)
        for row in comparison_table(next(iter(results_by_label.values())).cases)
        if row.measure in HEADLINE
    ]
    rows = [["Label", "Model", "Threshold", "Calls", "Found", *measures, "F1 of single calls (%)"]]
    for label, results in results_by_label.items():
        for case in results.cases:
            counts = case.accuracy.counts
            headlines = [detection_cell(measure, case.accuracy).text for measure in HEADLINE]
            single = case.single_calls
            single_f1 = number(100 * (single.f1 or 0) if single and single.boxes else None, decimals=1)
            rule = f"{case.manifest.rules.threshold:g}"
            rows.append(
                [
                    label,
                    case.name,
                    rule,
                    f"{counts.calls:,}",
                    f"{counts.calls_found:,}",
                    *headlines,
                    single_f1,
                ]
            )
    return rows


def summary_of_labels(results_by_label: Mapping[str, RunResults]) -> str:
    """What the terminal shows of a run with several labels. Each label's folder has the rest."""
    first = next(iter(results_by_label.values()))
    blocks = [_aligned(label_table(results_by_label)), describe_labels_test(first)]
    blocks += [_cost_table(backend, cases) for backend, cases in first.cases_by_backend.items()]
    blocks.append(_aligned(birdnet_table(first)))
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def describe_labels_test(results: RunResults) -> list[str]:
    files = counted(results.cases[0].accuracy.files, "file")
    length = describe_length(results.evaluation.audio_s)
    lines = [
        f"{results.dataset_name}: {files}, {length}; ran on {results.machine}",
        "A single call matches a box if they share half of the time that either covers",
    ]
    if results.share_passed is not None:
        lines.append(f"{results.share_passed:.1%} of the audio was passed to the teacher")
    return lines


def _paper_table(cases: Sequence[CaseResult]) -> list[str]:
    paper_rows = beside_the_paper(cases, comparison_table(cases))
    if not paper_rows:
        return []
    others = [case.name for case in cases[1:]]
    rows = [[f"Change from {cases[0].name}", *others, *(f"paper: {species}" for species in PAPER_CHANGES)]]
    for row in paper_rows:
        ours = [_marked_change(row.ours.cells[name]) for name in others]
        rows.append([row.ours.measure.title, *ours, *row.changes])
    return _aligned(rows)


def _title(row: ComparisonRow) -> str:
    remarks = [remark for remark in (row.measure.unit, row.basis) if remark]
    if not remarks:
        return row.measure.title
    return f"{row.measure.title} ({', '.join(remarks)})"


def _cell_text(cell: ComparisonCell) -> str:
    text = cell.text
    if cell.spread:
        text += f" [{cell.spread_text}]"
    if cell.change_text:
        text += f"  {_marked_change(cell)}"
    return text


def _marked_change(cell: ComparisonCell) -> str:
    if cell.tone == "noise":
        return f"~{cell.change_text}"
    return cell.change_text


def _aligned(rows: list[list[str]]) -> list[str]:
    """Pad the cells into columns. A row may be shorter than the first."""
    widths = [0] * len(rows[0]) if rows else []
    for row in rows:
        for column, text in enumerate(row):
            widths[column] = max(widths[column], len(text))
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def battery_sentence(cases: Sequence[CaseResult]) -> str | None:
    """About the cheapest and the dearest of one back end's cases. None if there is nothing to compare."""
    if len(cases) < 2 or cases[0].footprint is None:
        return None
    days = _figures(cases, "battery_days")
    if days:
        return _from_days(days)
    cpu_shares = _figures(cases, "listening_cpu_share")
    if cpu_shares:
        return _from_cpu_shares(cpu_shares)
    return "Whether the choice of model changes battery life is unknown, since no run listened at true pace"


def _figures(cases: Sequence[CaseResult], key: str) -> list[tuple[str, RepeatedFigure]]:
    """Each case's name and figure, the lowest first. Empty unless all have it."""
    figures = []
    for case in cases:
        figure = case.footprint.figure(key) if case.footprint else None
        if figure is None:
            return []
        figures.append((case.name, figure))
    return sorted(figures, key=lambda named: named[1].median)


def _from_days(days: list[tuple[str, RepeatedFigure]]) -> str:
    worst_name, worst = days[0]
    best_name, best = days[-1]
    gain = best.median / worst.median - 1
    evidence = (
        f"{number(best.median)} days with {best_name} against {number(worst.median)} with {worst_name} "
        f"({best.basis})"
    )
    if gain < _NEGLIGIBLE_CHANGE:
        finding = f"The choice of model changes battery life by less than {_percent(_NEGLIGIBLE_CHANGE)}"
    elif best.clearly_differs_from(worst):
        finding = f"The choice of model changes battery life by {_percent(gain)}"
    else:
        finding = "These runs are too few or too noisy to tell whether the model changes battery life"
    return f"{finding}: {evidence}"


def _from_cpu_shares(shares: list[tuple[str, RepeatedFigure]]) -> str:
    best_name, best = shares[0]
    worst_name, worst = shares[-1]
    greatest_gain = _ADDED_POWER_OF_A_BUSY_CORE * (worst.median - best.median)
    if greatest_gain < _NEGLIGIBLE_CHANGE:
        amount = f"changes battery life by less than {_percent(_NEGLIGIBLE_CHANGE)}"
    else:
        amount = f"may change battery life by up to {_percent(greatest_gain)}"
    return (
        f"On this machine the choice of model {amount} (estimated, for a busy core that triples the power): "
        f"listening takes {number(100 * best.median)} % of one core with {best_name} "
        f"and {number(100 * worst.median)} % with {worst_name}"
    )


def _percent(share: float) -> str:
    return f"{100 * share:.0f} %"
