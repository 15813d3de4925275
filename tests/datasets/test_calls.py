"""What counts as a call. Each box starts at its own second, by which the tests know it."""

import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.loading import load_test_set, load_training_set
from eso_edge_datasets.options import DatasetOptions
from tests.datasets.test_dataset import make


@pytest.fixture
def sort(tmp_path):
    """The starts of the calls, of the doubtful boxes and of the non-calls. `sort.notices` has the notices."""

    def sort_boxes(text, name="a.csv", label="owl", **settings):
        options = DatasetOptions(**settings)
        dataset = load_test_set(make(tmp_path, ["a.wav"], {name: text}), [label], options)
        calls = find_calls(dataset, label, options)
        sort_boxes.notices = "\n".join(dataset.notices + calls.notices)
        lists = (calls.by_recording, calls.doubtful, calls.non_calls)
        return tuple([box.start_s for box in boxes["a.wav"]] for boxes in lists)

    return sort_boxes


def table(headings, *rows):
    return f"start,end,{headings}\n" + "".join(f"{n},9,{row}\n" for n, row in enumerate(rows, 1))


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("verdict", ("yes", "unsure", "no")),
        ("Validation", ("Y", "Y?", "N")),
        ("isCorrect", ("TRUE", "maybe", "FALSE")),
        ("manual_verification", ("1", "U", "0")),
        ("true positive", ("1.0", "unk", "0.0")),
        ("Ann's opinion", ("TP", "uncertain", "FP")),
        ("Q", ("POS", "UNK", "NEG")),
        ("false_positive", ("0", "?", "1")),
    ],
)
def test_a_reviewers_column_sorts_the_rows(sort, heading, cells):
    assert sort(table(f"label,{heading}", *(f"owl,{cell}" for cell in cells))) == ([1], [2], [3])
    assert "rejected" in sort.notices
    assert "doubtful" in sort.notices


@pytest.mark.parametrize("options", [{}, {"any_label": True}, {"label": "POS", "label_column": "Q"}])
def test_verdicts_hold_in_a_table_without_species(sort, options):
    assert sort(table("Q", "POS", "UNK", "NEG"), **options) == ([1], [2], [3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("label,validated", "owl,y", "owl,wren"), "validated is 'wren'"),
        (table("label,opinion", "owl,FP", "owl,wren"), "opinion is 'wren'"),
        (table("label,confidence", "owl,0.11", "owl,#DIV/0!"), "the confidence is '#DIV/0!'"),
    ],
)
def test_a_cell_that_cannot_be_read_stops_the_command_and_does_not_hide_its_column(sort, text, message):
    with pytest.raises(EsoEdgeError, match=f"a.csv, line 3: {message}"):
        sort(text)


def test_a_column_of_yes_and_no_that_may_ask_anything_is_named_and_not_used(sort):
    text = table("label,juvenile,sex,validated by", "owl,yes,F,N", "owl,no,unknown,Y")
    assert sort(text) == ([1, 2], [], [])
    assert "'juvenile' says no of 1 call" in sort.notices


def test_a_row_without_a_verdict_is_a_call_only_if_a_person_drew_it(sort):
    assert sort(table("label,verdict", "owl,", "owl,no")) == ([1], [], [2])
    reviewed = table("label,max_probability,verdict", "owl,0.99,", "owl,0.99,no", "owl,0.2,yes")
    assert sort(reviewed) == ([3], [1], [2])
    assert "calls that it missed" in sort.notices


def test_our_own_json_lines_keep_their_verdicts(sort):
    line = '{"start_s": %d, "end_s": 9, "label": "owl", "max_probability": 0.9, "verdict": %s}\n'
    text = line % (1, '"yes"') + line % (2, "null") + line % (3, '"no"')
    assert sort(text, "a.jsonl") == ([1], [2], [3])


def test_a_column_for_each_species(sort):
    text = table("Owl,wren", "1,0", "2,1", "UNK,0", "0,1", "0,0", ",")
    assert sort(text) == ([1, 2], [3], [4, 5, 6])


@pytest.mark.parametrize("text", [table("wren,frog", "1,0", "0,1"), table("owl", "0.2", "0.9")])
def test_columns_that_may_be_other_species_or_scores_stop_the_command(sort, text):
    with pytest.raises(EsoEdgeError, match="no usual column has labels"):
        sort(text)


CALLS = ("owl, wren", "wren;Owl", "wren + owl", "wren and owl", "Strix aluco_Owl", "Owl_Owl", "owl, wren?")
DOUBTS = ("owl?", "?owl", "owl (?)", "possible owl", "cf. owl", "owl_uncertain", "owl, maybe", "owl/wren")
UNIDENTIFIED = ("?", "???", "UNK", "unknown", "Strix aluco_Owl?")
OTHERS = ("wren", "wren?", "barn owl", "no_owl", "not an_owl", "-Strix aluco_Owl", "owl, false positive")


@pytest.mark.parametrize(
    ("label", "expected"),
    [(label, ([1, 2], [], [])) for label in CALLS]
    + [(label, ([1], [2], [])) for label in DOUBTS + UNIDENTIFIED]
    + [(label, ([1], [], [2])) for label in OTHERS],
)
def test_the_words_of_a_label(sort, label, expected):
    assert sort(f"1\t9\towl\n2\t9\t{label}\n", "a.txt") == expected


@pytest.mark.parametrize("label", ["Owl, Tawny", "song/call", "unknown", "Presence"])
def test_a_wanted_label_may_look_like_a_list_or_a_verdict(sort, label):
    assert sort(f"1\t9\t{label}\n2\t9\t{label}?\n3\t9\twren\n", "a.txt", label) == ([1], [2], [3])


def test_a_question_mark_does_not_make_the_other_boxes_labelled(sort):
    assert sort("1\t9\t\n2\t9\t?\n", "a.txt") == ([1], [2], [])


def test_a_rating_below_ten_is_a_doubt(sort):
    points = '<point frame="1" label="owl,10"/><point frame="2" label="owl,5"/>'
    layer = f'<sv><model sampleRate="1" dataset="0"/><dataset id="0">{points}</dataset></sv>'
    assert sort(layer, "a.svl") == ([1], [2], [])


def test_a_selection_is_a_call_only_on_its_own_channels(sort):
    rows = [(1, 1), (2, 2), (3, 2), (3, 1)]
    text = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
    text += "".join(f"{selection}\t{channel}\t{selection}\t9\towl\n" for selection, channel in rows)
    assert sort(text, "a.txt") == ([1, 2, 3], [], [])
    assert sort(text, "a.txt", channel=1) == ([1, 3], [2], [])
    assert "on another channel than 1" in sort.notices


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.csv", "Start (s),End (s),Common name,Confidence,File\n1,4,Owl,0.8,a.wav\n2,5,Owl,0.2,a.wav\n"),
        (
            "all.txt",
            "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\tBegin Path\tFile Offset (s)\n"
            "1\t1\t4\tOwl\t0,8\ta.wav\t1\n2\t2\t5\tOwl\t0,2\ta.wav\t2\n",
        ),
        ("a.txt", "1\t4\tStrix aluco_Owl\t0.8\n2\t5\tStrix aluco_Owl\t0.2\n"),
    ],
)
def test_a_detectors_table_is_known_by_its_confidences_whatever_its_name(sort, name, text):
    assert sort(text, name) == ([1], [2], [])
    assert "a detector wrote" in sort.notices
    assert "--min-confidence" in sort.notices
    assert sort(text, name, min_confidence=0.1) == ([1, 2], [], [])


def test_a_confidence_may_be_a_percentage(sort):
    assert sort(table("label,Score", "owl,80%", "owl,11 %")) == ([1], [2], [])


def test_a_row_number_is_no_verdict(sort):
    assert sort(table("label,No.", "owl,1")) == ([1], [], [])


def test_a_persons_rating_is_no_detectors_confidence(sort):
    assert sort(table("label,confidence", "owl,1", "owl,3")) == ([1, 2], [], [])
    assert not sort.notices


@pytest.mark.parametrize(
    ("calls", "doubtful", "non_calls"),
    [
        (["owl/Positive"], ["owl", "owl/unsure"], ["owl/Negative"]),
        (["true_positives/owl"], [], ["false_positives/owl", "true_positives/wren"]),
        (["owl", "owl,wren"], ["owl maybe", "unknown"], ["wren", "owl/rejected"]),
        (["Strix aluco_Owl"], [], ["-Strix aluco_Owl", "Noise"]),
    ],
)
def test_the_folders_of_clips_reach_training_sorted_and_name_no_site(tmp_path, calls, doubtful, non_calls):
    make(tmp_path, [f"{folder}/x.wav" for folder in calls + doubtful + non_calls])
    training = load_training_set([tmp_path], ["owl"], DatasetOptions())

    def folders(boxes_by_name):
        return {name.removesuffix("/x.wav") for name, boxes in boxes_by_name.items() if boxes}

    assert folders(training.calls) == set(calls)
    assert folders(training.doubtful) == set(doubtful)
    assert folders(training.non_calls) == set(non_calls)
    assert {recording.site for recording in training.train} == {""}
