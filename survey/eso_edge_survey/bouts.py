"""Many bouts of one label, kept by column, and the rule by which one call counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge_survey.intervals import Integers

# A negative window lies between two bouts of one model, so their starts are 2 s apart or more.
_SAME_START_MS = 1500


class VerdictCode(IntEnum):
    """A bout's verdict. Of two bouts that are the same call, the higher code stands."""

    NONE = 0
    UNSURE = 1
    NO = 2
    YES = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Bouts:
    """Arrays with one entry for each bout."""

    ids: NDArray[np.bytes_]
    starts_ms: Integers
    ends_ms: Integers
    scores: NDArray[np.float64]
    models: NDArray[np.int32]
    """Places in the survey's list of models."""
    verdicts: NDArray[np.int8]

    @classmethod
    def joined(cls, parts: Sequence["Bouts"]) -> "Bouts":
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return NO_BOUTS
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def __len__(self) -> int:
        return len(self.ids)

    def selected(self, which: NDArray[Any]) -> "Bouts":
        """Those that a mask or an array of places picks."""
        return Bouts(**{field.name: getattr(self, field.name)[which] for field in fields(self)})


NO_BOUTS = Bouts(
    ids=np.empty(0, "S1"),
    starts_ms=np.empty(0, np.int64),
    ends_ms=np.empty(0, np.int64),
    scores=np.empty(0, np.float64),
    models=np.empty(0, np.int32),
    verdicts=np.empty(0, np.int8),
)


def each_call_once(bouts: Bouts) -> Bouts:
    """One microphone's bouts in the order of time, without those that repeat a call.

    A call is repeated where the same audio was scored twice: in overlapping files, or by two models.
    The bout with the firmest verdict stays, or else the one with the highest score.
    """
    if len(bouts) < 2:
        return bouts
    bouts = bouts.selected(np.lexsort((bouts.starts_ms, bouts.models)))
    is_new_start = (np.diff(bouts.starts_ms) >= _SAME_START_MS) | (np.diff(bouts.models) != 0)
    bouts = bouts.selected(_best_of_each_run(bouts, is_new_start))
    bouts = bouts.selected(np.argsort(bouts.starts_ms, kind="stable"))

    # Of each chain of overlapping bouts, those of its best bout's model stay.
    is_new_chain = bouts.starts_ms[1:] >= np.maximum.accumulate(bouts.ends_ms)[:-1]
    best_models = bouts.models[_best_of_each_run(bouts, is_new_chain)]
    return bouts.selected(bouts.models == best_models[_run_numbers(is_new_chain)])


def _run_numbers(is_new_run: NDArray[np.bool_]) -> Integers:
    """`is_new_run` has an entry for each bout but the first."""
    return np.append(0, np.cumsum(is_new_run))


def _best_of_each_run(bouts: Bouts, is_new_run: NDArray[np.bool_]) -> Integers:
    worst_first = np.lexsort((bouts.scores, bouts.verdicts, _run_numbers(is_new_run)))
    is_last_of_run = np.append(is_new_run, True)
    return np.asarray(worst_first[is_last_of_run], np.int64)
