"""Audio that a model learned from is no part of its test."""

import shutil

import pytest

from eso_edge.audio.byte_checksums import byte_checksums
from eso_edge.audio.identity import file_checksum
from eso_edge.bundle.used_audio import UsedRecording, write_used_audio


@pytest.fixture
def models(example_models, tmp_path):
    return shutil.copytree(example_models, tmp_path / "models")


def fitted_to(path):
    return UsedRecording(name="renamed.wav", checksum=file_checksum(path), training=[(0, 60)])


def test_a_recording_that_one_model_learned_from_is_left_out_for_all(evaluate, models, folder):
    namesake = UsedRecording(name="b.wav", checksum="another recording's", training=[(0, 60)])
    write_used_audio(models / "eso", [fitted_to(folder / "a.wav"), namesake])

    outcome = evaluate(folder, models=models)

    assert [list(figures["by_file"]) for figures in outcome.metrics.values()] == [["b.wav"], ["b.wav"]]
    assert "left out 1 recording that a model learned from: a.wav" in outcome.err


def test_the_training_set_itself_is_scored_only_on_request(evaluate, models, folder):
    as_0_2_0_stored_it = min(byte_checksums(folder / "b.wav"))
    validated = UsedRecording(name="b.wav", checksum=as_0_2_0_stored_it, validation=[(10, 30)])
    write_used_audio(models / "eso", [fitted_to(folder / "a.wav"), validated])

    refused = evaluate(folder, models=models)
    asked_for = evaluate(folder, "--split", "all", models=models)

    assert refused.status == 1
    assert "learned from all these recordings" in refused.err
    assert list(asked_for.metrics["eso"]["by_file"]) == ["a.wav", "b.wav"]
    assert "includes 2 recordings that a model learned from" in asked_for.err
