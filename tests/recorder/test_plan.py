"""`doctor --days`."""

import json
import re
import subprocess
import sys

import pytest

from eso_edge import Detector, Detectors
from tests.recorder.rig import HAS_DAEMON, minute, needs_daemon
from tests.store.folders import span, write_folder

if HAS_DAEMON:
    from tests.recorder.fakes import Simulation


def figures(outcome):
    """The value and the basis of each figure, by name."""
    assert outcome.status == 0, outcome.err
    lines = re.findall(r"^(.{12}) ([\d,.e-]+) .*? (measured|given|estimated): ", outcome.out, re.MULTILINE)
    return {name.strip(): (float(value.replace(",", "")), basis) for name, value, basis in lines}


def test_a_plan_from_the_users_own_figures_needs_no_microphone_and_writes_nothing(rig, cli):
    (rig.folder / "mine.yaml").write_text("idle_watts: 2\nbusy_watts: 2\n")
    windows = [{"start": "22:00", "end": "04:00"}, {"start": "03:00", "end": "06:00"}]
    rig.configure(
        device_config="mine.yaml",
        timezone="UTC",
        schedule={"windows": windows, "duty": {"listen_s": 60, "every_s": 240}},
        clips={"format": "wav"},
        background={"record_s": 10, "every_s": 3600},
    )
    options = ["--start", "2027-03-01", "--battery-wh", 480, "--bouts-per-hour", 10]
    plan = figures(cli("doctor", rig.config, "--days", 30, *options))
    assert plan["listening"] == (60, "given")
    assert plan["bouts"] == (10, "given")
    assert plan["clips"] == (round(600 * 16 * 0.096), "estimated")
    assert plan["background"] == (round(240 * 10 * 0.096), "estimated")
    parts_mb = sum(plan[name][0] for name in ("clips", "background", "database"))
    assert plan["card space"][0] == pytest.approx(200 + parts_mb, abs=2)
    assert plan["power"] == (2, "given")
    assert plan["energy"] == (1440, "estimated")
    assert plan["battery"] == (10, "estimated")
    assert not rig.data.exists()


def test_without_watts_it_says_how_to_get_them_and_when_the_budget_fills(rig, cli):
    outcome = cli(
        "doctor", rig.configure(device_config="pi-zero2w").config, "--days", 90, "--bouts-per-hour", 168
    )
    plan = figures(outcome)
    assert plan["clips"][0] == 4000
    assert "full after 1.1 days" in outcome.out
    assert "power" not in plan
    assert "idle_watts" in outcome.out


@needs_daemon
def test_a_data_folder_gives_measured_bouts_clips_and_watts(rig, cli, tmp_path, monkeypatch):
    meter = tmp_path / "class" / "hwmon" / "hwmon0"
    meter.mkdir(parents=True)
    (meter / "name").write_text("ina219")
    (meter / "power1_input").write_text("2500000")
    monkeypatch.setenv("ESO_EDGE_SYSFS", str(tmp_path))
    assert figures(cli("doctor", rig.configure().config, "--days", 1))["power"] == (
        pytest.approx(2.5, rel=0.05),
        "measured",
    )
    simulation = Simulation(rig, minute())
    with simulation.running():
        simulation.run_for(120, step_s=1)
    sizes_mb = [path.stat().st_size / 1e6 for path in rig.clip_files()]
    (footprint,) = rig.footprints()
    card = rig.data.rename(rig.folder / "card")
    trial = cli("doctor", rig.config, "--days", 90, "--data", card)
    assert figures(trial)["bouts"] == (20, "estimated")
    assert f"2 min of listening in {card} is too short to plan from" in trial.out

    write_folder(card, span("the rest of two hours", duration_s=7200 - 120))
    plan = figures(cli("doctor", rig.config, "--days", 1, "--data", card))
    assert plan["bouts"] == (pytest.approx(3, rel=0.01), "measured")
    assert plan["one clip"] == (pytest.approx(sum(sizes_mb) / 6, rel=0.01), "measured")
    assert plan["power"] == (pytest.approx(footprint.energy_j / footprint.duration_s, rel=0.01), "measured")


@pytest.mark.parametrize(("is_the_device", "basis"), [(True, "measured"), (False, "estimated")])
def test_a_bench_gives_watts_that_count_as_measured_only_on_the_device(rig, cli, is_the_device, basis):
    medians = {"listening_cpu_share": 0.02, "idle_w": 1.0, "listening_w": 1.5}
    case = {
        "model": Detector(rig.model).manifest.model_id,
        "backend": "onnx",
        "footprint": {name: {"median": median} for name, median in medians.items()},
    }
    run = {"machine": "a board", "device": {"name": "pi5"}, "is_the_device": is_the_device, "meter": None}
    (rig.folder / "metrics.json").write_text(json.dumps({"eso": {"run": run, "backends": {"onnx": case}}}))
    rig.configure(schedule={"duty": {"listen_s": 60, "every_s": 120}})
    plan = figures(cli("doctor", rig.config, "--days", 10, "--bench", rig.folder))
    assert plan["processor"] == (2, basis)
    assert plan["power"] == (1.25, basis)


def test_a_bundles_cost_counts_once_however_many_labels_it_has(rig, cli, bird_models):
    medians = {"listening_cpu_share": 0.02, "idle_w": 1.0, "listening_w": 1.5}
    footprint = {name: {"median": median} for name, median in medians.items()}
    run = {"machine": "a board", "device": {"name": "pi5"}, "is_the_device": True, "meter": None}
    bundles = {"birds": bird_models / "eso", "other": rig.model}
    metrics = {}
    for name, bundle in bundles.items():
        for label, detector in Detectors(bundle).items():
            case = {
                "model": detector.manifest.model_id,
                "bundle": name,
                "backend": "onnx",
                "footprint": footprint,
            }
            metrics[f"{name}/{label}"] = {"run": run, "backends": {"onnx": case}}
    (rig.folder / "metrics.json").write_text(json.dumps(metrics))
    rig.configure(model=[str(bundle) for bundle in bundles.values()])

    plan = figures(cli("doctor", rig.config, "--days", 10, "--bench", rig.folder))

    assert len(metrics) == 4
    assert plan["processor"] == (2 + 2, "measured")
    assert plan["power"] == (1 + 0.5 + 0.5, "measured")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--battery-wh", 100], 2, "needs --days"),
        (["--days", 1, "--start", "soon"], 2, "--start"),
        (["--days", 1, "--data", "nowhere"], 1, "nowhere"),
        (["--days", 1, "--bench", "nowhere"], 1, "nowhere"),
    ],
)
def test_wrong_options_are_named(rig, cli, options, status, message):
    outcome = cli("doctor", rig.configure().config, *options)
    assert outcome.status == status
    assert message in outcome.err


def test_planning_imports_nothing_of_the_daemon(rig):
    words = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "eso_edge",
        "doctor",
        rig.configure().config,
        "--days",
        "1",
    ]
    imports = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "recorder.doctor.plan" in imports
    assert not re.search(r"recorder\.(capture|daemon)|termios", imports)
