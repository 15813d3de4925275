import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge_identify import Proposal, read_predictions, write_predictions

IDENTIFY = ("identify", "reference.npy", "query.npy", "ids.csv")
SCORE = ("score-ids", "predictions.csv", "ids.csv", "-o", "report")
IDS = """image,species,individual_id
r1,orca,007
r2,orca,=1+1
q1,orca,007
q2,$\\sei$,new_individual
q3,,007
"""
PREDICTIONS = "image,rank,predicted_id,score\nq1,1,007,0.8\nq1,2,x,0.6\nq2,2,new_individual,0.5\nq2,1,x,0.7\n"


@pytest.fixture(autouse=True)
def survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("reference.npy", {"r1": np.array([1.0, 0]), "r2": np.array([0.0, 1])})
    np.save("query.npy", {"q1": np.array([5.0, 0]), "q2": np.array([0.0, -1])})
    Path("ids.csv").write_text(IDS)
    Path("predictions.csv").write_text(PREDICTIONS)


def metrics():
    return json.loads(Path("report/metrics.json").read_text())


def table(name):
    return list(csv.reader(Path("report", name).read_text().splitlines()))[1:]


def test_identify_writes_ids_as_text_and_score_ids_reads_them_back(cli):
    assert cli(*IDENTIFY, "-o", "predictions.csv", "--new-below", "0.25", "--overwrite").status == 0
    assert Path("predictions.csv").read_text().splitlines() == [
        "image,rank,predicted_id,score",
        *["q1,1,007,1.0", "q1,2,new_individual,0.25", "q1,3,'=1+1,0.0"],
        *["q2,1,new_individual,0.25", "q2,2,007,0.0", "q2,3,'=1+1,-1.0"],
    ]
    assert "MAP@5           1.00000" in cli(*SCORE[:3]).out


def test_identify_prints_the_top_few_without_an_output_file(cli):
    assert cli(*IDENTIFY, "--top", 1).out.splitlines()[1:] == ["q1,1,007,1.0", "q2,1,new_individual,0.5"]


@pytest.mark.parametrize(
    ("words", "file", "text", "message"),
    [
        (IDENTIFY, "ids.csv", "image,individual_id\nr1,\n", "new_individual): r1, r2"),
        (IDENTIFY, "ids.csv", "image,individual_id\nr1,a\nr2,New individual\n", "new_individual): r2"),
        (IDENTIFY, "ids.csv", IDS + "r1,orca,008\n", "duplicate names: r1 (lines 2 and 7)"),
        (IDENTIFY, "query.npy", IDS, "query.npy: is not a .npy or .npz"),
        (SCORE, "predictions.csv", PREDICTIONS + "q9,1,x,0.1\n", "ids.csv: test images without an ID: q9"),
        (SCORE, "predictions.csv", PREDICTIONS + "q1,1,y,0.1\n", "line 6: q1 has rank 1 twice"),
        (SCORE, "predictions.csv", PREDICTIONS + "q3,0,y,0.1\n", "line 6: rank is '0'"),
        (SCORE, "predictions.csv", PREDICTIONS + "q3,1,,0.1\n", "line 6: predicted_id is empty"),
        (SCORE, "predictions.csv", "image,rank,predicted_id\n", "no rows"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(cli, words, file, text, message):
    Path(file).write_text(text)
    outcome = cli(*words)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert message in outcome.err
    assert not Path("report").exists()


def test_identify_warns_of_doubtful_ids_and_keeps_them(cli):
    Path("ids.csv").write_text("image,individual_id\nr1,NA\nr2,9.89564E+11\n")
    outcome = cli("identify", "reference.npy", "reference.npy", "ids.csv", "--top", 1)
    assert outcome.out.splitlines()[1:] == ["r1,1,NA,1.0", "r2,1,9.89564E+11,1.0"]
    for warning in "one animal: NA", "as they are: 9.89564E+11", "match themselves: r1, r2":
        assert warning in outcome.err


def test_files_with_unequal_vector_lengths_are_both_named(cli):
    np.save("query.npy", {"q": np.ones(3)})
    assert "query.npy: vectors have 3 numbers, but those in reference.npy have 2" in cli(*IDENTIFY).err


def test_inputs_are_never_overwritten(cli):
    Path("by_image.csv").write_text(IDS)
    assert cli(*IDENTIFY, "-o", "./ids.csv", "--overwrite").status == 2
    assert cli("score-ids", "predictions.csv", "by_image.csv", "-o", ".", "--overwrite").status == 2
    assert Path("ids.csv").read_text() == Path("by_image.csv").read_text() == IDS


def test_identify_replaces_only_its_own_untouched_output(cli):
    assert cli(*IDENTIFY, "-o", "ours.csv").status == 0
    assert cli(*IDENTIFY, "-o", "ours.csv", "--top", 1).status == 0
    assert len(Path("ours.csv").read_text().splitlines()) == 3
    Path("ours.csv").write_text("checked by hand")
    Path("query.npy").write_text("never read, since the refusal comes first")
    outcome = cli(*IDENTIFY, "-o", "ours.csv")
    assert outcome.status == 1
    assert "--overwrite" in outcome.err
    assert Path("ours.csv").read_text() == "checked by hand"


@pytest.mark.parametrize("name", ["metrics.json", "by_species.csv", "by_threshold.png"])
def test_score_ids_replaces_a_users_file_only_with_overwrite(cli, name):
    Path("report").mkdir()
    Path("report", name).write_text("mine")
    outcome = cli(*SCORE)
    assert (outcome.status, outcome.out) == (1, "")
    assert {path.name: path.read_text() for path in Path("report").iterdir()} == {name: "mine"}
    assert cli(*SCORE, "--overwrite").status == 0
    assert Path("report", name).read_bytes() != b"mine"


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_score_ids_never_deletes_a_table_that_it_did_not_write(cli, options):
    Path("ids.csv").write_text("image,individual_id\nq1,007\nq2,x\n")
    Path("report").mkdir()
    Path("report/by_species.csv").write_text("mine")
    outcome = cli(*SCORE, *options)
    assert outcome.status == 0
    assert "by_species.csv: was kept" in outcome.err
    assert Path("report/by_species.csv").read_text() == "mine"


def test_write_predictions_follows_the_commands_rule():
    first = {"q": [Proposal(1, "A", 0.5)]}
    second = {"q": [Proposal(1, "B", 0.5)]}
    write_predictions(first, "ours.csv")
    write_predictions(second, "ours.csv")
    assert read_predictions("ours.csv") == second
    with pytest.raises(EsoEdgeError, match="exists"):
        write_predictions(first, "predictions.csv")
    assert Path("predictions.csv").read_text() == PREDICTIONS
    write_predictions(first, "predictions.csv", overwrite=True)
    assert read_predictions("predictions.csv") == first


@pytest.mark.parametrize("train", ["train.csv", "reference.npy"])
def test_with_train_an_image_without_predictions_scores_zero(cli, train):
    Path("train.csv").write_text("image\nr1\nr2\n")
    assert "score 0: q3" in cli(*SCORE, "--train", train).err
    assert (metrics()["map"], metrics()["images_without_predictions"]) == (0.5, 1)
    assert [row[:3] for row in table("by_species.csv")] == [
        ["orca", "1", "1.0"],
        ["$\\sei$", "1", "0.5"],
        ["unknown", "1", "0.0"],
    ]


def test_a_second_report_drops_stale_results_and_keeps_the_users_files(cli):
    cli(*SCORE)
    Path("report/notes.txt").touch()
    Path("ids.csv").write_text("Image;Individual ID\nq1;007\nq2;x\n")
    Path("predictions.csv").write_text("image,rank,predicted_id\nq1,1,007\n")
    assert "No MAP by threshold" in cli(*SCORE).err
    names = {path.name for path in Path("report").iterdir()}
    assert names == {".eso-edge-results", "notes.txt", "metrics.json", "by_image.csv", "changed_ids.csv"}


def test_happywhale_with_and_without_restoring(cli, shared):
    files = shared / "happywhale/predictions.csv", shared / "happywhale/ids.csv"
    outcome = cli("score-ids", *files, "-o", "report")
    assert "0.85099" in outcome.out
    assert "on 145 test images" in outcome.err
    assert (round(metrics()["map"], 5), metrics()["images"], metrics()["images_restored"]) == (
        0.85099,
        27955,
        145,
    )
    assert len(table("by_image.csv")) == 27955
    assert table("by_threshold.csv")[50] == ["0.5", "0.850993", "0.850993"]
    for plot in "by_species.png", "by_threshold.png":
        assert Path("report", plot).read_bytes().startswith(b"\x89PNG")
    assert "0.84627" in cli("score-ids", *files, "--no-restore").out


def test_loading_the_commands_loads_no_numpy():
    imports = "import sys, eso_edge_identify.identify_command, eso_edge_identify.score_command"
    assert (
        subprocess.run([sys.executable, "-c", f"{imports}; sys.exit('numpy' in sys.modules)"]).returncode == 0
    )
