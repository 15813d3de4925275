import csv
import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from examples.soundscapes import LABEL, RATE_HZ, soundscape

RUNS = ("boobook", "gibbon-shape", "thyolo-shape", "whydah-shape", "stacked", "deep")
PAPER_PARAMETERS = {"gibbon-shape": 47_754, "thyolo-shape": 9_098, "whydah-shape": 93_834}


def rows(path, delimiter=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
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


def test_the_sweep_covers_min_windows_too(evaluate, folder):
    sweep = rows(evaluate(folder).folder / "sweep.csv")
    by_rule = {(row["bundle"], row["threshold"], row["min_windows"]): row for row in sweep}
    for name, figures in evaluate(folder, "--threshold", 0.3, "--min-windows", 5).metrics.items():
        point = by_rule[name, "0.3", "5"]
        assert [int(point[key]) for key in ("tp", "fp", "fn")] == [figures[key] for key in ("tp", "fp", "fn")]


@pytest.mark.parametrize("name", ["eso.misses.selections.txt", "summary.csv", "metrics.json"])
def test_a_file_that_somebody_has_worked_on_is_replaced_only_on_request(
    evaluate, cli, example_models, folder, name
):
    results = evaluate(folder).folder
    (results / name).write_text("checked by ear")
    before = {path: path.read_bytes() for path in results.iterdir()}
    refused = cli("evaluate", example_models, folder, "-o", results, "--no-report", "--threshold", 0.1)
    assert refused.status == 1
    assert f"{results / name}: exists" in refused.err
    assert {path: path.read_bytes() for path in results.iterdir()} == before
    assert evaluate(folder, "--overwrite").status == 0
    assert (results / name).read_text() != "checked by ear"


def test_the_results_of_other_recordings_are_kept_and_so_is_a_users_own_report(evaluate, folder):
    results = evaluate(folder).folder
    (results / "report.html").write_text("mine")
    assert "not from this run" in evaluate(folder).err
    assert (results / "report.html").read_text() == "mine"
    (folder / "b.wav").unlink()
    assert "--overwrite" in evaluate(folder).err


def test_sites_have_rows_of_their_own(evaluate, folder):
    for site, name in (("north", "a"), ("south", "b")):
        (folder / site).mkdir()
        for path in list(folder.glob(f"{name}.*")):
            path.rename(folder / site / path.name)
    (folder / "south" / "b.csv").write_text("start,end,label\n")
    outcome = evaluate(folder)
    sites = outcome.metrics["baseline"]["by_site"]
    assert [(site["tp"], site["false_alarms_per_hour"]) for site in sites.values()] == [(3, 0), (0, 180)]
    assert sites["north"]["auc"] > 0.95
    assert sites["south"]["auc"] is None
    assert [row["site"] for row in rows(outcome.folder / "by_site.csv")] == ["north", "south"] * 2
    assert "south" in outcome.out


def test_false_alarms_are_named_by_the_labels_that_they_overlap(evaluate, folder):
    header, first, second, _ = (folder / "b.csv").read_text().splitlines()
    (folder / "b.csv").write_text(f"{header}\n{first}\n{second}\n".replace("whistler", "frog"))
    outcome = evaluate(folder)
    assert outcome.metrics["baseline"]["false_alarms_by_label"] == {"frog": 2, "(nothing annotated)": 1}
    alarms = rows(outcome.folder / "baseline.false-alarms.selections.txt", "\t")
    assert [alarm["overlaps"] for alarm in alarms] == ["frog", "frog", ""]
    assert "frog (2)" in outcome.out


def test_audio_without_any_annotations_counts_false_alarms(evaluate, folder):
    for table in folder.glob("*.csv"):
        table.unlink()
    outcome = evaluate(folder, "--allow-no-calls", command=["evaluate"])
    figures = outcome.metrics["baseline"]
    assert (outcome.status, figures["fp"], figures["false_alarms_per_hour"]) == (0, 6, 180)
    assert "no annotated call" in (outcome.folder / "report.html").read_text(encoding="utf-8")


def test_dead_audio_is_neither_easy_negatives_nor_hours_listened(evaluate, folder):
    (folder / "b.csv").write_text("start,end,label\n")
    before = evaluate(folder).metrics["baseline"]
    soundfile.write(folder / "dead.wav", np.zeros(120 * RATE_HZ, np.int16), RATE_HZ)
    after = evaluate(folder, "--keep-unannotated").metrics["baseline"]
    for key in ("auc", "negative_windows", "false_alarms_per_hour"):
        assert after[key] == before[key]


def test_a_short_call_qualifies_except_as_the_package_counts(evaluate, folder):
    start_s = float(rows(folder / "a.csv")[0]["start"]) + 1
    (folder / "a.csv").write_text(f"start,end,label\n{start_s},{start_s + 0.2},whistler\n")
    assert evaluate(folder).metrics["baseline"]["by_file"]["a.wav"]["tp"] == 1
    as_package = evaluate(folder, "--counting", "eso")
    assert as_package.metrics["baseline"]["by_file"]["a.wav"]["tp"] == 0
    assert "1 of 4 calls are too short" in as_package.err


def test_clips_sorted_into_folders_count_once_each(evaluate, tmp_path):
    samples, boxes = soundscape(200)
    for number, (start_s, _, label) in enumerate(boxes):
        clip = tmp_path / "clips" / ("Presence" if label == LABEL else "Absence") / f"{number}.wav"
        clip.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(clip, samples[int(start_s) * RATE_HZ :][: 8 * RATE_HZ], RATE_HZ)
    figures = evaluate(tmp_path / "clips", "--label", "Presence", command=["evaluate"]).metrics["baseline"]
    assert (figures["positive_windows"], figures["negative_windows"]) == (3, 2)
    assert (figures["auc"], figures["f1"], figures["chance"]["always_fires"]["f1"]) == (1, 1, 0.75)


def test_other_audio_is_ranked_in_stretches_as_long_as_the_clips(evaluate, tmp_path):
    samples, _ = soundscape(200)
    for name, duration_s in (("clips/Presence/a.wav", 8), ("other/b.wav", 50)):
        (tmp_path / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / name, samples[: duration_s * RATE_HZ], RATE_HZ)
    figures = evaluate([tmp_path / "clips", tmp_path / "other"], "--label", "Presence").metrics["eso"]
    # A clip has 7 windows of 2 s, and the other recording has 49.
    assert (figures["positive_windows"], figures["negative_windows"]) == (1, 7)


@pytest.mark.parametrize("seconds_in_first_file", [0.3, 3.6])
def test_a_call_that_runs_into_the_next_file_is_one_call(evaluate, tmp_path, seconds_in_first_file):
    samples, boxes = soundscape(200)
    start_s, end_s, _ = next(box for box in boxes if box[2] == LABEL)
    first = int((start_s - 2) * RATE_HZ)
    cut = int((start_s + seconds_in_first_file) * RATE_HZ)
    dataset = tmp_path / "cut"
    dataset.mkdir()
    soundfile.write(dataset / "a.wav", samples[first:cut], RATE_HZ)
    soundfile.write(dataset / "b.wav", samples[cut : int((end_s + 2) * RATE_HZ)], RATE_HZ)
    (dataset / "both.selections.txt").write_text(
        "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tEnd File\tFile Offset (s)\tSpecies\n"
        f"1\t2\t{2 + end_s - start_s}\ta.wav\tb.wav\t2\t{LABEL}\n"
    )
    outcome = evaluate(dataset)
    figures = outcome.metrics["baseline"]
    assert [figures[key] for key in ("calls", "calls_found", "tp", "fp", "fn")] == [1, 1, 1, 0, 0]
    assert not rows(outcome.folder / "baseline.misses.selections.txt", "\t")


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


def test_always_firing_is_explained_where_it_beats_a_model(evaluate, folder):
    assert "Always firing makes each recording one long bout" in evaluate(folder, "--threshold", 1).out
    assert "Always firing makes" not in evaluate(folder, "--threshold", 0).out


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
        self.sources += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_holds_every_bundle_and_keeps_text_as_text(
    evaluate, example_models, folder, tmp_path
):
    bundle_name = "a$_{<script>$"
    recording_name = "=<blink>$x^{$"
    if sys.platform == "win32":  # Its file names cannot hold angle brackets.
        bundle_name = "a$_{&lt;$"
        recording_name = "=&amp;$x^{$"
    models = shutil.copytree(example_models, tmp_path / "models")
    shutil.copytree(models / "eso", models / bundle_name)
    for path in list(folder.glob("b.*")):
        path.rename(path.with_stem(recording_name))
    outcome = evaluate(folder, models=models, command=["evaluate"])
    assert list(outcome.metrics) == ["baseline", "eso", bundle_name]
    page = Page((outcome.folder / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "blink", "link"}
    assert {source[:15] for source in page.sources} == {"data:image/png;"}
    change = 100 * (outcome.metrics["eso"]["flops"] / outcome.metrics["baseline"]["flops"] - 1)
    for words in (f"{recording_name}.wav", f"{change:+.1f} %", outcome.metrics["eso"]["run"]["machine"]):
        assert words in page.text
    assert rows(outcome.folder / "by_file.csv")[0]["file"].startswith("'=")

    events = EventAccumulator(str(outcome.folder / "tensorboard" / "baseline")).Reload()
    assert events.Scalars("onnx/parameters")[0].value == outcome.metrics["baseline"]["parameters"]
    assert {event.step: event.value for event in events.Scalars("sweep/f1")}[800] == 1

    (outcome.folder / "notes.txt").write_text("mine")
    evaluate(folder)
    assert not list(outcome.folder.glob("report.html")) + list(outcome.folder.rglob("events.*"))
    assert (outcome.folder / "notes.txt").exists()


def test_any_number_of_processes_gives_the_same_results(evaluate, folder):
    samples, _ = soundscape(202)
    soundfile.write(folder / "long.wav", np.resize(samples, 1000 * RATE_HZ), RATE_HZ)
    (folder / "long.csv").write_text(f"start,end,label\n598,603,{LABEL}\n")
    (folder / "empty.wav").touch()
    (folder / "empty.csv").write_text("start,end,label\n")
    tables = []
    for jobs in (1, 3):
        outcome = evaluate(folder, "--jobs", jobs)
        assert outcome.status == 1
        assert "empty.wav: it is empty; the recording is left out" in outcome.err
        assert outcome.metrics["baseline"]["by_file"]["long.wav"]["windows"] > 990
        paths = [*outcome.folder.glob("*.csv"), *outcome.folder.glob("*.txt")]
        tables.append({path.name: path.read_bytes() for path in paths})
    assert len(tables[0]) == 9
    assert tables[0] == tables[1]


def test_a_second_process_draws_the_same_pictures(evaluate, folder):
    pictures = []
    for jobs in (1, 2):
        page = (evaluate(folder, "--jobs", jobs, command=["evaluate"]).folder / "report.html").read_text(
            "utf-8"
        )
        assert "What the model listens to" in page
        pictures.append(re.findall(r"data:image/png;base64,[^\"]+", page))
    assert len(pictures[0]) == 9
    assert pictures[0] == pictures[1]


def test_writing_events_does_not_load_torch():
    program = "import sys, eso_edge_bench.outputs.events; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
