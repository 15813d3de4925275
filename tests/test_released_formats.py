"""What an earlier release stored still opens whole."""

import csv
import io
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
import soundfile

from eso_edge import Detector
from examples.soundscapes import RATE_HZ, soundscape
from tests.conftest import TEST_DATA


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy to work in, since reading a database may leave files beside it."""
    folder = shutil.copytree(TEST_DATA / "released", tmp_path / "released")
    monkeypatch.chdir(folder)
    return folder


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.replace("\\", "/"))))


def assert_has_every_cell(found_text, expected_file):
    """Later releases may add columns."""
    expected = rows_of(expected_file.read_text())
    found = [{column: row[column] for column in expected[0]} for row in rows_of(found_text)]
    assert found == expected


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_format_1_bundle_gives_the_scores_that_it_gave(released, backend):
    detector = Detector(released / "bundle-format-1", backend=backend)
    expected = [float(row["probability"]) for row in rows_of((released / "scores.csv").read_text())]

    found = detector.detect(soundscape(200)[0], RATE_HZ).probabilities

    assert detector.manifest.model_id == "eso-942b79d8-0.8x3"
    assert detector.manifest.label == "whistler"
    assert found.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("table", ["bouts", "effort", "footprint"])
def test_a_schema_1_folder_exports_every_row(released, cli, table):
    outcome = cli("detections", "data-schema-1", "--table", table)

    assert outcome.status == 0
    assert_has_every_cell(outcome.out, released / f"data-schema-1.{table}.csv")


def test_reading_a_schema_1_folder_leaves_its_clips_and_messages(released, cli):
    clips = [row["file"] for row in rows_of(cli("detections", "data-schema-1").out)]

    assert [soundfile.info(clip).duration for clip in clips] == [2, 2, 2]
    with closing(sqlite3.connect(released / "data-schema-1" / "recorder.sqlite3")) as database:
        assert database.execute("SELECT count(*) FROM outbox").fetchone() == (5,)


def test_a_released_scores_table_gives_the_bouts_that_it_gave(released, cli):
    outcome = cli("replay", "bundle-format-1", "--from-scores", "scores.csv")

    assert outcome.status == 0
    assert_has_every_cell(outcome.out, released / "scores.bouts.csv")


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_format_2_bundle_gives_the_scores_that_it_gave(released, backend):
    detector = Detector(released / "bundle-format-2", backend=backend)
    rows = rows_of((released / "scores-with-details.csv").read_text())
    expected = [float(row["probability"]) for row in rows if row["file"].endswith(".flac")]

    found = detector.detect_file(released / "archive" / "pond" / "20250502_060000.flac").probabilities

    assert detector.manifest.model_id == "eso-f024c6e7-0.8x1"
    assert found.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("folder", ["data-schema-2", "card-schema-2"])
@pytest.mark.parametrize("table", ["bouts", "effort"])
def test_a_schema_2_folder_exports_every_row_with_its_id_and_verdict(released, cli, folder, table):
    outcome = cli("detections", folder, "--table", table)

    assert outcome.status == 0
    assert_has_every_cell(outcome.out.replace(f"{released}{os.sep}", ""), released / f"{folder}.{table}.csv")


def test_replaying_into_a_schema_2_folder_keeps_its_ids_times_and_verdicts(released, cli):
    replayed = cli("replay", "bundle-format-2", "archive", "--merge-gap", 8, "--data-dir", "data-schema-2")

    assert replayed.status == 0
    for table in ("bouts", "effort"):
        found = cli("detections", "data-schema-2", "--table", table).out.replace(f"{released}{os.sep}", "")
        assert_has_every_cell(found, released / f"data-schema-2.{table}.csv")


def test_a_scores_table_with_details_gives_the_bouts_that_it_gave_without_the_audio(released, cli):
    shutil.rmtree(released / "archive")

    outcome = cli("replay", "bundle-format-2", "--from-scores", "scores-with-details.csv")

    assert outcome.status == 0
    assert_has_every_cell(outcome.out, released / "scores-with-details.bouts.csv")
