"""A DC offset does not silence the detector, and a dropout makes no bout and counts as dead time."""

import math

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge import Detector, Result
from eso_edge.core.stream import SETTLING_S
from tests.signals import RATE_HZ, calls

AUDIO = calls(30)
FAINT_AUDIO = calls(60) / 32768 / 30
"""About -60 dBFS, as from an I2S microphone."""


@pytest.fixture(scope="module", params=["baseline", "eso"])
def detector(example_models, request):
    return Detector(example_models / request.param, min_windows=1)


def positives(result):
    return set(np.flatnonzero(result.probabilities > 0.8).tolist())


def in_blocks(detector, samples, cuts, rate_hz=RATE_HZ):
    stream = detector.stream(rate_hz)
    results = [stream.push(block) for block in np.split(samples, sorted(cuts))]
    return Result.join([*results, stream.end()])


@pytest.mark.parametrize("offset", [0.009, 0.05, -0.1])
@pytest.mark.parametrize("rate_hz", [RATE_HZ, 17_640])
def test_a_large_offset_gives_the_windows_of_the_audio_without_it(detector, offset, rate_hz):
    assert abs(offset) > 10 * FAINT_AUDIO.std()
    expected = positives(detector.detect(FAINT_AUDIO, rate_hz))

    found = positives(detector.detect(FAINT_AUDIO + offset, rate_hz))

    assert found == expected != set()


def test_an_offset_that_drifts_is_followed(detector):
    drift = np.linspace(0.05, 0.06, len(FAINT_AUDIO))
    expected = positives(detector.detect(FAINT_AUDIO, RATE_HZ))
    assert positives(detector.detect(FAINT_AUDIO + drift, RATE_HZ)) == expected


def offset_that_comes_and_goes():
    samples = FAINT_AUDIO + 0.01
    samples[15 * RATE_HZ : 32 * RATE_HZ] += 10 * FAINT_AUDIO[: 17 * RATE_HZ]
    samples[40 * RATE_HZ + 100 : 41 * RATE_HZ] = 0
    return samples


@given(cuts=st.lists(st.integers(0, len(FAINT_AUDIO)), max_size=40))
def test_the_split_into_blocks_does_not_matter(detector, cuts):
    samples = offset_that_comes_and_goes()
    whole = detector.detect(samples, RATE_HZ)

    parts = in_blocks(detector, samples, cuts)

    assert parts.dead_seconds == whole.dead_seconds == (40,)
    np.testing.assert_allclose(parts.probabilities, whole.probabilities, atol=2e-5, rtol=0)


@given(first_s=st.integers(1, 45))
def test_a_stream_that_starts_late_settles_on_the_scores_of_the_whole(detector, first_s):
    samples = offset_that_comes_and_goes()
    stream = detector.stream(RATE_HZ)
    stream.seek(first_s)

    late = Result.join([stream.push(samples[first_s * RATE_HZ :]), stream.end()])

    expected = detector.detect(samples, RATE_HZ).probabilities[first_s + SETTLING_S :]
    np.testing.assert_allclose(late.probabilities[SETTLING_S:], expected, atol=2e-5, rtol=0)


NEAR_A_SECOND = st.builds(
    lambda second, shift: second * RATE_HZ + shift, st.integers(1, 28), st.integers(-900, 9)
)


@settings(max_examples=60)
@given(
    start=st.integers(0, 29 * RATE_HZ) | NEAR_A_SECOND,
    length=st.integers(RATE_HZ // 20, RATE_HZ // 10) | st.integers(RATE_HZ // 20, 3 * RATE_HZ),
    holds_last_sample=st.booleans(),
    cuts=st.lists(st.integers(0, len(AUDIO)), max_size=5),
)
def test_a_dropout_makes_no_bout_and_is_all_dead_time(detector, start, length, holds_last_sample, cuts):
    stop = min(start + length, len(AUDIO))
    samples = AUDIO.copy()
    samples[start:stop] = samples[start] if holds_last_sample else 0

    result = in_blocks(detector, samples, cuts)

    assert result.dead_seconds == tuple(range(start // RATE_HZ, math.ceil(stop / RATE_HZ)))
    assert positives(result) == positives(detector.detect(AUDIO, RATE_HZ)) - set(np.flatnonzero(result.dead))


@pytest.mark.parametrize("level", [32_767, -32_768])
def test_clipping_is_no_dropout(detector, level):
    samples = AUDIO.copy()
    samples[5000 : 5000 + RATE_HZ // 10] = level
    assert detector.detect(samples, RATE_HZ).dead_seconds == ()


def test_marked_padding_is_no_dropout_but_a_longer_silence_is(detector):
    samples = AUDIO.copy()
    samples[: RATE_HZ // 10] = 0
    samples[10 * RATE_HZ : 10 * RATE_HZ + RATE_HZ // 2] = 0
    stream = detector.stream(RATE_HZ)
    stream.mark_padding(0, 0.2)
    stream.mark_padding(10, 10.2)

    assert Result.join([stream.push(samples), stream.end()]).dead_seconds == (10,)


def test_real_recordings_with_an_offset_keep_their_positive_windows(shared, exported):
    detector = Detector(exported("gibbon-shape") / "eso")
    expected_count = 0
    changed_count = 0
    for path in sorted(shared.glob("boobook/Audio/*.wav")):
        samples, rate_hz = soundfile.read(path)
        faint = (samples - samples.mean()) / samples.std() * 0.005
        expected = positives(detector.detect(faint, rate_hz))
        expected_count += len(expected)
        changed_count += len(expected ^ positives(detector.detect(faint + 0.1, rate_hz)))
    assert expected_count > 20
    assert changed_count <= 0.05 * expected_count
