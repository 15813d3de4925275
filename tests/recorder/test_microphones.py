"""Real arecord, on ALSA's file plugin. Only the list of cards is made up."""

import socket

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from tests.recorder.rig import RATE_HZ, extents, minute, program, quiet, replayed, wait_for

ALSA_CONFIG = """
pcm.null {{ type null }}
pcm.samples {{ type file; slave.pcm null; file "/dev/null"; infile "{folder}/audio.raw"; format raw }}
pcm.microphone {{
    type plug
    slave {{ pcm samples; rate {rate_hz}; channels {channels}; format {encoding} }}
    hint.description "{description}"
}}
"""
# Lists the cards in the file `cards`, opens each as `microphone`, and obeys the script `fault`.
ARECORD = """#!/bin/bash
cd "$(dirname "$0")"
[ "$1" = -l ] && exec cat cards
[ -e fault ] && . ./fault
exec {arecord} "${{@/#--device=hw:CARD=Mic,DEV=0/--device=microphone}}"
"""
CARD = "card {}: {} [USB Audio Device], device 0: USB Audio [USB Audio]\n"


def plug_in(rig, samples, rate_hz, encoding="S16_LE", description="USB Audio"):
    """The plugin repeats its last samples for ever, so they are zeros."""
    program("arecord")
    padded = np.concatenate([samples, np.zeros((3 * rate_hz, *samples.shape[1:]), samples.dtype)])
    data = padded
    if encoding == "S24_3LE":
        data = padded.view(np.uint8).reshape(-1, 4)[:, 1:]
    elif encoding == "S24_LE":
        data = (padded >> 8) & 0xFFFFFF
    elif encoding == "FLOAT_LE":
        data = (padded / 2**31).astype("<f4")
    (rig.folder / "audio.raw").write_bytes(data.tobytes())
    settings = {"rate_hz": rate_hz, "channels": samples[0].size, "encoding": encoding}
    (rig.folder / "alsa.conf").write_text(
        ALSA_CONFIG.format(folder=rig.folder, description=description, **settings)
    )
    rig.env["ALSA_CONFIG_PATH"] = str(rig.folder / "alsa.conf")
    return padded


@pytest.fixture
def cards(rig, monkeypatch):
    plug_in(rig, minute(), RATE_HZ, description="plugin")
    (rig.folder / "arecord").write_text(ARECORD.format(arecord=program("arecord")))
    (rig.folder / "arecord").chmod(0o755)
    rig.env["PATH"] = f"{rig.folder}:{rig.env['PATH']}"
    for name in ("PATH", "ALSA_CONFIG_PATH"):
        monkeypatch.setenv(name, rig.env[name])
    (rig.folder / "cards").write_text(CARD.format(1, "Mic"))
    rig.configure()
    return rig.folder / "cards"


def heard(rig):
    rig.start()
    wait_for(lambda: "no signal" in rig.log or rig.process.poll())
    assert rig.stop() == 0
    return rig.bouts()


def test_real_recordings_give_the_bouts_of_replay(rig, shared, exported):
    files = sorted((shared / "boobook" / "Audio").glob("*.wav"))
    samples = np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files])
    model = exported("gibbon-shape") / "eso"
    expected = replayed(model, plug_in(rig, samples, 24_000), 24_000)
    assert len(expected) >= 5
    assert extents(heard(rig.configure(model=str(model)))) == expected


def test_a_microphone_with_only_48_khz_stereo_gives_the_bouts_of_replay(rig):
    stereo = np.stack([resample_poly(minute(seed), 3, 1) for seed in (0, 0)], axis=1) * [1, 0.5]
    expected = replayed(rig.model, plug_in(rig, stereo.astype(np.int16), 48_000), 48_000)
    bouts = heard(rig.configure())
    assert len(bouts) == 3
    assert extents(bouts) == expected
    assert {bout.channel for bout in bouts} == {None}
    assert "48000 Hz, 2 channels" in rig.effort()[0].detail


@pytest.mark.parametrize("encoding", ["S24_3LE", "S32_LE", "S24_LE", "FLOAT_LE"])
def test_a_microphone_without_16_bits_keeps_its_depth(rig, encoding):
    samples = plug_in(rig, minute().astype(np.int32) << 8, RATE_HZ, encoding)
    bouts = heard(rig.configure())
    assert len(bouts) == 3
    assert extents(bouts) == replayed(rig.model, samples)
    clip, _ = soundfile.read(rig.data / "clips" / bouts[1].clip, dtype="int32")
    assert np.array_equal(clip, samples[int((bouts[1].stream_s - 3) * RATE_HZ) :][: len(clip)])


def test_a_microphone_that_appears_late_under_any_number_is_found_by_name(rig, cards):
    cards.write_text("")
    health = rig.start().wait_until("source failed")
    assert "no microphone is called 'USB Audio'" in health["problems"][0]
    cards.write_text("card 0: HDMI [vc4-hdmi], device 0: MAI [MAI]\n" + CARD.format(7, "Mic"))
    wait_for(lambda: len(rig.reported()) == 3)
    assert rig.causes()[:2] == ["source failed", "listening"]


def test_a_name_that_fits_two_microphones_lists_them(rig, cards, cli):
    cards.write_text(CARD.format(1, "Mic") + CARD.format(2, "Mic_1"))
    outcome = cli("doctor", rig.config)
    assert outcome.status == 1
    assert "fits several microphones" in outcome.out
    assert "hw:CARD=Mic_1,DEV=0" in outcome.out
    assert cli("doctor", rig.configure(source={"device": "Mic"}).config).status == 0


def test_doctor_lists_records_and_shows_the_level(rig, cards, cli):
    outcome = cli("doctor", rig.config)
    assert outcome.status == 0, outcome.out
    for expected in ("USB Audio Device", "16000 Hz, 1 channel", "dBFS", "whistler", "MB free", "clock"):
        assert expected in outcome.out


def test_doctor_finds_a_rate_that_probes_well_but_does_not_record(rig, cards, cli):
    fault = '[[ "$*" = *--fatal-errors* ]] && echo "read error: Input/output error" >&2 && exit 1'
    (rig.folder / "fault").write_text(fault)
    outcome = cli("doctor", rig.config)
    assert outcome.status == 1
    assert "Input/output error" in outcome.out


def test_a_format_that_fails_gives_way_to_the_next_at_the_rate_that_is_granted(rig, cards):
    offer = "FORMAT:  S16_LE\\nCHANNELS: 1\\nRATE: [8000 48000]\\n"
    fault = f'[[ "$*" = *dump-hw* ]] && printf "{offer}" && exit 1\n[[ "$*" = *48000* ]] && exit 1'
    (rig.folder / "fault").write_text(fault)
    assert extents(heard(rig)) == replayed(rig.model, minute())
    assert rig.causes()[:2] == ["source failed", "listening"]


def test_only_the_first_list_of_hardware_parameters_is_the_offer(rig, cards):
    lists = "FORMAT:  U8 S16_LE\\nCHANNELS: 1\\nRATE: 16000\\nFORMAT:  U8\\nCHANNELS: 1\\nRATE: 8000\\n"
    (rig.folder / "fault").write_text(f'[[ "$*" = *dump-hw* ]] && printf "{lists}" && exit 0')
    assert extents(heard(rig)) == replayed(rig.model, minute())


def test_an_overrun_is_a_gap_that_no_bout_spans_in_any_language(rig, cards):
    rig.env["LC_ALL"] = "de_DE.UTF-8"
    fault = """
        [ "$LC_ALL" = C ] && word=overrun || word=Ueberlauf
        [[ "$*" = *--fatal-errors* ]] && cat first.raw && echo "fatal $word: RUNNING" >&2 && exit 1
    """
    (rig.folder / "fault").write_text(fault)
    start_s, end_s, _ = replayed(rig.model, minute())[0]
    minute()[: int(end_s - 1) * RATE_HZ].tofile(rig.folder / "first.raw")
    rig.start("--once").wait()
    assert rig.causes()[:2] == ["listening", "fell behind"]
    assert extents(rig.bouts())[0][:2] == (start_s, end_s - 1)


def test_doctor_fails_a_dead_microphone(rig, cli):
    outcome = cli("doctor", rig.play(np.zeros(6 * RATE_HZ)).config)
    assert outcome.status == 1
    assert "silent" in outcome.out


def test_doctor_fails_a_missing_model_and_a_folder_that_cannot_be_made(rig, cli):
    outcome = cli("doctor", rig.play(minute(), model="nowhere", data_dir="audio.raw/data").config)
    assert outcome.status == 1
    assert [line.split()[1] for line in outcome.out.splitlines() if "FAIL" in line] == ["model", "disk"]


def test_doctor_names_a_large_dc_offset(rig, cli):
    outcome = cli("doctor", rig.play(quiet(6) // 20 + 1640).config)
    assert outcome.status == 0
    assert "a DC offset of 5.0% of full scale" in outcome.out


def test_doctor_says_nothing_of_an_offset_where_there_is_none(rig, cli):
    outcome = cli("doctor", rig.play(quiet(6)).config)
    assert outcome.status == 0
    assert "DC offset" not in outcome.out


def test_doctor_fails_a_receiver_that_cannot_be_reached(rig, cli):
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound_but_not_listening.getsockname()[1]}/"
        outcome = cli("doctor", rig.play(quiet(6), send={"webhook": {"url": url}}).config)
    assert outcome.status == 1
    assert "FAIL  sending      webhook" in outcome.out


def test_alsas_plugins_are_no_microphones(rig, cards, cli):
    with (rig.folder / "alsa.conf").open("a") as config:
        for name in ("pulse", "jack", "oss", "pipewire", "upmix"):
            config.write(f'pcm.{name} {{ type null; hint.description "Plugin {name}" }}\n')
    listed = cli("doctor").out.splitlines()
    assert [line.rpartition("(")[2] for line in listed] == ["hw:CARD=Mic,DEV=0)", "microphone)"]
