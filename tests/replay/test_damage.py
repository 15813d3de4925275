"""Damaged FLAC, Ogg and MP3: true times or none, and the damage named."""

from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.audio.reader import AudioFile, DamagedAudioError
from tests.replay.conftest import read_rows, replay_in_pieces, spans
from tests.signals import RATE_HZ, calls

ENCODINGS = {
    "flac": {"format": "FLAC"},
    "vorbis": {"format": "OGG"},
    "opus": {"format": "OGG", "subtype": "OPUS"},
    "variable mp3": {"format": "MP3"},
    "constant mp3": {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.7},
}


@cache
def encoded(encoding):
    content = BytesIO()
    with soundfile.SoundFile(content, "w", RATE_HZ, 1, **ENCODINGS[encoding]) as sound:
        for second in calls().reshape(-1, RATE_HZ):
            sound.write(second)
    return content.getvalue()


def spoilt(content, share, filling):
    start = int(len(content) * share)
    return content[:start] + filling + content[start + len(filling) :]


def decode(path, start=0):
    """The samples, and whether damage was reported."""
    blocks = [np.empty(0)]
    try:
        with AudioFile(path) as audio:
            blocks.extend(block[:, 0].copy() for block in audio.blocks(20_000, start))
    except DamagedAudioError:
        return np.concatenate(blocks), True
    return np.concatenate(blocks), False


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("piece_s", [7, 600])
def test_bouts_after_damage_keep_their_times(example_models, save, capsys, encoding, piece_s):
    Path("whole.flac").write_bytes(encoded(encoding))
    Path("damaged.flac").write_bytes(spoilt(encoded(encoding), 0.62, bytes(16_000)))
    model = example_models / "eso"
    replay_in_pieces(model, "whole.flac", "-o", "whole.csv", "--jobs", "1", piece_s=piece_s)

    words = ["damaged.flac", "-o", "b.csv", "--summary", "s.csv", "--jobs", "1"]
    failures = replay_in_pieces(model, *words, piece_s=piece_s)

    (row,) = read_rows("s.csv")
    assert failures == 1
    assert "damaged.flac: it is damaged or cut short at " in capsys.readouterr().err
    assert spans(Path("b.csv").read_text()) == spans(Path("whole.csv").read_text())
    assert (row["status"], row["duration_s"]) == ("damaged", "60")
    assert 0 < int(row["dead_s"]) == 60 - int(row["live_s"])


@given(
    encoding=st.sampled_from(list(ENCODINGS)),
    shares=st.lists(st.floats(0.05, 0.8), min_size=1, max_size=2),
    size=st.integers(600, 20_000),
    is_random=st.booleans(),
    is_cut_out=st.booleans(),
)
def test_any_damage_gives_true_samples_or_none(
    tmp_path_factory, encoding, shares, size, is_random, is_cut_out
):
    path = tmp_path_factory.mktemp("damage") / "a"
    content = encoded(encoding)
    path.write_bytes(content)
    whole, _ = decode(path)
    for share in shares:
        if is_cut_out:
            start = int(len(content) * share)
            content = content[:start] + content[start + size :]
        else:
            content = spoilt(
                content, share, np.random.default_rng(0).bytes(size) if is_random else bytes(size)
            )
    path.write_bytes(content)

    samples, was_reported = decode(path)

    is_wrong = (samples != 0) & (np.abs(samples - whole[: len(samples)]) > 0.02 * whole.max())
    assert was_reported
    # The last packet before a break that ends the decoding may be spoilt. It is in no whole window.
    assert not is_wrong[:-1152].any()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("filling", [b"", bytes(5000)])
def test_a_lost_end_is_named(replay, encoding, filling):
    content = encoded(encoding)
    Path("a.flac").write_bytes(content[: int(len(content) * 0.65) + 20] + filling)

    outcome = replay("a.flac")

    assert outcome.status == 1
    assert "a.flac: it is damaged or cut short at 3" in outcome.err
    assert len(spans(outcome.out)) == 2


def test_a_flac_that_states_twice_its_length_is_whole_and_joins_the_next(example_models, save, capsys):
    for second in (0, 30):
        path = save(
            f"card/20230101_0600{second:02}.flac", calls()[second * RATE_HZ : (second + 30) * RATE_HZ]
        )
        content = path.read_bytes()
        path.write_bytes(content[:22] + (60 * RATE_HZ).to_bytes(4, "big") + content[26:])

    assert replay_in_pieces(example_models / "eso", "card", "--jobs", "1") == 0

    printed = capsys.readouterr()
    assert spans(printed.out) == [(15, 21), (28, 33), (22, 28)]
    assert printed.err.count("its header suggests 60 s, but it holds 30 s") == 2


def test_the_shared_flac_of_twice_its_length_is_whole(shared, replay):
    outcome = replay(shared / "cases" / "flac-double-length")

    assert outcome.status == 0
    assert "its header suggests 2000 s, but it holds 1000 s" in outcome.err


def test_tags_around_an_mp3_are_no_damage(replay):
    picture = np.random.default_rng(0).bytes(1 << 14)
    Path("a.mp3").write_bytes(b"ID3\3\0\0\0\1\0\0" + picture + encoded("variable mp3") + b"TAG" + bytes(125))

    outcome = replay("a.mp3")

    assert (outcome.status, len(spans(outcome.out))) == (0, 3)


@pytest.mark.parametrize(("rest_survives", "duration_s"), [(True, 60), (False, 26)])
def test_megabytes_of_zeros_in_a_flac_cause_no_hang(example_models, save, rest_survives, duration_s):
    content = encoded("flac")
    rest = content[int(len(content) * 0.75) :] if rest_survives else b""
    Path("a.flac").write_bytes(content[: int(len(content) * 0.43)] + bytes(20_000_000) + rest)

    assert replay_in_pieces(example_models / "eso", "a.flac", "--summary", "s.csv", "--jobs", "1") == 1

    (row,) = read_rows("s.csv")
    assert float(row["duration_s"]) == pytest.approx(duration_s, abs=1)
    assert int(row["bouts"]) == (2 if rest_survives else 1)


def test_an_mp3_whose_start_is_lost_gives_no_shifted_bouts(replay):
    Path("a.mp3").write_bytes(b"ID3\3\0\0\0\0\0\0" + spoilt(encoded("variable mp3"), 0, bytes(16_000)))

    outcome = replay("a.mp3")

    assert (outcome.status, spans(outcome.out)) == (1, [])


def test_an_mp3_that_another_was_joined_to_is_not_cut_short_in_silence(replay):
    Path("a.mp3").write_bytes(2 * encoded("constant mp3"))

    outcome = replay("a.mp3")

    assert outcome.status == 1
    assert " at 60 s" in outcome.err


def test_a_flac_behind_an_id3_tag_is_no_damaged_mp3(example_models, save, capsys):
    Path("a.flac").write_bytes(b"ID3\3\0\0\0\0\0\x0a" + bytes(10) + encoded("flac"))

    assert replay_in_pieces(example_models / "eso", "a.flac", "--jobs", "1") == 0
    assert len(spans(capsys.readouterr().out)) == 3
