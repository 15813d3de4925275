"""What the review page shows of one bout: which part of it, in which band, how slowly, and its verdict."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from flask import render_template

from eso_edge.audio.reader import AudioFile
from eso_edge.core.settings import MAX_RATE_HZ
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.status.wording import local_time_text
from eso_edge.review.outside import OUTSIDE
from eso_edge.review.session import ReviewSession, version_of
from eso_edge.store.bout_audio import read_bout_audio
from eso_edge.store.records import StudyBout
from eso_edge.store.verdicts import VerdictRow
from eso_edge.web.excerpts import CONTEXT_S, MAX_CONTEXT_S, MIN_BAND_HZ, Excerpt, asked_number
from eso_edge.web.pictures import Band, band_to_show_hz
from eso_edge.web.spectrogram import most_prominent_s

_LONGEST_ON_THE_DESK_S = 30
_LONGEST_IN_A_TILE_S = 10
_LONGEST_PLAYED_FROM_ITS_START_S = 10
_LONGEST_SEARCH_S = 600
_ALIKE_WITHIN = 1e-4
_LEAD_IN_S = 0.5
_LEAD_IN_TO_BEST_MOMENT_S = 2
_HIGHEST_AUDIBLE_HZ = 14_000
_SLOWING_FOR_ULTRASOUND = 10
_USUAL_RATE_HZ = 48_000
_REMEMBERED_BOUTS = 256
_TIME_PATTERN = "%a %d %b %Y, %H:%M:%S"


@dataclass(frozen=True, kw_only=True)
class View:
    """How the reviewer wants to see and hear. What is 0 follows from the model and the recording."""

    context_s: float
    low_hz: float
    high_hz: float
    contrast: float
    slowed: float

    @classmethod
    def of_request(cls) -> "View":
        highest_khz = MAX_RATE_HZ / 2000
        return cls(
            context_s=asked_number("context", CONTEXT_S, 0.5, MAX_CONTEXT_S),
            low_hz=1000 * asked_number("low_khz", 0, 0, highest_khz),
            high_hz=1000 * asked_number("high_khz", 0, 0, highest_khz),
            contrast=asked_number("contrast", 1, 0.5, 4),
            slowed=asked_number("slowed", 0, 1, 20),
        )


def card_html(
    session: ReviewSession, bout: StudyBout, view: View, is_tile: bool, middle_s: float | None = None
) -> str:
    """Of a long bout it shows the part around `middle_s`, or else around its best moment."""
    model = session.model_of(bout)
    low_hz, high_hz = band_to_show_hz(model.band_hz, _rate_hz(bout))
    heard_hz = model.band_hz or (low_hz, high_hz)
    high_hz = max(MIN_BAND_HZ, round(view.high_hz or high_hz))
    low_hz = min(round(view.low_hz), high_hz - MIN_BAND_HZ)
    middle_hz = (max(low_hz, heard_hz[0]) + min(high_hz, heard_hz[1])) / 2

    part_s = min(bout.duration_s, _LONGEST_IN_A_TILE_S if is_tile else _LONGEST_ON_THE_DESK_S)
    part_start_s = 0.0
    play_from_s = -_LEAD_IN_S
    if bout.duration_s > _LONGEST_PLAYED_FROM_ITS_START_S:
        moment_s = _best_moment_s(bout, heard_hz) if middle_s is None else middle_s
        part_start_s = max(0.0, min(moment_s - part_s / 2, bout.duration_s - part_s))
        play_from_s = moment_s - _LEAD_IN_TO_BEST_MOMENT_S if middle_s is None else part_start_s
    excerpt = Excerpt(
        bout_id=bout.id,
        bout_s=bout.duration_s,
        from_s=part_start_s - view.context_s,
        duration_s=round(part_s + 2 * view.context_s, 3),
        shown_hz=(low_hz, high_hz),
        heard_hz=model.band_hz,
        contrast=view.contrast,
        slowed=view.slowed or (_SLOWING_FOR_ULTRASOUND if middle_hz > _HIGHEST_AUDIBLE_HZ else 1),
        is_small=is_tile,
    )
    calls = [
        (call.start_s - bout.start_s - excerpt.from_s, call.end_s - call.start_s) for call in bout.calls or ()
    ]
    return render_template(
        "review_bout.html",
        bout=bout,
        is_tile=is_tile,
        is_outside=bout.state == OUTSIDE,
        when=_when(session, bout),
        excerpt=excerpt,
        picture=replace(excerpt.picture(model.features), calls=calls),
        part_start_s=part_start_s,
        part_s=part_s,
        play_from_s=max(0.0, play_from_s - excerpt.from_s),
    )


def verdict_facts(row: VerdictRow | None) -> dict[str, Any]:
    """For the page's scripts. They send the `version` back with a change, to say what the reviewer saw."""
    return {
        "verdict": row.verdict.value if row else None,
        "reviewer": row.reviewer if row else "",
        "other_species": row.other_species if row else "",
        "note": row.note if row else "",
        "version": version_of(row),
    }


def _when(session: ReviewSession, bout: StudyBout) -> str:
    moment = session.local_time(bout)
    return local_time_text(moment.timestamp(), moment.tzinfo, _TIME_PATTERN) if moment else "time unknown"


def _rate_hz(bout: StudyBout) -> int:
    """Any will do if its file cannot be read. The picture and the sound will say why."""
    with suppress(EsoEdgeError), AudioFile(bout.path_text or "") as audio:
        return audio.rate_hz
    return _USUAL_RATE_HZ


@lru_cache(_REMEMBERED_BOUTS)
def _best_moment_s(bout: StudyBout, heard_hz: Band) -> float:
    """In seconds from the bout's start: its highest window, or else its most prominent sound.

    Release 0.2.0 did not keep that window, and it tells nothing where all score alike.
    """
    if bout.peak_s is not None and bout.score - bout.mean_probability > _ALIKE_WITHIN:
        return bout.peak_s
    with suppress(EsoEdgeError):
        audio = read_bout_audio(bout, context_s=0, max_s=_LONGEST_SEARCH_S)
        if len(audio.samples):
            return most_prominent_s(audio, heard_hz)
    return 0.0
