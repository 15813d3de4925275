import json

import numpy as np
import pytest

from eso_edge_identify import Proposal, identify, score_ids

NAME = "Jos\u00e9 K-7"
LOOK_ALIKES = {
    "no-break space": "Jos\u00e9\u00a0K-7",
    "two spaces": "Jos\u00e9\u00a0 K-7",
    "narrow space": "Jos\u00e9\u202fK-7",
    "zero-width space": "\u200bJos\u00e9 K-7\u200b",
    "direction mark": "Jos\u00e9 K-7 \u200e",
    "soft hyphen": "Jo\u00ads\u00e9 K-7",
    "no-break hyphen": "Jos\u00e9 K\u20117",
    "separate accent": "Jose\u0301 K-7",
}
each_look_alike = pytest.mark.parametrize("other", LOOK_ALIKES.values(), ids=LOOK_ALIKES)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_lines(path, *lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@each_look_alike
def test_tables_that_look_alike_score_alike(cli, tmp_path, other):
    ids = write_lines(
        tmp_path / "ids.csv", "image,individual_id", f"r {other},x", f"{other},{other}", f"q,{NAME}"
    )
    predictions = write_lines(
        tmp_path / "p.csv", "image,rank,predicted_id", f"{NAME},1,{NAME}", f"q,1,{other}"
    )
    train = write_lines(tmp_path / "train.csv", "image", f"r {NAME}")
    outcome = cli("score-ids", predictions, ids, "--train", train)
    assert "MAP@5           1.00000\n" in outcome.out
    assert "Test images     2\n" in outcome.out


@each_look_alike
def test_python_ranks_and_scores_look_alikes_as_one(other):
    predictions = identify({other: [1, 0], "r": [1, 1]}, {other: [1, 0]}, {NAME: other, "r": NAME})
    assert predictions == {other: [(1, NAME, 1.0), (2, "new_individual", 0.5)]}
    predictions = {"a": [Proposal(1, other)], "b": [Proposal(1, NAME)]}
    scores = score_ids(predictions, {"a": NAME, "b": other}, {"a": NAME, "b": other})
    assert scores.map == 1
    assert list(scores.by_species) == [NAME]


def test_ids_that_differ_visibly_stay_apart_and_are_named(cli, tmp_path):
    ids = write_lines(tmp_path / "ids.csv", "image,individual_id", "a,Salt Spray", "b,salt spray")
    np.save("features.npy", {"a": [1, 0], "b": [0, 1]})
    ranked = cli("identify", "features.npy", "features.npy", ids, "-o", "p.csv")
    assert "individuals: 2" in ranked.err
    for outcome in ranked, cli("score-ids", "p.csv", ids):
        assert "different animals: Salt Spray / salt spray" in outcome.err


def test_a_pasted_no_break_space_makes_no_second_animal(cli, shared, tmp_path):
    case = shared / "cases/ids-nbsp"
    assert cli("score-ids", case / "predictions.csv", case / "ids.csv", "-o", "report").status == 0
    assert json.loads((tmp_path / "report/metrics.json").read_text())["map"] == 1
