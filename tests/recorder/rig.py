"""A recorder in a temporary folder, run as a real process."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import yaml

from eso_edge import Detector
from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.status.health import health_of
from eso_edge.store.records import Selection
from eso_edge.store.study import Study
from examples.soundscapes import RATE_HZ, soundscape
from tests.recorder.imitation import imitate_recording
from tests.store.folders import bouts_in, effort_in

HAS_DAEMON = sys.platform != "win32"
NO_DAEMON = "the recorder's daemon and its service need POSIX"
needs_daemon = pytest.mark.skipif(not HAS_DAEMON, reason=NO_DAEMON)
if HAS_DAEMON:
    import resource

PLAYER = Path(__file__).with_name("player.py")
PATIENCE_S = int(os.environ.get("PATIENCE_S", 60))


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def wait_for(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.05)
    return value


@cache
def minute(seed=0):
    """A minute with three calls."""
    return soundscape(seed)[0]


@cache
def _call_and_quiet():
    samples, boxes = soundscape(0)
    first = int(next(start for start, _, label in boxes if label == "whistler") * RATE_HZ)
    return samples[first : first + 3 * RATE_HZ], samples[:RATE_HZ]


def calling(duration_s):
    """One unbroken bout."""
    return np.resize(_call_and_quiet()[0], duration_s * RATE_HZ)


def quiet(duration_s):
    return np.resize(_call_and_quiet()[1], duration_s * RATE_HZ)


def extents(rows):
    return [(row.stream_s, row.stream_s + row.duration_s, round(row.max_probability, 3)) for row in rows]


def replayed(model, samples, rate_hz=RATE_HZ, **rules):
    bouts = Detector(model, **rules).detect(samples, rate_hz).bouts
    return [(bout.start_s, bout.end_s, pytest.approx(bout.max_probability, abs=1e-3)) for bout in bouts]


class Rig:
    def __init__(self, folder, model):
        folder.mkdir(exist_ok=True)
        self.folder, self.model, self.data = folder, model, folder / "data"
        self.config, self.database = folder / "recorder.yaml", self.data / "recorder.sqlite3"
        self.pulled = folder / "audio.raw.pulled"
        self.env = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        self.process, self.lines = None, []

    def configure(self, **keys):
        least = {"model": str(self.model), "data_dir": "data", "source": {"device": "USB Audio"}}
        self.config.write_text(yaml.safe_dump(least | keys))
        return self

    def play(self, samples, speed=None, source=(), **keys):
        """In a loop at this speed. Without one, at once, and once for each daemon."""
        samples.astype("<i2").tofile(self.folder / "audio.raw")
        player = [sys.executable, "-S", str(PLAYER), "audio.raw", str(RATE_HZ), str(speed)]
        command = player if speed else ["sh", "-c", "mkdir played-for-$PPID && exec cat audio.raw"]
        return self.configure(source={"command": command, "rate": RATE_HZ, **dict(source)}, **keys)

    def start(self, *options, file_size_limit=None):
        """A limit on the size of files, in bytes, stands in for a full card."""
        if not HAS_DAEMON:
            pytest.skip(NO_DAEMON)
        words = [sys.executable, "-m", "eso_edge", "listen", self.config, *options]
        set_limit = None
        if file_size_limit is not None:
            limits = (file_size_limit, resource.RLIM_INFINITY)
            set_limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        self.process = subprocess.Popen(
            words, stderr=subprocess.PIPE, text=True, env=self.env, preexec_fn=set_limit
        )
        self._logger = threading.Thread(target=self.lines.extend, args=[self.process.stderr])
        self._logger.start()
        return self

    def wait(self):
        status = self.process.wait(PATIENCE_S)
        self._logger.join()
        self.process.stderr.close()
        assert "Traceback" not in self.log
        return status

    def once(self, **options):
        if not HAS_DAEMON:
            imitate_recording(self.config, np.fromfile(self.folder / "audio.raw", "<i2"))
            return self
        assert self.start("--once", **options).wait() == 0, self.log
        return self

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.wait()

    @property
    def log(self):
        return "".join(self.lines)

    def reported(self):
        return re.findall(r"^bout (\w+) ", self.log, re.MULTILINE)

    def bouts(self):
        return bouts_in(self.data)

    def footprints(self):
        with Study([self.data]) as study:
            return list(study.footprints(Selection()))

    def clip_files(self):
        return sorted(path for path in (self.data / "clips").rglob("*") if path.is_file())

    def effort(self, with_starting=False):
        return [span for span in effort_in(self.data) if with_starting or span.cause != "starting"]

    def causes(self):
        return [span.cause for span in self.effort()]

    def health(self):
        return health_of(load_config(self.config), 10, try_a_write=True).to_json()

    def wait_until(self, state):
        def reached():
            assert self.process.poll() is None, self.log
            return (health := self.health())["state"] == state and health

        return wait_for(reached)
