"""What the daemon keeps of a source that behaves."""

import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.recorder.fakes import Simulation
from tests.recorder.rig import RATE_HZ, calling, extents, minute, quiet, replayed, wait_for


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_command_gives_the_bouts_of_replay_with_their_spacing(rig, backend):
    samples = np.concatenate([minute(0), minute(1)])
    bouts = rig.play(samples, backend=backend, recorder="ridge").once().bouts()
    assert len(bouts) == 6
    assert extents(bouts) == replayed(rig.model, samples)
    (listening,) = (span for span in rig.effort() if span.cause == "listening")
    assert listening.duration_s == pytest.approx(120)
    for bout in bouts:
        assert bout.start_utc - listening.start_utc == pytest.approx(bout.stream_s, abs=0.002)
        assert (bout.recorder, bout.label, bout.state) == ("ridge", "whistler", "closed")
    assert rig.reported() == [bout.id for bout in bouts]


def test_a_clip_holds_its_bout_and_the_seconds_around_it(rig):
    samples = np.concatenate([calling(4), minute(), calling(4)])
    bouts = rig.play(samples, clips={"before_s": 2, "after_s": 1.5}).once().bouts()
    assert len(bouts) == 5
    for bout in bouts:
        clip, rate_hz = soundfile.read(rig.data / "clips" / bout.clip, dtype="int16")
        start_s, end_s = max(0, bout.stream_s - 2), bout.stream_s + bout.duration_s + 1.5
        assert np.array_equal(clip, samples[int(start_s * rate_hz) : int(end_s * rate_hz)])
        assert bout.clip_start_s == bout.stream_s - start_s


def test_a_long_bout_is_one_row_and_its_clip_stops_at_the_limit(rig):
    (bout,) = rig.play(calling(200), clips={"longest_s": 20}).once().bouts()
    assert bout.duration_s == 200
    assert soundfile.info(rig.data / "clips" / bout.clip).duration == 20


def test_a_recording_ends_as_finished_with_once_and_is_played_again_without(rig):
    rig.play(minute()).once()
    assert rig.causes() == ["listening", "source finished", "stopped"]
    rig.configure(source={"command": "cat audio.raw", "rate": RATE_HZ}).start()
    wait_for(lambda: len(rig.reported()) >= 9)
    assert "pass --once" in rig.log


def test_a_command_that_fails_halfway_is_a_failure_and_its_audio_is_scored(rig):
    rig.play(minute()).configure(source={"command": "sh -c 'cat audio.raw; exit 3'", "rate": RATE_HZ})
    assert rig.start("--once").wait() == 1
    assert rig.causes() == ["listening", "source failed", "stopped"]
    assert extents(rig.bouts()) == replayed(rig.model, minute())


def test_recordings_that_open_alike_are_all_scored(rig):
    recordings = [np.concatenate([np.zeros(6 * RATE_HZ, np.int16), minute(seed)]) for seed in (0, 1)]
    for number, samples in enumerate(recordings):
        samples.tofile(rig.folder / f"{number}.raw")
    script = "cat 0.raw && rm 0.raw && mv 1.raw 0.raw"
    rig.configure(source={"command": ["sh", "-c", script], "rate": RATE_HZ}).start()
    wait_for(lambda: len(rig.reported()) == 6)
    assert extents(rig.bouts()) == replayed(rig.model, recordings[0]) + replayed(rig.model, recordings[1])


@pytest.mark.parametrize("kind", ["FLAC", "Ogg", "MP3", "AIFF"])
def test_a_command_that_writes_an_encoded_file_is_refused(rig, kind):
    soundfile.write(rig.folder / "audio", calling(5), RATE_HZ, format=kind)
    rig.configure(source={"command": ["cat", "audio"], "rate": RATE_HZ})
    assert rig.start("--once").wait() == 1
    assert f"the command writes {kind}" in rig.log
    assert "listening" not in rig.causes()


def test_a_missing_program_is_not_taken_for_missing_audio(rig):
    rig.configure(source={"command": ["absent-decoder", "a.mp3"], "rate": RATE_HZ})
    assert rig.start("--once").wait() == 1
    assert "cannot start absent-decoder: no such program; install it" in rig.log


def test_a_wav_header_is_skipped_and_checked(rig):
    soundfile.write(rig.folder / "a.wav", minute(), RATE_HZ)
    rig.configure(source={"command": ["cat", "a.wav"], "rate": 48_000})
    assert rig.start("--once").wait() == 1
    assert "a WAV of 16000 Hz, 1 channel and 16 bits" in rig.log
    assert "once `rate` and `channels` match it" in rig.log
    rig.configure(source={"command": ["cat", "a.wav"], "rate": RATE_HZ}).once()
    assert extents(rig.bouts()) == replayed(rig.model, minute())
    assert [span.duration_s for span in rig.effort() if span.cause == "listening"] == [pytest.approx(60)]


def test_one_source_feeds_several_models(rig, example_models):
    baseline = example_models / "baseline"
    models = [str(rig.model), {"path": str(baseline), "label": "other", "min_windows": 2}]
    bouts = rig.play(minute(), model=models).once().bouts()
    assert extents(bout for bout in bouts if bout.label == "whistler") == replayed(rig.model, minute())
    others = [bout for bout in bouts if bout.label == "other"]
    assert others
    assert extents(others) == replayed(baseline, minute(), min_windows=2)


def test_one_channel_can_be_chosen(rig):
    stereo = np.stack([quiet(60), minute()], axis=1)
    bouts = rig.play(stereo, source={"channels": 2, "channel": 2}).once().bouts()
    assert extents(bouts) == replayed(rig.model, minute())
    assert {bout.channel for bout in bouts} == {2}


def test_sigterm_closes_the_open_bout_and_its_clip(rig):
    rig.play(calling(3), speed=4).start()
    assert wait_for(rig.bouts)[0].state == "open"
    assert rig.stop() == 0
    (bout,) = rig.bouts()
    assert (bout.state, rig.reported()) == ("closed", [bout.id])
    assert soundfile.info(rig.data / "clips" / bout.clip).duration >= bout.duration_s
    assert rig.causes() == ["listening", "stopped"]


def test_a_second_daemon_is_refused(rig):
    rig.play(quiet(1), speed=1).start().wait_until("listening")
    second = subprocess.run([sys.executable, "-m", "eso_edge", "listen", rig.config], capture_output=True)
    assert second.returncode == 1
    assert b"already listening" in second.stderr
    assert rig.causes() == ["listening"]


def test_the_microphone_is_closed_outside_the_schedule(rig):
    rig.play(quiet(1), speed=1, schedule={"duty": {"listen_s": 2, "every_s": 4}}).start()
    rig.wait_until("listening")
    health = rig.wait_until("off schedule")
    assert health["healthy"]
    assert health["level_dbfs"] is None
    rig.wait_until("listening")
    rig.stop()
    for span in rig.effort():
        assert span.cause != "listening" or span.start_utc % 4 + span.duration_s < 4


def test_a_fault_is_still_told_while_the_schedule_rests_with_when_it_listens_next(rig):
    simulation = Simulation(rig.configure(schedule={"duty": {"listen_s": 10, "every_s": 60}}), quiet(1))
    simulation.microphone.is_plugged_in = False
    with simulation.running():
        simulation.run_for(20)
        assert simulation.daemon.state().next_listen_time == "2026-05-29T00:01:00Z"
        assert "source failed" in str(simulation.verdict().problems)


def test_a_schedule_that_never_opens_is_unhealthy(rig, cli):
    rig.configure(
        timezone="Africa/Accra",
        location={"latitude": 5.6, "longitude": -0.2},
        schedule={"windows": {"start": "06:40", "end": "sunrise"}},
    )
    simulation = Simulation(rig, quiet(1))
    with simulation.running():
        assert "never" in str(simulation.verdict().problems)
    assert "FAIL  schedule     it never opens" in cli("doctor", rig.config).out


def test_a_duty_cycle_too_short_for_a_bout_is_said_at_the_start(rig, capfd):
    rig.play(quiet(6), schedule={"duty": {"listen_s": 4, "every_s": 60}})
    with Simulation(rig, quiet(1)).running():
        pass
    assert "listen_s is 4, but the shortest bout of whistler lasts" in capfd.readouterr().err


def test_doctor_fails_a_duty_cycle_too_short_for_a_bout(rig, cli):
    outcome = cli("doctor", rig.play(quiet(6), schedule={"duty": {"listen_s": 4, "every_s": 60}}).config)
    assert outcome.status == 1
    assert "none can be found" in outcome.out


def test_the_footprint_is_logged_with_energy_only_where_there_is_a_meter(rig, tmp_path):
    def first_footprint():
        rig.start()
        wait_for(lambda: rig.health()["footprint"])
        rig.stop()
        return rig.footprints()[-1]

    rig.env["ESO_EDGE_SYSFS"] = str(tmp_path)
    rig.play(quiet(1), speed=1, footprint_interval_s=1, device_config="pi4")
    bare = first_footprint()
    assert (bare.energy_j, bare.meter, bare.temperature_c) == (None, "unmeasured", None)
    assert bare.resident_mb > 10
    files = {"hwmon/hwmon0/name": "ina219", "hwmon/hwmon0/power1_input": "2500000"}
    for name, text in (files | {"thermal/thermal_zone0/temp": "51000"}).items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(text)
    metered = first_footprint()
    assert (metered.meter, metered.temperature_c) == ("ina2xx", 51)
    assert metered.energy_j / metered.duration_s == pytest.approx(2.5, rel=0.3)


def test_systemd_hears_that_it_is_ready_alive_and_stopping(rig, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("n") / "s")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(60)
        rig.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"}
        rig.play(quiet(1), speed=1).start()
        assert [systemd.recv(99).split()[0] for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        rig.stop()
        assert all(
            message.startswith(b"WATCHDOG") for message in iter(lambda: systemd.recv(99), b"STOPPING=1")
        )


def test_with_sending_off_no_heavy_library_is_loaded(rig):
    rig.env["PYTHONPROFILEIMPORTTIME"] = "1"
    rig.play(minute()).once()
    modules = {line.split("|")[-1].strip() for line in rig.lines}
    assert "eso_edge.recorder.daemon.loop" in modules
    assert not modules & {"ssl", "hashlib", "http", "paho", "flask", "eso_edge.recorder.sending"}
