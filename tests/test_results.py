"""Every command follows the one rule for replacing files."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from eso_edge.audio.identity import file_checksum
from eso_edge.cli.commands import COMMANDS
from eso_edge.cli.main import main
from eso_edge.errors import UsageError
from eso_edge.files.results import LIST_NAME, Input, OutputGuard, ProtectedFileError
from examples.soundscapes import RATE_HZ, soundscape
from tests.conftest import TEST_DATA

# Each command's words, a file that it writes, and options that make it write something else there.
WRITERS = {
    "export": ("run -o out", "out/eso/model.yaml", "--threshold 0.7"),
    "train": ("dataset --label whistler -o out --steps 80 --generations 1", "out/eso/model.yaml", "--seed 1"),
    "inspect": ("models/eso --plot out/bands.png", "out/bands.png", "--audio dataset/0.wav"),
    "replay": ("models/eso dataset -o out/bouts.csv", "out/bouts.csv", "--threshold 0.7"),
    "detections": ("data -o out/bouts.csv", "out/bouts.csv", "--table effort"),
    "survey": ("data -o out", "out/history.csv", "--occasion-days 2"),
    "evaluate": ("models/eso dataset -o out --no-report", "out/metrics.json", "--threshold 0.7"),
    "bench": ("models/eso dataset -o out --repeats 1 --run-seconds 0", "out/metrics.json", "--threshold 0.7"),
    "identify": ("photos.npz photos.npz ids.csv -o out/ids.csv", "out/ids.csv", "--top 1"),
    "score-ids": ("predictions.csv ids.csv -o out", "out/by_image.csv", ""),
}


@pytest.fixture
def inputs(example_models, tmp_path, monkeypatch):
    """A working folder with something for every command to read."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example_models, "models")
    shutil.copytree(TEST_DATA / "run", "run")
    shutil.copytree(TEST_DATA / "released" / "data-schema-1", "data")
    (tmp_path / "dataset").mkdir()
    for seed in range(12):
        samples, boxes = soundscape(seed)
        soundfile.write(f"dataset/{seed}.wav", samples, RATE_HZ)
        labels = "".join(f"{start_s}\t{end_s}\t{label}\n" for start_s, end_s, label in boxes)
        (tmp_path / "dataset" / f"{seed}.txt").write_text(labels)
    np.savez("photos.npz", names=["a.jpg", "b.jpg"], features=np.eye(2))
    (tmp_path / "ids.csv").write_text("image,individual_id\na.jpg,ann\nb.jpg,bo\n")
    (tmp_path / "predictions.csv").write_text("image,rank,predicted_id\na.jpg,1,ann\nb.jpg,1,ann\n")
    return tmp_path


def test_every_command_with_an_output_is_tried(capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            main([command, "--help"])
        options = capsys.readouterr().out
        writes = "--output" in options or "--plot" in options
        assert writes == (command in WRITERS) == ("--overwrite" in options), command


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_its_own_untouched_result_and_nothing_else(inputs, cli, command):
    if command == "train":
        pytest.importorskip("torch")
    words, result_name, other_options = (part.split() for part in WRITERS[command])
    result = inputs / result_name[0]
    result.parent.mkdir(parents=True)
    notes = result.with_name("notes.txt")
    notes.write_text("notes")

    result.write_text("a season's work")
    refused = cli(command, *words)
    assert refused.status == 1
    assert f"{result.name}: exists" in refused.err
    assert "--overwrite" in refused.err
    assert result.read_text() == "a season's work"

    assert cli(command, *words, "--overwrite").status == 0
    assert cli(command, *words, *other_options).status == 0

    edited = result.read_bytes() + b"\n"
    result.write_bytes(edited)
    assert cli(command, *words).status == 1
    assert result.read_bytes() == edited
    assert notes.read_text() == "notes"
    assert not list(inputs.rglob("*.partial"))


QUICKLY = ["--steps", "80", "--generations", "1"]
WITH_ARCHIVE = ["--scientific-name", "Ninox boobook", "--exact-coordinates"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("survey data -o out", "survey other -o out"),
        ("survey data other -o out", "survey data -o out"),
        ("survey data -o out", "evaluate models/eso dataset -o out"),
        ("survey data -o out", "train dataset --label whistler -o out"),
        ("detections data -o out/bouts.csv", "detections other -o out/bouts.csv"),
        ("detections data -o out/bouts.csv", "replay models/eso dataset -o out/bouts.csv"),
    ],
)
def test_the_results_of_other_data_or_another_command_are_kept(inputs, cli, first, second):
    if second.startswith("train"):
        pytest.importorskip("torch")
    shutil.copytree(TEST_DATA / "released" / "card-schema-2", "other")
    assert cli(*first.split()).status == 0
    before = contents(inputs / "out")

    refused = cli(*second.split())

    assert refused.status == 1
    assert "--overwrite" in refused.err
    assert contents(inputs / "out") == before


def test_a_model_is_replaced_after_more_review_but_not_by_another_labels(inputs, cli):
    pytest.importorskip("torch")
    (inputs / "site").mkdir()
    for seed in (50, 51):
        soundfile.write(f"site/{seed}.wav", soundscape(seed)[0], RATE_HZ)
    assert cli("replay", "models/eso", "site", "--data-dir", "study").status == 0
    bout_ids = [row["id"] for row in csv.DictReader(cli("detections", "study").out.splitlines())]
    for reviewed in (bout_ids[:1], bout_ids):
        verdicts = "".join(f"{bout_id},yes\n" for bout_id in reviewed)
        (inputs / "study" / "verdicts.csv").write_text("id,verdict\n" + verdicts)
        trained = cli("train", "dataset", "study", "--label", "whistler", "-o", "out", *QUICKLY)
        assert trained.status == 0, trained.err
    before = contents(inputs / "out")
    for table in (inputs / "dataset").glob("*.txt"):
        table.write_text(table.read_text().replace("whistler", "owl"))

    refused = cli("train", "dataset", "--label", "owl", "-o", "out", *QUICKLY)

    assert refused.status == 1
    assert "is a result for 'whistler'" in refused.err
    assert contents(inputs / "out") == before


def test_a_renamed_result_is_kept_and_new_permissions_and_times_do_not_matter(inputs, cli):
    assert cli("survey", "data", "-o", "out", *WITH_ARCHIVE, "--occasion-days", "3").status == 0
    renamed = (inputs / "out" / "history.csv").rename("out/history_3day.csv")
    for file in (inputs / "out").iterdir():
        file.chmod(0o660)
        os.utime(file, (1e9, 1e9))

    assert cli("survey", "data", "-o", "out").status == 0

    assert renamed.exists()
    assert not (inputs / "out" / "darwin_core.zip").exists()


def test_a_copied_folder_is_kept_and_its_leftovers_are_named(inputs, cli):
    assert cli("survey", "data", "-o", "out", *WITH_ARCHIVE).status == 0
    shutil.copytree("out", "copy")
    archive = Path("copy", "darwin_core.zip")

    assert cli("survey", "data", "-o", "copy").status == 1
    for options in (["--overwrite"], []):
        outcome = cli("survey", "data", "-o", "copy", *options)
        assert outcome.status == 0
        assert f"{archive}: was kept, but is not from this run" in outcome.err
    assert archive.exists()


def write(guard, path, text):
    with guard.text(path) as file:
        file.write(text)


def record(path, seed, seconds=2):
    soundfile.write(path, np.random.default_rng(seed).uniform(-0.5, 0.5, 8000 * seconds), 8000)
    return Input(path, file_checksum(path), 8000 * seconds)


def replay_of(*recordings):
    return OutputGuard("replay", inputs=iter(recordings))


def test_another_card_at_the_same_place_is_other_recordings(tmp_path):
    recording = tmp_path / "20250510_050000.WAV"
    result = tmp_path / "bouts.csv"
    write(replay_of(record(recording, seed=1)), result, "first card")

    for seconds in (2, 3):
        with pytest.raises(ProtectedFileError, match="other recordings"):
            write(replay_of(record(recording, seed=2, seconds=seconds)), result, "second card")

    assert result.read_text() == "first card"


def test_an_archive_may_grow_but_not_shrink(tmp_path):
    recordings = [record(tmp_path / f"{seed}.wav", seed) for seed in range(5)]
    result = tmp_path / "bouts.csv"
    write(replay_of(*recordings[1:3]), result, "one site")
    write(replay_of(*recordings), result, "all sites")

    with pytest.raises(ProtectedFileError):
        write(replay_of(*recordings[:4]), result, "fewer")

    assert result.read_text() == "all sites"


def test_a_recording_may_grow_and_be_renamed(tmp_path):
    result = tmp_path / "bouts.csv"
    write(replay_of(record(tmp_path / "a.wav", seed=1)), result, "short")
    write(replay_of(record(tmp_path / "a.wav", seed=1, seconds=3)), result, "long")
    (tmp_path / "a.wav").unlink()
    write(replay_of(record(tmp_path / "b.wav", seed=1, seconds=3)), result, "renamed")

    assert result.read_text() == "renamed"


@pytest.mark.parametrize(
    ("command", "labels", "reason"),
    [
        ("train", ["owl"], "is a result for 'gibbon'"),
        ("train", ["gibbon", "owl"], "is a result for 'gibbon'"),
        ("export", ["gibbon"], "is a result of `eso-edge train`"),
    ],
)
def test_another_command_or_label_is_refused(tmp_path, command, labels, reason):
    result = tmp_path / "model.yaml"
    write(OutputGuard("train", labels=["gibbon"]), result, "first")
    write(OutputGuard("train", labels=["Gibbon "]), result, "second")

    with pytest.raises(ProtectedFileError, match=reason):
        OutputGuard(command, labels=labels).check(result)


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("input")
    os.link(table, tmp_path / "link.csv")

    for guard in (
        OutputGuard("survey", overwrite=True, also_read=[table]),
        OutputGuard("replay", overwrite=True, inputs=[table]).about(tmp_path / "other.wav"),
    ):
        with pytest.raises(UsageError, match="is an input"):
            write(guard, tmp_path / "link.csv", "result")


def test_one_refused_file_keeps_a_whole_folder_as_it_was(tmp_path):
    (tmp_path / "b.csv").write_text("mine")

    with pytest.raises(ProtectedFileError), OutputGuard("survey").folder(tmp_path) as staged:
        (staged / "a.csv").write_text("new")
        (staged / "b.csv").write_text("new")

    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


def test_an_empty_or_identical_file_loses_nothing(tmp_path):
    for earlier in ("", "new"):
        (tmp_path / "a.csv").write_text(earlier)
        write(replay_of(), tmp_path / "a.csv", "new")

        assert (tmp_path / "a.csv").read_text() == "new"


def test_a_bundle_that_is_left_over_goes_whole_or_stays_whole(tmp_path, capsys):
    def train(*kinds):
        with OutputGuard("train").folder(tmp_path / "models", ["baseline"]) as staged:
            for kind in kinds:
                (staged / kind).mkdir()
                (staged / kind / "model.yaml").write_text("settings")
                (staged / kind / "model.onnx").write_text("weights")

    baseline = tmp_path / "models" / "baseline"
    train("eso", "baseline")
    train("eso")
    assert not baseline.exists()

    train("eso", "baseline")
    (baseline / "model.yaml").write_text("edited")
    train("eso")
    assert (baseline / "model.onnx").exists()
    assert f"{baseline}: was kept" in capsys.readouterr().err


def test_a_run_that_is_stopped_just_before_the_rename_can_be_repeated(tmp_path, monkeypatch):
    def stop(*_paths):
        raise KeyboardInterrupt

    result = tmp_path / "bouts.csv"
    write(replay_of(), result, "first")
    with monkeypatch.context() as patch:
        patch.setattr(type(result), "replace", stop)
        with pytest.raises(KeyboardInterrupt):
            write(replay_of(), result, "second")
    with (tmp_path / LIST_NAME).open("ab") as file:
        file.write(b'\n{"name": "bou')

    write(replay_of(), result, "third")
    write(replay_of(), result, "fourth")

    assert result.read_text() == "fourth"


WRITE_MANY = """
import sys
from pathlib import Path
from eso_edge.files.results import OutputGuard
for version in range(5):
    guard = OutputGuard("replay")
    for number in range(30):
        with guard.text(Path(f"{sys.argv[1]}{number}.csv")) as file:
            file.write(str(version))
"""


def test_runs_share_a_folder_and_its_list_stays_short(tmp_path):
    runs = [subprocess.Popen([sys.executable, "-c", WRITE_MANY, name], cwd=tmp_path) for name in "abc"]

    assert [run.wait() for run in runs] == [0, 0, 0]
    results = list(tmp_path.glob("*.csv"))
    replay_of().check(*results)
    assert len(results) == 90
    assert len((tmp_path / LIST_NAME).read_text().strip().splitlines()) == 2 * 90


@pytest.mark.parametrize(
    "change",
    [{"name": "../thesis.csv"}, {"name": []}, {"inputs": "AAAA"}, {"inputs": 3}, {"labels": 3}, {"more": 1}],
)
def test_a_damaged_list_vouches_for_nothing(tmp_path, change):
    folder = tmp_path / "out"
    (tmp_path / "thesis.csv").write_text("text")
    write(OutputGuard("survey"), folder / "history.csv", "text")
    entry = json.loads((folder / LIST_NAME).read_text())
    (folder / LIST_NAME).write_bytes(json.dumps(entry | change).encode() + b"\n\xff\x00\n[1]\nnull")

    with OutputGuard("survey").folder(folder, ["*.csv"]) as staged:
        (staged / "report.html").write_text("report")

    assert (tmp_path / "thesis.csv").exists()
    assert (folder / "history.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="links need special rights")
def test_a_link_in_the_place_of_the_list_is_not_followed(tmp_path):
    (tmp_path / "thesis.txt").write_text("text")
    (tmp_path / LIST_NAME).symlink_to("thesis.txt")

    write(replay_of(), tmp_path / "bouts.csv", "result")

    assert (tmp_path / "thesis.txt").read_text() == "text"
    assert (tmp_path / "bouts.csv").read_text() == "result"
