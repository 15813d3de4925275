"""A verdict is about a label and a stretch of a recording. The second rule of docs/records.md.

It is given under the ID of a bout, whose row keeps the stretch when a later replay replaces it. When the
verdicts are read, they pass from those stretches to the bouts that count now:

- A bout that holds a confirmed stretch is confirmed. If none holds it, the stretch still counts as a bout.
- Otherwise a bout that is mostly rejected stretches is rejected.
"""

import json
import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from eso_edge.names import folded
from eso_edge.spans import SECOND_MS, SpanSet
from eso_edge.store.records import REPLACED
from eso_edge.store.verdicts import Chosen, Verdict, Verdicts, latest_of

_HAS_A_VERDICT = "id IN (SELECT value FROM json_each(:ids))"
# Joined files are one recording here, since other rules can move a bout's start into the next file.
_BOUTS_OF_JUDGED_SERIES = f"""
    WITH RECURSIVE
        earlier (number, previous) AS (
            SELECT number, previous FROM recordings WHERE number IN (
                SELECT recording FROM recording_bouts WHERE state = '{REPLACED}' AND {_HAS_A_VERDICT})
            UNION SELECT recordings.number, recordings.previous
            FROM earlier JOIN recordings ON recordings.number = earlier.previous),
        series (first, number, offset_s, end_s) AS (
            SELECT number, number, 0, 1.0 * frames / rate_hz
            FROM earlier JOIN recordings USING (number) WHERE earlier.previous IS NULL
            UNION ALL SELECT first, recordings.number, end_s, end_s + 1.0 * frames / rate_hz
            FROM series JOIN recordings ON previous = series.number)
    SELECT first, label, offset_s + start_s, duration_s, id, state = '{REPLACED}'
    FROM series CROSS JOIN recording_bouts ON recording = number
    WHERE state != '{REPLACED}' OR {_HAS_A_VERDICT} ORDER BY first"""


class Stretch(NamedTuple):
    """A bout's time in its series of files."""

    start_ms: int
    end_ms: int
    id: str

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms


def resolve_verdicts(connection: sqlite3.Connection, given: Verdicts) -> Verdicts:
    """The verdicts of all bouts in a database, from those that were `given` under their IDs."""
    verdicts = replace(given, by_id=dict(given.given), confirmed_by={}, kept_ids=[])
    rows = connection.execute(_BOUTS_OF_JUDGED_SERIES, {"ids": json.dumps(list(given.latest))})
    for _series, bouts in groupby(rows, key=lambda cells: cells[0]):
        current: dict[str, list[Stretch]] = defaultdict(list)
        earlier: dict[str, list[Stretch]] = defaultdict(list)
        for _series, label, start_s, duration_s, bout_id, is_replaced in bouts:
            stretch = Stretch(round(start_s * SECOND_MS), round((start_s + duration_s) * SECOND_MS), bout_id)
            (earlier if is_replaced else current)[folded(label)].append(stretch)
        for label, judged in earlier.items():
            pass_on_verdicts(verdicts, judged, current[label])
    return verdicts


def pass_on_verdicts(verdicts: Verdicts, judged: Sequence[Stretch], bouts: Sequence[Stretch]) -> None:
    """Give one recording's `bouts` of one label what follows from the `judged` ones that they replaced."""
    earlier = _settle_equal_stretches(verdicts, judged, bouts)
    rejected_earlier = [each for each in earlier if verdicts.of(each.id) is Verdict.NO]
    rejected_now = [bout for bout in bouts if verdicts.of(bout.id) is Verdict.NO]
    confirmed_earlier = [each for each in earlier if verdicts.of(each.id) is Verdict.YES]
    rejections = _Index(rejected_earlier + rejected_now)
    current = _Index(bouts)
    confirmations = _Index(confirmed_earlier)
    kept = set()
    # The shortest first, since they say most exactly where a call is.
    for stretch in sorted(confirmed_earlier, key=lambda each: (each.length_ms, each)):
        call = _time_of([stretch]).without(_time_of(rejections.touching(stretch)))
        call = _time_of([stretch]) if call.is_empty else call
        near = current.touching(stretch)
        holder = max(near, key=lambda bout: (_shared_ms(call, bout), -bout.length_ms), default=None)
        counted = [bout for bout in near if verdicts.of(bout.id) is Verdict.YES]
        counted += [other for other in confirmations.touching(stretch) if other in kept]
        if holder and 2 * _shared_ms(call, holder) >= call.length:
            verdicts.confirmed_by.setdefault(holder.id, []).append(stretch.id)
            if verdicts.of(holder.id) is not Verdict.YES:
                _pass_on(verdicts, stretch, holder)
        elif not any(2 * _shared_ms(call, other) >= min(other.length_ms, call.length) for other in counted):
            kept.add(stretch)
            verdicts.kept_ids.append(stretch.id)
    rejections = _Index(rejected_earlier)
    for bout in {bout for stretch in rejected_earlier for bout in current.touching(stretch)}:
        touching = rejections.touching(bout)
        is_open = verdicts.of(bout.id) is None and bout.id not in verdicts.latest
        if is_open and 2 * _shared_ms(_time_of(touching), bout) > bout.length_ms:
            _pass_on(verdicts, touching[0], bout)


def _settle_equal_stretches(
    verdicts: Verdicts, judged: Sequence[Stretch], bouts: Sequence[Stretch]
) -> list[Stretch]:
    """One stretch may have an ID in each data folder. The latest verdict counts. Give the other stretches."""
    by_time = defaultdict(list)
    for stretch in sorted(judged):
        by_time[stretch[:2]].append(stretch)
    bouts_by_time = {bout[:2]: bout for bout in bouts}
    others = []
    for time, same in by_time.items():
        if time in bouts_by_time:
            same.append(bouts_by_time[time])
        else:
            others.append(same[-1])
        rows = [verdicts.latest[each.id] for each in same if each.id in verdicts.latest]
        # Of verdicts without times, a confirmation is not lost to a guess at their order.
        latest = reduce(latest_of, sorted(rows, key=lambda row: row.verdict is Verdict.YES))
        if latest.verdict is Verdict.WITHDRAWN:
            for each in same:
                verdicts.by_id.pop(each.id, None)
        else:
            verdicts.by_id[same[-1].id] = replace(latest, id=same[-1].id)
    return others


def _pass_on(verdicts: Verdicts, stretch: Stretch, bout: Stretch) -> None:
    """The bout was not drawn for the sample, so its verdict stands only for itself."""
    verdicts.by_id[bout.id] = replace(verdicts.by_id[stretch.id], id=bout.id, chosen=Chosen.ALL)


class _Index:
    """Finds the stretches that share some time with another."""

    def __init__(self, stretches: Iterable[Stretch]) -> None:
        self._stretches = sorted(stretches)
        self._latest_ends_ms = list(accumulate((each.end_ms for each in self._stretches), max))

    def touching(self, stretch: Stretch) -> list[Stretch]:
        first = bisect_right(self._latest_ends_ms, stretch.start_ms)
        stop = bisect_left(self._stretches, stretch.end_ms, key=lambda each: each.start_ms)
        return [each for each in self._stretches[first:stop] if each.end_ms > stretch.start_ms]


def _time_of(stretches: Sequence[Stretch]) -> SpanSet:
    return SpanSet.covering([each.start_ms for each in stretches], [each.end_ms for each in stretches])


def _shared_ms(time: SpanSet, stretch: Stretch) -> int:
    before_start_ms, before_end_ms = time.length_before(np.array(stretch[:2]))
    return int(before_end_ms - before_start_ms)
