"""A recorder with a bundle of several labels."""

import itertools
from functools import partial

import numpy as np
import pytest
import soundfile
import yaml

from eso_edge import Detectors, EsoEdgeError
from eso_edge.board.devices import Device
from eso_edge.recorder.capture.events import Block, Gap, Started
from eso_edge.recorder.capture.pcm import PcmFormat
from eso_edge.recorder.clips.folder import free_bytes
from eso_edge.recorder.clock import SystemClock, UtcClock
from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.config.models import load_detectors
from eso_edge.recorder.daemon import bout_recorder
from eso_edge.recorder.daemon.condition import Condition
from eso_edge.recorder.daemon.teacher_budget import BudgetedTeacher
from eso_edge.store.card.writer import Store
from eso_edge.store.records import Cause
from eso_edge.store.study import Study
from tests.recorder.rig import RATE_HZ
from tests.replay.conftest import table
from tests.streaming import songs, write_birds
from tests.teachers import with_tone

AUDIO, _ = songs({"whistler": [0.3, 9.2, 14.1, 38], "hooter": [8.4, 10.9, 13.4], "piper": [27.9]}, 40)


@pytest.mark.parametrize(("backend", "gap_s"), [("onnx", 0.5), ("tflite", 0.5), ("onnx", 4)])
def test_it_keeps_the_bouts_and_calls_of_replay_with_their_clips(rig, cli, tmp_path, backend, gap_s):
    """With the long gap, a call goes on after its bout has ended."""
    birds = write_birds(tmp_path / "birds")
    (birds / "model.yaml").write_text(
        (birds / "model.yaml").read_text().replace("gap_s: 0.5", f"gap_s: {gap_s}")
    )
    model = {"path": str(birds), "thresholds": {"piper": 0.9}}
    rig.play(AUDIO, model=model, backend=backend, clips={"before_s": 2}).once()

    with Study([rig.data]) as study:
        bouts = list(study.bouts(order="time"))
    for label, result in Detectors(birds, threshold={"piper": 0.9}).detect(AUDIO, RATE_HZ).items():
        kept = [bout for bout in bouts if bout.label == label]
        assert [(bout.stream_s, bout.duration_s) for bout in kept] == [
            (bout.start_s, bout.end_s - bout.start_s) for bout in result.bouts
        ]
        starts_and_ends = [
            np.add((call.start_s, call.end_s), bout.stream_s - bout.start_s)
            for bout in kept
            for call in bout.calls
        ]
        np.testing.assert_allclose(starts_and_ends, [(call.start_s, call.end_s) for call in result.calls])
    for bout in bouts:
        first = round(max(0, bout.stream_s - 2) * RATE_HZ)
        assert np.array_equal(soundfile.read(bout.path, 100, dtype="int16")[0], AUDIO[first : first + 100])
    assert {bout.state for bout in bouts} == {"closed"}
    assert sorted(rig.reported()) == sorted(bout.id for bout in bouts)
    rows = table(cli("detections", rig.data, "--table", "calls").out)
    assert [row["bout_id"] for row in rows] == [bout.id for bout in bouts for _call in bout.calls]


def test_a_power_failure_in_a_long_chorus_keeps_the_calls_of_the_bout(rig, bird_models):
    samples, _ = songs({"piper": np.arange(250) * 1.2 + 0.3}, 301, notes=1)
    config = load_config(rig.configure(model=str(bird_models / "eso"), clips={"budget_mb": 0}).config)
    store = Store(rig.data)
    clock = SystemClock()
    recorder = bout_recorder.BoutRecorder(
        config, load_detectors(config, Device()), store, UtcClock(clock), Condition(clock), free_bytes
    )

    recorder.handle(Started(0, PcmFormat(RATE_HZ, 1), "test"))
    for block in np.split(samples[:, None], 301):
        recorder.handle(Block(block, 0))
    store.commit()
    store.close()

    with Study([rig.data]) as study:
        (bout,) = study.bouts()
    assert bout.state == "open"
    assert bout.duration_s > 0.9 * 295
    assert len(bout.calls) == pytest.approx(bout.duration_s / 1.2, abs=2)


def test_the_config_chooses_labels_and_thresholds_on_one_network(rig, bird_models):
    def detectors(model):
        rig.configure(model=yaml.safe_load(model.replace("BIRDS", str(bird_models / "eso"))))
        return load_detectors(load_config(rig.config), Device())

    def rules(model):
        return [(each.manifest.label, each.manifest.rules.threshold) for each in detectors(model)]

    assert rules("BIRDS") == [("whistler", 0.8), ("hooter", 0.8), ("piper", 0.8)]
    chosen = "{path: BIRDS, labels: [piper, hooter], threshold: 0.7, thresholds: {Piper: 0.95}}"
    assert rules(chosen) == [("hooter", 0.7), ("piper", 0.95)]
    first, second = detectors("[{path: BIRDS, label: piper}, {path: BIRDS, label: hooter, min_windows: 2}]")
    assert first.model.network is second.model.network
    with pytest.raises(EsoEdgeError, match="eso: pipr: no model has this label; did you mean piper"):
        detectors("{path: BIRDS, thresholds: {pipr: 0.9}}")
    with pytest.raises(EsoEdgeError, match="must be from 0 to 1"):
        detectors("{path: BIRDS, thresholds: {piper: 90}}")


def test_a_teacher_checks_the_bouts(rig, taught_models, stand_in_teacher):
    samples = with_tone(AUDIO, RATE_HZ, 26, 31)
    bouts = rig.play(samples, model=str(taught_models / "eso"), teacher=str(stand_in_teacher)).once().bouts()
    assert sorted(bout.label for bout in bouts) == ["hooter"] + ["whistler"] * 4
    assert all(bout.checked and bout.facts()["checked"] for bout in bouts)
    assert "the teacher checked" in rig.log


def test_a_slow_teacher_keeps_to_its_budget_and_the_other_bouts_are_unchecked(
    rig, taught_models, stand_in_teacher, monkeypatch, capfd
):
    """Each window takes this teacher a second, and a bird calls every four."""
    half_readings = itertools.count()
    slow = partial(BudgetedTeacher, read_clock_s=lambda: (next(half_readings) + 1) // 2)
    monkeypatch.setattr(bout_recorder, "BudgetedTeacher", slow)
    samples, _ = songs({"piper": np.arange(30) * 4 + 0.3}, 120)
    rig.configure(model=str(taught_models / "eso"), teacher={"path": str(stand_in_teacher), "budget": 0.1})
    config = load_config(rig.config)
    store = Store(rig.data)
    clock = SystemClock()
    recorder = bout_recorder.BoutRecorder(
        config, load_detectors(config, Device()), store, UtcClock(clock), Condition(clock), free_bytes
    )

    recorder.handle(Started(0, PcmFormat(RATE_HZ, 1), "test"))
    for block in np.split(samples[:, None], 120):
        recorder.handle(Block(block, 0))
    recorder.handle(Gap(120, Cause.STOPPED, ""))
    store.commit()
    store.close()
    recorder.teacher.report()

    checked = [bout.checked for bout in rig.bouts()]
    assert len(checked) == 30
    assert sum(checked) == next(half_readings) / 2 == pytest.approx(2 + 0.1 * 120, abs=1)
    assert f"its budget left {30 - sum(checked)} windows unchecked" in capfd.readouterr().err
