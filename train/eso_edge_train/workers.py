"""Run independent jobs side by side, on threads. Torch releases Python's lock while it computes."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from eso_edge_train.deadline import TimeBudget

Result = TypeVar("Result")


class Workers:
    """Each job has its own random numbers, so the results do not depend on the number of threads."""

    def __init__(self, count: int, budget: TimeBudget) -> None:
        self.count = count
        self._budget = budget

    def map(self, job: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
        with ThreadPoolExecutor(self.count) as pool:
            try:
                return list(pool.map(job, *arguments))
            except BaseException:
                # A thread cannot be interrupted, so after Ctrl-C the jobs are asked to stop.
                self._budget.cancelled = True
                raise
