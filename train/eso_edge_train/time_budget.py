"""The cap on a training's time, and the threads that share it.

Work is counted in steps, and is cut short only if time runs out.
"""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


class TimeBudget:
    """The wall time that a whole training may take. Its stages draw their deadlines from it."""

    def __init__(self, allowed_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._allowed_s = allowed_s
        self._clock = clock
        self._started_s = clock()
        self.cancelled = False
        """Set to make every stage stop at its next step, as after Ctrl-C."""
        self.ran_short = False
        """Whether work was left out for lack of time, so that the same seed may give another model."""

    @property
    def elapsed_s(self) -> float:
        return self._clock() - self._started_s

    def deadline(self, share_of_rest: float = 1.0) -> "Deadline":
        """The deadline of a stage that starts now, and may use this share of the time that is left."""
        now_s = self.elapsed_s
        return Deadline(self, start_s=now_s, allowed_s=share_of_rest * max(self._allowed_s - now_s, 0))


@dataclass(frozen=True)
class Deadline:
    """The time that one stage of a training may take."""

    budget: TimeBudget
    start_s: float
    allowed_s: float

    def part(self, index: int, *, of: int) -> "Deadline":
        """The deadline of one of several jobs that run one after the other, counted from 0."""
        part_s = self.allowed_s / of
        return Deadline(self.budget, start_s=self.start_s + index * part_s, allowed_s=part_s)

    def has_passed(self) -> bool:
        return self.is_behind(share_done=1.0)

    def is_behind(self, share_done: float) -> bool:
        """Whether a stage that has got this far must skip work to end in time.

        Nothing is skipped in the first half of the time, so that a slow start changes no result.
        """
        if self.budget.cancelled:
            return True
        latest_s = self.start_s + self.allowed_s * (1 + share_done) / 2
        if self.budget.elapsed_s < latest_s:
            return False
        self.budget.ran_short = True
        return True


class Workers:
    """Runs independent jobs side by side, on threads. Torch releases Python's lock while it computes.

    Each job has its own random numbers, so the results do not depend on the number of threads.
    """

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
