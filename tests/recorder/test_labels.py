"""A recorder with a bundle of several labels."""

import numpy as np
import pytest
import soundfile
import yaml

from eso_edge import Detectors, EsoEdgeError
from eso_edge.board.devices import Device
from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.config.models import load_detectors
from eso_edge.store.study import Study
from tests.recorder.rig import RATE_HZ
from tests.replay.conftest import table
from tests.streaming import songs, write_birds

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
