"""What the daemon keeps of a source that misbehaves."""

import sys

import numpy as np
import pytest

from tests.recorder.fakes import Simulation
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


def test_a_stream_that_opens_with_the_same_burst_and_drops_is_heard_again(rig):
    source = {"command": ["sh", "-c", "cat audio.raw; sleep 60"], "rate": RATE_HZ, "stall_s": 1}
    rig.play(minute()).configure(source=source).start()
    wait_for(lambda: len(rig.reported()) >= 6)
    rig.stop()
    assert rig.causes()[:3] == ["listening", "source stalled", "listening"]
    assert extents(rig.bouts()[:6]) == 2 * replayed(rig.model, minute())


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


def with_dropouts(samples, every_s):
    samples = samples.copy()
    for second in range(5, len(samples) // RATE_HZ, every_s):
        samples[round((second + 0.4) * RATE_HZ) : round((second + 0.5) * RATE_HZ)] = 0
    return samples


@pytest.mark.parametrize(("every_s", "is_healthy"), [(20, True), (3, False)])
def test_dropouts_are_dead_time_but_neither_flap_nor_flood_the_log(rig, capfd, every_s, is_healthy):
    simulation = Simulation(rig.configure(), with_dropouts(quiet(120), every_s))
    with simulation.running():
        for _ in range(120):
            simulation.run_for(1)
            assert simulation.daemon.state().state == "listening"
        assert simulation.verdict().healthy == is_healthy
        assert simulation.daemon.store.commits < 10
    dead = [span for span in rig.effort() if span.cause == "no signal"]
    start_utc = rig.effort()[0].start_utc
    assert [(span.start_utc - start_utc, span.duration_s) for span in dead] == [
        (second, 1) for second in range(5, 120, every_s)
    ]
    assert sum(span.duration_s for span in rig.effort() if span.cause == "listening") == 120 - len(dead)
    log_lines = capfd.readouterr().err.splitlines()
    assert [line.split()[0] for line in log_lines] == ["listening:", "1", "stopped"]


def test_audio_dropped_while_scoring_is_stuck_is_a_gap_that_no_bout_spans(rig):
    simulation = Simulation(rig.configure(), calling(3), capacity_s=2)
    with simulation.running():
        simulation.run_for(8)
        simulation.clock.now_s += 6
        simulation.run_for(8)
    before, gap, after = rig.effort()[:3]
    assert gap.cause == "fell behind"
    assert gap.duration_s > 4
    assert after.start_utc == pytest.approx(before.end_utc + gap.duration_s, abs=0.01)
    assert len(rig.bouts()) == 2
    assert_no_bout_spans_a_gap(rig)


def test_a_wrong_rate_makes_the_recorder_unhealthy(rig):
    simulation = Simulation(rig.configure(), quiet(1), rate_hz=44_100, true_rate_hz=48_000)
    with simulation.running():
        simulation.run_for(45)
        assert "about 48000 samples per second" in str(simulation.verdict().problems)


@pytest.mark.skipif(np.__version__.startswith("1."), reason="the fault needs numpy 2")
def test_tflite_runtime_with_numpy_2_gives_one_line_that_names_the_cause(rig, cli, monkeypatch):
    # As if tflite-runtime were installed in place of its successor.
    (rig.folder / "tflite_runtime.py").touch()
    monkeypatch.syspath_prepend(rig.folder)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    outcome = cli("doctor", rig.play(minute(), backend="tflite").config)
    assert outcome.status == 1
    assert "only with numpy 1" in outcome.out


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
    simulation = Simulation(rig.configure(), quiet(1))
    with simulation.running():
        for _ in range(5):
            assert simulation.verdict().healthy
            simulation.microphone.capture.has_ended = True
            simulation.run_for(15)
        assert simulation.daemon.state().state == "listening"
        assert "keeps being interrupted" in str(simulation.verdict().problems)
        simulation.run_for(60)
        assert simulation.verdict().healthy
