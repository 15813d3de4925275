"""A teacher's embeddings, and the second opinion that it gives on a student's candidates."""

import shutil
import subprocess
import sys

import flatbuffers
import numpy as np
import pytest
import soundfile
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special

from eso_edge import Detector, Detectors, EsoEdgeError, Result
from eso_edge.backends.teacher import LoadedTeacher
from eso_edge.bundle.folder import read_manifests, read_second_opinions
from tests.signals import RATE_HZ
from tests.streaming import songs
from tests.teachers import with_tone, write_stand_in

CLEAN, _ = songs({"whistler": [0.2, 9.2, 20.6], "piper": [9.5, 28.3]}, 30)
AUDIO = with_tone(CLEAN, RATE_HZ, 19.5, 24)


def test_the_real_birdnet_gives_the_input_of_its_last_operator(birdnet):
    model = schema.ModelT.InitFromPackedBuf(birdnet.read_bytes(), 0)
    graph = model.subgraphs[0]
    graph.outputs = [graph.outputs[0], graph.operators[-1].inputs[0]]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    whole = Interpreter(model_content=bytes(builder.Output()))
    whole.allocate_tensors()
    at_48_khz = np.float32(signal.resample(CLEAN / 32768, 3 * len(CLEAN)))
    whole.set_tensor(whole.get_input_details()[0]["index"], at_48_khz[None, 9 * 48_000 : 12 * 48_000])
    whole.invoke()
    expected = whole.get_tensor(whole.get_output_details()[1]["index"])[0]
    teacher = LoadedTeacher(birdnet)

    np.testing.assert_allclose(teacher.embed_samples(at_48_khz, 48_000, [9])[0], expected, atol=1e-3)
    same, other = teacher.embed_samples(CLEAN, RATE_HZ, [9, 14])
    assert np.corrcoef(same, expected)[0, 1] > 0.98 > 0.8 > np.corrcoef(other, expected)[0, 1]
    with pytest.raises(EsoEdgeError, match="does not turn 3 s of audio"):
        LoadedTeacher(next(birdnet.parent.glob("*MData*.tflite")))


@pytest.mark.parametrize("rate_hz", [8000, 44_100, 48_000, 96_000])
def test_windows_of_files_and_arrays_are_alike_at_any_rate(stand_in_teacher, tmp_path, rate_hz):
    times_s = np.arange(20 * rate_hz) / rate_hz
    samples = np.float32(0.05 * np.sin(2 * np.pi * 1503 * times_s) * (abs(times_s - 10) < 1))
    samples[100] = np.nan
    soundfile.write(tmp_path / "a.wav", samples, rate_hz, "FLOAT")
    teacher = LoadedTeacher(stand_in_teacher)
    starts_s = [18.5, 8.5, -0.5, 5.5, 10.25, 30]

    embeddings = teacher.embed_samples(samples, rate_hz, starts_s)

    np.testing.assert_allclose(embeddings[:, 14], [0, 1, 0, 0, 1, 0], atol=0.03)
    np.testing.assert_allclose(teacher.embed_file(tmp_path / "a.wav", starts_s), embeddings, atol=1e-5)
    np.testing.assert_allclose(teacher.embed_file(tmp_path / "a.wav", [10.25])[0], embeddings[4], atol=1e-5)


def test_a_wrong_teacher_is_refused_by_name(stand_in_teacher, taught_models, bird_models, tmp_path):
    (tmp_path / "cut.tflite").write_bytes(stand_in_teacher.read_bytes()[:3000])
    for path, cause in [
        (tmp_path / "none.tflite", "no such file"),
        (tmp_path, "is not a file"),
        (tmp_path / "cut.tflite", "cannot be used"),
        (bird_models / "eso" / "model.yaml", "it is not a TFLite file"),
        (bird_models / "eso" / "model.tflite", "does not turn 3 s of audio"),
        (write_stand_in(tmp_path / "other.tflite", gain=3), "is not the file that taught"),
    ]:
        with pytest.raises(EsoEdgeError, match=f"{path.name}: .*{cause}"):
            Detectors(taught_models / "eso", teacher=path)
    with pytest.raises(EsoEdgeError, match="holds no classifier for a second opinion"):
        Detectors(bird_models / "eso", teacher=stand_in_teacher)
    damaged = shutil.copytree(taught_models / "eso", tmp_path / "eso") / "second_opinion.npy"
    damaged.write_bytes(damaged.read_bytes()[:-8])
    with pytest.raises(EsoEdgeError, match=r"second_opinion.npy: the bundle is damaged"):
        Detectors(damaged.parent, teacher=stand_in_teacher)


def test_only_candidates_get_the_joint_score_and_calls_keep_their_times(stand_in_teacher, taught_models):
    bundle = taught_models / "eso"
    alone = Detector(bundle, label="whistler").detect(AUDIO, RATE_HZ)

    checked = Detector(bundle, label="whistler", teacher=stand_in_teacher).detect(AUDIO, RATE_HZ)

    candidates = np.flatnonzero(alone.probabilities > 0.3)
    embeddings = LoadedTeacher(stand_in_teacher).embed_samples(AUDIO, RATE_HZ, candidates // 2 * 2 - 0.5)
    weights = read_second_opinions(bundle, read_manifests(bundle)[0])[0].weights
    expected = alone.probabilities.astype(np.float64)
    expected[candidates] = special.expit(
        np.sqrt(embeddings) @ weights + 4 + 0.5 * special.logit(expected[candidates]).clip(-15, 15)
    )
    np.testing.assert_allclose(checked.probabilities, expected, atol=1e-5)
    assert checked.checked_seconds == tuple(candidates)
    assert [int(call.start_s) for call in alone.calls] == [0, 9, 20]
    np.testing.assert_allclose(
        [(call.start_s, call.end_s) for call in checked.calls], [(0.2, 2.05), (9.2, 11.05)], atol=0.2
    )


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, len(AUDIO)), max_size=40))
def test_any_split_gives_the_same_joint_scores_from_one_embedding_a_window(
    stand_in_teacher, taught_models, cuts
):
    teacher = LoadedTeacher(stand_in_teacher)
    detectors = Detectors(taught_models / "eso", teacher=teacher)
    wholes = detectors.detect(AUDIO, RATE_HZ)
    starts_s = []
    embed = teacher.embed
    teacher.embed = lambda audio, start_s: starts_s.append(start_s) or embed(audio, start_s)
    streams = detectors.stream(RATE_HZ)

    by_block = [*map(streams.push, np.split(AUDIO, sorted(cuts))), streams.end()]

    for whole, results in zip(wholes.values(), zip(*by_block, strict=True), strict=True):
        np.testing.assert_allclose(Result.join(list(results)).steps, whole.steps, atol=2e-5)
    assert starts_s == sorted(
        {second // 2 * 2 - 0.5 for each in wholes.values() for second in each.checked_seconds}
    )


def test_without_the_option_nothing_of_the_teacher_is_loaded(taught_models):
    program = (
        "import sys, numpy, eso_edge; eso_edge.Detectors(sys.argv[1]).detect(numpy.zeros(99999), 16000);"
        "print([name for name in sys.modules if 'teacher' in name or 'birdnet' in name or 'litert' in name])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program, taught_models / "eso"], capture_output=True, text=True
    )
    assert printed.stdout == "[]\n"
