import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import crowsetta
import numpy as np
import pandas
import pytest
import soundfile
from matplotlib.image import imread

from eso_edge.files.csv_output import BYTE_ORDER_MARK
from eso_edge.formats import SUFFIXES
from tests.replay.conftest import read_rows, spans, table
from tests.signals import RATE_HZ, calls, noise


@pytest.fixture
def archive(save, clean_spans):
    """Three files, the second without calls. Gives the bouts' times with the files laid end to end."""
    save("card/1.wav", np.concatenate([calls(), noise(0.25, RATE_HZ)]))
    save("card/2.wav", noise(1.5, RATE_HZ))
    save("card/day2/3.flac")
    return clean_spans + [(start + 61.75, end + 61.75) for start, end in clean_spans]


def test_csv_and_json_lines_hold_the_same(replay, archive):
    replay("card", "-o", "b.csv")
    replay("card", "-o", "b.jsonl", "--format", "jsonl")
    from_csv = pandas.read_csv("b.csv")
    assert ",".join(from_csv.columns) == (
        "file,start_s,end_s,start_time,label,windows,max_probability,mean_probability,recorder,channel,model"
    )
    from_json = [json.loads(line) for line in Path("b.jsonl").read_text().splitlines()]
    assert from_json == json.loads(from_csv.to_json(orient="records"))
    assert len(from_json) == 6


def test_one_raven_table_counts_the_exact_length_of_every_file(replay, archive, clean_spans):
    replay("card", "-o", "b.txt", "--format", "raven")
    raven = crowsetta.formats.bbox.Raven.from_file("b.txt")
    assert [(box.onset, box.offset) for box in raven.to_bbox()] == archive
    rows = table(Path("b.txt").read_text(), "\t")
    assert [row["Selection"] for row in rows] == list("123456")
    assert (rows[3]["Begin File"], float(rows[3]["File Offset (s)"])) == ("3.flac", clean_spans[0][0])


def test_no_box_reaches_above_the_files_nyquist_frequency(cli, exported, save):
    save("a.wav", noise(9, 12_000), 12_000)
    outcome = cli(
        "replay",
        exported("whydah-shape") / "baseline",
        "a.wav",
        "--format",
        "raven",
        "--threshold",
        "0",
        "--min-windows",
        "1",
    )
    assert {float(row["High Freq (Hz)"]) for row in table(outcome.out, "\t")} == {6000}


def test_audacity_labels_read_back(replay, archive):
    replay("card", "-o", "b.txt", "--format", "audacity", "--label", "a\tb")
    boxes = crowsetta.formats.bbox.AudBBox.from_file("b.txt").to_bbox()
    assert [(box.onset, box.offset) for box in boxes] == archive
    assert {box.label for box in boxes} == {"a b"}


def test_svl_reads_back(replay, archive):
    replay("card", "-o", "b.svl", "--format", "svl", "--label", '<a & "b">')
    root = ElementTree.parse("b.svl")
    assert int(root.find("data/model").get("end")) == 121.75 * RATE_HZ
    points = [point.attrib for point in root.iter("point")]
    assert [
        (int(p["frame"]) / RATE_HZ, (int(p["frame"]) + int(p["duration"])) / RATE_HZ) for p in points
    ] == archive
    assert points[0]["label"] == '<a & "b">'


@pytest.mark.parametrize(("name", "suffix"), SUFFIXES.items())
def test_one_file_a_recording_keeps_the_folders(replay, save, archive, name, suffix):
    save("card/day2/3.wav", calls(seed=301))
    assert replay("card", "--per-file", "-o", "out", "--format", name).status == 0
    written = sorted(path.as_posix() for path in Path("out").rglob("[!.]*") if path.is_file())
    assert written == [f"out/{stem}{suffix}" for stem in ("1", "2", "day2/3.flac", "day2/3.wav")]


def test_names_stay_text_in_a_spreadsheet(replay, save):
    save("=1+1.wav")
    first = replay(".", "--scores", "s.csv", "--summary", "sum.csv").out
    for text in (first, Path("s.csv").read_text(), Path("sum.csv").read_text()):
        assert table(text)[0]["file"] == "'=1+1.wav"
    assert table(replay(".", "--format", "raven").out, "\t")[0]["Begin File"] == "'=1+1.wav"
    assert replay("--from-scores", "s.csv").out == first


@pytest.mark.parametrize("option", ["-o", "--scores", "--summary"])
def test_no_output_replaces_an_input_or_annotations(replay, save, example_models, option):
    audio = save("card/a.wav").read_bytes()
    Path("card/a.txt").write_text("1.0\t2.0\tmine\n")
    assert replay("card", option, "card/a.wav", "--overwrite").status == 2
    assert replay("card", option, example_models / "eso" / "model.yaml", "--overwrite").status == 2
    assert "somebody's work" in replay("card", option, "card/a.txt").err
    assert (Path("card/a.wav").read_bytes(), Path("card/a.txt").read_text()) == (audio, "1.0\t2.0\tmine\n")


@pytest.mark.parametrize(
    ("words", "written"), [(["-o", "b.txt"], "b.txt"), (["-o", "out/"], "out/a.bouts.selections.txt")]
)
def test_our_own_output_is_replaced_until_somebody_edits_it(replay, save, words, written):
    words = [save("a.wav"), "--format", "raven", *words]
    assert replay(*words).status == replay(*words, "--threshold", "0.7").status == 0
    edited = Path(written).read_text().replace("whistler", "checked")
    Path(written).write_text(edited)
    assert replay(*words).status == 1
    assert Path(written).read_text() == edited
    assert replay(*words, "--overwrite").status == 0
    assert "whistler" in Path(written).read_text()


def test_clips_hold_the_bouts_audio(replay, save, clean_spans):
    save("card/day/a.wav")
    for _ in range(2):  # The second run must not take the clips for recordings.
        assert replay("card", "--clips", "card/clips").status == 0
    rows = table(Path("card/clips/clips.csv").read_text())
    assert len(rows) == 3
    for row, (start, end) in zip(rows, clean_spans, strict=True):
        clip, _ = soundfile.read(Path("card/clips", row["clip"]), dtype="int16")
        np.testing.assert_array_equal(clip, calls()[int(start - 1) * RATE_HZ : int(end + 1) * RATE_HZ])


def test_a_sample_of_clips_is_repeatable(replay, archive):
    for folder in ("one", "two"):
        replay("card", "--clips", folder, "--clip-sample", "4")
    assert len(list(Path("one").rglob("*.wav"))) == 4
    assert Path("one/clips.csv").read_text() == Path("two/clips.csv").read_text()


def test_merge_gap_joins_close_bouts(replay, save, clean_spans):
    assert spans(replay(save("a.wav"), "--merge-gap", "30").out) == [(clean_spans[0][0], clean_spans[-1][1])]


def test_saved_scores_give_the_bouts_of_other_rules(replay, archive, clean_spans):
    replay("card", "--scores", "s.csv")
    rules = ["--threshold", "0.3", "--min-windows", "1", "--format", "raven"]
    decoded = replay("card", *rules).out
    assert replay("card", "--from-scores", "s.csv", *rules).out == decoded
    shutil.rmtree("card")
    scores = pandas.read_csv("s.csv").sort_values("probability").iloc[20:, :3]
    scores.to_csv("excel.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert spans(replay("--from-scores", "excel.csv").out) == clean_spans * 2


def test_saved_scores_of_another_model_are_refused(cli, replay, example_models, archive):
    replay("card", "--scores", "s.csv")
    outcome = cli("replay", example_models / "baseline", "--from-scores", "s.csv")
    assert outcome.status == 1
    assert "s.csv: has scores of eso-" in outcome.err


def test_the_summary_lists_every_file_and_draws_activity(replay, save):
    save("card/20230101_235930.wav")
    save("card/20230103_060000.wav", np.concatenate([noise(10, RATE_HZ), noise(3, RATE_HZ, level=0)]))
    save("card/short.wav", noise(1, RATE_HZ))
    Path("card/void.wav").touch()
    assert replay("card", "--summary", "s.csv", "--threshold", "0.9").status == 1
    columns = ("status", "start_time", "seconds_scored", "dead_s")
    rows = table(Path("s.csv").read_text())
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("ok", "2023-01-01T23:59:30", "60", "0"),
        ("ok", "2023-01-03T06:00:00", "13", "3"),
        ("too short", "", "0", "0"),
        ("failed", "", "0", ""),
    ]
    assert (rows[0]["bouts"], rows[2]["bouts"]) == ("3", "0")
    assert imread("s.png").std() > 0.05


def test_dead_time_is_no_effort_also_from_saved_scores(replay, save):
    save("card/20230101_060000.wav", np.concatenate([noise(20, RATE_HZ), noise(40, RATE_HZ, level=0)]))
    save("card/20230101_070000.wav", noise(60, RATE_HZ, level=0))
    save("live/20230101_060000.wav", noise(20, RATE_HZ))
    replay("card", "--scores", "s.csv", "--summary", "direct.csv")
    replay("live", "--summary", "live.csv")
    shutil.rmtree("card")
    replay("--from-scores", "s.csv", "--summary", "saved.csv")

    rows = read_rows("direct.csv")
    assert [(row["status"], row["dead_s"], row["live_s"]) for row in rows] == [
        ("ok", "40", "20"),
        ("dead", "60", "0"),
    ]
    assert read_rows("saved.csv") == rows
    assert sum(row["dead"] == "0" for row in read_rows("s.csv")) == 19
    np.testing.assert_array_equal(imread("direct.png"), imread("live.png"))


def test_a_table_without_the_dead_column_still_shows_dead_files(replay, save):
    replay(save("a.wav", noise(10, RATE_HZ, level=0)), "--scores", "s.csv")
    pandas.read_csv("s.csv").iloc[:, :5].to_csv("five.csv", index=False)

    replay("--from-scores", "five.csv", "--summary", "saved.csv")

    assert [(row["status"], row["live_s"]) for row in read_rows("saved.csv")] == [("dead", "0")]


def test_only_csv_with_accents_gets_a_byte_order_mark(replay, save):
    save("plain/a.wav")
    save("accents/été.wav")
    mark = BYTE_ORDER_MARK.encode()

    replay("plain", "-o", "plain.csv")
    replay("accents", "-o", "b.csv", "--scores", "s.csv", "--summary", "f.csv", "--clips", "clips")
    replay("accents", "-o", "b.jsonl", "--format", "jsonl")

    assert Path("plain.csv").read_bytes().startswith(b"file,")
    assert Path("b.jsonl").read_bytes().startswith(b"{")
    for name in ("b.csv", "s.csv", "f.csv", "clips/clips.csv"):
        assert Path(name).read_bytes().startswith(mark)
        assert pandas.read_csv(name)["file"][0].endswith("été.wav")
    assert replay("--from-scores", "s.csv", "-o", "b.csv").status == 0


@pytest.mark.parametrize(("format_name", "start"), [("csv", "\ufefffile,"), ("jsonl", "{"), ("svl", "<?xml")])
def test_standard_output_is_utf_8_whatever_the_system_prefers(example_models, save, format_name, start):
    command = [sys.executable, "-m", "eso_edge", "replay", example_models / "eso", save("a.wav")]
    command += ["--format", format_name, "--label", "kōkako"]

    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})

    assert done.stdout.decode("utf-8").startswith(start)
    assert "kōkako" in done.stdout.decode("utf-8")
