"""The review page's routes. Only `POST /api/verdicts` writes."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any

from flask import Flask, abort, render_template, request

from eso_edge.console import some_of
from eso_edge.names import folded
from eso_edge.review.label_bouts import BoutFilter
from eso_edge.review.outside import OUTSIDE, STRETCH_S, checked_stretches
from eso_edge.review.precision import PrecisionCurve, PrecisionPoint
from eso_edge.review.session import ReviewSession, UnseenVerdictError
from eso_edge.store.records import Selection, StudyBout
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow
from eso_edge.times import parse_day
from eso_edge.web.access import AccessCheck, refuse_other_sites
from eso_edge.web.base_app import create_base_app
from eso_edge.web.excerpts import add_excerpt_routes, asked_number
from eso_edge.web.precision_chart import chart_columns
from eso_edge.web.review_cards import View, card_html, verdict_facts

MAX_CHARACTERS = {"reviewer": 80, "other_species": 100, "note": 300}
TILES_IN_A_GRID = 24
_BOUTS_AHEAD = 4
_KNOWN_CALLS = 4
_JUDGED = "judged"
_WAYS = {chosen.value: chosen for chosen in Chosen if chosen is not Chosen.TYPED}
_KINDS_OF_JUDGED: dict[str, Callable[[VerdictRow], object]] = {
    "": lambda _row: True,
    "yes": lambda row: row.verdict is Verdict.YES,
    "no": lambda row: row.verdict is Verdict.NO,
    "unsure": lambda row: row.verdict is Verdict.UNSURE,
    "other": lambda row: row.other_species,
    "noted": lambda row: row.note,
}


@dataclass(frozen=True, kw_only=True)
class ReviewDefaults:
    """What the page starts with, where its address does not say."""

    reviewer: str
    target: float = 0.9
    label: str | None = None
    day_start_hour: int = 0
    study_words: Sequence[str] = ("DATA",)
    """The arguments that name this study, for the commands that the page suggests."""
    zone_name: str | None = None
    """That of `--timezone`, which `survey` needs too if it is to have the same days."""


@dataclass(frozen=True, kw_only=True)
class _ReviewQuery:
    """What a request's address asks for."""

    label: str
    way: str
    wanted: BoutFilter
    target: float
    is_grid: bool


def create_review_app(session: ReviewSession, defaults: ReviewDefaults, password: str | None = None) -> Flask:
    """The session must have at least one label."""
    app = create_base_app(AccessCheck(password), zone=None)
    app.before_request(lambda: refuse_other_sites(request))
    add_excerpt_routes(app, session.find, session.features_of)
    routes = _ReviewRoutes(session, defaults)
    routes.prepare()
    app.add_url_rule("/", view_func=routes.page)
    app.add_url_rule("/bouts/<bout_id>", view_func=routes.page)
    app.add_url_rule("/results", view_func=routes.results)
    app.add_url_rule("/api/next", view_func=routes.next_bouts)
    app.add_url_rule("/api/judged", view_func=routes.judged)
    app.add_url_rule("/api/known", view_func=routes.known_calls)
    app.add_url_rule("/api/cards", view_func=routes.cards)
    app.add_url_rule("/api/precision", view_func=routes.precision)
    app.add_url_rule("/api/missed", view_func=routes.missed_calls)
    app.add_url_rule("/api/verdicts", view_func=routes.verdicts)
    app.add_url_rule("/api/verdicts", view_func=routes.record, methods=["POST"])
    return app


class _ReviewRoutes:
    """A method for each route."""

    def __init__(self, session: ReviewSession, defaults: ReviewDefaults) -> None:
        self._session = session
        self._defaults = defaults

    def prepare(self) -> None:
        """Sort the first label's bouts now, since with a million the first page would wait a second."""
        label = self._find_label(self._defaults.label)
        self._session.by_label[label].days(self._defaults.day_start_hour)
        self._session.missed_calls(label, self._session.precision(label))

    def page(self, bout_id: str | None = None) -> str:
        query = self._query(self._session.label_of(self._find(bout_id)) if bout_id else None)
        return render_template(
            "review.html",
            query=query,
            view=View.of_request(),
            only_id=bout_id,
            labels={label: len(each.bouts) for label, each in self._session.by_label.items()},
            judged_counts=self._session.judged_counts(),
            sites=self._session.by_label[query.label].sites,
            species=self._session.species(),
            reviewer=self._defaults.reviewer,
            max_characters=MAX_CHARACTERS,
        )

    def results(self) -> str:
        """The progress, the precision and the missed calls, which the script asks for after each verdict."""
        query = self._query()
        verdicts = self._session.study.verdicts()
        curve = self._session.precision(query.label)
        advice = curve.advice(query.target)
        stretches = checked_stretches(verdicts, query.label)
        return render_template(
            "review_results.html",
            query=query,
            progress=self._session.by_label[query.label].progress(query.wanted, curve.marks),
            curve=curve,
            advice=advice,
            columns=chart_columns(curve, advice),
            commands=self._commands(query, curve, advice.point) if advice.point else [],
            missed=self._session.missed_calls(query.label, curve),
            decided_stretches=sum(row.verdict is not Verdict.UNSURE for row in stretches),
            stretch_s=STRETCH_S,
            notices=verdicts.notices,
        )

    def next_bouts(self) -> dict[str, Any]:
        query = self._query()
        upcoming = self._session.upcoming(
            query.label,
            _parse_way(query.way),
            query.wanted,
            TILES_IN_A_GRID if query.is_grid else _BOUTS_AHEAD,
            request.args.get("tab", ""),
            request.args.getlist("shown") if request.args.get("goes_on") else None,
        )
        return {
            "bouts": self._cards(upcoming.bouts, query),
            "passed_over": upcoming.passed_over,
            "without_audio": upcoming.without_audio,
        }

    def judged(self) -> dict[str, Any]:
        """A grid of the judged bouts. `after` is the `next` that came with the grid before."""
        query = self._query()
        is_wanted = _KINDS_OF_JUDGED.get(request.args.get("verdict", ""))
        if is_wanted is None:
            abort(HTTPStatus.BAD_REQUEST, "verdict must be yes, no, unsure, other or noted")
        judged = {
            _place_in_list(row): bout
            for bout, row in self._session.judged(query.label, query.wanted)
            if is_wanted(row)
        }
        after = request.args.get("after")
        places = sorted((place for place in judged if not after or place < after), reverse=True)
        shown = places[:TILES_IN_A_GRID]
        return {
            "bouts": self._cards([judged[place] for place in shown], query),
            "total": len(judged),
            "before": len(judged) - len(places),
            "next": shown[-1] if len(shown) < len(places) else None,
        }

    def known_calls(self) -> dict[str, Any]:
        query = self._query()
        return {"bouts": self._cards(self._session.known_calls(query.label, _KNOWN_CALLS), query)}

    def cards(self) -> dict[str, Any]:
        """These bouts again, in another view. `middle` chooses the part of a long one, in its seconds."""
        bouts = self._asked_bouts()
        longest_s = max((bout.duration_s for bout in bouts), default=0)
        middle_s = asked_number("middle", 0, 0, longest_s) if "middle" in request.args else None
        return {"bouts": self._cards(bouts, self._query(), middle_s)}

    def precision(self) -> dict[str, Any]:
        query = self._query()
        curve = self._session.precision(query.label)
        advice = curve.advice(query.target)
        return {
            "label": query.label,
            "points": [asdict(point) for point in curve.points],
            "advice": {**asdict(advice), "sentence": advice.sentence()},
            "caveat": curve.caveat,
        }

    def missed_calls(self) -> dict[str, Any]:
        label = self._query().label
        missed = self._session.missed_calls(label, self._session.precision(label))
        return {"label": label, **asdict(missed), "sentence": missed.sentence()}

    def verdicts(self) -> dict[str, Any]:
        return {bout.id: verdict_facts(self._session.verdict_on(bout)) for bout in self._asked_bouts()}

    def record(self) -> tuple[dict[str, Any], HTTPStatus]:
        """Answers with the verdict that stands. That is another one if the status is 409."""
        body = request.get_json()
        if not (isinstance(body, dict) and all(isinstance(value, str) for value in body.values())):
            abort(HTTPStatus.BAD_REQUEST, "Send an object with id and verdict, both as text.")
        bout = self._find(body.get("id", ""))
        if body.get("verdict") not in list(Verdict):
            abort(HTTPStatus.BAD_REQUEST, "verdict must be yes, no, unsure or withdrawn")
        way = _parse_way(body.get("way", "all"))
        texts = {name: _one_line(body[name])[:most] for name, most in MAX_CHARACTERS.items() if name in body}
        if body["verdict"] == Verdict.NO and folded(texts.get("other_species", "")) == folded(bout.label):
            abort(HTTPStatus.BAD_REQUEST, f"{bout.label} is not another species. If it calls here, say Yes.")
        status = HTTPStatus.OK
        try:
            self._session.record(
                bout,
                Verdict(body["verdict"]),
                Chosen.MISSED if bout.state == OUTSIDE else way,
                texts.get("reviewer") or self._defaults.reviewer,
                other_species=texts.get("other_species"),
                note=texts.get("note"),
                seen=body.get("seen"),
            )
        except UnseenVerdictError:
            status = HTTPStatus.CONFLICT
        return {"id": bout.id, **verdict_facts(self._session.verdict_on(bout))}, status

    def _cards(
        self, bouts: Iterable[StudyBout], query: _ReviewQuery, middle_s: float | None = None
    ) -> list[dict[str, Any]]:
        view = View.of_request()
        return [
            {
                "id": bout.id,
                "site_day": self._session.site_day(bout, query.wanted),
                "html": card_html(self._session, bout, view, query.is_grid, middle_s),
                "standing": verdict_facts(self._session.verdict_on(bout)),
            }
            for bout in bouts
        ]

    def _commands(self, query: _ReviewQuery, curve: PrecisionCurve, point: PrecisionPoint) -> list[str]:
        """Those that put the advised threshold to use."""
        study = [*self._defaults.study_words, "--label", query.label]
        survey = ["survey", *study, "--precision", f"{query.target:g}"]
        if hour := query.wanted.day_start_hour:
            survey += ["--day-start-hour", str(hour)]
        if self._defaults.zone_name:
            survey += ["--timezone", self._defaults.zone_name]
        commands = [["detections", *study, "--min-score", curve.least_score_text(point), "-o", "bouts.csv"]]
        if query.target < 1:
            commands.append([*survey, "-o", "results"])
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        return [join(["eso-edge", *words]) for words in commands]

    def _find(self, bout_id: str) -> StudyBout:
        bout = self._session.find(bout_id)
        if bout is None:
            abort(HTTPStatus.NOT_FOUND, "There is no such bout. A later replay may have replaced it.")
        return bout

    def _asked_bouts(self) -> list[StudyBout]:
        ids = request.args.getlist("id")
        if len(ids) > TILES_IN_A_GRID:
            abort(HTTPStatus.BAD_REQUEST, f"Ask for at most {TILES_IN_A_GRID} bouts at once.")
        return list(map(self._find, ids))

    def _query(self, label: str | None = None) -> _ReviewQuery:
        arguments = request.args
        way = arguments.get("way") or Chosen.SAMPLE.value
        day_start_hour = asked_number("day_start_hour", self._defaults.day_start_hour, 0, 23)
        return _ReviewQuery(
            label=label or self._find_label(arguments.get("label") or self._defaults.label),
            way=way if way == _JUDGED else _parse_way(way).value,
            wanted=_parse_filter(arguments, int(day_start_hour)),
            target=asked_number("target", self._defaults.target, 0.01, 1),
            is_grid=arguments.get("grid") == "1" or way == _JUDGED,
        )

    def _find_label(self, name: str | None) -> str:
        """Without a name, the first that has bouts."""
        labels = self._session.by_label
        if name and name in labels:
            return name
        matching = list(filter(Selection(label=name).has_label, labels))
        if not matching:
            abort(HTTPStatus.BAD_REQUEST, f"No bout has the label {name!r}; there are {some_of(labels, 20)}.")
        return next((label for label in matching if labels[label].bouts), matching[0])


def _parse_filter(arguments: Mapping[str, str], day_start_hour: int) -> BoutFilter:
    try:
        return BoutFilter(
            site=arguments.get("site") or None,
            first_day=parse_day(arguments["from"]) if arguments.get("from") else None,
            last_day=parse_day(arguments["to"]) if arguments.get("to") else None,
            day_start_hour=day_start_hour,
        )
    except ValueError as error:
        abort(HTTPStatus.BAD_REQUEST, str(error))


def _parse_way(text: str) -> Chosen:
    if text not in _WAYS:
        abort(HTTPStatus.BAD_REQUEST, f"way must be one of {', '.join(_WAYS)}")
    return _WAYS[text]


def _place_in_list(row: VerdictRow) -> str:
    """It sorts by the time of the verdict, so a page's place holds while verdicts are changed."""
    return f"{row.reviewed_utc or 0:016.3f} {row.id}"


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
