"""The same result on one core, on many, on a cluster and after an interruption."""

import io
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from eso_edge import Detector
from eso_edge.audio.reader import AudioFile
from eso_edge.replay.workers import pool_size
from tests.optional import needs_dask
from tests.replay.conftest import read_rows, replay_in_pieces, spans, table
from tests.signals import RATE_HZ, calls, noise


@pytest.fixture
def archive(save):
    """Files of many pieces, with cuts inside bouts, and a series of short files."""
    save("card/a.wav", calls(120))
    save("card/b.flac", calls(60), 17_640)
    save("card/c.mp3", calls(60))
    for second in range(0, 60, 6):
        save(f"card/d_20230101_0600{second:02}.wav", calls()[second * RATE_HZ : (second + 6) * RATE_HZ])


@pytest.fixture
def outputs(example_models):
    def run(*words):
        assert (
            replay_in_pieces(example_models / "eso", "card", "-o", "b.csv", "--scores", "s.csv", *words) == 0
        )
        assert not list(Path().glob(".*.resume*")) + list(Path().glob(".*.partial"))
        return Path("b.csv").read_text(), Path("s.csv").read_text()

    return run


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("kind", ["baseline", "eso"])
def test_pieces_score_as_the_whole_file_does(example_models, archive, kind):
    replay_in_pieces(example_models / kind, "card", "--scores", "s.csv", "--jobs", "1")
    rows = read_rows("s.csv")
    for name in ("card/a.wav", "card/b.flac", "card/c.mp3"):
        with AudioFile(name) as audio:
            samples = np.concatenate([block.copy() for block in audio.blocks(10_000)])
        whole = Detector(example_models / kind).detect(samples, audio.rate_hz).probabilities
        np.testing.assert_allclose(
            [float(row["probability"]) for row in rows if Path(row["file"]) == Path(name)], whole, atol=5e-5
        )


def test_any_number_of_jobs_gives_the_same_bytes(outputs, archive):
    assert outputs("--jobs", "1") == outputs("--jobs", "2") == outputs("--jobs", "5")


@pytest.mark.parametrize("rules", [[], ["--threshold", "0.05", "--min-windows", "2"], ["--min-windows", "5"]])
def test_skipping_windows_changes_neither_bouts_nor_effort(example_models, archive, rules):
    words = [example_models, "card", "--jobs", "1", *rules]
    replay_in_pieces(*words, "-o", "all.csv", "--summary", "all_files.csv", "--scores", "s.csv")
    replay_in_pieces(*words, "-o", "some.csv", "--summary", "some_files.csv")

    assert read_rows("all.csv")
    assert spans(Path("some.csv").read_text()) == spans(Path("all.csv").read_text())
    assert read_rows("some_files.csv") == read_rows("all_files.csv")


def test_the_pool_is_no_larger_than_the_work_or_than_windows_allows():
    assert pool_size(jobs=4, tasks=1, platform="linux") == 1
    assert pool_size(jobs=4, tasks=2, platform="linux") == 2
    assert pool_size(jobs=128, tasks=128, platform="linux") == 128
    assert pool_size(jobs=128, tasks=128, platform="win32") == 61


def test_several_models_give_the_bouts_of_each(cli, example_models, save):
    save("a.wav")
    alone = [table(cli("replay", example_models / kind, "a.wav").out) for kind in ("baseline", "eso")]
    together = cli("replay", example_models / "baseline", "--model", example_models / "eso", "a.wav").out
    assert table(together) == sorted(alone[0] + alone[1], key=lambda row: float(row["start_s"]))
    assert cli("replay", example_models, "a.wav").out == together


class CtrlCAtFirstBout(io.StringIO):
    def write(self, text):
        if "whistler" in text:
            raise KeyboardInterrupt
        return super().write(text)


@pytest.fixture
def interrupted(example_models, save):
    """A run over two gapless files that stopped after the first.

    The first is then swapped for noise behind the run's back, so its calls show that scores were kept.
    """
    first = save("card/20230101_060000.wav", calls(120)[: 52 * RATE_HZ])
    save("card/20230101_060052.wav", calls(120)[52 * RATE_HZ :])
    with redirect_stdout(CtrlCAtFirstBout()), pytest.raises(KeyboardInterrupt):
        replay_in_pieces(example_models / "eso", "card", "--summary", "s.csv", "--jobs", "1")
    assert not Path("s.csv").exists()
    modified_ns = first.stat().st_mtime_ns
    save(first, np.concatenate([noise(35, RATE_HZ), calls()[35 * RATE_HZ : 52 * RATE_HZ]]))
    os.utime(first, ns=(modified_ns, modified_ns))
    return first


def test_an_interrupted_run_resumes_where_it_stopped(example_models, replay, save, interrupted):
    expected = spans(replay(save("whole.wav", calls(120))).out)

    replay_in_pieces(example_models / "eso", "card", "--summary", "s.csv", "-o", "-", "--jobs", "1")

    assert [int(row["bouts"]) for row in read_rows("s.csv")] == [2, len(expected) - 2]
    assert not Path(".s.csv.resume").exists()


def test_a_resumed_run_deletes_a_clip_that_was_left_half_written(example_models, interrupted):
    partial_clip = Path("clips/.20230101_060000_000015-000021s.0123abcd.partial")
    partial_clip.parent.mkdir()
    partial_clip.write_bytes(b"RIFF")

    replay_in_pieces(example_models / "eso", "card", "--summary", "s.csv", "--clips", "clips", "--jobs", "1")

    assert not partial_clip.exists()


@pytest.mark.parametrize("change", ["model", "backend", "channel", "rules", "audio"])
def test_a_resumed_run_keeps_nothing_that_was_scored_otherwise(example_models, interrupted, change):
    if change == "audio":
        interrupted.touch()
    options = {
        "backend": ["--backend", "tflite"],
        "channel": ["--channel", "1"],
        "rules": ["--threshold", "0.7"],
    }
    model = example_models / ("baseline" if change == "model" else "eso")

    with redirect_stdout(io.StringIO()) as printed:
        replay_in_pieces(model, "card", "--summary", "s.csv", "--jobs", "1", *options.get(change, []))

    assert (15, 21) not in spans(printed.getvalue())


def test_a_killed_run_leaves_no_worker_and_loses_no_bout(replay, example_models, save):
    first = save("card/20230101_000000.wav", np.tile(calls(), 10))
    for hour in range(1, 24):
        os.link(first, f"card/20230101_{hour:02}0000.wav")
    command = [
        sys.executable,
        "-m",
        "eso_edge",
        "replay",
        example_models / "eso",
        "card",
        "-o",
        "b.csv",
        "--jobs",
        "2",
    ]
    with subprocess.Popen(command) as process:
        log = Path(".b.csv.resume-wal")
        wait_until(lambda: log.exists() and log.stat().st_size > 50_000)
        parent = psutil.Process(process.pid)
        # In a virtual environment on Windows, that is only a launcher of the real Python.
        if sys.platform == "win32" and sys.prefix != sys.base_prefix:
            (parent,) = parent.children()
        parent.suspend()
        workers = parent.children()
        assert "another replay is writing" in replay("card", "-o", "b.csv").err
        parent.kill()

    def running(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    assert len(workers) == 2
    wait_until(lambda: not any(map(running, workers)))
    with closing(sqlite3.connect(".b.csv.resume")) as database:
        assert 0 < database.execute("SELECT count(*) FROM pieces").fetchone()[0] < 24
    assert "resuming" in replay("card", "-o", "b.csv").err
    assert spans(Path("b.csv").read_text()) == spans(replay(first).out) * 24
    assert not list(Path().glob(".*.partial"))


@needs_dask
def test_a_cluster_gives_the_same_bytes_though_a_worker_dies(outputs, archive):
    expected = outputs("--jobs", "1")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster, Client(cluster) as client:
        address, pid = next(iter(client.run(os.getpid).items()))
        psutil.Process(pid).suspend()  # It is given tasks, but can finish none.

        def kill_once_it_has_work():
            wait_until(lambda: cluster.scheduler.workers[address].processing)
            psutil.Process(pid).kill()

        killer = threading.Thread(target=kill_once_it_has_work)
        killer.start()
        assert outputs("--scheduler", cluster.scheduler_address) == expected
        killer.join()
        assert address not in cluster.scheduler.workers


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX pseudo-terminal")
def test_a_terminal_shows_a_progress_bar(example_models, save):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "eso_edge", "replay", example_models / "eso", save("a.wav")]
    subprocess.run(
        command,
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        check=True,
        env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"},
    )
    os.close(theirs)
    assert b"files/s" in os.read(ours, 10_000)
    os.close(ours)
