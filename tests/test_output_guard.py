"""Every command follows the one rule for replacing files."""

import os
import shutil

import numpy as np
import pytest
import soundfile

from eso_edge.cli.commands import COMMANDS
from eso_edge.cli.main import main
from eso_edge.errors import UsageError
from eso_edge.files.guard import OutputGuard, ProtectedFileError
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


def write(guard, path, text):
    with guard.text(path) as file:
        file.write(text)


def test_another_card_at_the_same_place_is_other_recordings(tmp_path):
    recording = tmp_path / "20250510_050000.WAV"
    result = tmp_path / "bouts.csv"
    recording.write_bytes(np.random.default_rng(1).bytes(600_000))
    write(OutputGuard(recordings=[recording]), result, "first card")
    recording.write_bytes(np.random.default_rng(2).bytes(600_000))

    with pytest.raises(ProtectedFileError, match="other recordings"):
        write(OutputGuard(recordings=[recording]), result, "second card")

    assert result.read_text() == "first card"


def test_an_archive_may_grow_but_not_shrink(tmp_path):
    recordings = [tmp_path / f"{number}.wav" for number in range(5)]
    result = tmp_path / "bouts.csv"
    for count in (3, 5):
        for recording in recordings[:count]:
            if not recording.exists():
                recording.write_text(recording.name)
        write(OutputGuard(recordings=recordings[:count]), result, f"{count} recordings")

    with pytest.raises(ProtectedFileError):
        write(OutputGuard(recordings=recordings[:4]), result, "4 recordings")

    assert result.read_text() == "5 recordings"


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("input")
    os.link(table, tmp_path / "link.csv")

    with pytest.raises(UsageError, match="is an input"):
        write(OutputGuard(overwrite=True, inputs=[table]), tmp_path / "link.csv", "result")


def test_one_refused_file_keeps_a_whole_folder_as_it_was(tmp_path):
    (tmp_path / "b.csv").write_text("mine")

    with pytest.raises(ProtectedFileError), OutputGuard().folder(tmp_path) as staged:
        (staged / "a.csv").write_text("new")
        (staged / "b.csv").write_text("new")

    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]
