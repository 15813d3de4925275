"""The changes from baseline to ESO that the paper reports, to show beside the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from eso_edge_bench.outputs.comparison_table import ComparisonRow, change_text
from eso_edge_bench.results import CaseResult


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
