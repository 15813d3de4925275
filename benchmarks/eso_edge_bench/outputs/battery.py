"""Say in one sentence whether the choice of model changes battery life."""

from collections.abc import Sequence

from eso_edge_bench.footprint.measurements import RepeatedFigure
from eso_edge_bench.outputs.comparison_table import number
from eso_edge_bench.results import CaseResult

# A battery's capacity varies by more than this with its age and the weather.
_NEGLIGIBLE_CHANGE = 0.01
# With no watts to go by, suppose that a busy core adds twice the idle power: a generous figure for a board.
_ADDED_POWER_OF_A_BUSY_CORE = 2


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
