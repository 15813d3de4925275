"""Give a recording's bouts their IDs, so that verdicts outlive a replay with other rules or another model.

A verdict is about a stretch of audio, so an ID passes to the new bout that is about the same stretch.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from eso_edge.core.bouts import Bout

MIN_SHARED_FRACTION = 0.5
"""Two bouts are the same if they share this much of the time that either covers."""
_ID_BYTES = 8
# Joined files put windows at fractions of a second, and a run on fewer files shifts them.
_EDGE_TOLERANCE_S = 1.0


@dataclass(frozen=True, slots=True)
class KnownStretch:
    """The audio for which an earlier replay made an ID."""

    id: str
    start_s: float
    end_s: float


def short_hash(*parts: object) -> str:
    """Sixteen hexadecimal digits, like the IDs that the recorder makes."""
    text = "\0".join(map(str, parts))
    return hashlib.blake2b(text.encode("utf-8", "surrogateescape"), digest_size=_ID_BYTES).hexdigest()


def new_bout_id(recording_id: str, label: str, bout: Bout) -> str:
    """The same in every data folder. It starts with a letter, so no spreadsheet takes it for a number."""
    return "b" + short_hash(recording_id, label, f"{bout.start_s:.3f}", f"{bout.end_s:.3f}")[1:]


def inherited_ids(
    bouts: Sequence[Bout], known: Sequence[KnownStretch], verdicts: Mapping[str, str]
) -> dict[int, str]:
    """The earlier ID of each bout that has one, by its index. No ID is given twice."""
    matches = []
    for index, stretch in _overlapping_pairs(bouts, known):
        bout = bouts[index]
        shared_s = min(bout.end_s, stretch.end_s) - max(bout.start_s, stretch.start_s)
        covered_s = max(bout.end_s, stretch.end_s) - min(bout.start_s, stretch.start_s)
        shared_fraction = shared_s / covered_s
        verdict = verdicts.get(stretch.id)
        if shared_fraction >= MIN_SHARED_FRACTION or _verdict_still_holds(verdict, stretch, bout):
            matches.append((verdict is None, -shared_fraction, index, stretch.id))

    ids: dict[int, str] = {}
    given = set()
    # Reviewed bouts pass their IDs on first, and then the closest matches.
    for _is_unreviewed, _closeness, index, bout_id in sorted(matches):
        if index not in ids and bout_id not in given:
            ids[index] = bout_id
            given.add(bout_id)
    return ids


def _verdict_still_holds(verdict: str | None, stretch: KnownStretch, bout: Bout) -> bool:
    """A bout that holds a confirmed one has a call, and one that lies inside a rejected one has none."""
    earlier_start_s = stretch.start_s - bout.start_s
    later_end_s = bout.end_s - stretch.end_s
    if verdict == "yes":
        return min(earlier_start_s, later_end_s) > -_EDGE_TOLERANCE_S
    if verdict == "no":
        return max(earlier_start_s, later_end_s) < _EDGE_TOLERANCE_S
    return False


def _overlapping_pairs(
    bouts: Sequence[Bout], known: Sequence[KnownStretch]
) -> Iterator[tuple[int, KnownStretch]]:
    """One model's bouts are in order by their starts and by their ends alike."""
    ends_s = [bout.end_s for bout in bouts]
    for stretch in known:
        index = bisect_left(ends_s, stretch.start_s)
        while index < len(bouts) and bouts[index].start_s < stretch.end_s:
            yield index, stretch
            index += 1
