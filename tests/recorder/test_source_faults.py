"""Microphones and clocks that misbehave."""

import signal
import time
from itertools import pairwise

import numpy as np
import pytest

from eso_edge.recorder.capture.pace import Pace
from tests.recorder.rig import RATE_HZ, calling, extents, minute, quiet, replayed, wait_for


def assert_no_bout_spans_a_gap(rig):
    spans = [span for span in rig.effort() if span.cause == "listening"]
    for bout in rig.bouts():
        assert any(
            -0.5 < bout.start_utc - span.start_utc < span.duration_s - bout.duration_s + 0.5 for span in spans
        )


def test_a_pulled_microphone_is_noticed_logged_and_reopened(rig, cli):
    rig.play(calling(3), speed=1).start()
    wait_for(rig.bouts)
    rig.pulled.touch()
    assert "delivers no audio" in rig.wait_until("source stalled")["problems"][0]
    assert cli("status", rig.config).status == 1
    assert [bout.state for bout in rig.bouts()] == ["closed"]
    rig.pulled.unlink()
    rig.wait_until("listening")
    assert cli("status", rig.config).status == 0
    rig.pulled.touch()
    assert rig.stop() == 0
    assert rig.causes() == ["listening", "source stalled", "listening", "stopped"]
    assert rig.effort()[1].duration_s >= 3
    assert_no_bout_spans_a_gap(rig)


def test_a_source_that_never_delivers_is_bad_health_and_cannot_hold_up_the_stop(rig):
    rig.configure(source={"command": ["sh", "-c", "trap '' TERM; sleep 600"], "rate": RATE_HZ}).start()
    assert not rig.wait_until("source stalled")["healthy"]
    assert rig.stop() == 0


def test_a_recording_that_is_followed_by_a_hang_is_a_stall_and_is_not_scored_twice(rig):
    source = {"command": ["sh", "-c", "cat audio.raw; sleep 60"], "rate": RATE_HZ, "stall_s": 1}
    rig.play(minute()).configure(source=source).start().wait_until("source finished")
    rig.stop()
    assert rig.causes() == ["listening", "source stalled", "source finished", "stopped"]
    assert extents(rig.bouts()) == replayed(rig.model, minute())


def test_a_failing_command_is_reported_without_its_address(rig):
    command = ["sh", "-c", "echo 'rtsp://me:hunter2@camera/a: Connection refused' >&2; exit 3"]
    health = rig.configure(source={"command": command, "rate": RATE_HZ}).start().wait_until("source failed")
    assert "status 3: rtsp://... Connection refused" in health["problems"][0]
    assert "hunter2" not in rig.log


@pytest.mark.parametrize("kind", ["zeros", "constant", "last bit"])
def test_a_dead_input_is_a_gap_with_no_detections(rig, kind):
    flicker = np.random.default_rng(0).integers(-1, 2, 20 * RATE_HZ)
    dead = {"zeros": flicker * 0, "constant": flicker * 0 + 900, "last bit": flicker}[kind]
    model = {"path": str(rig.model), "threshold": 0, "min_windows": 1}
    rig.play(np.concatenate([calling(9), dead, calling(9)]), model=model).once()
    assert [bout[:2] for bout in extents(rig.bouts())] == [(0, 9), (29, 38)]
    spans = [(span.cause, round(span.duration_s)) for span in rig.effort()[:3]]
    assert spans == [("listening", 9), ("no signal", 20), ("listening", 9)]


def test_a_dead_input_turns_health_bad_and_says_why(rig, cli):
    rig.play(np.zeros(RATE_HZ), speed=4).start().wait_until("no signal")
    outcome = cli("status", rig.config)
    assert outcome.status == 1
    assert "silent" in outcome.out


def test_audio_dropped_while_scoring_is_stuck_is_a_gap_that_no_bout_spans(rig):
    small_pipe = "from eso_edge.recorder.capture import child; child._PIPE_S = 2"
    rig.play(calling(3), speed=1, options=["lossy"]).start(prelude=small_pipe).wait_until("listening")
    rig.process.send_signal(signal.SIGSTOP)
    time.sleep(6)
    rig.process.send_signal(signal.SIGCONT)
    wait_for(lambda: rig.causes().count("listening") > 1)
    rig.stop()
    before, gap, after = rig.effort()[:3]
    assert gap.cause == "fell behind"
    assert gap.duration_s > 2
    assert after.start_utc == pytest.approx(before.start_utc + before.duration_s + gap.duration_s)
    assert_no_bout_spans_a_gap(rig)


JUMPS = """
import time
from eso_edge.recorder.capture import clock
from eso_edge.recorder.daemon import bout_recorder as hearing
shift_s, real, push = 0, time.time, hearing.BoutRecorder.push
time.time = lambda: real() + shift_s
clock.is_synchronised = lambda: shift_s != 0
def jumping_push(self, samples):
    global shift_s
    push(self, samples)
    shift_s = 0 if self.pace.position_s < 40 else 86400 if self.pace.position_s < 120 else 82800
hearing.BoutRecorder.push = jumping_push
"""


def test_clock_jumps_leave_durations_and_clips_right_and_show_in_rows(rig):
    samples = np.tile(np.concatenate([quiet(16), calling(54), quiet(10)]), 3)
    bouts = rig.play(samples).once(prelude=JUMPS).bouts()
    in_order = sorted(bouts, key=lambda bout: bout.stream_s)
    assert extents(in_order) == replayed(rig.model, samples)
    assert [round(b.start_utc - a.start_utc) - 80 for a, b in pairwise(in_order)] == [86_400, -3600]
    assert [bout.clock_synced for bout in in_order] == [False, True, True]
    clips = sorted(str(path.relative_to(rig.data / "clips")) for path in rig.data.glob("clips/*/*"))
    assert clips == [bout.clip for bout in in_order]
    listening = [span.duration_s for span in rig.effort() if span.cause == "listening"]
    assert [round(span.duration_s) for span in rig.effort() if span.cause == "clock set forward"] == [86_400]
    assert (len(listening), sum(listening)) == (3, pytest.approx(240))


def test_tflite_runtime_with_numpy_2_gives_one_line_that_names_the_cause(rig):
    prelude = "from eso_edge.backends import tflite; tflite.find_spec = lambda name: name == 'tflite_runtime'"
    prelude += "; tflite.np.__version__ = '2.0.0'"
    assert rig.play(minute(), backend="tflite").start(prelude=prelude).wait() == 1
    assert "only with numpy 1" in rig.log


@pytest.mark.parametrize("parts_per_million", [-300, 300])
def test_times_follow_a_sound_card_that_drifts_for_a_day(parts_per_million):
    pace = Pace(0, 1000, 0)
    for now_s in range(1, 86_400):
        pace.frames = round(now_s * (1000 + parts_per_million / 1000))
        pace.follow_drift(now_s)
        assert abs(pace.end_s - now_s) < 0.35


def test_audio_that_a_source_skips_is_a_gap_at_the_place_of_the_loss(rig):
    calling(3).tofile(rig.folder / "call.raw")
    script = "head -c 32000 call.raw; sleep 5.5; head -c 16000 call.raw; sleep 60"
    rig.configure(source={"command": ["sh", "-c", script], "rate": RATE_HZ, "stall_s": 7.5}).start()
    wait_for(lambda: rig.causes().count("listening") == 2)
    before, gap, _ = rig.effort()[:3]
    assert (before.duration_s, gap.cause) == (pytest.approx(1), "audio lost")


def test_audio_that_is_late_but_whole_is_no_gap(rig):
    samples = calling(12)
    samples.tofile(rig.folder / "call.raw")
    script = "(dd bs=32000 count=1; sleep 4; cat) < call.raw"
    rig.configure(source={"command": ["sh", "-c", script], "rate": RATE_HZ, "stall_s": 30}).once()
    assert extents(rig.bouts()) == replayed(rig.model, samples)


def test_a_source_that_keeps_failing_is_not_healthy_between_its_failures(rig):
    script = "head -c 32000 /dev/urandom; echo >> starts; [ $(wc -l < starts) -gt 5 ] && sleep 60"
    rig.configure(source={"command": ["sh", "-c", script], "rate": RATE_HZ, "stall_s": 60})
    rig.start(
        prelude="from eso_edge.recorder.capture import source as listener; listener._LONGEST_RETRY_S = 0"
    )
    wait_for(lambda: "keeps being interrupted" in str(rig.health()["problems"]))
