"""What a user plans a survey by: the conclusion, and the short table of thresholds under it."""

from dataclasses import dataclass

from eso_edge.console import counted
from eso_edge_bench.outputs.comparison_table import ComparisonCell, number
from eso_edge_bench.results import CaseResult, RunResults
from eso_edge_bench.scoring.cautions import about_long_bouts
from eso_edge_datasets.planning import NIGHT_HOURS, Expected

PLAN_HEADINGS = ("Threshold", "Calls found (%)", "False alarms a night", "Windows in bouts (%)")

_UNKNOWN = "unknown"
# With less audio than this, no false alarm at all still allows for over 40 a night.
_ENOUGH_LISTENING_S = 3600


@dataclass(frozen=True, kw_only=True)
class PlanRow:
    """One threshold, with a cell for each heading after the first."""

    threshold: str
    is_in_use: bool
    cells: list[ComparisonCell]


def plan_rows(case: CaseResult) -> list[PlanRow]:
    rows = []
    for threshold, outlook in case.plan.items():
        in_bouts = outlook.counts.share_in_bouts
        cells = [
            _cell(outlook.share_found, scale=100),
            _cell(outlook.false_alarms_a_night),
            ComparisonCell(value=in_bouts, text=_UNKNOWN if in_bouts is None else _rounded(100 * in_bouts)),
        ]
        is_in_use = threshold == case.model.rules.bouts.threshold
        rows.append(PlanRow(threshold=f"{threshold:g}", is_in_use=is_in_use, cells=cells))
    return rows


def conclusion(results: RunResults) -> list[str]:
    """Whole sentences, a paragraph for each model and then one on the test. A baseline comes last."""
    deployed = [case.name for case in results.cases_to_deploy]
    paragraphs = [
        _about_model(case) for case in sorted(results.cases, key=lambda case: case.name not in deployed)
    ]
    listened_s = results.cases[0].accuracy.listened_s
    about_test = f"A night is {NIGHT_HOURS} hours, and the ranges are 95 % intervals."
    if listened_s:
        about_test += f" The false alarms were counted in {describe_length(listened_s)} of audio."
    if listened_s < _ENOUGH_LISTENING_S:
        about_test += " To know them better, add a folder with some hours of audio without calls."
    return [*paragraphs, about_test]


def describe_length(duration_s: float) -> str:
    minutes = duration_s / 60
    return f"{minutes:.1f} min" if minutes < 120 else f"{minutes / 60:,.1f} h"


def _about_model(case: CaseResult) -> str:
    threshold = case.model.rules.bouts.threshold
    outlook = case.plan[threshold]
    counts = outlook.counts
    findings = []
    if outlook.share_found:
        found = _cell(outlook.share_found, scale=100)
        calls = counted(counts.calls, "call")
        findings.append(f"finds {counts.calls_found:,} of {calls} ({found.spread_text} %)")
    if outlook.false_alarms_a_night:
        nightly = _cell(outlook.false_alarms_a_night)
        findings.append(f"gives {nightly.text} false alarms a night ({nightly.spread_text})")
    text = f"At a threshold of {threshold:g}, {case.name} {' and '.join(findings) or 'could not be judged'}."
    if not outlook.share_found:
        text += " The test has no calls, so how many it finds is unknown."
    if flattery := about_long_bouts(case.model):
        text += f" But it {flattery}."
    return text


def _cell(expected: Expected | None, scale: float = 1) -> ComparisonCell:
    if expected is None:
        return ComparisonCell(value=None, text=_UNKNOWN)
    value, low, high = (scale * figure for figure in (expected.value, expected.low, expected.high))
    spread_text = f"{_rounded(low)} to {_rounded(high)}"
    return ComparisonCell(value=value, text=_rounded(value), spread=(low, high), spread_text=spread_text)


def _rounded(figure: float) -> str:
    """To a whole number, but never so that a little passes for none."""
    return f"{figure:.1g}" if 0 < figure < 0.95 else number(figure, decimals=0)
