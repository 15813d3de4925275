"""The paper's table: one row a figure, one column a bundle, and the change from the first.

The changes that the paper itself reports are here too, to show beside the user's own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from eso_edge.bundle.summary import describe_shape
from eso_edge_bench.footprint.measurements import Basis
from eso_edge_bench.outputs.measures import DETECTION, FOOTPRINT_SECTIONS, NETWORK, Measure
from eso_edge_bench.results import CaseResult
from eso_edge_bench.scoring.accuracy import Accuracy
from eso_edge_bench.scoring.changes import Estimate

UNDEFINED = "undefined"
Tone = Literal["good", "bad", "noise", ""]


@dataclass(frozen=True, kw_only=True)
class ComparisonCell:
    """One model's figure in the unit shown, and how it differs from the reference model's."""

    value: float | None
    text: str
    spread: tuple[float, float] | None = None
    """The 95 % interval, or the least and greatest of the runs."""
    spread_text: str = ""
    difference: float | None = None
    change_percent: float | None = None
    change_text: str = ""
    tone: Tone = ""
    """`noise` where the change could be luck."""


@dataclass(frozen=True, kw_only=True)
class ComparisonRow:
    """One figure, for every model."""

    section: str
    measure: Measure
    cells: dict[str, ComparisonCell]
    basis: Basis | None = None


def number(value: float | None, decimals: int | None = None) -> str:
    """Without an exponent. By default with three significant digits, and whole numbers in full."""
    if value is None:
        return UNDEFINED
    if decimals is None:
        decimals = 0
        if value and not isinstance(value, int):
            decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def change_text(measure: Measure, change: float) -> str:
    """`change` is in per cent or is a difference, as the measure says."""
    if measure.change == "percent":
        return f"{change:+.1f} %"
    text = f"{change:+,.{measure.decimals}f}"
    if measure.unit == "%":
        return f"{text} points"
    return text


def comparison_table(cases: Sequence[CaseResult]) -> list[ComparisonRow]:
    """From one back end's cases. What was not measured has no row."""
    rows = [_detection_row(measure, cases) for measure in DETECTION]
    rows += [_network_row(measure, cases) for measure in NETWORK]
    for section, measures in FOOTPRINT_SECTIONS.items():
        for measure in measures:
            row = _footprint_row(section, measure, cases)
            if row:
                rows.append(row)
    return rows


def detection_cell(
    measure: Measure, accuracy: Accuracy, interval: tuple[float, float] | None = None
) -> ComparisonCell:
    holder = accuracy if hasattr(accuracy, measure.key) else accuracy.counts
    return _cell(measure, getattr(holder, measure.key), interval)


def chance_cells(measure: Measure, cases: Sequence[CaseResult]) -> dict[str, ComparisonCell]:
    """A detection figure for a coin and for a detector that always fires, under each model's rules.

    Models whose windows and rules are alike share their two cells.
    """
    names_by_rules: dict[object, list[str]] = {}
    for case in cases:
        rules = (case.manifest.label, case.model.rules.window_s, case.model.rules.bouts.min_windows)
        names_by_rules.setdefault(rules, []).append(case.name)
    case_by_name = {case.name: case for case in cases}
    cells = {}
    for names in names_by_rules.values():
        chance = case_by_name[names[0]].chance
        whose = f" as {names[0]}" if len(names_by_rules) > 1 else ""
        cells[f"a coin{whose}"] = detection_cell(measure, chance.coin)
        cells[f"always firing{whose}"] = detection_cell(measure, chance.always)
    return cells


def _detection_row(measure: Measure, cases: Sequence[CaseResult]) -> ComparisonRow:
    reference = detection_cell(measure, cases[0].accuracy)
    cells = {}
    for index, case in enumerate(cases):
        estimate: Estimate | None = getattr(case.estimates, measure.key, None)
        cell = detection_cell(measure, case.accuracy, estimate.interval if estimate else None)
        if index > 0:
            change = estimate.change if estimate else None
            is_clear = change is not None and change.reading in ("better", "worse")
            cell = _with_change(measure, cell, reference, is_clear=is_clear)
        cells[case.name] = cell
    return ComparisonRow(section="Detection", measure=measure, cells=cells)


def _network_row(measure: Measure, cases: Sequence[CaseResult]) -> ComparisonRow:
    reference = _network_cell(measure, cases[0])
    cells = {cases[0].name: reference}
    for case in cases[1:]:
        cells[case.name] = _with_change(measure, _network_cell(measure, case), reference, is_clear=True)
    return ComparisonRow(section="Network", measure=measure, cells=cells)


def _network_cell(measure: Measure, case: CaseResult) -> ComparisonCell:
    if measure.key == "input_shape":
        shape = case.manifest.features.input_shape
        return ComparisonCell(value=math.prod(shape), text=describe_shape(shape))
    if measure.key == "size_bytes":
        return _cell(measure, case.size_bytes)
    return _cell(measure, getattr(case.manifest, measure.key))


def _footprint_row(section: str, measure: Measure, cases: Sequence[CaseResult]) -> ComparisonRow | None:
    figures = [case.footprint.figure(measure.key) if case.footprint else None for case in cases]
    measured = [figure for figure in figures if figure]
    if not measured:
        return None
    reference = figures[0]
    cells = {}
    for index, (case, figure) in enumerate(zip(cases, figures, strict=True)):
        if figure is None:
            cells[case.name] = _cell(measure, None)
            continue
        spread = (figure.minimum, figure.maximum) if len(figure.runs) > 1 else None
        cell = _cell(measure, figure.median, spread)
        if index > 0 and reference:
            is_clear = figure.clearly_differs_from(reference)
            cell = _with_change(measure, cell, cells[cases[0].name], is_clear=is_clear)
        cells[case.name] = cell
    return ComparisonRow(section=section, measure=measure, cells=cells, basis=measured[0].basis)


def _cell(measure: Measure, value: float | None, spread: tuple[float, float] | None = None) -> ComparisonCell:
    """From a figure in the unit of its key."""
    if value is None:
        return ComparisonCell(value=None, text=UNDEFINED)
    value *= measure.scale
    cell = ComparisonCell(value=value, text=number(value, measure.decimals))
    if spread is None:
        return cell
    low = spread[0] * measure.scale
    high = spread[1] * measure.scale
    spread_text = f"{number(low, measure.decimals)} to {number(high, measure.decimals)}"
    return replace(cell, spread=(low, high), spread_text=spread_text)


def _with_change(
    measure: Measure, cell: ComparisonCell, reference: ComparisonCell, *, is_clear: bool
) -> ComparisonCell:
    if cell.value is None or reference.value is None:
        return cell
    difference = cell.value - reference.value
    percent = None
    if reference.value:
        percent = 100 * (cell.value / reference.value - 1)
    shown = percent if measure.change == "percent" else difference
    return replace(
        cell,
        difference=difference,
        change_percent=percent,
        change_text="" if shown is None else change_text(measure, shown),
        tone=_tone(measure, difference, is_clear=is_clear),
    )


def _tone(measure: Measure, difference: float, *, is_clear: bool) -> Tone:
    if measure.better is None or difference == 0:
        return ""
    if not is_clear:
        return "noise"
    is_gain = (difference > 0) == (measure.better == "more")
    return "good" if is_gain else "bad"


def _percent(baseline: float, eso: float) -> float:
    return round(100 * (eso / baseline - 1), 1)


# By species, then by figure. F1 changes in points, and all else in per cent of the baseline's figure.
PAPER_CHANGES = {
    "Hainan gibbon": {
        "f1": round(91.28 - 90.36, 2),
        "input_shape": _percent(128 * 76, 29 * 151),
        "parameters": _percent(132_234, 47_754),
        "flops": -62.1,
        "size_bytes": _percent(520, 190),
        "inference_s": _percent(211, 160),
        "peak_ram_mb": -24.7,
        "mean_ram_mb": -10.5,
        "energy_wh": _percent(2.70, 2.26),
    },
    "Thyolo Alethe": {
        "f1": round(90.04 - 88.45, 2),
        "input_shape": _percent(128 * 26, 13 * 126),
        "parameters": _percent(32_394, 9_098),
        "flops": -69.1,
        "size_bytes": _percent(132, 40),
        "inference_s": _percent(120, 68),
        "peak_ram_mb": -44.9,
        "mean_ram_mb": -16.7,
        "energy_wh": _percent(1.64, 1.11),
    },
    "Pin-tailed Whydah": {
        "f1": round(79.48 - 74.82, 2),
        "input_shape": _percent(128 * 144, 42 * 188),
        "parameters": _percent(262_794, 93_834),
        "flops": -62.9,
        "size_bytes": _percent(1000, 372),
        "inference_s": _percent(347, 189),
        "peak_ram_mb": -47.3,
        "mean_ram_mb": -24.5,
        "energy_wh": _percent(5.12, 2.24),
    },
}


@dataclass(frozen=True, kw_only=True)
class PaperRow:
    """One figure of the user's comparison, with the paper's change in it for each species."""

    ours: ComparisonRow
    changes: list[str]


def beside_the_paper(cases: Sequence[CaseResult], rows: Sequence[ComparisonRow]) -> list[PaperRow]:
    """Empty unless a bench has compared a baseline with another model, as the paper does."""
    reference = cases[0]
    if len(cases) < 2 or reference.manifest.kind != "baseline" or reference.footprint is None:
        return []
    paper_rows = []
    for row in rows:
        key = row.measure.key
        changes = [figures[key] for figures in PAPER_CHANGES.values() if key in figures]
        if changes:
            texts = [change_text(row.measure, change) for change in changes]
            paper_rows.append(PaperRow(ours=row, changes=texts))
    return paper_rows
