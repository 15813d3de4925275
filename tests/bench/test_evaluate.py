import csv
import json
import shutil
from html.parser import HTMLParser

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

RUNS = ("boobook", "gibbon-shape", "thyolo-shape", "whydah-shape", "stacked", "deep")
PAPER_PARAMETERS = {"gibbon-shape": 47_754, "thyolo-shape": 9_098, "whydah-shape": 93_834}


def rows(path, delimiter=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.mark.parametrize("run", RUNS)
def test_eso_counting_gives_the_packages_own_counts(shared, exported, evaluate, run):
    expected = json.loads((shared / "runs" / run / "expected.json").read_text())["evaluate"]
    options = [
        f"--{key.replace('_', '-')}={expected[key]}" for key in ("threshold", "min_windows", "overlap")
    ]
    metrics = evaluate(shared / "boobook", "--counting", "eso", *options, models=exported(run)).metrics
    assert list(metrics) == ["baseline", "eso"]
    keys = ("tp", "fp", "fn", "tn", "f1", "parameters")
    for name, figures in metrics.items():
        assert [figures[key] for key in keys] == pytest.approx([expected[name][key] for key in keys])
    if run in PAPER_PARAMETERS:
        assert metrics["eso"]["parameters"] == PAPER_PARAMETERS[run]
    if run == "gibbon-shape":
        assert [figures["flops"] for figures in metrics.values()] == [4_406_336, 1_669_184]


def test_files_and_the_sweep_agree_with_separate_runs(evaluate, folder):
    first = evaluate(folder).metrics["baseline"]
    assert (first["tp"], first["fp"], first["fn"], first["f1"]) == (6, 0, 0, 1)
    assert [counts["tp"] for counts in first["by_file"].values()] == [3, 3]
    strict = evaluate(folder, "--threshold", 0.999)
    point = first["sweep"][-1]
    assert point == {key: strict.metrics["baseline"][key] for key in point}
    assert len(rows(strict.folder / "by_file.csv")) == 4


def test_errors_are_listed_for_raven_with_times_in_each_file(evaluate, folder):
    (folder / "b.csv").write_text("start,end,label\n0,1,whistler\n")
    outcome = evaluate(folder)
    (miss,) = rows(outcome.folder / "baseline.misses.selections.txt", "\t")
    assert (miss["Begin File"], float(miss["Begin Time (s)"]), float(miss["File Offset (s)"])) == (
        "b.wav",
        60,
        0,
    )
    assert miss["scored_channel"] == "1"  # As replay names a mono file's.
    alarms = rows(outcome.folder / "baseline.false-alarms.selections.txt", "\t")
    assert [alarm["Begin File"] for alarm in alarms] == ["b.wav"] * 3
    assert outcome.metrics["baseline"]["confusion_matrix"]["call"] == {"detected": 3, "not_detected": 1}


def test_a_list_that_somebody_has_worked_on_is_kept(cli, example_models, folder, tmp_path):
    words = ["evaluate", example_models, folder, "-o", tmp_path / "reviewed", "--no-report"]
    assert cli(*words).status == 0
    misses = tmp_path / "reviewed" / "eso.misses.selections.txt"
    misses.write_text("checked by ear")
    assert f"{misses}: was edited" in cli(*words).err
    assert misses.read_text() == "checked by ear"


def test_a_label_that_occurs_nowhere_is_refused_with_those_that_do(evaluate, folder):
    outcome = evaluate(folder, "--label", "gibbon")
    assert outcome.status == 1
    assert "'gibbon' occurs nowhere; the annotations have whistler (6)" in outcome.err
    assert not outcome.folder.exists()
    allowed = evaluate(folder, "--label", "gibbon", "--allow-no-calls").metrics["baseline"]
    assert (allowed["fp"], allowed["recall"]) == (6, None)
    assert evaluate(folder, "--label", "gibbon", "--any-label").metrics["baseline"]["tp"] == 6


def test_boxes_are_calls_where_none_has_a_label(evaluate, folder):
    for table in folder.glob("*.csv"):
        table.write_text(table.read_text().replace("whistler", ""))
    outcome = evaluate(folder)
    assert outcome.metrics["baseline"]["tp"] == 6
    assert "no box has a label" in outcome.err


def test_no_zero_is_silent(evaluate, folder):
    (folder / "a.csv").write_text("start,end,label\n3,3.2,Whistler\n9,12,frog\n")
    (folder / "b.csv").unlink()
    outcome = evaluate(folder, "--threshold", 1)
    for words in ("b.wav", "frog (1)", "found no bout"):
        assert words in outcome.err
        assert words in " ".join(outcome.metrics["eso"]["run"]["notices"])


def test_one_endless_bout_is_not_passed_off_as_a_perfect_score(evaluate, folder):
    outcome = evaluate(folder, "--threshold", 0)
    assert outcome.metrics["baseline"]["f1"] == 1
    assert "may flatter" in outcome.err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("b.wav", "not audio", "b.wav"), ("b.csv", "start,end,label\n4500,6000,whistler\n", "ends at 60 s")],
)
def test_a_recording_that_cannot_be_judged_is_named_and_the_rest_are_done(
    evaluate, folder, name, content, message
):
    (folder / name).write_text(content)
    outcome = evaluate(folder)
    assert (outcome.status, list(outcome.metrics["baseline"]["by_file"])) == (1, ["a.wav"])
    assert message in outcome.err


def test_results_never_land_among_the_annotations_nor_are_read_as_such(cli, example_models, folder):
    assert cli("evaluate", example_models, folder, "-o", folder).status == 2
    (folder / "b.csv").unlink()
    words = ("evaluate", example_models, folder, "-o", folder / "run", "--no-report", "--keep-unannotated")
    assert cli(*words).out == cli(*words).out


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_holds_every_bundle_and_keeps_text_as_text(
    evaluate, example_models, folder, tmp_path
):
    models = shutil.copytree(example_models, tmp_path / "models")
    shutil.copytree(models / "eso", models / "a$_{<script>$")
    for path in list(folder.glob("b.*")):
        path.rename(path.with_stem("=<blink>$x^{$"))
    outcome = evaluate(folder, models=models, command=["evaluate"])
    assert list(outcome.metrics) == ["baseline", "eso", "a$_{<script>$"]
    page = Page((outcome.folder / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "blink", "link"}
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 3
    change = 100 * (outcome.metrics["eso"]["flops"] / outcome.metrics["baseline"]["flops"] - 1)
    for words in ("=<blink>$x^{$.wav", f"{change:+.1f} %", outcome.metrics["eso"]["run"]["machine"]):
        assert words in page.text
    assert rows(outcome.folder / "by_file.csv")[0]["file"].startswith("'=")

    events = EventAccumulator(str(outcome.folder / "tensorboard" / "baseline")).Reload()
    assert events.Scalars("onnx/parameters")[0].value == outcome.metrics["baseline"]["parameters"]
    assert {event.step: event.value for event in events.Scalars("sweep/f1")}[800] == 1

    (outcome.folder / "notes.txt").write_text("mine")
    evaluate(folder)
    assert not list(outcome.folder.glob("report.html")) + list(outcome.folder.rglob("events.*"))
    assert (outcome.folder / "notes.txt").exists()
