"""Sound files that cannot be read whole are refused, with a way to convert them."""

import subprocess
from io import BytesIO

import numpy as np
import pytest
import soundfile

from eso_edge.audio.reader import AudioFile
from tests.recorder.rig import program
from tests.signals import RATE_HZ, noise


def encoded(seconds, **encoding):
    content = BytesIO()
    soundfile.write(content, noise(seconds, RATE_HZ), RATE_HZ, **encoding)
    return content.getvalue()


@pytest.fixture
def refusal(cli, example_models):
    def replay(path):
        outcome = cli("replay", example_models / "eso", path)
        assert outcome.status == 1
        assert "damaged" not in outcome.err
        return outcome.err

    return replay


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("is_one_file_twice", [False, True])
def test_joined_ogg_files_do_not_pass_for_the_first(tmp_path, refusal, subtype, is_one_file_twice):
    first = encoded(4, format="OGG", subtype=subtype)
    second = first if is_one_file_twice else encoded(1, format="OGG", subtype=subtype)
    (tmp_path / "joined.ogg").write_bytes(first + second)
    assert "joined.ogg: it is several Ogg files in a row" in refusal(tmp_path / "joined.ogg")


@pytest.mark.parametrize(
    ("name", "bits", "kind"),
    [
        ("a.flac", 12, "FLAC of 12 bits"),
        ("a.flac", 20, "FLAC of 20 bits"),
        ("a.flac", 32, "FLAC of 32 bits"),
        ("a.ogg", 16, "Ogg FLAC"),
    ],
)
def test_the_advice_on_other_kinds_of_flac_gives_the_samples(tmp_path, refusal, name, bits, kind):
    flac = program("flac")
    samples = np.random.default_rng(0).integers(-2000, 2000, RATE_HZ, np.int16) << 4
    subtype = {12: "PCM_16", 16: "PCM_16", 20: "PCM_24", 32: "PCM_32"}[bits]
    source = tmp_path / "source.wav"
    soundfile.write(source, samples, RATE_HZ, subtype, format="WAVEX")
    wav = bytearray(source.read_bytes())
    wav[38] = bits  # The header's valid bits.
    source.write_bytes(wav)
    container = ["--ogg"] if name.endswith(".ogg") else []
    subprocess.run([flac, "--silent", "--lax", *container, source, "-o", tmp_path / name], check=True)

    message = refusal(tmp_path / name)
    assert f"it is {kind}" in message
    assert "flac --decode FILE" in message

    subprocess.run([flac, "--silent", "--decode", tmp_path / name], check=True)
    with AudioFile(tmp_path / "a.wav") as audio:
        (block,) = audio.blocks(RATE_HZ)
    assert np.array_equal(block[:, 0] / -np.iinfo(block.dtype).min, samples / 2**15)


def test_an_mp3_that_starts_in_the_middle_of_a_frame(tmp_path, refusal):
    (tmp_path / "cut.mp3").write_bytes(encoded(6, format="MP3")[1001:])
    assert "cut.mp3: it is an MP3 that starts in the middle of a frame; mend it" in refusal(
        tmp_path / "cut.mp3"
    )
