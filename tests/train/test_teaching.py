"""Training from a few examples, and with a teacher."""

import shlex
import sqlite3

import numpy as np
import pytest
import soundfile

from eso_edge import Detector
from eso_edge.backends.teacher import LoadedTeacher
from eso_edge.bundle.folder import read_manifest
from eso_edge.store.study import Study
from tests.optional import needs_torch
from tests.train.datasets import RATE_HZ, audio_with, write_recordings

pytestmark = needs_torch

BRIEFLY = ["--steps", "300", "--generations", "1", "--mel-rows", "32"]
ARCHIVE_CALLS_S = np.arange(7.3, 60, 15)
NEW_CALLS_S = np.arange(4.3, 115, 11)


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Three clips of the species, and an archive in which it calls now and then."""
    random = np.random.default_rng(0)
    for folder in ("examples/peeper", "archive"):
        (tmp_path / folder).mkdir(parents=True)
    for number in range(3):
        soundfile.write(tmp_path / f"examples/peeper/{number}.wav", audio_with([1.2], 3, random), RATE_HZ)
    for number in range(4):
        soundfile.write(tmp_path / f"archive/{number}.wav", audio_with(ARCHIVE_CALLS_S, 60, random), RATE_HZ)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path


def train(cli, *words, dataset="examples"):
    return cli("train", dataset, "--label", "peeper", "--unlabelled", "archive", *BRIEFLY, *words)


def scores_of_new_calls_and_the_rest(bundle, teacher=None):
    samples = audio_with(NEW_CALLS_S, 120, np.random.default_rng(99))
    scores = Detector(bundle, teacher=teacher).detect(samples, RATE_HZ).probabilities
    seconds = NEW_CALLS_S.astype(int)
    near_a_call = np.concatenate([seconds - 1, seconds, seconds + 1])
    return scores[seconds], np.delete(scores, near_a_call)


def assert_ranks_new_calls_first(bundle, teacher=None):
    of_calls, of_the_rest = scores_of_new_calls_and_the_rest(bundle, teacher)
    assert of_the_rest.max() < min(0.8, of_calls.min())
    assert np.mean(of_calls > 0.8) >= 0.7


def test_three_clips_give_an_unchecked_model_whose_next_commands_work(cli, study):
    first = train(cli, "-o", "models")

    assert first.status == 0, first.err
    assert "is unchecked" in first.err
    assert read_manifest(study / "models/eso").entry.validation is None
    assert_ranks_new_calls_first("models/eso")

    replay, review, again = (shlex.split(line)[1:] for line in first.out.splitlines()[-3:])
    assert review == ["review", "models-data"]
    assert cli(*replay).status == 0
    verdicts = [
        f"{bout.id},{'yes' if any(abs(bout.start_s - ARCHIVE_CALLS_S) < 2) else 'no'}\n"
        for bout in Study([study / "models-data"]).bouts()
    ]
    (study / "models-data/verdicts.csv").write_text("".join(["id,verdict\n", *verdicts]), encoding="utf-8")
    second = cli(*again, *BRIEFLY)
    assert second.status == 0, second.err
    assert read_manifest(study / "models-2/eso").entry.calls >= 3 + 14
    assert_ranks_new_calls_first("models-2/eso")


@pytest.mark.parametrize("clip_s", [0.9, 1.9])
def test_a_call_in_the_last_fraction_of_a_second_of_its_clip_is_learned(cli, study, stand_in_teacher, clip_s):
    random = np.random.default_rng(1)
    for clip in (study / "examples/peeper").iterdir():
        soundfile.write(clip, audio_with([clip_s - 0.7], 2, random)[: round(clip_s * RATE_HZ)], RATE_HZ)

    outcome = train(cli, "-o", "models")

    assert outcome.status == 0, outcome.err
    assert "peeper: learned from 3 examples, and not checked." in outcome.out
    assert_ranks_new_calls_first("models/eso")
    assert train(cli, "--teacher", stand_in_teacher, "-o", "taught").status == 0


def test_the_next_commands_keep_to_the_data_folder_that_has_the_verdicts(cli, study):
    assert train(cli, "-o", "models").status == 0
    assert cli("replay", "models/eso", "archive", "--data-dir", "data").status == 0
    bout = next(Study([study / "data"]).bouts())
    (study / "data/verdicts.csv").write_text(f"id,verdict\n{bout.id},yes\n", encoding="utf-8")

    again = cli("train", "examples", "data", "--all-labels", "--unlabelled", "archive", *BRIEFLY, "-o", "m-2")

    assert [line.strip() for line in again.out.splitlines()[-3:]] == [
        "eso-edge replay m-2/eso archive --data-dir data --threshold 0.5",
        "eso-edge review data",
        "eso-edge train examples data --all-labels --unlabelled archive -o m-3",
    ]
    assert all(model.facts.is_unchecked for model in Study([study / "data"]).models().values())


def test_a_student_runs_alone_or_with_a_second_opinion_and_the_cache_changes_nothing(
    cli, study, stand_in_teacher, monkeypatch
):
    annotated = write_recordings(study / "annotated", 3)
    assert train(cli, "--teacher", stand_in_teacher, "-o", "first", dataset=annotated).status == 0
    manifest = read_manifest(study / "first/eso")
    assert manifest.bundle.teacher.checksum == LoadedTeacher(stand_in_teacher).checksum
    assert_ranks_new_calls_first("first/eso")
    assert_ranks_new_calls_first("first/eso", stand_in_teacher)

    monkeypatch.delattr(LoadedTeacher, "embed_file")
    assert train(cli, "--teacher", stand_in_teacher, "-o", "second", dataset=annotated).status == 0
    assert read_manifest(study / "second/eso") == manifest


def test_birdnet_itself_teaches(cli, study, birdnet):
    annotated = write_recordings(study / "annotated", 3)

    outcome = train(cli, "--teacher", birdnet, "-o", "models", dataset=annotated)

    assert outcome.status == 0, outcome.err
    assert "teacher    BirdNET 2.4" in cli("inspect", "models/eso").out
    assert_ranks_new_calls_first("models/eso", birdnet)


def test_a_student_of_three_clips_finds_more_calls_at_the_threshold_that_train_advises(cli, study, birdnet):
    outcome = train(cli, "--teacher", birdnet, "-o", "models")

    assert "--threshold 0.5" in outcome.out
    for teacher in (None, birdnet):
        of_calls, of_the_rest = scores_of_new_calls_and_the_rest("models/eso", teacher)
        assert np.mean(of_calls > 0.5) >= 0.7
        assert np.mean(of_the_rest > 0.5) < 0.05
    (cache,) = (study / "cache/eso-edge").iterdir()
    assert sqlite3.connect(cache).execute("SELECT count(*) FROM embeddings").fetchone() == (3 + 4 * 30,)


def test_a_wrong_teacher_or_a_damaged_cache_stops_before_any_training(cli, study, stand_in_teacher):
    wrong = train(cli, "--teacher", "archive/0.wav", "-o", "models")
    assert wrong.status == 1
    assert wrong.err.count("\n") == 1
    assert "0.wav: cannot be used" in wrong.err

    (study / "kept").mkdir()
    (study / f"kept/teacher-{LoadedTeacher(stand_in_teacher).checksum}.sqlite").write_text("not a database")
    damaged = train(cli, "--teacher", stand_in_teacher, "--cache", "kept", "-o", "models")
    assert damaged.status == 1
    assert damaged.err.count("\n") == 1
    assert "delete it" in damaged.err
