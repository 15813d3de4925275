"""Which clips are kept, in what form, and the background recordings."""

import json
import random
import shutil
from collections import defaultdict
from datetime import timedelta, timezone

import numpy as np
import pytest
import soundfile

from eso_edge.recorder.clips.folder import ClipFolder
from eso_edge.recorder.clips.retention import ClipContent
from eso_edge.recorder.clips.writing import append_samples, salvage_clips
from eso_edge.store.clips import clip_length, is_being_written, partial_path
from tests.recorder.fakes import START_UTC, Simulation
from tests.recorder.rig import RATE_HZ, calling, minute, quiet

DAY_S = 86_400
CLIP_BYTES = 1000


class Card:
    """A card of a set size, which holds the clips and another program's files."""

    def __init__(self, folder, size_mb):
        self.folder = folder
        self.size_mb = size_mb
        self.other_mb = 0

    def free_bytes(self, _path):
        used_bytes = sum(path.stat().st_size for path in self.folder.glob("clips/*/*"))
        return round((self.size_mb - self.other_mb) * 1e6) - used_bytes


def add_clip(folder, content, size_bytes=CLIP_BYTES):
    """Give its name, or None if there is no room."""
    name = folder.next_name(content.start_utc, f"{random.Random(content.score).getrandbits(64):x}", ".flac")
    if not folder.make_room(more_bytes=size_bytes):
        return None
    (folder.path / name).parent.mkdir(parents=True, exist_ok=True)
    (folder.path / name).write_bytes(bytes(size_bytes))
    folder.add(name, content)
    return name


def names_in(folder):
    return {f"{path.parent.name}/{path.name}" for path in folder.glob("*/*")}


@pytest.mark.parametrize(("room_for", "best_few"), [(400, 3), (125, 1)])
def test_after_a_season_over_budget_every_day_has_its_best_clips(tmp_path, capfd, room_for, best_few):
    chance = random.Random(0)
    zone = timezone(timedelta(hours=10))
    budget_mb = room_for * CLIP_BYTES / 1e6
    folder = ClipFolder(tmp_path / "clips", budget_mb=budget_mb, keep_free_mb=0, keep_best=3, zone=zone)
    by_day_and_label = defaultdict(list)
    for day in range(60):
        # The rare species scores lower than any clip of the common one.
        for label, low_score in [("common", 0.7)] * 30 + [("rare", 0.5)]:
            start_utc = START_UTC - 10 * 3600 + (day + chance.random()) * DAY_S
            content = ClipContent(start_utc, label, score=low_score + 0.2 * chance.random())
            by_day_and_label[day, label].append((content.score, add_clip(folder, content)))

    kept = names_in(folder.path)
    assert room_for - 1 <= len(kept) <= room_for
    others = []
    for (day, _), clips in by_day_and_label.items():
        ranked = [name for _, name in sorted(clips, reverse=True)]
        assert set(ranked[:best_few]) <= kept
        others += [(day, rank) for rank, name in enumerate(ranked) if rank >= 3 and name in kept]
    if best_few == 3:
        # The rest is a fair sample: neither the early days nor the low scores are missing from it.
        assert np.mean(others, axis=0) == pytest.approx([29.5, 16], rel=0.15)
    assert "from clips/ to stay within budget_mb" in capfd.readouterr().err


def test_the_daemon_keeps_each_days_best_clip_across_restarts(rig):
    rig.configure(timezone="UTC", clips={"budget_mb": 1.6, "keep_best": 1, "before_s": 0, "after_s": 0})
    for day in range(4):
        simulation = Simulation(rig, np.concatenate([minute(day), minute(day + 10)]))
        simulation.clock.offset_s += day * DAY_S
        with simulation.running():
            simulation.run_for(120, step_s=1)
    by_day = defaultdict(list)
    for bout in rig.bouts():
        by_day[bout.start_utc // DAY_S].append(bout)
    kept = names_in(rig.data / "clips")
    assert len(by_day) == 4
    assert len(kept) < len(rig.bouts()) * 0.7
    assert sum(path.stat().st_size for path in rig.clip_files()) <= 1.6e6
    for bouts in by_day.values():
        assert max(bouts, key=lambda bout: bout.max_probability).clip in kept


def test_clips_move_to_their_true_day_when_the_clock_is_set(tmp_path):
    folder = ClipFolder(tmp_path / "clips", budget_mb=0.003, keep_free_mb=0, keep_best=1, zone=timezone.utc)
    yesterdays = add_clip(folder, ClipContent(START_UTC, "a", 0.6))
    folder.confirm_clock()
    add_clip(folder, ClipContent(START_UTC + 60, "a", 0.9))
    folder.correct_clock(DAY_S)
    for score in (0.7, 0.8):
        assert add_clip(folder, ClipContent(START_UTC + DAY_S, "a", score))
    assert yesterdays in names_in(folder.path)


@pytest.fixture
def ten_clips(tmp_path):
    """Of 1 MB each and of one day, on a card of 100 MB with a floor of 20."""
    card = Card(tmp_path, size_mb=100)
    folder = ClipFolder(
        tmp_path / "clips", budget_mb=50, keep_free_mb=20, keep_best=2, free_bytes=card.free_bytes
    )
    names = [add_clip(folder, ClipContent(START_UTC, "a", number / 10), 10**6) for number in range(10)]
    return card, folder, names


def test_no_clip_goes_where_that_would_not_reach_the_floor(ten_clips, capfd):
    card, folder, names = ten_clips
    card.other_mb = 85
    assert not folder.make_room()
    assert not folder.make_room(more_bytes=1000)
    assert names_in(folder.path) == set(names)
    assert capfd.readouterr().err.count("would not reach keep_free_mb") == 1
    assert "below keep_free_mb" in folder.notice
    card.other_mb = 0
    assert folder.make_room()
    assert folder.notice is None


@pytest.mark.parametrize(
    ("other_mb", "left", "reason"), [(73, 7, "keep_free_mb"), (96, 2, "the database needs the room")]
)
def test_clips_go_to_reach_the_floor_or_for_the_database(ten_clips, capfd, other_mb, left, reason):
    card, folder, names = ten_clips
    card.other_mb = other_mb
    folder.make_room()
    assert len(names_in(folder.path)) == left
    assert set(names[-2:]) <= names_in(folder.path)
    assert reason in capfd.readouterr().err.splitlines()[0]
    assert f"{10 - left} file(s) in clips/ were deleted" in folder.notice


def test_status_says_that_clips_were_deleted_for_space(rig):
    card = Card(rig.data, size_mb=300)
    simulation = Simulation(rig.configure(), minute())
    with simulation.running(free_bytes=card.free_bytes):
        simulation.run_for(64, step_s=1)
        assert len(rig.clip_files()) == 3
        card.other_mb = card.free_bytes(None) / 1e6 - 199.9
        simulation.clock.now_s += 2
        simulation.daemon.state(try_a_write=True)
        assert len(rig.clip_files()) == 2
        assert "1 file(s) in clips/ were deleted" in str(simulation.verdict().notices)


def test_clips_that_were_carried_off_free_their_share_of_the_budget(tmp_path):
    (tmp_path / "clips" / "000000").mkdir(parents=True)
    for number in range(5):
        (tmp_path / "clips" / "000000" / f"{number:09}_a.wav").write_bytes(bytes(1000))
    folder = ClipFolder(tmp_path / "clips", budget_mb=0.005, keep_free_mb=0, keep_best=5)
    shutil.rmtree(tmp_path / "clips")
    assert folder.make_room(more_bytes=5000)
    assert folder.next_name(0, "a/../b", ".wav") == "000000/000000005_19700101_000000Z_a-b.wav"


@pytest.mark.parametrize("suffix", [".flac", ".wav"])
@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_a_clip_that_was_cut_off_in_mid_sample_is_completed(tmp_path, suffix, dtype):
    samples = np.stack([calling(2), quiet(2)], axis=1).astype(dtype) << (8 if dtype == "int32" else 0)
    name = f"000000/000000001_a{suffix}"
    append_samples(tmp_path / name, [samples], RATE_HZ, is_first=True)
    with partial_path(tmp_path / name).open("ab") as file:
        file.write(b"\x01\x02\x03")
    assert is_being_written(tmp_path, name)
    salvage_clips(tmp_path)
    assert names_in(tmp_path) == {name}
    assert np.array_equal(soundfile.read(tmp_path / name, dtype=dtype)[0], samples)
    assert clip_length(tmp_path, name) == (2, RATE_HZ)


@pytest.mark.parametrize(("channels", "clips"), [(1, {"format": "wav"}), (9, {})])
def test_clips_are_wav_on_request_or_where_flac_cannot_hold_them(rig, channels, clips):
    samples = np.repeat(calling(6)[:, None], channels, axis=1)
    (bout,) = rig.play(samples, source={"channels": channels}, clips=clips).once().bouts()
    assert bout.clip.endswith(".wav")
    clip, _ = soundfile.read(rig.data / "clips" / bout.clip, dtype="int16", always_2d=True)
    assert np.array_equal(clip, samples)


def test_background_recordings_are_kept_on_schedule_and_can_be_evaluated(rig, cli):
    simulation = Simulation(
        rig.configure(background={"record_s": 35, "every_s": 60}, recorder="ridge"), minute()
    )
    with simulation.running():
        simulation.run_for(110)
    files = sorted(rig.data.glob("background/*/*"))
    assert [path.name[10:] for path in files] == [
        "20260529_000000Z_ridge.flac",
        "20260529_000100Z_ridge.flac",
    ]
    first_bout = rig.bouts()[0]
    for path in files:
        assert np.array_equal(soundfile.read(path, dtype="int16")[0], minute()[: 35 * RATE_HZ])
        call = f"{first_bout.stream_s}\t{first_bout.stream_s + first_bout.duration_s}\twhistler\n"
        missed_call = "2\t6\twhistler\n"
        path.with_suffix(".txt").write_text(call + missed_call)
    outcome = cli("evaluate", rig.model, rig.data / "background", "-o", rig.folder / "ev", "--no-report")
    assert outcome.status == 0, outcome.err
    metrics = json.loads((rig.folder / "ev" / "metrics.json").read_text())["eso"]
    assert (metrics["calls"], metrics["calls_found"]) == (4, 2)
