"""Detection histories: verdicts, occasions, a minimum effort and a target precision."""

import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge.store.study import Study
from eso_edge.times import DAY_S, parse_time
from eso_edge_survey import survey
from tests.store.archives import write_archive
from tests.store.folders import bout, span, write_folder
from tests.survey.studies import card, cells, file_at, history, write


@pytest.fixture
def data(tmp_path):
    """An hour on each of six days, but only a quarter on the last. The second day has no bout."""
    spans = [(f"2025-05-{day} 06:00Z", 1 if day < 15 else 0.25) for day in range(10, 16)]
    bout_days = {"a": 10, "b": 10, "c": 12, "d": 13, "e": 13, "f": 14, "g": 15}
    bouts = {name: f"2025-05-{day} 06:{ord(name) - 96:02}Z" for name, day in bout_days.items()}
    return card(tmp_path / "data", "ridge", spans, bouts, timezone="UTC")


@pytest.fixture
def reviewed(data):
    write(
        data / "verdicts.csv",
        "My verdicts",
        "ID;Verdict",
        "a;YES",
        "c;no",
        "d;No",
        "f;unsure",
        "g;yes",
        "x;no",
    )
    return data


def test_without_verdicts_every_bout_counts_and_is_unverified(data):
    results = survey(data)
    assert history(results) == {"ridge": [1, 0, 1, 1, 1, 1]}
    assert set(cells(results.by_site_day, "verification")) == {("unverified",)}
    assert any(notice.startswith("whistler: unverified") for notice in results.notices)


def test_a_one_needs_a_confirmed_bout(reviewed):
    results = survey(reviewed)
    assert history(results) == {"ridge": [1, 0, 0, None, None, 1]}
    assert cells(results.by_site_day, "bouts", "confirmed", "rejected", "detections", "undecided") == [
        (2, 1, 0, 1, 1),
        (0, 0, 0, 0, 0),
        (1, 0, 1, 0, 0),
        (2, 0, 1, 0, 1),
        (1, 0, 0, 0, 1),
        (1, 1, 0, 1, 0),
    ]
    assert results.notices == [
        "left out 1 verdict whose ID no bout has: x; it is mistyped, or from a withdrawn recording "
        "or another data folder",
        "whistler: the history has NA for 2 occasions whose bouts wait for a verdict",
        "whistler: the counts have NA for 1 occasion with both confirmed bouts and others that wait "
        "for a verdict; to get those counts, review the others or give --precision",
    ]


def test_a_count_is_unknown_while_one_of_its_bouts_waits_for_a_verdict(reviewed):
    results = survey(reviewed)
    (row,) = results.counts["whistler"]
    assert list(row.values()) == ["ridge", None, 0, 0, None, None, 1]
    assert cells(results.long_history, "detected", "detections", "undecided")[0] == (1, None, 1)


def test_verdicts_may_lie_elsewhere(data, tmp_path):
    results = survey(data, verdicts=write(tmp_path / "mine.csv", "id,verdict", "c,yes"))
    assert history(results) == {"ridge": [None, 0, 1, None, None, None]}


def test_occasions_of_several_days(reviewed):
    results = survey(reviewed, occasion_days=2, first_day="2025-05-09")
    assert list(results.history["whistler"]) == [
        {"site": "ridge", "2025-05-09": 1, "2025-05-11": 0, "2025-05-13": None, "2025-05-15": 1}
    ]
    assert list(results.effort_hours["whistler"]) == [
        {"site": "ridge", "2025-05-09": 1, "2025-05-11": 2, "2025-05-13": 2, "2025-05-15": 0.25}
    ]


@pytest.mark.parametrize(("minutes", "last"), [(15, 1), (15.01, None)])
def test_too_little_effort_is_missing_even_with_a_detection(reviewed, minutes, last):
    assert history(survey(reviewed, min_effort_minutes=minutes))["ridge"][-1] == last


def test_a_target_precision_accepts_unreviewed_bouts_above_its_threshold(tmp_path):
    """A bout a day, with rising scores. The last 200 of 400 are true, and every other one is reviewed."""
    start_utc = parse_time("2025-01-01 06:00Z")
    rows = [span(f"s{day}", start_utc + day * DAY_S) for day in range(400)]
    rows += [bout(f"b{day}", start_utc + day * DAY_S, max_probability=0.5 + day / 1000) for day in range(400)]
    data = write_folder(tmp_path / "data", *rows)
    verdicts = [f"b{day},{'yes' if day >= 200 else 'no'},sample" for day in range(0, 400, 2)]
    write(data / "verdicts.csv", "id,verdict,chosen", *verdicts)

    results = survey(data, precision=0.9)
    threshold = results.labels["whistler"].verification.chosen_point.threshold
    first_day = round((threshold - 0.5) * 1000)
    assert 200 / (400 - first_day) >= 0.9
    assert first_day <= 240
    expected = [int(day >= 200 if day % 2 == 0 else day >= first_day) for day in range(400)]
    assert history(results) == {"ridge": expected}
    assert set(cells(results.by_site_day, "verification")) == {("precision 0.9",)}


@pytest.mark.parametrize("later_bouts_at_s", [[], [300]])
def test_a_confirmed_bout_of_an_earlier_replay_counts_but_is_not_in_the_sample(
    cli, tmp_path, later_bouts_at_s
):
    data = write_archive(tmp_path / "data", file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, [20]))
    (earlier,) = Study([data]).bouts()
    write(data / "verdicts.csv", "id,verdict", f"'{earlier.id},yes")
    write_archive(data, file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, later_bouts_at_s, model="new"))

    results = survey(data)
    assert history(results) == {"ridge": [1]}
    assert cells(results.by_site, "bouts", "detections") == [(1 + len(later_bouts_at_s), 1)]
    curve = results.labels["whistler"].verification.precision_curve
    assert [(point.bouts, point.verdicts) for point in curve] == [(1, 0)] * len(later_bouts_at_s)
    assert cli("survey", data, "-o", tmp_path / "out").status == 0
    assert "no bout has been reviewed" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_precision_that_the_verdicts_do_not_support_is_refused(reviewed):
    with pytest.raises(EsoEdgeError, match=r"whistler: .*precision of 0\.9"):
        survey(reviewed, precision=0.9)
    (reviewed / "verdicts.csv").unlink()
    with pytest.raises(EsoEdgeError, match="needs verdicts"):
        survey(reviewed, precision=0.9)
