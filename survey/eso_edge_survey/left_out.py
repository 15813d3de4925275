"""Count the audio and bouts that are in no table, and say why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from eso_edge.console import counted, some_of
from eso_edge.spans import SECOND_MS, SpanSet
from eso_edge_survey.reading import Source
from eso_edge_survey.wording import duration


class Reason(str, Enum):
    """Why something was left out."""

    NO_SITE = "no site"
    NO_TIME = "no time"
    OUTSIDE_DEPLOYMENT = "outside the deployment"
    OUT_OF_ORDER = "out of order"
    TWO_DEPLOYMENTS = "in two deployments"
    OUTSIDE_DAYS = "outside the chosen days"


_EXPLANATIONS = {
    Reason.NO_SITE: "that match no row of the sites table",
    Reason.NO_TIME: (
        "with no start time (name such files like 20250501_060000.wav, and replay them again), "
        "or from a clock that was never set"
    ),
    Reason.OUTSIDE_DEPLOYMENT: "outside the dates of their deployment",
    Reason.OUT_OF_ORDER: "from periods in which the recorder was out of order",
    Reason.TWO_DEPLOYMENTS: "that two deployments claim (give `start` and `end` a time of day)",
    Reason.OUTSIDE_DAYS: "outside the chosen days",
}
_MAX_NAMES = 20

# The reason, the source's name and the label.
_Key = tuple[Reason, str, str]


class LeftOut:
    """Adds up what is left out, by reason, source and label."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._source_names = [source.name for source in sources]
        self._listened_ms: Counter[_Key] = Counter()
        self._bouts: Counter[_Key] = Counter()

    def add(self, reason: Reason, bouts: pd.DataFrame, effort: pd.DataFrame, is_one_microphone: bool) -> None:
        # A recorder without a site is named even if its microphone was dead throughout.
        if reason is not Reason.NO_SITE:
            effort = effort[effort["is_listening"]]
        starts_ms = effort["start_ms"].to_numpy()
        ends_ms = np.where(effort["is_listening"], effort["end_ms"], starts_ms)
        for key, rows in self._rows_by_key(reason, effort):
            if is_one_microphone:
                self._listened_ms[key] += SpanSet.covering(starts_ms[rows], ends_ms[rows]).length
            else:
                self._listened_ms[key] += int((ends_ms[rows] - starts_ms[rows]).sum())
        for key, rows in self._rows_by_key(reason, bouts):
            self._bouts[key] += len(rows)

    def _rows_by_key(self, reason: Reason, frame: pd.DataFrame) -> Iterator[tuple[_Key, Any]]:
        groups: dict[Any, Any] = frame.groupby(["source", "label"], observed=True).indices
        for (source, label), rows in groups.items():
            yield (reason, self._source_names[source], label), rows

    def _keys(self) -> list[_Key]:
        return sorted({*self._listened_ms, *self._bouts})

    def frame(self) -> pd.DataFrame:
        keys = self._keys()
        texts = [(reason.value, source, label) for reason, source, label in keys]
        return pd.DataFrame(texts, columns=["reason", "source", "label"], dtype=object).assign(
            listened_s=np.array([self._listened_ms[key] for key in keys], np.int64) / SECOND_MS,
            bouts=np.array([self._bouts[key] for key in keys], np.int64),
        )

    def notices(self) -> Iterator[str]:
        for reason, explanation in _EXPLANATIONS.items():
            keys = [key for key in self._keys() if key[0] is reason]
            if not keys:
                continue
            # Every label heard the same audio, so a source counts once.
            ms_by_source: Counter[str] = Counter()
            for key in keys:
                _, name, _ = key
                ms_by_source[name] = max(ms_by_source[name], self._listened_ms[key])
            audio = duration(ms_by_source.total() / SECOND_MS)
            bouts = counted(sum(self._bouts[key] for key in keys), "bout")
            yield f"left out {audio} of audio and {bouts} {explanation}: {some_of(ms_by_source, _MAX_NAMES)}"
