"""What Windows and its shells do otherwise: wildcards, letter case, and files that are open."""

import argparse
import os
import sys
import threading
from pathlib import Path

import pytest

from eso_edge.cli.options import ExpandWildcards
from eso_edge.files.atomic import FileInUseError
from eso_edge.files.results import LIST_NAME, OutputGuard, file_identity

only_on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows behaves so")


def expanded(*words, kind=str):
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", type=kind, nargs="*", action=ExpandWildcards)
    return parser.parse_intermixed_args([str(word) for word in words]).paths


def write(guard, path, text):
    with guard.text(path) as file:
        file.write(text)


@pytest.mark.parametrize("kind", [str, Path])
def test_wildcards_give_the_matching_names_in_order(tmp_path, kind):
    folder = tmp_path / "site [1]"
    folder.mkdir()
    for name in ("b.wav", "a.wav", "._a.wav", "a.txt"):
        (folder / name).touch()
    recordings = [kind(folder / "a.wav"), kind(folder / "b.wav")]

    assert expanded(folder / "*.wav", kind=kind) == recordings
    assert expanded(tmp_path / "site*" / "?.wav", kind=kind) == recordings


def test_other_words_stay_as_they_are(tmp_path):
    words = ["-", str(tmp_path / "*.flac"), str(tmp_path / "[ab].wav")]
    (tmp_path / "a.wav").touch()

    assert expanded(*words) == words
    assert not expanded()


@pytest.mark.skipif(sys.platform == "win32", reason="only POSIX allows ? in a name")
def test_a_name_that_looks_like_a_pattern_stands_for_itself(tmp_path):
    (tmp_path / "owl?.wav").touch()
    (tmp_path / "owls.wav").touch()

    assert expanded(tmp_path / "owl?.wav") == [str(tmp_path / "owl?.wav")]


@only_on_windows
def test_a_result_that_is_open_is_refused_before_the_work_and_after_it(tmp_path):
    result = tmp_path / "bouts.csv"
    write(OutputGuard("replay"), result, "first")

    with result.open():
        with pytest.raises(FileInUseError, match=r"bouts\.csv: is open in another program"):
            OutputGuard("replay").check(result)
        with pytest.raises(FileInUseError):
            write(OutputGuard("replay"), result, "second")

    assert result.read_text() == "first"
    assert sorted(tmp_path.iterdir()) == [tmp_path / LIST_NAME, result]


@only_on_windows
def test_one_open_file_keeps_a_whole_folder_as_it_was(tmp_path):
    for name in ("a.csv", "b.csv"):
        write(OutputGuard("replay"), tmp_path / name, "first")

    with (
        (tmp_path / "b.csv").open(),
        pytest.raises(FileInUseError),
        OutputGuard("replay").folder(tmp_path) as staged,
    ):
        (staged / "a.csv").write_text("second")
        (staged / "b.csv").write_text("second")

    assert (tmp_path / "a.csv").read_text() == "first"


def test_a_file_that_a_virus_scanner_holds_for_a_moment_is_replaced(tmp_path):
    result = tmp_path / "bouts.csv"
    write(OutputGuard("replay"), result, "first")

    with OutputGuard("replay").path(result) as partial:
        partial.write_text("second")
        scanner = threading.Timer(0.05, result.open().close)
        scanner.start()
    scanner.join()

    assert result.read_text() == "second"


@only_on_windows
def test_recordings_are_the_same_in_any_letter_case(tmp_path):
    recording = tmp_path / "Card.wav"
    recording.write_text("audio")
    result = tmp_path / "bouts.csv"
    write(OutputGuard("replay", inputs=[recording]), result, "first")

    write(OutputGuard("replay", inputs=[Path(str(recording).swapcase())]), result, "second")

    assert result.read_text() == "second"


def test_a_drive_without_file_numbers_still_tells_files_apart(tmp_path):
    status = os.stat_result([0] * 10)

    assert file_identity(tmp_path / "a.wav", status) != file_identity(tmp_path / "bouts.csv", status)
    assert file_identity(tmp_path / "a.wav", status) == file_identity(tmp_path / "b" / ".." / "a.wav", status)
