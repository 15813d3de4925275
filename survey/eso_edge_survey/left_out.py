"""The count of audio and bouts that are in no table, and why."""

from collections import Counter
from enum import Enum

import numpy as np

from eso_edge.console import counted, some_of
from eso_edge_survey.intervals import SECOND_MS
from eso_edge_survey.table import Table
from eso_edge_survey.wording import duration


class Reason(str, Enum):
    """Why something was left out."""

    NO_SITE = "no site"
    NO_TIME = "no time"
    OUTSIDE_DEPLOYMENT = "outside the deployment"
    TWO_DEPLOYMENTS = "in two deployments"
    OUTSIDE_DAYS = "outside the chosen days"


_EXPLANATIONS = {
    Reason.NO_SITE: "that match no row of the sites table",
    Reason.NO_TIME: (
        "with no start time (name such files like 20250501_060000.wav, and replay them again), "
        "or from a clock that was never set"
    ),
    Reason.OUTSIDE_DEPLOYMENT: "outside the dates of their deployment",
    Reason.TWO_DEPLOYMENTS: "that two deployments claim (give `start` and `end` a time of day)",
    Reason.OUTSIDE_DAYS: "outside the chosen days",
}
_MAX_NAMES = 20


class LeftOut:
    """Adds up what is left out, by reason, source and label."""

    def __init__(self) -> None:
        self._listened_ms: Counter[tuple[Reason, str, str]] = Counter()
        self._bouts: Counter[tuple[Reason, str, str]] = Counter()

    def add(self, reason: Reason, source_name: str, label: str, *, listened_ms: int, bouts: int) -> None:
        # A recorder without a site is named even if its microphone was dead throughout.
        if listened_ms or bouts or reason is Reason.NO_SITE:
            self._listened_ms[reason, source_name, label] += listened_ms
            self._bouts[reason, source_name, label] += bouts

    def table(self) -> Table:
        keys = sorted(self._listened_ms)
        return Table(
            {
                "reason": np.array([reason.value for reason, _, _ in keys], object),
                "source": np.array([name for _, name, _ in keys], object),
                "label": np.array([label for _, _, label in keys], object),
                "listened_s": np.array([self._listened_ms[key] / SECOND_MS for key in keys], np.float64),
                "bouts": np.array([self._bouts[key] for key in keys], np.int64),
            }
        )

    def notices(self) -> list[str]:
        notices = []
        for reason, explanation in _EXPLANATIONS.items():
            keys = sorted(key for key in self._listened_ms if key[0] is reason)
            if not keys:
                continue
            # Every label heard the same audio, so a source counts once.
            ms_by_source: Counter[str] = Counter()
            for key in keys:
                _, name, _ = key
                ms_by_source[name] = max(ms_by_source[name], self._listened_ms[key])
            audio = duration(ms_by_source.total() / SECOND_MS)
            bouts = counted(sum(self._bouts[key] for key in keys), "bout")
            notices.append(
                f"left out {audio} of audio and {bouts} {explanation}: {some_of(ms_by_source, _MAX_NAMES)}"
            )
        return notices
