"""The review page's routes. Only `POST /api/verdicts` writes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any

from flask import Flask, abort, render_template, request, url_for

from eso_edge.numbers import parse_number
from eso_edge.recorder.status.wording import local_time_text
from eso_edge.review.label_bouts import BoutFilter
from eso_edge.review.session import ReviewSession
from eso_edge.store.records import Selection, StudyBout
from eso_edge.store.verdicts import Chosen, Verdict
from eso_edge.times import parse_day
from eso_edge.web.access import AccessCheck, refuse_other_sites
from eso_edge.web.base_app import create_base_app
from eso_edge.web.excerpts import add_excerpt_routes, excerpt_picture
from eso_edge.web.precision_chart import chart_columns

MAX_REVIEWER_CHARACTERS = 80
_BOUTS_AHEAD = 5
_TIME_PATTERN = "%a %d %b %Y, %H:%M:%S"
_WAYS = {"sample": Chosen.SAMPLE, "best": Chosen.BEST, "all": Chosen.ALL}


@dataclass(frozen=True, kw_only=True)
class ReviewDefaults:
    """What the page starts with, where its address does not say."""

    reviewer: str
    target: float = 0.9
    label: str | None = None


@dataclass(frozen=True, kw_only=True)
class _ReviewQuery:
    """What a request's address asks for."""

    label: str
    way: Chosen
    wanted: BoutFilter
    target: float


def create_review_app(session: ReviewSession, defaults: ReviewDefaults, password: str | None = None) -> Flask:
    """The session must have at least one bout."""
    app = create_base_app(AccessCheck(password), zone=None)
    app.before_request(lambda: refuse_other_sites(request))
    add_excerpt_routes(app, session.bouts_by_id.get, session.features_of)
    routes = _ReviewRoutes(session, defaults)
    app.add_url_rule("/", view_func=routes.page)
    app.add_url_rule("/results", view_func=routes.results)
    app.add_url_rule("/api/next", view_func=routes.next_bouts)
    app.add_url_rule("/api/precision", view_func=routes.precision)
    app.add_url_rule("/api/verdicts", view_func=routes.record, methods=["POST"])
    return app


class _ReviewRoutes:
    """A method for each route."""

    def __init__(self, session: ReviewSession, defaults: ReviewDefaults) -> None:
        self._session = session
        self._defaults = defaults

    def page(self) -> str:
        query = self._query()
        return render_template(
            "review.html",
            labels={label: len(each.bouts) for label, each in self._session.by_label.items()},
            sites=self._session.by_label[query.label].sites,
            reviewer=self._defaults.reviewer,
            max_reviewer_characters=MAX_REVIEWER_CHARACTERS,
            **self._results_for_page(query),
        )

    def results(self) -> str:
        """The progress and the precision, which the script asks for after each verdict."""
        return render_template("review_results.html", **self._results_for_page(self._query()))

    def next_bouts(self) -> dict[str, Any]:
        query = self._query()
        tab = request.args.get("tab", "")
        upcoming = self._session.upcoming(query.label, query.way, query.wanted, _BOUTS_AHEAD, tab)
        bouts = [
            {"id": bout.id, "site_day": site_day, "html": self._card(bout)}
            for bout, site_day in zip(upcoming.bouts, upcoming.site_days, strict=True)
        ]
        return {"bouts": bouts, "without_audio": upcoming.without_audio}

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

    def record(self) -> dict[str, Any]:
        body = request.get_json()
        if not (isinstance(body, dict) and all(isinstance(value, str) for value in body.values())):
            abort(HTTPStatus.BAD_REQUEST, "Send an object with id and verdict, both as text.")
        bout = self._session.bouts_by_id.get(body.get("id", ""))
        if bout is None:
            abort(HTTPStatus.NOT_FOUND, "There is no such bout.")
        reviewer = body.get("reviewer", "").strip() or self._defaults.reviewer
        try:
            verdict = _parse_verdict(body.get("verdict", ""))
            way = _parse_way(body.get("way", "all"))
        except ValueError as error:
            abort(HTTPStatus.BAD_REQUEST, str(error))
        self._session.record(bout, verdict, way, reviewer[:MAX_REVIEWER_CHARACTERS])
        return {"id": bout.id, "verdict": verdict.value}

    def _card(self, bout: StudyBout) -> str:
        moment = self._session.local_time(bout)
        if moment is None:
            when = "time unknown"
        elif moment.tzinfo is None:
            when = moment.strftime(_TIME_PATTERN)
        else:
            when = local_time_text(moment.timestamp(), moment.tzinfo, _TIME_PATTERN)
        return render_template(
            "review_bout.html",
            bout=bout,
            when=when,
            picture=excerpt_picture(bout.id, bout.duration_s, self._session.features_of(bout)),
            sound_url=url_for("excerpt_sound", bout_id=bout.id),
        )

    def _results_for_page(self, query: _ReviewQuery) -> dict[str, Any]:
        curve = self._session.precision(query.label)
        advice = curve.advice(query.target)
        return {
            "query": query,
            "progress": self._session.progress(query.label, query.wanted),
            "curve": curve,
            "advice": advice,
            "columns": chart_columns(curve, advice),
            "notices": self._session.study.verdicts().notices,
        }

    def _query(self) -> _ReviewQuery:
        arguments = request.args
        try:
            return _ReviewQuery(
                label=self._find_label(arguments.get("label") or self._defaults.label),
                way=_parse_way(arguments.get("way") or "sample"),
                wanted=_parse_filter(arguments),
                target=_parse_target(arguments.get("target") or str(self._defaults.target)),
            )
        except ValueError as error:
            abort(HTTPStatus.BAD_REQUEST, str(error))

    def _find_label(self, name: str | None) -> str:
        labels = self._session.by_label
        if name in labels:
            return name
        for label in filter(Selection(label=name).has_label, labels):
            return label
        raise ValueError(f"No bout has the label {name!r}; there are {', '.join(labels)}.")


def _parse_filter(arguments: Mapping[str, str]) -> BoutFilter:
    return BoutFilter(
        site=arguments.get("site") or None,
        first_day=parse_day(arguments["from"]) if arguments.get("from") else None,
        last_day=parse_day(arguments["to"]) if arguments.get("to") else None,
    )


def _parse_way(text: str) -> Chosen:
    if text not in _WAYS:
        raise ValueError("way must be sample, best or all")
    return _WAYS[text]


def _parse_verdict(text: str) -> Verdict:
    try:
        return Verdict(text)
    except ValueError:
        raise ValueError("verdict must be yes, no or unsure") from None


def _parse_target(text: str) -> float:
    target = parse_number(text, decimal_comma=True)
    if target is None or not 0 < target <= 1:
        raise ValueError("target must be a precision above 0 and up to 1, such as 0.9")
    return target
