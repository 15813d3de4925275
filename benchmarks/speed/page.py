"""How fast the page and the commands answer on a database of a million bouts.

Usage: python benchmarks/speed/page.py MODEL [--bouts N] [--days N]
"""

import argparse
import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import yaml

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples.soundscapes import RATE_HZ, soundscape

ESO_EDGE = [sys.executable, "-m", "eso_edge"]
REPEATS = 9
COUNT = "WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < :rows)"
# Copies of a real bout, of which one in a thousand has another label; and a duty cycle of a minute.
BOUTS = f"""{COUNT} INSERT INTO bouts (
        start_utc, id, duration_s, windows, max_probability, mean_probability, label, model, recorder,
        channel, clock_synced, state, stream_s, clip, clip_start_s)
    SELECT :since + n * :step, printf('%016x', n), duration_s, windows, max_probability, mean_probability,
        CASE n % 1000 WHEN 0 THEN 'rare' ELSE label END, model, recorder, channel, 1, state, stream_s,
        CASE WHEN n > :rows - 3000 THEN clip ELSE '000000/000000000_gone.wav' END, clip_start_s
    FROM counter, (SELECT * FROM bouts LIMIT 1)"""
EFFORT = f"""{COUNT} INSERT INTO effort
    SELECT :since + n * 60, n, 60, CASE n % 2 WHEN 0 THEN 'listening' ELSE 'off schedule' END, '', 'a', 1,
        NULL, NULL
    FROM counter"""


def fill(folder: Path, model: Path, bouts: int, days: int) -> Path:
    soundscape(0)[0].tofile(folder / "audio.raw")
    source = {"command": ["cat", "audio.raw"], "rate": RATE_HZ}
    config = folder / "recorder.yaml"
    config.write_text(yaml.safe_dump({"model": str(model), "data_dir": "data", "source": source}))
    subprocess.run([*ESO_EDGE, "listen", config, "--once"], check=True, capture_output=True)
    since = time.time() - days * 86_400
    with closing(sqlite3.connect(folder / "data" / "recorder.sqlite3")) as database, database:
        database.execute(BOUTS, {"rows": bouts, "since": since, "step": days * 86_400 / bouts})
        database.execute(EFFORT, {"rows": days * 1440, "since": since})
    return config


def get(url: str) -> bytes:
    return build_opener(ProxyHandler({})).open(url).read()


def time_request(url: str) -> float:
    started_s = time.perf_counter()
    get(url)
    return time.perf_counter() - started_s


def time_the_server(config: Path, days: int) -> None:
    words = [*ESO_EDGE, "serve", config, "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+(?=/)", server.stderr.readline())[0]
            picture = json.loads(get(f"{url}/api/bouts"))["bouts"][0]["spectrogram_url"]
            old_day = date.today() - timedelta(days // 2)
            pages = ["/", f"/?day={old_day}", "/?label=rare", "/health"]
            for path in [*pages, "/api/activity", "/api/bouts", "/metrics", picture]:
                times_s = [time_request(url + path) for _ in range(REPEATS)]
                median_s = statistics.median(times_s)
                print(f"{path[:24]:<26} median {median_s:.3f} s, slowest {max(times_s):.3f} s")
        finally:
            server.terminate()


def time_the_commands(config: Path) -> None:
    for words in (["status"], ["detections", "--since", "24h"], ["detections"], ["listen", "--once"]):
        started_s = time.perf_counter()
        subprocess.run([*ESO_EDGE, *words, config], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        print(f"{' '.join(words):<26} {time.perf_counter() - started_s:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--bouts", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=365)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        config = fill(Path(scratch), arguments.model.absolute(), arguments.bouts, arguments.days)
        database = config.parent / "data" / "recorder.sqlite3"
        print(f"database {database.stat().st_size / 1e6:.0f} MB")
        time_the_server(config, arguments.days)
        time_the_commands(config)


if __name__ == "__main__":
    main()
