"""Days of audio through the daemon, as fast as it goes, with faults. Fails unless its use stays flat.

Usage: python benchmarks/speed/soak.py MODEL [--days N]

The source crashes, stalls and goes dead; writes fail; the daemon is frozen; the webhook answers 503.
Linux only.
"""

import argparse
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil
import yaml

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples.soundscapes import LABEL, RATE_HZ, soundscape

BUDGET_MB = 50
MAX_GROWTH_MB = 2
MAX_BYTES_PER_BOUT = 600
MAX_WAL_MB = 3
HALF_DAY_S = 43_200
FAULTS = ["writes", "freeze", "webhook"] + ["none"] * 27
SOURCE = """
for _ in $(seq $((RANDOM % 24 + 1))); do cat ten-minutes.raw; ((RANDOM % 9)) || head -c 999998 /dev/zero; done
((RANDOM % 9)) || cat long-call.raw
((RANDOM % 3)) || sleep 60
exit $((RANDOM % 2))
"""


@dataclass(frozen=True)
class Reading:
    """What the daemon uses, after each half day of audio."""

    resident_mb: float
    private_mb: float
    open_files: int
    clips_mb: float
    database_mb: float
    wal_mb: float
    bouts: int

    HEADER = "day  resident MB  private MB  open files  clips MB  database MB  its log MB    bouts"

    def __str__(self) -> str:
        return (
            f"{self.resident_mb:12.1f} {self.private_mb:11.1f} {self.open_files:11} {self.clips_mb:9.1f} "
            f"{self.database_mb:12.2f} {self.wal_mb:11.2f} {self.bouts:8,}"
        )


def start_webhook(status: Callable[[], int]) -> str:
    """Start a receiver on loopback, and give its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status())
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def size_mb(folder: Path, pattern: str) -> float:
    total_bytes = 0
    for path in folder.glob(pattern):
        # A clip lies there twice for the moment in which it is compressed.
        if path.suffix != ".encoding":
            with suppress(FileNotFoundError):
                total_bytes += path.stat().st_size
    return total_bytes / 1e6


def query(data: Path, statement: str) -> list[tuple]:
    with closing(sqlite3.connect(f"file:{data}/recorder.sqlite3?mode=ro", uri=True)) as database:
        return database.execute(statement).fetchall()


def write_recorder(folder: Path, model: Path, webhook_url: str) -> Path:
    """Write the audio and the config, and give the config's path."""
    calls, boxes = soundscape(0)
    call_start = int(next(start_s for start_s, _, label in boxes if label == LABEL) * RATE_HZ)
    np.resize(calls[call_start : call_start + 3 * RATE_HZ], 1200 * RATE_HZ).tofile(folder / "long-call.raw")
    quiet = np.resize(calls[:RATE_HZ], 540 * RATE_HZ)
    np.concatenate([calls, quiet]).tofile(folder / "ten-minutes.raw")
    config = {
        "model": str(model),
        "data_dir": "data",
        "source": {"command": ["bash", "-c", SOURCE], "rate": RATE_HZ, "stall_s": 0.5},
        "clips": {"budget_mb": BUDGET_MB},
        "footprint_interval_s": 5,
        "send": {"webhook": {"url": webhook_url}, "heartbeat_s": 1},
    }
    (folder / "recorder.yaml").write_text(yaml.safe_dump(config))
    return folder / "recorder.yaml"


def disturb(daemon: psutil.Process, fault: str, webhook_down: threading.Event) -> None:
    """Keep up a fault for half a second."""
    if fault == "writes":
        daemon.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    elif fault == "freeze":
        daemon.send_signal(signal.SIGSTOP)
    elif fault == "webhook":
        webhook_down.set()
    time.sleep(0.5)
    daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    daemon.send_signal(signal.SIGCONT)
    webhook_down.clear()


def disturb_for_days(
    daemon: psutil.Popen, data: Path, days: int, webhook_down: threading.Event
) -> list[Reading]:
    chance = random.Random(0)
    readings: list[Reading] = []
    open_files = []  # The count dips between two sources and rises for a clip, so take its median.
    print(Reading.HEADER)
    while len(readings) < 2 * days:
        assert daemon.poll() is None, "the daemon has exited"
        disturb(daemon, chance.choice(FAULTS), webhook_down)
        open_files.append(daemon.num_fds())
        heard = "SELECT total(duration_s) FROM effort WHERE cause IN ('listening', 'no signal')"
        if query(data, heard)[0][0] < (len(readings) + 1) * HALF_DAY_S:
            continue
        memory = daemon.memory_info()
        reading = Reading(
            resident_mb=memory.rss / 1e6,
            private_mb=(memory.rss - memory.shared) / 1e6,
            open_files=int(np.median(open_files)),
            clips_mb=size_mb(data, "clips/*/*"),
            database_mb=size_mb(data, "*.sqlite3"),
            wal_mb=size_mb(data, "*-wal"),
            bouts=query(data, "SELECT count(*) FROM bouts")[0][0],
        )
        readings.append(reading)
        open_files.clear()
        print(f"{len(readings) / 2:3.1f}", reading, flush=True)
    return readings


def judge(readings: list[Reading], data: Path, log_lines: list[str], exit_status: int) -> dict[str, bool]:
    early = readings[: len(readings) // 2]
    late = readings[len(readings) // 2 :]
    growth_mb = max(each.resident_mb for each in late) - max(each.resident_mb for each in early)
    more_files = max(each.open_files for each in late) - max(each.open_files for each in early)
    last = readings[-1]
    reported = {line.split()[1] for line in log_lines if line.startswith("bout ")}
    stored = {bout_id for (bout_id,) in query(data, "SELECT id FROM bouts")}
    return {
        "memory is flat": growth_mb < MAX_GROWTH_MB,
        "open files are flat": more_files <= 0,
        "clips stay in their budget": all(each.clips_mb <= BUDGET_MB * 1.01 for each in readings),
        "the database grows by its rows alone": last.database_mb < 1 + MAX_BYTES_PER_BOUT * last.bouts / 1e6,
        "its log is bounded": all(each.wal_mb < MAX_WAL_MB for each in readings),
        "every reported bout is kept": reported <= stored,
        "it stops cleanly": exit_status == 0 and query(data, "PRAGMA integrity_check") == [("ok",)],
    }


def soak(model: Path, days: int, folder: Path) -> bool:
    data = folder / "data"
    webhook_down = threading.Event()
    config = write_recorder(folder, model, start_webhook(lambda: 503 if webhook_down.is_set() else 200))
    started_s = time.monotonic()
    words = [sys.executable, "-m", "eso_edge", "listen", config]
    daemon = psutil.Popen(words, stderr=subprocess.PIPE, text=True)
    log_lines: list[str] = []
    logger = threading.Thread(target=log_lines.extend, args=[daemon.stderr])
    logger.start()
    try:
        while not log_lines:
            time.sleep(0.1)
        readings = disturb_for_days(daemon, data, days, webhook_down)
    except AssertionError:
        print(*log_lines[-20:], sep="")
        raise
    finally:
        daemon.terminate()
        exit_status = daemon.wait()
        logger.join()
    spells = sum(line.startswith("cannot write") for line in log_lines)
    print(f"{time.monotonic() - started_s:.0f} s; {spells} spells of failing writes; spans of effort:")
    print(dict(query(data, "SELECT cause, count(*) FROM effort GROUP BY cause")))
    checks = judge(readings, data, log_lines, exit_status)
    for check, holds in checks.items():
        print("ok  " if holds else "FAIL", check)
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--days", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        has_passed = soak(arguments.model.absolute(), arguments.days, Path(scratch))
    sys.exit(0 if has_passed else 1)


if __name__ == "__main__":
    main()
