"""Call rates and their intervals, and what the methods say of the model."""

import json
from dataclasses import replace

import numpy as np
import pytest

from eso_edge.core.calls import Call
from eso_edge.review.strata import Strata
from eso_edge.store.imported import ImportedDetector
from eso_edge.store.records import StoredModel, calls_to_json
from eso_edge.store.study import Study
from eso_edge.times import DAY_S
from eso_edge_survey import survey
from eso_edge_survey.methods import methods_paragraph
from tests.review.test_missed_calls import archive_of, stretches_of
from tests.store.archives import FEATURES_JSON, MODEL_ID, NOON, recording, write_archive
from tests.store.folders import NOON_UTC, bout, span, write_folder
from tests.survey.studies import HOUR_S, cells, file_at, write

FACTS = {
    "gives_calls": True,
    "calls": 1200,
    "recordings": 40,
    "duration_s": 7200,
    "teacher": "BirdNET 2.4",
    "second_opinion": True,
}
MODEL = StoredModel(MODEL_ID, "whistler", FEATURES_JSON, json.dumps(FACTS))


def card_with_calls(folder, days, bouts, model=MODEL):
    """An hour a day. Each bout is its ID, its day, its number of calls and its score."""
    name = folder.name
    rows = [span(f"{name} {day}", NOON_UTC + day * DAY_S, HOUR_S, recorder=name) for day in range(days)]
    for place, (bout_id, day, calls, score) in enumerate(bouts):
        calls_json = calls_to_json([Call(0, 1, score)] * calls, 0)
        start_utc = NOON_UTC + day * DAY_S + 10 * place % HOUR_S
        rows.append(
            bout(
                bout_id,
                start_utc,
                recorder=name,
                model=MODEL_ID,
                max_probability=score,
                calls_json=calls_json,
            )
        )
    return write_folder(folder, *rows, models=[model], timezone="UTC")


def methods(results):
    return methods_paragraph(results, results.labels["whistler"])


@pytest.fixture
def cards(tmp_path):
    card_with_calls(tmp_path / "ridge", 2, [("a", 0, 6, 0.9), ("b", 0, 1, 0.9), ("c", 1, 4, 0.9)])
    card_with_calls(tmp_path / "pond", 2, [])
    return tmp_path


def rates(results):
    return cells(results.call_rates, "site", "calls", "true_calls", "calls_per_hour", "verification")


def test_rejected_bouts_calls_do_not_count(cards):
    assert rates(survey(cards)) == [("pond", 0, 0, 0, "unverified"), ("ridge", 11, 11, 5.5, "unverified")]

    write(cards / "ridge" / "verdicts.csv", "id,verdict", "a,yes", "b,no", "c,yes")
    results = survey(cards)
    assert rates(results) == [("pond", 0, 0, 0, "confirmed"), ("ridge", 11, 10, 5, "confirmed")]
    assert [list(row.values()) for row in results.call_counts["whistler"]] == [
        ["pond", 0, 0],
        ["ridge", 6, 4],
    ]
    assert cells(results.long_history, "calls") == [(0,), (0,), (6,), (4,)]
    pond, ridge = results.call_rates
    assert pond["low"] == 0 < pond["high"]
    assert 0 < ridge["low"] < 5 < ridge["high"]


def test_verdicts_that_are_no_sample_give_limits_and_no_rate(cards):
    write(cards / "ridge" / "verdicts.csv", "id,verdict", "a,yes")
    results = survey(cards)
    _pond, ridge = results.call_rates
    assert ridge["calls_per_hour"] is None
    assert ridge["low"] < 6 / 2 < 11 / 2 < ridge["high"]
    assert "The precision was not estimated" in methods(results)


def simulate_calls(folder, seed, true_bouts_an_hour, verdicts, days=12):
    """A true bout has 5 calls on average, and a false one 1.5. Every site has 4 false ones an hour."""
    random = np.random.default_rng(seed)
    for number, rate in enumerate(true_bouts_an_hour):
        bouts = []
        for day in range(days):
            # Some days are far better than others.
            for place in range(random.poisson(rate * random.gamma(2, 0.5))):
                bouts.append(
                    (
                        f"yes-{seed}-{number}-{day}-{place}",
                        day,
                        1 + random.poisson(4),
                        random.uniform(0.85, 1),
                    )
                )
            for place in range(random.poisson(4)):
                bouts.append(
                    (
                        f"no-{seed}-{number}-{day}-{place}",
                        day,
                        1 + random.poisson(0.5),
                        random.uniform(0.8, 0.97),
                    )
                )
        card_with_calls(folder / f"site{number:02}", days, bouts)
    found = list(Study(folder.glob("site*")).bouts())
    strata = Strata(
        [each.id for each in found], [each.score for each in found], [each.place.site for each in found]
    )
    drawn = [found[index].id for index in strata.draw_order()[:verdicts]]
    return write(
        folder / "sample.csv", "id,verdict,chosen", *(f"{each},{each.split('-')[0]},sample" for each in drawn)
    )


def test_a_sample_corrects_each_site_for_its_own_false_alarms(tmp_path):
    true_bouts_an_hour = [0, 0, 2, 6, 12]
    results = survey(tmp_path, verdicts=simulate_calls(tmp_path, 0, true_bouts_an_hour, verdicts=200))

    for row, bouts in zip(results.call_rates, true_bouts_an_hour, strict=True):
        assert row["low"] <= 5 * bouts <= row["high"]
        assert row["calls"] > 50
        assert (row["calls_per_hour"] == 0) == (bouts == 0)
        assert row["high"] < 4 + 2.5 * 5 * bouts
    assert "from a random sample of 200 that was stratified" in methods(results)


def test_the_methods_give_the_training_and_the_teacher(cards):
    text = methods(survey(cards))
    assert "It was trained on 1,200 annotated calls, among 40 recordings that lasted 2.0 h in all." in text
    assert "BirdNET 2.4, as its teacher. The teacher also gave a second opinion" in text
    assert "The share of calls that the detector missed was not estimated." in text


@pytest.mark.parametrize(
    ("bouts", "doubt"), [([], "found no bout at all"), ([("a", 0, 6, 0.9)], "too few examples to be tested")]
)
def test_absences_are_doubted_if_the_model_is_unchecked_or_found_nothing(cli, tmp_path, bouts, doubt):
    unchecked = replace(MODEL, facts_json=json.dumps(FACTS | {"is_unchecked": True}))
    card = card_with_calls(tmp_path / "ridge", 2, bouts, unchecked)

    outcome = cli("survey", card, "-o", tmp_path / "out")

    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert doubt in outcome.err
    assert "Do not report absences yet" in report
    assert "These were too few to test it in training." in report
    assert ("until `eso-edge review` has been run" in outcome.err) == bool(bouts)


def test_absences_of_a_checked_model_with_bouts_are_not_doubted(cards):
    assert survey(cards).labels["whistler"].doubt_about_absences is None


def test_the_methods_name_the_detector_of_imported_tables(tmp_path):
    model_id = ImportedDetector("BirdNET", 0.25).model_id
    results = survey(
        write_archive(tmp_path / "data", file_at("a/1.wav", "2025-05-10 06:00Z", 60, [5], model=model_id))
    )
    text = methods(results)
    assert (
        "detected automatically with BirdNET. The detections of BirdNET with a score of 0.25 or more" in text
    )
    assert "network" not in text
    assert len(results.call_rates) == 0


def test_the_methods_give_the_missed_calls_once_they_are_estimated(tmp_path):
    data = archive_of(tmp_path, recording("north/a.wav", NOON, 300, bouts=[(0, 30, 0.9)]))
    (found,) = Study([data]).bouts()
    stretches = stretches_of(data)[:40]
    rows = [f"{each.id},{'yes' if number < 4 else 'no'}" for number, each in enumerate(stretches)]
    write(data / "verdicts.csv", "id,verdict", f"'{found.id},yes", *rows)
    text = methods(survey(data))
    assert "The precision of all bouts was 1.00." in text
    assert "4 held a call, so the detector missed an estimated 47 %" in text
