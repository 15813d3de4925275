"""A clock and a microphone that tests control, and a daemon that runs on them without waiting."""

from contextlib import contextmanager

import numpy as np

from eso_edge.recorder.capture.pcm import PcmFormat, SourceError
from eso_edge.recorder.capture.process import Ending
from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.daemon.loop import Daemon
from eso_edge.recorder.daemon.wakeup import Wakeup
from eso_edge.recorder.status.diagnosis import judge
from examples.soundscapes import RATE_HZ

PERIOD_S = 0.25
START_UTC = 1_780_012_800  # Midnight on 29 May 2026.


class FakeClock:
    """Stands still until a test adds to `now_s`. Adding to `offset_s` sets the wall clock."""

    def __init__(self):
        self.now_s = 1000.0
        self.offset_s = START_UTC - self.now_s
        self.is_synced = False

    def steady_s(self):
        return self.now_s

    def wall_utc(self):
        return self.now_s + self.offset_s

    def is_synchronised(self):
        return self.is_synced


class FakeMicrophone:
    """An opener whose captures play `samples` in a loop, four times a second by the fake clock."""

    start_timeout_s = 4.0
    has_untried_formats = False

    def __init__(self, clock, samples, rate_hz=RATE_HZ, true_rate_hz=None, capacity_s=10):
        self.clock = clock
        self.samples = samples.reshape(len(samples), -1)
        self.rate_hz = rate_hz
        self.period_frames = round((true_rate_hz or rate_hz) * PERIOD_S)
        self.capacity_s = capacity_s
        self.is_plugged_in = True
        self.is_losing_audio = False
        self.is_holding_audio_back = False
        self.opening_times_s = []
        self.capture = None

    def pull(self):
        self.capture.record()
        self.is_plugged_in = False

    def lose_audio(self, is_losing):
        self.capture.record()
        self.is_losing_audio = is_losing

    def open(self):
        self.opening_times_s.append(self.clock.now_s)
        if not self.is_plugged_in:
            raise SourceError("no microphone is called 'fake'")
        self.capture = FakeCapture(self)
        return self.capture

    def note_success(self, start_delay_s):
        pass


class FakeCapture:
    """Drops what does not fit into its buffer, as a live stream does."""

    name = "fake"
    fd = -1
    reports_overruns = False

    def __init__(self, microphone):
        self._microphone = microphone
        self._opened_s = microphone.clock.now_s
        self._periods = 0
        self._waiting = []
        self.pcm = PcmFormat(microphone.rate_hz, microphone.samples.shape[1])
        self.capacity_s = microphone.capacity_s
        self.received_bytes = 0
        self.has_ended = False
        self.is_closed = False
        self.ending = Ending("fake ended")

    @property
    def waiting_s(self):
        self.record()
        return sum(map(len, self._waiting)) / self.pcm.rate_hz

    def read_blocks(self):
        self.record()
        while self._waiting:
            samples = self._waiting.pop(0)
            self.received_bytes += samples.nbytes
            yield samples

    def close(self):
        self.is_closed = True
        return self.ending

    def record(self):
        """Catch up with the clock."""
        microphone = self._microphone
        if microphone.is_holding_audio_back:
            return
        while self._opened_s + (self._periods + 1) * PERIOD_S <= microphone.clock.now_s:
            frames = np.arange(microphone.period_frames) + self._periods * microphone.period_frames
            self._periods += 1
            has_room = len(self._waiting) * PERIOD_S < self.capacity_s
            if has_room and microphone.is_plugged_in and not microphone.is_losing_audio:
                self._waiting.append(microphone.samples[frames % len(microphone.samples)])


class Simulation:
    """A real daemon and data folder, on a fake clock and microphone."""

    def __init__(self, rig, samples, **microphone_options):
        self.rig = rig
        self.clock = FakeClock()
        self.microphone = FakeMicrophone(self.clock, samples, **microphone_options)

    @contextmanager
    def running(self, **daemon_options):
        self.daemon = Daemon(
            load_config(self.rig.config),
            self.rig.folder,
            Wakeup(),
            clock=self.clock,
            opener=self.microphone,
            **daemon_options,
        )
        with self.daemon.running():
            self.daemon.step()
            yield self

    def run_for(self, duration_s, step_s=PERIOD_S):
        for _ in range(round(duration_s / step_s)):
            self.clock.now_s += step_s
            self.daemon.step()

    def verdict(self):
        return judge(self.daemon.state(), self.rig.data)
