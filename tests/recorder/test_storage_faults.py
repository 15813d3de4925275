"""Cards and power that fail."""

import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

from eso_edge.recorder.clips import folder as shelf
from eso_edge.recorder.config.file import Clips
from eso_edge.recorder.status import status_socket as link
from tests.recorder.rig import calling, extents, minute, quiet, replayed, wait_for


def clip_files(rig):
    return sorted(path for path in (rig.data / "clips").rglob("*") if path.is_file())


def limit_file_size(rig, size):
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_after_100_kills_the_database_holds_every_bout_reported(rig):
    rig.play(np.tile(np.concatenate([calling(4), quiet(3)]), 100), clips={"budget_mb": 3})
    killer = [sys.executable, Path(__file__).with_name("killer.py"), rig.config]
    rig.lines += subprocess.run(killer, stdout=subprocess.PIPE, text=True, env=rig.env, check=True).stdout
    rig.play(quiet(3), clips={"budget_mb": 3}).once()
    bouts = rig.bouts()
    assert len(rig.reported()) > 50
    assert set(rig.reported()) <= {bout.id for bout in bouts}
    assert "open" not in {bout.state for bout in bouts}
    assert not list(rig.data.glob("*damaged*"))
    with closing(sqlite3.connect(rig.database)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT sum(bouts) FROM tally").fetchone() == (len(bouts),)
    for clip in clip_files(rig):
        assert soundfile.info(clip).frames * 2 + 44 == clip.stat().st_size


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
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))"
    rig.play(quiet(1), speed=1).start(prelude=full)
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
    wait_for(lambda: rig.health()["healthy"] and len(rig.reported()) > len(reported))
    rig.stop()
    starts_s = [bout.stream_s for bout in rig.bouts()]
    assert np.diff(starts_s).max() <= 7


def test_a_daemon_that_can_keep_no_more_stops_listening_and_says_so(rig):
    prelude = (
        "from eso_edge.store.writer import Store as S; S.__init__.__kwdefaults__['max_unwritten_rows'] = 6"
    )
    rig.play(np.concatenate([calling(4), quiet(3)]), speed=30).start(prelude=prelude).wait_until("listening")
    limit_file_size(rig, 0)
    rig.wait_until("cannot write")
    limit_file_size(rig, resource.RLIM_INFINITY)
    rig.wait_until("listening")
    assert "cannot write" in rig.causes()


def test_a_card_that_fills_halfway_through_a_clip_leaves_no_half_file(rig):
    samples = np.concatenate([calling(40), quiet(8), calling(4)])
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (800_000, 800_000))"
    bouts = rig.play(samples).once(prelude=prelude).bouts()
    assert extents(bouts) == replayed(rig.model, samples)
    assert clip_files(rig) == [rig.data / "clips" / bouts[1].clip]


def test_below_the_floor_clips_give_way_and_detections_go_on(rig):
    rig.play(minute()).once()
    assert len(clip_files(rig)) == 3
    (rig.data / "clips" / "000000" / "notes.wav").write_text("mine")
    rig.play(minute(), clips={"keep_free_mb": 1e12}).once()
    assert len(rig.bouts()) == 6
    assert [path.name for path in clip_files(rig)] == ["notes.wav"]


def test_the_newest_clips_are_kept_within_the_budget(rig):
    bouts = rig.play(np.tile(minute(), 4), clips={"budget_mb": 1.5}).once().bouts()
    files = clip_files(rig)
    assert 1e6 < sum(path.stat().st_size for path in files) <= 1.5e6
    assert files == [rig.data / "clips" / bout.clip for bout in bouts[-len(files) :]]


def test_clips_that_were_carried_off_free_their_share_of_the_budget(tmp_path):
    (tmp_path / "clips" / "000000").mkdir(parents=True)
    for number in range(5):
        (tmp_path / "clips" / "000000" / f"{number:09}_a.wav").write_bytes(bytes(1000))
    clips = shelf.ClipFolder(tmp_path / "clips", Clips(budget_mb=0.005))
    shutil.rmtree(tmp_path / "clips")
    assert clips.make_room(4000)
    assert clips.next_name("a/../b") == "000000/000000005_a-b.wav"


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


def test_a_daemon_that_hangs_is_not_healthy(rig, cli):
    with closing(link.StatusSocket(rig.configure().data)):
        outcome = cli("status", rig.config, "--json", "--timeout", 0.1)
    assert outcome.status == 1
    assert "did not reply" in outcome.out
