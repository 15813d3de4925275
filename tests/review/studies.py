"""A small archive with audio, its data folder, and `eso-edge review` as a real process."""

import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import soundfile

from eso_edge.store.verdicts.file import VerdictFiles
from tests.store.archives import NOON, recording, write_archive

RATE_HZ = 8000
SITES = ("north", "south & <b>")
CALL_STARTS_S = (0.5, 8, 15)
SCORES = (0.85, 0.99, 0.9)


def write_study(folder, sites=SITES):
    """Two days at each site, with three whistles a day: 12 bouts. Gives the data folder."""
    seconds = np.arange(20 * RATE_HZ) / RATE_HZ
    samples = np.zeros(len(seconds))
    for start_s in CALL_STARTS_S:
        samples += (
            0.02 * np.sin(2 * np.pi * 1000 * seconds) * ((seconds >= start_s) & (seconds < start_s + 2))
        )
    bouts = [(start_s, 2, score) for start_s, score in zip(CALL_STARTS_S, SCORES, strict=True)]
    recordings = []
    for site in sites:
        site = site if sys.platform != "win32" else re.sub("[<>]", "", site)
        (folder / "archive" / site).mkdir(parents=True)
        for day in range(2):
            name = f"{site}/{day}.wav"
            # Noise of its own makes each a recording of its own.
            noise = np.random.default_rng(list(name.encode())).normal(0, 0.001, len(seconds))
            soundfile.write(folder / "archive" / name, samples + noise, RATE_HZ)
            recordings.append(recording(name, NOON + timedelta(days=day), 20, bouts, dead=[(19, 1)]))
    return write_archive(folder / "data", *recordings, archive=folder / "archive")


def verdicts_in(data):
    return VerdictFiles([data]).read().by_id


@contextmanager
def reviewing(*words):
    """Give the page's address, and the process."""
    command = [sys.executable, "-m", "eso_edge", "review", *words, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0], server
        finally:
            server.kill()
