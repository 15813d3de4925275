"""Replay with a bundle of several labels: its calls in every output, and in the data folder."""

import io
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from eso_edge import Detectors
from eso_edge.replay import score
from eso_edge.store.study import Study
from eso_edge_datasets.annotations.reading import read_annotations
from tests.replay.conftest import read_rows, replay_in_pieces, table
from tests.signals import RATE_HZ
from tests.streaming import BANDS, songs, write_birds
from tests.teachers import with_tone

# The hooter's calls lie close enough to share a bout.
AUDIO, BOXES = songs({"whistler": [1.3, 9.2, 20.6, 37.8], "hooter": [8.4, 10.9, 13.4], "piper": [27.9]}, 40)


@pytest.fixture
def birds(bird_models):
    return bird_models / "eso"


def calls_of(bundle, **options):
    results = Detectors(bundle, **options).detect(AUDIO, RATE_HZ)
    found = [(call.start_s, call.end_s, label) for label, result in results.items() for call in result.calls]
    return sorted(found)


def calls_in(rows, starts_s=None):
    found = []
    for row in rows:
        file_s = starts_s[Path(row["file"]).name] if starts_s else 0
        start_s, end_s = (round(file_s + float(row[column]), 4) for column in ("start_s", "end_s"))
        found.append((start_s, end_s, row["label"]))
    return sorted(found)


def save_series(save, cuts_s):
    """AUDIO in gapless files. Give the second at which each starts, by its name."""
    starts_s = {}
    for start_s, stop_s in pairwise([0, *cuts_s, 40]):
        name = f"20230101_0600{int(start_s):02}.wav"
        save(f"card/{name}", AUDIO[round(start_s * RATE_HZ) : round(stop_s * RATE_HZ)])
        starts_s[name] = start_s
    return starts_s


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_each_call_has_its_own_row_where_a_bout_joins_them(cli, birds, save, backend):
    outcome = cli("replay", birds, save("a.wav", AUDIO), "--calls", "calls.csv", "--backend", backend)

    rows = read_rows("calls.csv")
    assert [row["label"] for row in rows] == [label for _start_s, _end_s, label in BOXES]
    np.testing.assert_allclose([call[:2] for call in calls_in(rows)], [box[:2] for box in BOXES], atol=0.25)
    assert all(float(row["probability"]) > 0.8 for row in rows)
    assert [row["label"] for row in table(outcome.out)].count("hooter") == 1
    assert "6 bouts and 8 calls" in outcome.err


@pytest.mark.parametrize("window_s", [1, 3])
@pytest.mark.parametrize("cuts_s", [[], [9, 11, 12, 28], [8.5, 10.5, 21.25]])
def test_pieces_files_and_saved_scores_change_no_call(cli, save, tmp_path, cuts_s, window_s):
    birds = write_birds(tmp_path / "eso", window_s=window_s)
    starts_s = save_series(save, cuts_s)
    outputs = ["-o", "bouts.csv", "--calls", "calls.csv", "--scores", "scores.csv", "--data-dir", "data"]

    assert replay_in_pieces(birds, "card", *outputs, "--jobs", "1") == 0

    rows = read_rows("calls.csv")
    assert calls_in(rows, starts_s) == calls_of(birds)
    lengths_s = dict(zip(starts_s, np.diff([*starts_s.values(), 40]), strict=True))
    assert all(0 <= float(row["start_s"]) < lengths_s[Path(row["file"]).name] for row in rows)
    stored = table(cli("detections", "data", "--table", "calls").out)
    assert calls_in(stored) == calls_in(rows)
    if 8.5 not in cuts_s:  # Names give only whole seconds.
        assert sorted(row["start_time"] for row in stored) == sorted(row["start_time"] for row in rows)

    again = cli("replay", birds, "--from-scores", "scores.csv", "--calls", "again.csv", "--threshold", "0.99")
    assert again.status == 0
    assert calls_in(read_rows("again.csv"), starts_s) == calls_of(birds, threshold=0.99)


def test_scores_have_a_row_for_each_label_and_damaged_steps_are_named(cli, birds, save):
    cli("replay", birds, save("a.wav", AUDIO), "--scores", "scores.csv")
    assert [row["label"] for row in read_rows("scores.csv")] == [label for label in BANDS for _ in range(40)]
    lines = Path("scores.csv").read_text().splitlines()

    Path("cut.csv").write_text("\n".join([*lines[:5], lines[5][:-3], *lines[6:]]))
    Path("without.csv").write_text("\n".join(line.rpartition(",")[0] for line in lines))

    assert "line 6: the steps are not" in cli("replay", birds, "--from-scores", "cut.csv", "--calls", "c").err
    assert "its steps column" in cli("replay", birds, "--from-scores", "without.csv", "--calls", "c").err
    assert len(table(cli("replay", birds, "--from-scores", "without.csv").out)) == 6


def test_a_resumed_run_has_the_calls_of_the_pieces_that_it_kept(birds, save, monkeypatch):
    save("a.wav", AUDIO)
    add = score._SeriesScores.add

    def stop_late(series, headers, piece, scored):
        if piece.first_s > 20:
            raise KeyboardInterrupt
        return add(series, headers, piece, scored)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(score._SeriesScores, "add", stop_late)
        replay_in_pieces(birds, "a.wav", "--calls", "calls.csv", "--jobs", "1")
    assert Path(".calls.csv.resume").exists()

    with redirect_stdout(io.StringIO()):
        replay_in_pieces(birds, "a.wav", "--calls", "calls.csv", "--jobs", "1")

    assert calls_in(read_rows("calls.csv")) == calls_of(birds)


def test_a_pipe_gives_each_call_once(birds, save):
    command = [sys.executable, "-m", "eso_edge", "replay", birds, "-", "--calls", "calls.csv"]
    piped = subprocess.run(command, input=save("a.wav", AUDIO).read_bytes(), capture_output=True, check=True)
    assert calls_in(read_rows("calls.csv")) == calls_of(birds)
    assert len(table(piped.stdout.decode())) == 6


@pytest.mark.parametrize(
    ("format_name", "name"),
    [("raven", "a.calls.selections.txt"), ("audacity", "a.calls.labels.txt"), ("svl", "a.calls.svl")],
)
def test_annotation_formats_hold_the_calls_with_their_labels_frequencies(cli, birds, save, format_name, name):
    options = ["--format", format_name]
    cli(
        "replay",
        birds,
        save("a.wav", AUDIO),
        "-o",
        "out",
        "--per-file",
        "--calls",
        "out",
        "--data-dir",
        "data",
        *options,
    )
    cli("detections", "data", "--table", "calls", "-o", name, *options)

    for path in (Path("out", name), Path(name)):
        boxes = read_annotations(path)
        assert [(round(box.start_s, 4), round(box.end_s, 4), box.labels[0]) for box in boxes] == calls_of(
            birds
        )
        assert all(box.band_hz == astuple(BANDS[box.labels[0]]) for box in boxes)
    assert Path("out", name.replace("calls", "bouts")).exists()


def test_labels_are_chosen_and_have_thresholds_of_their_own(cli, birds, save):
    save("a.wav", AUDIO)

    def labels(*options):
        return {row["label"] for row in table(cli("replay", birds, "a.wav", *options).out)}

    assert labels("--label", "Piper") == {"piper"}
    assert labels("--label", "piper", "--label", "hooter") == {"piper", "hooter"}
    assert labels("--threshold", "whistler=1") == {"piper", "hooter"}
    assert labels("--threshold", "hooter=0.5", "--threshold", "1") == {"hooter"}
    outcome = cli("replay", birds, "a.wav", "--threshold", "hoter=0.5")
    assert (outcome.status, "did you mean hooter?" in outcome.err) == (2, True)


def test_a_folder_of_trained_models_runs_the_eso_bundle_of_each(cli, example_models, save, tmp_path):
    shutil.copytree(example_models, tmp_path / "all" / "whistler")
    write_birds(tmp_path / "all" / "others" / "eso", ["hooter", "piper"], rough=["piper"])

    outcome = cli(
        "replay",
        "all",
        save("a.wav", AUDIO),
        "--calls",
        "calls.csv",
        "--summary",
        "summary.csv",
        "--data-dir",
        "data",
    )

    assert [row["label"] for row in read_rows("summary.csv")] == ["hooter", "piper", "whistler"]
    assert {row["label"] for row in read_rows("calls.csv")} == {"hooter", "piper"}
    for said in (outcome.err, cli("detections", "data", "--table", "calls").err):
        assert "the times of the calls of piper are rough" in said
    assert "--calls leaves out eso-" in outcome.err
    refused = cli("replay", example_models, "a.wav", "--calls", "calls.csv")
    assert (refused.status, "no single calls" in refused.err) == (2, True)


def test_a_stored_bout_holds_its_calls_and_its_model_tells_its_training(cli, birds, save):
    cli("replay", birds, save("a.wav", AUDIO), "--data-dir", "data", "--threshold", "piper=0.5")
    cli("replay", birds, "a.wav", "--data-dir", "other")

    with Study([Path("data"), Path("other")]) as study:
        bouts = list(study.bouts(order="recording"))
        model = study.models()[bouts[1].model]

    assert [bout.call_count for bout in bouts] == [1, 3, 1, 1, 1, 1]
    np.testing.assert_allclose([call.start_s for call in bouts[1].calls], [8.4, 10.9, 13.4], atol=0.15)
    assert max(call.probability for call in bouts[1].calls) == pytest.approx(bouts[1].score, abs=1e-6)
    assert 0 < bouts[1].peak_s < bouts[1].duration_s
    assert (model.band_hz, model.facts.gives_calls, model.facts.calls) == ((350, 520), True, 30)


def test_a_second_opinion_gives_the_final_scores_and_marks_its_bouts(
    cli, taught_models, stand_in_teacher, save, capsys
):
    save("a.wav", with_tone(AUDIO, RATE_HZ, 19.5, 24))
    taught = taught_models / "eso"
    teacher = ["--teacher", stand_in_teacher]
    outputs = ["-o", "bouts.csv", "--calls", "calls.csv", "--scores", "scores.csv", "--data-dir", "data"]

    replay_in_pieces(taught, "a.wav", *teacher, *outputs, "--jobs", "2")

    whole = Detectors(taught, teacher=stand_in_teacher).detect_file("a.wav")
    served = {second // 2 for result in whole.values() for second in result.checked_seconds}
    assert f"{2 * len(served) / 40:.1%} of the audio was passed to the teacher" in capsys.readouterr().err
    scores = [float(row["probability"]) for row in read_rows("scores.csv")]
    np.testing.assert_allclose(
        scores, np.concatenate([each.probabilities for each in whole.values()]), atol=2e-5
    )
    assert [
        int(start_s) for start_s, _, label in calls_in(read_rows("calls.csv")) if label == "whistler"
    ] == [1, 9, 37]
    for rows in (read_rows("bouts.csv"), table(cli("detections", "data").out)):
        assert [row["checked"].lower() for row in rows] == ["true"] * 5
    assert table(cli("replay", taught, "--from-scores", "scores.csv", *teacher).out) == read_rows("bouts.csv")
    assert "has scores of eso+teacher-" in cli("replay", taught, "--from-scores", "scores.csv").err
    assert len(table(cli("replay", taught, "a.wav").out)) == 6
