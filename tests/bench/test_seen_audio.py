"""A test on audio that a model learned from says so."""

import shutil

from eso_edge.audio.byte_checksums import byte_checksums
from eso_edge.audio.identity import file_checksum
from eso_edge.bundle.used_audio import UsedRecording, write_used_audio
from examples.soundscapes import write_dataset


def test_evaluate_names_the_recordings_that_a_model_has_seen(cli, example_models, tmp_path):
    models = shutil.copytree(example_models, tmp_path / "models")
    dataset = tmp_path / "dataset"
    write_dataset(dataset)
    fitted = file_checksum(dataset / "Audio" / "test_02.wav")
    validated = min(byte_checksums(dataset / "Audio" / "test_05.wav"))  # As version 0.2.0 stored it.
    used = [
        UsedRecording(name="renamed.wav", checksum=fitted, training=[(0, 60)]),
        UsedRecording(name="test_05.wav", checksum=validated, validation=[(10, 30)]),
        UsedRecording(name="test_01.wav", checksum="another recording's", training=[(0, 60)]),
    ]
    write_used_audio(models / "eso", used)

    outcome = cli("evaluate", models, dataset, "-o", tmp_path / "results", "--no-report", "--jobs", 1)

    (notice,) = [line for line in outcome.err.splitlines() if "trained or validated" in line]
    assert "eso was trained or validated on 2 of these 10 recordings" in notice
    assert "test_02" in notice
    assert "test_05" in notice
