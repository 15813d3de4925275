"""How long the review page takes to show the next bout, and a grid of 24, among a million bouts of one label.

Usage: python benchmarks/speed/review.py [--bouts N] [--verdicts N] [--keys N] [--pause-s S] [--keep DIR]

It needs Playwright, and Chromium on the path. The times are taken in the page, until the frame after the
pictures are there. A key's time starts at its event, and includes writing the verdict to disk. The first
grid's starts with the request for the page, and each later one's at the click on Next page.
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
BOUTS_PER_RECORDING = 50
GRIDS = 4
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
WATCH_GRIDS = """
  window.delaysMs = [];
  let clickedMs = 0;
  document.addEventListener("click", (event) => (clickedMs = event.timeStamp), { capture: true });
  new MutationObserver(async (changes) => {
    const pictures = [...document.querySelectorAll("#tiles img")];
    if (pictures.length < 24 || !changes.some((change) => change.target.id === "tiles")) return;
    await Promise.all(pictures.map((picture) => picture.decode()));
    requestAnimationFrame(() => setTimeout(() => delaysMs.push(performance.now() - clickedMs)));
  }).observe(document, { childList: true, subtree: true });
"""


def fill(folder: Path, bouts: int, verdicts: int) -> None:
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
        found = [(slot / 2, 3, score) for slot, score in enumerate(scores)]
        start_time = NOON + timedelta(hours=4 * (number // SITES))
        recordings.append(recording(f"{site_folder.name}/{number}.flac", start_time, DURATION_S, found))
    data = write_many(folder / "data", recordings, archive=archive)
    ids = sorted(bout.id for bout in Study([data]).bouts())
    rows = [f"{bout_id},no,all\n" for bout_id in ids[:verdicts]]
    (data / "verdicts.csv").write_text("id,verdict,chosen\n" + "".join(rows), encoding="utf-8")


def time_keys(page: Page, url: str, keys: int, pause_s: float) -> list[float]:
    page.goto(url)
    page.wait_for_selector("#progress")
    page.evaluate(WATCH_KEYS)
    for number in range(keys):
        time.sleep(pause_s)
        page.keyboard.press("yn"[number % 2])
        page.wait_for_function("(count) => delaysMs.length >= count", arg=number + 1)
    return page.evaluate("delaysMs")


def time_grids(page: Page, url: str, pause_s: float) -> list[float]:
    page.add_init_script(WATCH_GRIDS)
    page.goto(url)
    for number in range(1, GRIDS + 1):
        page.wait_for_function("(count) => delaysMs.length >= count", arg=number)
        time.sleep(2 * pause_s)
        if number < GRIDS:
            page.locator("#next").click()
    return page.evaluate("delaysMs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bouts", type=int, default=1_000_000)
    parser.add_argument("--verdicts", type=int, default=2000, help="how many are there already")
    parser.add_argument("--keys", type=int, default=20, help="for each way")
    parser.add_argument("--pause-s", type=float, default=0.6, help="before each key; at least 0.45")
    parser.add_argument("--keep", type=Path, help="make the study here, or use the one that is here")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = arguments.keep or Path(scratch)
        data = folder / "data"
        if not data.exists():
            fill(folder, arguments.bouts, arguments.verdicts)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        started_s = time.perf_counter()
        with reviewing(data) as (url, server):
            print(f"start: {time.perf_counter() - started_s:.1f} s")
            for way in ("sample", "best", "all", "missed"):
                with browser.new_page(bypass_csp=True) as page:
                    keys_ms = time_keys(page, f"{url}?way={way}", arguments.keys, arguments.pause_s)
                with browser.new_page(bypass_csp=True) as page:
                    grids_ms = time_grids(page, f"{url}?way={way}&grid=1", arguments.pause_s)
                for job, delays_ms in (("key", keys_ms), ("grid", grids_ms)):
                    median_ms = statistics.median(delays_ms)
                    print(f"{way}, {job}: median {median_ms:.0f} ms, slowest {max(delays_ms):.0f} ms")
            print(f"resident memory: {psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
