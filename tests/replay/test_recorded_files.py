"""Files as they come off memory cards."""

import os
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from eso_edge import EsoEdgeError
from eso_edge.audio.reader import AudioFile
from tests.optional import HAS_SYMLINKS
from tests.replay.conftest import add_chunk, messages, read_rows, spans, table
from tests.signals import RATE_HZ, calls, noise


def decode(path):
    with AudioFile(path) as audio:
        return np.concatenate([block.copy() for block in audio.blocks(7001)])


def set_data_size(path, size):
    with path.open("r+b") as file:
        file.seek(file.read(100).index(b"data") + 4)
        file.write(struct.pack("<I", size))


def test_every_recorder_sample_decodes_as_libsndfile_decodes_it(shared, replay):
    paths = [path for path in (shared / "formats" / "recorders").glob("*.*") if path.suffix != ".txt"]
    assert len(paths) == 13
    for path in paths:
        samples = decode(path)
        expected = soundfile.read(path, dtype=samples.dtype.name, always_2d=True)[0]
        np.testing.assert_allclose(samples, expected, atol=1e-6, rtol=0)
    assert replay(shared / "formats" / "recorders", "--summary", "s.csv").status == 0
    rows = {Path(row["file"]).name: row for row in table(Path("s.csv").read_text())}
    # That one has the very samples of wav_pcm_24.wav.
    assert {path.name for path in paths} - set(rows) == {"wavex_pcm_24.wavex"}
    assert {
        name: (row["start_time"], row["recorder"]) for name, row in rows.items() if row["start_time"]
    } == {
        "S4A03895_20190522_060000.wav": ("2019-05-22T06:00:00", ""),
        "audiomoth_2018_utc.wav": ("2018-05-04T09:32:00Z", "0FE081F80FE081F0"),
        "audiomoth_2020_utc.wav": ("2020-04-04T10:25:00Z", "24526B065D325963"),
        "audiomoth_2024_opso_json.wav": ("2024-05-28T10:00:00Z", "243B1F026488F56E"),
    }


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.flac", None),
        ("a.mp3", None),
        ("a.ogg", None),
        *(("a.wav", kind) for kind in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")),
    ],
)
def test_each_format_gives_the_same_bouts(replay, save, clean_spans, name, subtype):
    outcome = replay(save(name, calls() / 32768, subtype=subtype))
    assert (outcome.status, messages(outcome)) == (0, [])
    np.testing.assert_allclose(spans(outcome.out), clean_spans, atol=1)


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_blocks_have_the_size_that_was_asked_for(save, name):
    stereo = np.column_stack([noise(2, RATE_HZ), calls()[: 2 * RATE_HZ]])
    with AudioFile(save(name, stereo), channel=2) as audio:
        blocks = [block.copy() for block in audio.blocks(1000, start=100, stop=7600)]
    assert [len(block) for block in blocks] == [1000] * 7 + [500]
    np.testing.assert_array_equal(np.concatenate(blocks), stereo[100:7600, 1:])


def test_bad_files_are_named_and_the_rest_are_done(replay, save, clean_spans):
    header = save("card/b.wav").read_bytes()[:30]
    for name, content in {
        "a.wav": b"",
        "c.wav": b"not audio" * 99,
        "d.mp3": b"x" * 999,
        "e.wav": header,
    }.items():
        Path("card", name).write_bytes(content)
    outcome = replay("card", "missing.wav")
    assert outcome.status == 1
    assert spans(outcome.out) == clean_spans
    named = [Path(line.split(": ")[1]).as_posix() for line in messages(outcome)]
    assert named == ["card/a.wav", "card/c.wav", "card/d.mp3", "card/e.wav", "missing.wav"]


@pytest.mark.parametrize("size", [0, 32_000, 10**9, 2**32 - 1])
def test_a_wrong_data_size_loses_no_samples(replay, save, clean_spans, size):
    set_data_size(save("a.wav"), size)
    outcome = replay("a.wav")
    assert (outcome.status, spans(outcome.out)) == (0, clean_spans)
    assert "a.wav: its header gives" in outcome.err


def test_metadata_after_samples_of_unstated_size_is_not_played(save):
    path = save("a.wav")
    set_data_size(path, 0)
    path.write_bytes(path.read_bytes() + b"guan" + struct.pack("<I", 10) + b"Serial: 42")
    np.testing.assert_array_equal(decode(path)[:, 0], calls())
    with AudioFile(path) as audio:
        assert audio.tags == {"guano:Serial": "42"}


def test_a_size_that_wrapped_past_4_gib_is_unwrapped(save):
    path = save("a.wav", noise(1, RATE_HZ))
    with path.open("r+b") as file:  # Sparse, so it takes no room.
        file.seek(44 + 2**32)
        file.write(noise(1, RATE_HZ, seed=5).tobytes() + b"LIST\4\0\0\0INFO")
    with AudioFile(path) as audio:
        assert audio.frames == 2**31 + RATE_HZ
        assert audio.notices
        (end,) = audio.blocks(RATE_HZ, start=2**31)
    np.testing.assert_array_equal(end[:, 0], noise(1, RATE_HZ, seed=5))


@given(
    changes=st.lists(st.tuples(st.integers(0, 59), st.integers(0, 255)), max_size=4),
    length=st.integers(0, 300),
)
def test_any_damage_to_a_header_gives_samples_or_a_message(tmp_path_factory, changes, length):
    path = tmp_path_factory.mktemp("damaged") / "a.wav"
    soundfile.write(path, noise(0.01, RATE_HZ), RATE_HZ, format="WAVEX")
    content = bytearray(path.read_bytes())
    for place, value in changes:
        content[place] = value
    path.write_bytes(content[: -length or None])
    try:
        with AudioFile(path) as audio:
            assert sum(block.size for block in audio.blocks(100)) <= 8 * len(content)
    except EsoEdgeError as error:
        assert str(error).startswith(str(path))


def test_a_flac_that_is_cut_short_is_scored_as_far_as_it_goes(replay, save, clean_spans):
    path = save("a.flac")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.79)])
    outcome = replay("a.flac")
    assert (outcome.status, spans(outcome.out)) == (1, clean_spans[:2])
    assert "a.flac: it is damaged or cut short at 47 s" in outcome.err


def test_an_mp3_that_states_no_length_is_read_to_its_end(save):
    # Loud at first, so that its first frame suggests a far shorter file.
    path = save("a.mp3", np.concatenate([noise(2, RATE_HZ, level=9000), noise(58, RATE_HZ, level=1)]))
    content = path.read_bytes()
    path.write_bytes(content[content.index(content[:2], content.index(b"Xing") + 200) :])
    assert soundfile.info(path).duration < 55
    assert len(decode(path)) >= 60 * RATE_HZ


def test_a_file_shorter_than_a_window_is_no_failure(replay, save):
    outcome = replay(save("a.wav", noise(1.99, RATE_HZ)), save("b.wav", noise(0, RATE_HZ)))
    assert (outcome.status, spans(outcome.out)) == (0, [])
    assert outcome.err.count("shorter than one window") == 2


def test_folders_are_searched_in_order_once_and_without_hidden_files(replay, save):
    names = ["card/B.WAV", "card/a, é b.wav", "card/day1/x.flac", "card/day2/x.wav"]
    for seed, name in enumerate([*reversed(names), "card/.Trashes/x.wav"]):
        save(name, noise(2, RATE_HZ, seed))
    Path("card/._B.WAV").write_bytes(b"resource fork")
    Path("card/CONFIG.TXT").write_text("gain: medium")
    if HAS_SYMLINKS:
        Path("card/day2/loop").symlink_to("..", target_is_directory=True)
    assert replay("card", "card/day1", "card/B.WAV", "--scores", "s.csv").status == 0
    assert [Path(row["file"]).as_posix() for row in read_rows("s.csv")] == names


@pytest.mark.skipif(sys.platform in ("win32", "darwin"), reason="only Linux takes any bytes for a name")
def test_a_name_that_is_not_valid_text_is_escaped(replay, save, clean_spans):
    save(os.fsdecode(b"card/caf\xe9.wav"))
    assert replay("card", "-o", "b.csv").status == 0
    assert spans(Path("b.csv").read_text()) == spans(replay("card").out) == clean_spans


def test_channels_are_averaged_or_chosen_and_tables_say_which(replay, save, clean_spans):
    other = noise(60, RATE_HZ, level=500)
    save("a.wav", np.column_stack([calls() + other, calls(), 0 * other, 2 * calls() - other]))
    mean, second = replay("a.wav").out, replay("a.wav", "--channel", "2").out
    assert spans(mean) == spans(second) == clean_spans
    assert (table(mean)[0]["channel"], table(second)[0]["channel"]) == ("mean", "2")
    assert "60 s are dead" in replay("a.wav", "--channel", "3").err
    assert "a.wav: it has no channel 5, only 4" in replay("a.wav", "--channel", "5").err


@pytest.mark.parametrize(("name", "rate_hz", "long_s"), [("a.mp3", 16_000, 500), ("a.wav", 384_000, 60)])
def test_memory_does_not_grow_with_length(replay, save, name, rate_hz, long_s):
    def peak_bytes(duration_s):
        save(name, np.tile(noise(10, rate_hz), duration_s // 10), rate_hz)
        tracemalloc.start()
        assert replay(name, "--jobs", "1").status == 0
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(long_s // 3) * 1.05 > peak_bytes(long_s)


def test_nan_and_infinity_spoil_only_their_windows(replay, save, clean_spans):
    samples = calls() / 32768
    samples[[3 * RATE_HZ + 5, 9 * RATE_HZ + 5]] = np.nan, np.inf
    outcome = replay(save("a.wav", samples, subtype="FLOAT"))
    assert (outcome.status, spans(outcome.out)) == (0, clean_spans)
    assert "2 s are dead" in outcome.err


def test_a_low_rate_names_the_bands_left_without_signal(cli, exported, save):
    outcome = cli("replay", exported("boobook") / "eso", save("a.wav", noise(5, 4000), 4000))
    assert outcome.status == 0
    assert "at 4000 Hz, the model's bands have no signal in 2" in outcome.err


@pytest.mark.parametrize("size", [None, 0, 32_000, 2**32 - 1])
def test_a_dash_reads_wav_from_standard_input(example_models, save, clean_spans, size):
    path = save("a.wav", subtype="PCM_24")
    if size is not None:
        set_data_size(path, size)
    command = [sys.executable, "-m", "eso_edge", "replay", example_models / "eso", "-"]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
    assert spans(done.stdout.decode()) == clean_spans
    assert done.stderr.startswith(b"1 recording scored")


def test_a_triggered_recording_must_be_expanded_first(replay, save, clean_spans):
    marker = np.zeros(256, np.int16)
    marker[:32] = [1 if 6400 >> bit & 1 else -1 for bit in range(32)]
    outcome = replay(save("20230101_120000T.WAV", np.insert(calls(), 16 * RATE_HZ - 100, marker)))
    assert (outcome.status, spans(outcome.out)) == (1, [])
    assert "expand it first" in outcome.err
    assert spans(replay(save("20230101_130000T.WAV")).out) == clean_spans


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("b.W4V", b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0AW", "Kaleidoscope"),
        ("b.wac", b"WAac", "Kaleidoscope"),
        ("b.m4a", b"\0\0\0\x1cftypM4A ", "ffmpeg"),
        ("b", b"wvpk", "ffmpeg"),
        ("day/data", b"fLaC", "rename it to end in .flac"),
    ],
)
def test_other_audio_is_named_counted_and_in_the_summary(replay, save, clean_spans, name, content, advice):
    save("card/day/a.wav")
    Path("card/notes.txt").write_text("rain")
    Path("card", name).write_bytes(content + bytes(100))

    outcome = replay("card", "--summary", "s.csv")

    assert (outcome.status, spans(outcome.out)) == (1, clean_spans)
    assert f"eso-edge: {Path('card', name)}: it " in outcome.err
    assert "1 recording scored, 1 skipped" in outcome.err
    assert [row["status"] for row in read_rows("s.csv")] == ["ok", "skipped"]
    assert advice in read_rows("s.csv")[1]["notes"]


def test_another_format_under_a_wav_name_gets_the_advice_too(replay, save):
    Path("a.wav").write_bytes(b"wvpk" + bytes(100))

    assert "a.wav: it is WavPack audio" in replay("a.wav").err


def test_the_shared_formats_that_cannot_be_read_are_all_named(shared, replay):
    outcome = replay(shared / "cases" / "skipped-formats")

    assert "1 recording scored, 5 skipped" in outcome.err


@pytest.mark.parametrize(
    ("chunk", "content"),
    [(b"guan", b"TE: 10\nSamplerate: 16000"), (b"guan", b"TE:10"), (b"wamd", struct.pack("<HIH", 15, 2, 10))],
)
def test_a_time_expanded_file_is_scored_at_its_true_pitch(replay, save, clean_spans, chunk, content):
    add_chunk(save("a.wav", calls(), RATE_HZ // 10), chunk, content)

    outcome = replay("a.wav")

    assert spans(outcome.out) == clean_spans
    assert "time-expanded 10 times" in outcome.err


def test_an_expansion_that_was_undone_is_not_undone_again(replay, save, clean_spans):
    add_chunk(save("a.wav"), b"guan", b"TE: 10\nSamplerate: 16000")

    assert spans(replay("a.wav").out) == clean_spans


def test_the_closing_line_adds_the_run_up(replay, save):
    save("card/20230101_060000.wav")
    save("card/clip.wav", noise(3, RATE_HZ))
    save("card/dead.wav", noise(36, RATE_HZ, level=0))
    Path("card/void.wav").touch()

    assert replay("card").err.splitlines()[-1] == (
        "3 recordings scored, 1 skipped, 2 without a start time, "
        "1 too short for a bout (which takes 4 s; see --min-windows); "
        "0.0175 hours of live audio and 0.0100 dead; 3 bouts"
    )
