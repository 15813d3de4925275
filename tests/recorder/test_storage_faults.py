"""Cards and power that fail."""

import multiprocessing
import os
import random
import resource
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile

from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.daemon.loop import Daemon
from eso_edge.recorder.daemon.wakeup import Wakeup
from eso_edge.recorder.status.health import health_of
from eso_edge.recorder.status.status_socket import StatusSocket
from tests.recorder.fakes import Simulation
from tests.recorder.rig import calling, extents, minute, quiet, replayed, wait_for


def limit_file_size(rig, size):
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def listen_until_killed(config_path, log_pipe):
    os.dup2(log_pipe.fileno(), 2)
    # Without a pause between commits, more kills land inside one.
    Daemon(load_config(config_path), config_path.parent, Wakeup(), min_between_commits_s=0).run()


def start_and_kill(processes, rig, wait_for_log, delay_s):
    """Give the lines that the daemon logged."""
    log_reader, log_writer = processes.Pipe(duplex=False)
    daemon = processes.Process(target=listen_until_killed, args=[rig.config, log_writer])
    daemon.start()
    log_writer.close()
    with log_reader, open(log_reader.fileno(), closefd=False) as log:
        lines = [log.readline()] if wait_for_log else []
        time.sleep(delay_s)
        daemon.kill()
        daemon.join()
        assert daemon.exitcode == -signal.SIGKILL
        return [*lines, *log]


def test_after_100_kills_the_database_holds_every_bout_reported(rig, monkeypatch):
    rig.play(np.tile(np.concatenate([calling(4), quiet(3)]), 100), clips={"budget_mb": 3})
    # Each daemon is forked from a server that has done the imports, which would take most of the time.
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["onnxruntime", __name__])
    chance = random.Random(0)
    for number in range(100):
        # One kill in four comes during the start, which recovers from the kill before.
        rig.lines += start_and_kill(processes, rig, number % 4 > 0, delay_s=chance.uniform(0, 0.08))
        assert set(rig.reported()) <= {bout.id for bout in rig.bouts()}
    rig.play(quiet(3), clips={"budget_mb": 3}).once()
    bouts = rig.bouts()
    assert len(rig.reported()) > 50
    assert set(rig.reported()) <= {bout.id for bout in bouts}
    assert "open" not in {bout.state for bout in bouts}
    assert not list(rig.data.glob("*damaged*"))
    with closing(sqlite3.connect(rig.database)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT sum(bouts) FROM tally").fetchone() == (len(bouts),)
    assert rig.clip_files()
    for clip in rig.clip_files():
        assert clip.suffix == ".flac"
        assert len(soundfile.read(clip)[0]) == soundfile.info(clip).frames > 0


def test_a_power_failure_keeps_the_open_bout_and_its_clip_and_is_a_gap(rig, cli):
    rig.play(calling(3), speed=4).start()
    (seen,) = wait_for(lambda: [bout for bout in rig.bouts() if bout.duration_s >= 7])
    rig.kill()
    assert seen.id in cli("detections", rig.config).out
    outcome = cli("status", rig.config)
    assert outcome.status == 1
    assert "died or lost power" in outcome.out
    (bout,) = rig.play(quiet(3)).once().bouts()
    assert (bout.id, bout.state) == (seen.id, "interrupted")
    assert bout.duration_s >= seen.duration_s
    assert soundfile.info(rig.data / "clips" / bout.clip).duration >= 4
    assert "power failure or crash" in rig.causes()


def test_a_start_on_a_full_card_still_finishes_the_last_runs_record(rig):
    rig.play(calling(3), speed=4).start()
    wait_for(rig.bouts)
    rig.kill()
    rig.play(quiet(1), speed=1).start(file_size_limit=0)
    wait_for(lambda: "cannot write" in rig.log)
    limit_file_size(rig, resource.RLIM_INFINITY)
    wait_for(lambda: rig.health()["healthy"] and rig.causes().count("listening") == 2)
    assert [bout.state for bout in rig.bouts()] == ["interrupted"]
    assert "power failure or crash" in rig.causes()


def test_status_fails_while_writes_fail_and_no_bout_is_lost(rig, cli):
    rig.play(np.concatenate([calling(4), quiet(3)]), speed=8).start().wait_until("listening")
    limit_file_size(rig, 0)
    wait_for(lambda: "cannot write to the database" in cli("status", rig.config).out)
    assert cli("status", rig.config).status == 1
    reported = rig.reported()
    wait_for(lambda: "clips are not being kept" in rig.log)
    assert rig.reported() == reported
    limit_file_size(rig, resource.RLIM_INFINITY)
    wait_for(lambda: rig.health()["healthy"] and len(rig.reported()) > len(reported) + 1)
    rig.stop()
    starts_s = [bout.stream_s for bout in rig.bouts()]
    assert np.diff(starts_s).max() <= 7


def test_a_daemon_that_can_keep_no_more_stops_listening_and_says_so(rig):
    simulation = Simulation(rig.configure(), np.concatenate([calling(4), quiet(3)]))
    with simulation.running(max_unwritten_rows=6):
        with closing(sqlite3.connect(rig.database)) as other_writer:
            other_writer.execute("BEGIN IMMEDIATE")
            simulation.run_for(35)
            assert simulation.daemon.state().state == "cannot write"
            assert simulation.microphone.capture.is_closed
        simulation.run_for(6)
        assert simulation.daemon.state().state == "listening"
    assert "cannot write" in rig.causes()


def test_a_card_that_fills_halfway_through_a_clip_leaves_no_half_file(rig):
    samples = np.concatenate([calling(40), quiet(8), calling(4)])
    bouts = rig.play(samples).once(file_size_limit=800_000).bouts()
    assert extents(bouts) == replayed(rig.model, samples)
    assert rig.clip_files() == [rig.data / "clips" / bouts[1].clip]


def test_below_the_floor_no_clip_is_added_or_deleted_in_vain_and_detections_go_on(rig):
    rig.play(minute()).once()
    clips = rig.clip_files()
    assert len(clips) == 3
    rig.play(minute(), clips={"keep_free_mb": 1e12}).once()
    assert len(rig.bouts()) == 6
    assert rig.clip_files() == clips
    assert "would not reach keep_free_mb" in rig.log


def test_clips_stay_within_the_budget_and_other_files_are_left_alone(rig):
    notes = rig.data / "clips" / "000000" / "notes.wav"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    bouts = rig.play(np.tile(minute(), 4), clips={"budget_mb": 1.5}).once().bouts()
    files = rig.clip_files()
    assert 1e6 < sum(path.stat().st_size for path in files) <= 1.5e6
    best = max(bouts, key=lambda bout: bout.max_probability)
    assert {notes, rig.data / "clips" / best.clip} <= set(files)


@pytest.mark.parametrize("offset", [0, 4096, 8 * 4096])
def test_a_damaged_database_is_set_aside_and_detection_goes_on(rig, cli, offset):
    rig.play(minute()).once()
    content = bytearray(rig.database.read_bytes())
    content[offset : offset + 200] = b"\xa5" * 200
    rig.database.write_bytes(content)
    rig.once()
    (kept,) = rig.data.glob("recorder.damaged-*.sqlite3")
    assert kept.read_bytes() == content
    assert len(rig.bouts()) == (6 if offset > 4096 else 3)
    assert f"a damaged database was set aside as {kept.name}" in cli("status", rig.config).out
    outcome = cli("detections", rig.config)
    assert outcome.status == 0
    assert outcome.out.count("whistler,") == (6 if offset > 4096 else 3)


def test_a_database_that_is_removed_under_the_daemon_is_made_again(rig):
    rig.play(np.concatenate([calling(4), quiet(3)]), speed=8).start()
    wait_for(rig.reported)
    rig.data.rename(rig.folder / "collected")
    wait_for(lambda: "removed or replaced" in rig.log)
    rig.stop()
    assert rig.causes()[-1] == "stopped"


def test_a_database_from_a_later_release_is_refused_untouched(rig, cli):
    rig.play(quiet(3)).once()
    with closing(sqlite3.connect(rig.database)) as database:
        database.execute("PRAGMA user_version = 99")
    content = rig.database.read_bytes()
    assert rig.start().wait() == 1
    assert "upgrade eso-edge" in rig.log
    assert cli("detections", rig.config).status == 1
    assert rig.database.read_bytes() == content


def test_a_daemon_that_hangs_is_not_healthy(rig):
    with closing(StatusSocket(rig.configure().data)):
        health = health_of(load_config(rig.config), timeout_s=0.1)
    assert not health.healthy
    assert "did not reply" in health.problems[0]
