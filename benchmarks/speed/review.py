"""How long the review page takes from a key to the next bout on screen, with 100,000 bouts.

Usage: python benchmarks/speed/review.py [--bouts N] [--verdicts N] [--keys N] [--pause-s S]

It needs Playwright, and Chromium on the path. The time is taken in the page: from the key's event until
the frame after the next bout and its picture are there. It includes writing the verdict to disk.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil
import soundfile
from playwright.sync_api import Page, sync_playwright

from eso_edge.store.study import Study

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples.soundscapes import DURATION_S, RATE_HZ, soundscape
from tests.review.studies import reviewing
from tests.store.archives import NOON, recording, write_many

SITES = 20
BOUTS_PER_RECORDING = 10
WATCH_KEYS = """() => {
  window.delaysMs = [];
  let pressedMs;
  document.addEventListener("keydown", (event) => (pressedMs = event.timeStamp), { capture: true });
  const stage = document.getElementById("stage");
  new MutationObserver(async () => {
    await stage.querySelector("img").decode();
    requestAnimationFrame(() => setTimeout(() => delaysMs.push(performance.now() - pressedMs)));
  }).observe(stage, { childList: true });
}"""


def fill(folder: Path, bouts: int, verdicts: int) -> Path:
    """Every recording is a link to the same minute of audio."""
    random = np.random.default_rng(0)
    archive = folder / "archive"
    recordings = []
    for number in range(bouts // BOUTS_PER_RECORDING):
        site_folder = archive / f"site{number % SITES}"
        original = site_folder / "original.flac"
        if not original.exists():
            site_folder.mkdir(parents=True)
            soundfile.write(original, soundscape(number)[0], RATE_HZ)
        os.link(original, site_folder / f"{number}.flac")
        scores = 1 / (1 + np.exp(-random.exponential(5, BOUTS_PER_RECORDING)))
        found = [(6 * slot, 4, score) for slot, score in enumerate(scores)]
        start_time = NOON + timedelta(hours=4 * (number // SITES))
        recordings.append(recording(f"{site_folder.name}/{number}.flac", start_time, DURATION_S, found))
    data = write_many(folder / "data", recordings, archive=archive)
    ids = sorted(bout.id for bout in Study([data]).bouts())
    rows = [f"{bout_id},no,all\n" for bout_id in ids[:verdicts]]
    (data / "verdicts.csv").write_text("id,verdict,chosen\n" + "".join(rows), encoding="utf-8")
    return data


def time_keys(page: Page, url: str, keys: int, pause_s: float) -> list[float]:
    page.goto(url)
    page.wait_for_selector(".bout")
    page.evaluate(WATCH_KEYS)
    for number in range(keys):
        time.sleep(pause_s)
        page.keyboard.press("yn"[number % 2])
        page.wait_for_function("(count) => delaysMs.length >= count", arg=number + 1)
    return page.evaluate("delaysMs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bouts", type=int, default=100_000)
    parser.add_argument("--verdicts", type=int, default=2000, help="how many are there already")
    parser.add_argument("--keys", type=int, default=40, help="for each of the three ways")
    parser.add_argument("--pause-s", type=float, default=0.25, help="before each key")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        data = fill(Path(folder), arguments.bouts, arguments.verdicts)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        started_s = time.perf_counter()
        with reviewing(data) as (url, server):
            print(f"start: {time.perf_counter() - started_s:.1f} s")
            for way in ("sample", "best", "all"):
                page = browser.new_page(bypass_csp=True)
                delays_ms = time_keys(page, f"{url}?way={way}", arguments.keys, arguments.pause_s)
                page.close()
                print(f"{way}: median {statistics.median(delays_ms):.0f} ms, slowest {max(delays_ms):.0f} ms")
            print(f"resident memory: {psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
