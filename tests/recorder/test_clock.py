"""A clock that is set while the daemon runs."""

from itertools import pairwise

import numpy as np
import pytest

from tests.recorder.fakes import START_UTC, Simulation
from tests.recorder.rig import calling, extents, quiet, replayed

DAY_S = 86_400


def assert_effort_has_no_holes(rig):
    for earlier, later in pairwise(rig.effort(with_starting=True)):
        assert later.start_utc == pytest.approx(earlier.end_utc, abs=0.01)


@pytest.mark.parametrize("step_s", [30 * DAY_S, -3600])
def test_earlier_rows_of_the_run_are_corrected_and_marked(rig, step_s):
    samples = np.concatenate([quiet(5), calling(10), quiet(5)])
    simulation = Simulation(rig.configure(footprint_interval_s=10), samples)
    with simulation.running():
        simulation.run_for(32)  # The second bout is open.
        simulation.clock.offset_s += step_s
        simulation.clock.is_synced = True
        simulation.run_for(28)
    bouts = rig.bouts()
    assert extents(bouts) == replayed(rig.model, np.tile(samples, 3))
    assert [bout.start_utc - bout.stream_s for bout in bouts] == pytest.approx(
        [START_UTC + step_s] * 3, abs=0.01
    )
    assert [bout.clock_corrected_s for bout in bouts] == pytest.approx([step_s, step_s, 0])
    assert [row.start_utc - START_UTC - step_s for row in rig.footprints()] == [0, 10, 20, 30, 40, 50]
    assert rig.causes() == ["listening", "listening", "stopped"]
    assert_effort_has_no_holes(rig)


def test_rows_of_an_earlier_run_stay_and_the_gap_after_it_grows(rig):
    simulation = Simulation(rig.configure(), np.concatenate([calling(6), quiet(4)]))
    with simulation.running():
        simulation.run_for(10)
    (first,) = rig.bouts()
    with simulation.running():
        simulation.run_for(10)
        simulation.clock.offset_s += DAY_S
        simulation.run_for(1)
    assert rig.bouts()[0] == first
    assert rig.bouts()[1].start_utc == pytest.approx(first.start_utc + 10 + DAY_S, abs=0.01)
    assert_effort_has_no_holes(rig)


def test_only_the_rows_since_synchronisation_was_lost_are_moved(rig):
    simulation = Simulation(rig.configure(), np.concatenate([quiet(12), calling(4), quiet(4)]))
    with simulation.running():
        for is_synced in (False, True, False):
            simulation.clock.is_synced = is_synced
            simulation.run_for(20)
        simulation.clock.offset_s += 45
        simulation.run_for(1)
    assert [bout.clock_corrected_s for bout in rig.bouts()] == pytest.approx([0, 0, 45])
    assert_effort_has_no_holes(rig)


def test_jumps_ahead_and_back_leave_durations_and_clips_right_and_show_in_rows(rig):
    samples = np.concatenate([quiet(16), calling(54), quiet(10)])
    simulation = Simulation(rig.configure(), samples)
    simulation.clock.is_synced = True
    with simulation.running():
        for step_s in (DAY_S, -3600, 0):
            simulation.run_for(40)
            simulation.clock.offset_s += step_s
            simulation.run_for(40)
    in_order = sorted(rig.bouts(), key=lambda bout: bout.stream_s)
    assert extents(in_order) == replayed(rig.model, np.tile(samples, 3))
    assert [round(b.start_utc - a.start_utc) - 80 for a, b in pairwise(in_order)] == [DAY_S, -3600]
    assert [(bout.clock_synced, bout.clock_corrected_s) for bout in in_order] == [(True, 0)] * 3
    assert [str(path.relative_to(rig.data / "clips")) for path in rig.clip_files()] == [
        bout.clip for bout in in_order
    ]
    listening = [span.duration_s for span in rig.effort() if span.cause == "listening"]
    assert [round(span.duration_s) for span in rig.effort() if span.cause == "clock set forward"] == [DAY_S]
    assert (len(listening), sum(listening)) == (3, pytest.approx(240))


def test_rows_say_whether_the_clock_was_synchronised(rig):
    simulation = Simulation(rig.configure(), np.concatenate([quiet(12), calling(4), quiet(4)]))
    with simulation.running():
        simulation.run_for(20)
        simulation.clock.is_synced = True
        simulation.run_for(20)
    assert [bout.clock_synced for bout in rig.bouts()] == [False, True]
