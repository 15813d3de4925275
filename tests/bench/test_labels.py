"""`evaluate` and `bench` with bundles of several labels, single calls and a second opinion."""

import re

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from eso_edge_datasets.call_matching import match_calls
from tests.replay.conftest import read_rows
from tests.signals import RATE_HZ
from tests.streaming import songs
from tests.teachers import with_tone


@pytest.fixture
def dawn(tmp_path):
    """The whistle at 20.6 s is unmarked and has the teacher's tone, and one box is too long."""
    folder = tmp_path / "dawn"
    folder.mkdir()
    for seed in (0, 1):
        samples, boxes = songs({"whistler": [1.3, 9.2, 20.6], "hooter": [8.4, 10.9, 13.4]}, 30, seed=seed)
        soundfile.write(folder / f"{seed}.wav", with_tone(samples, RATE_HZ, 19.5, 24), RATE_HZ)
        rows = [f"{start},{end + 3 * (start == 1.3)},{label}" for start, end, label in boxes if start != 20.6]
        (folder / f"{seed}.csv").write_text("\n".join(["start,end,label", *rows]))
    return folder


def test_each_label_has_its_own_results_and_one_without_calls_stops_nothing(evaluate, dawn, bird_models):
    outcome = evaluate(dawn, "--threshold", "piper=0.9", models=bird_models, command=["evaluate"])

    assert outcome.status == 0
    columns = ("label", "threshold", "tp", "fp", "single_calls_matched", "single_calls_found")
    assert [[row[column] for column in columns] for row in read_rows(outcome.folder / "by_label.csv")] == [
        ["whistler", "0.8", "4", "2", "2", "6"],
        ["hooter", "0.8", "6", "0", "6", "6"],
        ["piper", "0.9", "0", "0", "0", "0"],
    ]
    assert outcome.metrics["eso/whistler"]["single_calls"]["f1"] == 0.4
    assert "piper: " in outcome.err and "has no call of 'piper'" in outcome.err
    assert outcome.err.count("labels left out") == 1
    assert 'href="hooter/report.html"' in (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert "for an F1 of 100.0" in (outcome.folder / "hooter" / "report.html").read_text(encoding="utf-8")
    (alarm, _) = (
        (outcome.folder / "whistler" / "eso.false-alarms.selections.txt").read_text().splitlines()[1:]
    )
    assert "\t900.0\t1600.0\t" in alarm


def test_one_chosen_label_gives_the_usual_results_and_labels_that_all_are_absent_are_refused(
    evaluate, dawn, bird_models
):
    outcome = evaluate(dawn, "--label", "Hooter", models=bird_models)
    assert (list(outcome.metrics), outcome.metrics["eso"]["tp"]) == (["eso"], 6)
    assert "6 of its 6 calls match one of 6 marked" in outcome.out

    for table in dawn.glob("*.csv"):
        table.write_text("start,end,label\n1,2,frog\n")
    assert "occurs nowhere" in evaluate(dawn, "--overwrite", models=bird_models).err


def test_a_second_opinion_stands_beside_the_student_and_birdnet(
    evaluate, dawn, taught_models, stand_in_teacher
):
    quick = ["bench", "--run-seconds", 0, "--power-seconds", 0, "--repeats", 1]
    labels = ["--label", "whistler", "--label", "hooter"]

    outcome = evaluate(dawn, *labels, "--teacher", stand_in_teacher, models=taught_models, command=quick)

    assert outcome.status == 0
    alone, checked = (outcome.metrics[f"{name}/whistler"] for name in ("eso-alone", "eso"))
    assert [(figures["tp"], figures["fp"]) for figures in (alone, checked)] == [(4, 2), (4, 0)]
    assert checked["run"]["share_passed_to_teacher"] == pytest.approx(16 / 30)
    assert checked["footprint"] == outcome.metrics["eso/hooter"]["footprint"]
    assert checked["footprint"]["cnn_ms"]["median"] > 0
    assert checked["run"]["birdnet"]["cpu_s"]["median"] > 0
    assert re.search(r"Beside BirdNET +eso-alone +eso +BirdNET", outcome.out)
    assert "Beside BirdNET" in (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert "Beside BirdNET" in (outcome.folder / "hooter" / "report.html").read_text(encoding="utf-8")


SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)), max_size=8)


@given(edges=st.lists(st.integers(0, 50), unique=True, max_size=12), starts_and_lengths=SPANS)
def test_single_calls_match_as_a_search_of_all_pairs_finds(edges, starts_and_lengths):
    found = np.reshape(sorted(edges)[: len(edges) // 2 * 2], (-1, 2))
    boxes = np.reshape([(start, start + length) for start, length in starts_and_lengths], (-1, 2))

    def matches(call, box):
        return 2 * (min(call[1], box[1]) - max(call[0], box[0])) >= max(call[1], box[1]) - min(
            call[0], box[0]
        )

    expected = sum(any(matches(call, box) for box in boxes) for call in found)
    assert match_calls(found / 10, boxes / 10) == (len(found), len(boxes), expected)
