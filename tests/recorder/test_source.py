"""The source's states and events, on a fake clock and microphone."""

from itertools import pairwise

import numpy as np
import pytest

from eso_edge.recorder.capture.events import Block, Gap, Started
from eso_edge.recorder.capture.process import Ending
from eso_edge.recorder.capture.source import LiveSource, SourceState
from eso_edge.recorder.capture.timing import Pace
from eso_edge.store.records import Cause
from tests.recorder.fakes import PERIOD_S, FakeClock, FakeMicrophone


class Bench:
    """Steps a source, and keeps its events. Times count from the start."""

    def __init__(self, once=False, use_every_s=None, **microphone_options):
        self.clock = FakeClock()
        self.clock.now_s = 0.0
        self.microphone = FakeMicrophone(self.clock, np.zeros(1000, np.int16), **microphone_options)
        self.use_every_s = use_every_s
        self.source = LiveSource(self.microphone, self.clock, stall_s=3, once=once, wanted_s=self.wanted_s)
        self.events = []
        self.events += self.source.step()

    def wanted_s(self):
        """As a stream asks for audio: up to the next few whole seconds, and a little more."""
        if not self.use_every_s:
            return 0
        start = max(number for number, event in enumerate(self.events) if isinstance(event, Started))
        stretch_s = self.audio_s(self.events[start:])
        return ((stretch_s - 0.05) // self.use_every_s + 1) * self.use_every_s + 0.05

    def run_for(self, duration_s):
        for _ in range(round(duration_s / PERIOD_S)):
            self.clock.now_s += PERIOD_S
            self.events += self.source.step()
        return self.source.state

    def changes(self):
        """Each start and gap after the first `starting`, with its time."""
        named = [
            ("started" if isinstance(event, Started) else event.cause.value, event.at_s)
            for event in self.events
            if not isinstance(event, Block)
        ]
        return named[1:]

    def audio_s(self, events=None):
        frames = sum(len(event.samples) for event in events or self.events if isinstance(event, Block))
        return frames / self.microphone.rate_hz


def test_a_pulled_microphone_is_a_gap_from_its_last_sample_and_is_retried_with_growing_delays():
    bench = Bench()
    assert bench.source.state is SourceState.WAITING
    assert bench.run_for(20) is SourceState.FLOWING
    bench.microphone.pull()
    assert bench.run_for(2.75) is SourceState.FLOWING
    assert bench.run_for(0.25) is SourceState.CLOSED
    assert bench.changes() == [("started", 0), ("source stalled", 20)]
    assert bench.microphone.capture.is_closed

    bench.run_for(16)
    delays_s = [later - earlier for earlier, later in pairwise([23, *bench.microphone.opening_times_s[1:]])]
    assert delays_s == [0.25, 0.5, 1, 2, 4, 4, 4]
    bench.microphone.is_plugged_in = True
    assert bench.run_for(5) is SourceState.FLOWING
    assert bench.changes()[-2:] == [("source failed", 38.75), ("started", 42.75)]


def test_a_source_that_is_slow_to_start_stops_counting_as_starting_and_is_still_waited_for():
    bench = Bench()
    bench.microphone.start_timeout_s = 20
    bench.microphone.lose_audio(True)
    assert bench.run_for(10) is SourceState.WAITING
    bench.microphone.lose_audio(False)
    bench.run_for(1)
    assert bench.changes() == [("source stalled", 4), ("started", 10)]
    assert len(bench.microphone.opening_times_s) == 1


def test_audio_that_is_skipped_is_a_gap_at_the_place_of_the_loss():
    bench = Bench()
    bench.run_for(5)
    bench.microphone.lose_audio(True)
    bench.run_for(2)
    bench.microphone.lose_audio(False)
    assert bench.run_for(0.25) is SourceState.LATE
    assert bench.run_for(60) is SourceState.FLOWING
    assert bench.changes() == [("started", 0), ("audio lost", 5), ("started", 7)]
    assert bench.source.speed_fault is None


def test_audio_that_is_late_but_whole_is_no_gap():
    bench = Bench()
    bench.run_for(5)
    bench.microphone.is_holding_audio_back = True
    bench.run_for(2.5)
    bench.microphone.is_holding_audio_back = False
    bench.run_for(60)
    assert bench.changes() == [("started", 0)]
    assert bench.audio_s() == 67.5
    assert bench.source.speed_fault is None


def test_a_consumer_that_freezes_gets_what_waited_and_then_a_gap():
    bench = Bench(capacity_s=2)
    bench.run_for(5)
    bench.clock.now_s += 6
    assert bench.run_for(0.25) is SourceState.DISCARDING
    assert bench.run_for(1) is SourceState.FLOWING
    assert bench.changes() == [("started", 0), ("fell behind", 7), ("started", 11.5)]


@pytest.mark.parametrize(
    ("once", "ending", "cause", "state"),
    [
        (True, Ending("ended"), Cause.FINISHED, SourceState.ENDED),
        (True, Ending("failed", has_failed=True), Cause.NO_SOURCE, SourceState.ENDED),
        (False, Ending("ended"), Cause.NO_SOURCE, SourceState.CLOSED),
        (False, Ending("failed", has_failed=True, is_overrun=True), Cause.BEHIND, SourceState.CLOSED),
    ],
)
def test_how_a_program_ends_decides_the_cause(once, ending, cause, state):
    bench = Bench(once=once)
    bench.run_for(2)
    bench.microphone.capture.has_ended = True
    bench.microphone.capture.ending = ending
    assert bench.run_for(0.25) is state
    assert bench.changes()[-1] == (cause.value, 2.25)
    assert bench.source.has_failed == (once and ending.has_failed)


def test_a_pause_gives_the_audio_that_waits_and_closes_the_microphone():
    bench = Bench()
    bench.run_for(2)
    bench.clock.now_s += 1
    bench.events += bench.source.pause(Cause.SCHEDULE)
    assert bench.events[-1] == Gap(3, Cause.SCHEDULE)
    assert bench.audio_s() == 3
    assert bench.microphone.capture.is_closed
    bench.run_for(1)
    assert [name for name, _ in bench.changes()] == ["started", "off schedule", "starting", "started"]


def test_it_asks_to_be_woken_only_when_the_consumer_can_use_more():
    bench = Bench(use_every_s=3)
    bench.run_for(4)
    wakeups = 0
    while bench.clock.now_s < 63:
        assert (bench.source.state, bench.source.watched_fd) == (SourceState.RESTING, None)
        bench.clock.now_s = bench.source.due_s
        bench.events += bench.source.step()
        wakeups += 1
        assert 0.05 <= bench.clock.now_s % 3 <= 0.5
    assert wakeups == 20


@pytest.mark.parametrize("pulled_s", np.arange(9, 12.1, 0.25))
def test_a_microphone_that_is_pulled_during_a_rest_is_noticed_within_4_seconds(pulled_s):
    bench = Bench(use_every_s=3)
    bench.run_for(pulled_s)
    bench.microphone.pull()
    bench.run_for(4)
    assert bench.changes()[:2] == [("started", 0), ("source stalled", pulled_s)]


def test_audio_that_is_skipped_during_a_rest_is_a_gap_of_its_length():
    bench = Bench(use_every_s=3)
    bench.run_for(9.75)
    bench.microphone.lose_audio(True)
    bench.run_for(2)
    bench.microphone.lose_audio(False)
    bench.run_for(60)
    _, (cause, start_s), (_, end_s) = bench.changes()
    assert (cause, end_s - start_s) == ("audio lost", 2)
    assert bench.source.speed_fault is None


@pytest.mark.parametrize(("rate_hz", "true_rate_hz"), [(44_100, 48_000), (48_000, 44_100), (22_050, 24_000)])
@pytest.mark.parametrize("use_every_s", [None, 3])
def test_a_wrong_rate_is_named(rate_hz, true_rate_hz, use_every_s):
    bench = Bench(use_every_s=use_every_s, rate_hz=rate_hz, true_rate_hz=true_rate_hz)
    bench.run_for(45)
    expected = f"fake gives about {true_rate_hz} samples per second, but its rate is set to {rate_hz}"
    assert bench.source.speed_fault == expected


@pytest.mark.parametrize("use_every_s", [None, 3])
def test_a_source_that_loses_a_second_in_25_is_named_and_the_time_is_not_counted_as_heard(use_every_s):
    bench = Bench(use_every_s=use_every_s)
    for _ in range(20):
        bench.run_for(24)
        bench.microphone.lose_audio(True)
        bench.run_for(1)
        bench.microphone.lose_audio(False)
    assert "loses 4% of its audio" in bench.source.speed_fault
    pairs = pairwise(bench.changes())
    lost_s = sum(end_s - start_s for (name, start_s), (_, end_s) in pairs if name == "audio lost")
    assert 17 <= lost_s <= 20


def test_a_sound_card_that_drifts_is_no_fault():
    bench = Bench(rate_hz=16_000, true_rate_hz=15_992)
    bench.run_for(1500)
    assert bench.source.speed_fault is None
    assert [name for name, _ in bench.changes()] == ["started"]
    assert bench.source.reached_s() == pytest.approx(1500, abs=0.35)


@pytest.mark.parametrize("parts_per_million", [-300, 300])
def test_times_follow_a_sound_card_that_drifts_for_a_day(parts_per_million):
    pace = Pace(0, 1000, 0)
    for now_s in range(1, 86_400):
        pace.frames = round(now_s * (1000 + parts_per_million / 1000))
        pace.origin_s += pace.measure_drift_s(now_s)
        assert abs(pace.end_s - now_s) < 0.35
