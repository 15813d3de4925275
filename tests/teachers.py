"""A tiny stand-in for BirdNET, and a bundle that holds a classifier on its embeddings."""

import numpy as np

from eso_edge.backends.teacher import LoadedTeacher
from eso_edge.bundle.streaming import Teacher
from eso_edge.core.second_opinion import SecondOpinion
from eso_edge_export.tflite_graph import RELU, VALID, TfliteGraph
from tests.streaming import BANDS, write_birds

FREQUENCIES_HZ = np.arange(1, 65) * 100
_FRAME = 480
_FRAMES = 300


def write_stand_in(path, gain=20):
    """With BirdNET's shapes. Its embedding starts with `gain` times the peak at each of `FREQUENCIES_HZ`."""
    bands = len(FREQUENCIES_HZ)
    tones = np.cos(2 * np.pi * FREQUENCIES_HZ[:, None] * np.arange(_FRAME) / 48_000) * np.hanning(_FRAME)
    filters = np.float32(tones * 4 / _FRAME).reshape(bands, 1, _FRAME, 1)
    graph = TfliteGraph([1, _FRAME * _FRAMES], "audio")
    graph.reshape([1, 1, _FRAME * _FRAMES, 1])
    strides = {"padding": VALID, "strideH": 1, "strideW": _FRAME}
    no_bias = np.zeros(bands, np.float32)
    graph.add(
        "CONV_2D",
        [1, 1, _FRAMES, bands],
        filters,
        no_bias,
        options="Conv2DOptions",
        fusedActivationFunction=RELU,
        **strides,
    )
    graph.add(
        "MAX_POOL_2D",
        [1, 1, 1, bands],
        options="Pool2DOptions",
        filterHeight=1,
        filterWidth=_FRAMES,
        **strides,
    )
    graph.reshape([1, bands])
    for weight in (np.eye(1024, bands) * gain, np.ones((4, 1024))):
        bias = np.zeros(len(weight), np.float32)
        graph.add(
            "FULLY_CONNECTED", [1, len(weight)], np.float32(weight), bias, options="FullyConnectedOptions"
        )
    graph.mark_output("species")
    path.write_bytes(graph.to_bytes())
    return path


def write_taught_birds(folder, teacher_file, **options):
    """`write_birds`, with a second opinion that rejects a phrase if there is a tone at 6 kHz beside it."""
    teacher = LoadedTeacher(teacher_file)
    weights = np.zeros(1024, np.float32)
    weights[np.flatnonzero(FREQUENCIES_HZ == 6000)] = -10
    opinions = [SecondOpinion(weights, bias=4, student_weight=0.5, candidate_above=0.3) for _ in BANDS]
    return write_birds(
        folder,
        teacher=Teacher(name=teacher.name, checksum=teacher.checksum),
        second_opinion=opinions,
        **options,
    )


def with_tone(samples, rate_hz, start_s, end_s):
    """The tone for which that second opinion rejects a phrase. The student cannot hear it."""
    places = np.arange(round(start_s * rate_hz), round(end_s * rate_hz))
    marked = samples.copy()
    marked[places] += np.int16(
        2000 * np.sin(places * 2 * np.pi * 6010 / rate_hz) * np.hanning(len(places)) ** 0.2
    )
    return marked
