import csv
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import soundfile

from eso_edge.backends.tflite import TfliteVectorBackend
from eso_edge.board.meters import SampledMeter
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.doctor.power import read_bench_results
from eso_edge_bench.footprint.measurements import RepeatedFigure
from eso_edge_bench.footprint.process import CaseProcess
from eso_edge_bench.footprint.runs import interleaved
from eso_edge_bench.footprint.watches import BoardWatch, LoadWatch, is_busy
from eso_edge_bench.footprint.worker import MeasuredDetector, WorkerSettings

QUICK = ("bench", "--run-seconds", 0, "--power-seconds", 0, "--repeats")


@pytest.fixture(autouse=True)
def sysfs(tmp_path, monkeypatch):
    """A board with these files and no others."""
    monkeypatch.setenv("ESO_EDGE_SYSFS", str(tmp_path / "sys"))

    def write(name, text):
        (tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sys" / name).write_text(text)

    return write


@pytest.fixture
def worker(example_models, folder):
    files = [str(folder / "a.wav")]
    settings = WorkerSettings(bundle=str(example_models / "eso"), detector_options={}, files=files, cores=1)
    with CaseProcess("eso", settings) as process:
        yield process, psutil.Process(process.pid)


def test_another_machine_is_never_passed_off_as_the_board(evaluate, folder):
    outcome = evaluate(folder, "--device", "pi4", command=(*QUICK, 2))
    assert outcome.status == 0
    assert "NOT a pi4" in outcome.out
    assert "no ina2xx meter" in outcome.err
    outputs = [
        *outcome.folder.glob("*.csv"),
        *outcome.folder.rglob("events.*"),
        outcome.folder / "report.html",
    ]
    assert [b"NOT a pi4" in path.read_bytes() for path in outputs] == [True] * 9
    for figures in outcome.metrics.values():
        assert list(figures["backends"]) == ["onnx", "tflite"]
        for case in figures["backends"].values():
            footprint = case["footprint"]
            assert case["tp"] == figures["tp"]
            assert len(footprint["inference_s"]["runs"]) == 2
            assert footprint["real_time_factor"]["min"] == footprint["inference_s"]["min"] / 120
            assert 10 < footprint["mean_ram_mb"]["max"] <= footprint["peak_ram_mb"]["max"]
            assert 0 < footprint["latency_median_ms"]["max"] < footprint["latency_p99_ms"]["max"]
            assert footprint["ram_energy_wh"]["min"] > 0
            assert footprint["energy_wh"]["basis"] == "estimated"
            assert "battery_days" not in footprint
            for stage in ("decoding_ms", "resampling_ms", "features_ms", "cnn_ms"):
                assert footprint[stage]["min"] > 0
    (flops,) = [line for line in outcome.out.splitlines() if line.startswith("FLOPs") and "-62.1 %" in line]
    ours = 100 * (outcome.metrics["eso"]["flops"] / outcome.metrics["baseline"]["flops"] - 1)
    assert f"{ours:+.1f} %" in flops
    assert "battery life is unknown" in outcome.out


def test_a_meter_gives_days_on_a_battery_and_trouble_is_flagged(
    evaluate, example_models, folder, sysfs, tmp_path
):
    sysfs("firmware/devicetree/base/model", "Raspberry Pi 4 Model B Rev 1.4\0")
    sysfs("class/hwmon/hwmon0/name", "ina219")
    sysfs("class/hwmon/hwmon0/power1_input", "2500000")
    sysfs("devices/platform/soc/soc:firmware/get_throttled", "50005")
    (tmp_path / "hut.yaml").write_text("board: Raspberry Pi 4\nbackend: tflite\nram_budget_mb: 5\n")
    options = (
        "--device",
        tmp_path / "hut.yaml",
        "--power-seconds",
        1,
        "--min-windows",
        1,
        "--battery-wh",
        300,
    )
    outcome = evaluate(folder, *options, models=example_models / "eso", command=(*QUICK, 1))
    figures = outcome.metrics["eso"]
    assert (figures["backend"], figures["run"]["is_the_device"]) == ("tflite", True)
    assert figures["run"]["machine"].startswith("Raspberry Pi 4 Model B")
    for key, value in {"idle_w": 2.5, "listening_w": 2.5, "wh_a_day": 60, "battery_days": 5}.items():
        # The meter and its watcher read the clock apart, and a busy machine can come between them.
        assert figures["footprint"][key]["median"] == pytest.approx(value, rel=0.2)
        assert figures["footprint"][key]["basis"] == "measured"
    planned = read_bench_results(outcome.folder)[0]
    assert (planned.model_id, planned.backend) == (figures["model"], "tflite")
    assert planned.listening_watts == figures["footprint"]["listening_w"]["median"]
    assert 0 < planned.cpu_share < 1
    for words in ("THROTTLED (throttled, under-voltage)", "OVER the RAM budget of 5 MB"):
        assert words in outcome.err
        assert words in (outcome.folder / "report.html").read_text(encoding="utf-8")
    with (outcome.folder / "summary.csv").open() as file:
        assert {row["throttled"] for row in csv.DictReader(file)} == {"throttled; under-voltage"}


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for vcgencmd is a shell script")
def test_on_a_pi_5_the_energy_is_that_of_our_own_samples_during_the_work(
    evaluate, example_models, folder, tmp_path, monkeypatch
):
    vcgencmd = tmp_path / "bin" / "vcgencmd"
    vcgencmd.parent.mkdir()
    vcgencmd.write_text("#!/bin/sh\necho 'VDD_CORE_A current(7)=4.0A'\necho 'VDD_CORE_V volt(15)=1.0V'\n")
    vcgencmd.chmod(0o755)
    monkeypatch.setenv("PATH", f"{vcgencmd.parent}{os.pathsep}{os.environ['PATH']}")
    outcome = evaluate(folder, "--device", "pi5", models=example_models / "eso", command=(*QUICK, 1))
    footprint = outcome.metrics["eso"]["footprint"]
    assert footprint["cpu_energy_wh"] is footprint["ram_energy_wh"] is None
    assert footprint["energy_wh"] == footprint["meter_energy_wh"]
    watts = footprint["energy_wh"]["median"] * 3600 / footprint["inference_s"]["median"]
    assert watts == pytest.approx(4, rel=0.2)


def test_readings_from_before_and_after_the_work_are_not_averaged_in():
    watts = 2
    watch = BoardWatch(SampledMeter("test", "", lambda: watts))
    time.sleep(0.1)
    watts = 6
    for _ in range(3):
        watch.tick()
        time.sleep(0.3)
    watts = 2
    assert watch.finish() == pytest.approx(6, rel=0.1)


def test_watts_from_the_device_config_are_never_called_measured(evaluate, folder, tmp_path):
    (tmp_path / "hut.yaml").write_text("meter: none\nidle_watts: 2\nbusy_watts: 2.01\n")
    outcome = evaluate(
        folder,
        "--device",
        tmp_path / "hut.yaml",
        "--power-seconds",
        1,
        "--min-windows",
        1,
        command=(*QUICK, 1),
    )
    footprint = outcome.metrics["eso"]["footprint"]
    assert footprint["listening_w"]["median"] == pytest.approx(
        2 + 0.01 * footprint["listening_cpu_share"]["median"]
    )
    assert [footprint[key]["basis"] for key in ("idle_w", "battery_days")] == ["given", "estimated"]
    assert "changes battery life by less than 1 %" in outcome.out
    assert read_bench_results(outcome.folder)[0].listening_watts is None


def test_birdnet_gets_watts_beside_a_bundle_that_had_no_teacher(
    evaluate, example_models, folder, stand_in_teacher, tmp_path
):
    (tmp_path / "hut.yaml").write_text("meter: none\nidle_watts: 2\nbusy_watts: 4\n")
    options = ("--device", tmp_path / "hut.yaml", "--power-seconds", 1, "--min-windows", 1)

    outcome = evaluate(
        folder, "--birdnet", stand_in_teacher, *options, models=example_models / "eso", command=(*QUICK, 1)
    )

    assert (outcome.status, list(outcome.metrics)) == (0, ["eso"])
    cost = outcome.metrics["eso"]["run"]["birdnet"]
    assert min(cost[key]["median"] for key in ("inference_s", "peak_ram_mb", "energy_wh")) > 0
    assert cost["listening_w"]["median"] == pytest.approx(2 + 2 * cost["listening_cpu_share"]["median"])
    table = outcome.out.partition("Beside BirdNET")[2]
    assert "Listening at true pace (W, estimated)" in table
    assert "Beside BirdNET" in (outcome.folder / "report.html").read_text(encoding="utf-8")


def test_another_file_than_birdnet_is_refused_before_the_work(evaluate, example_models, folder):
    outcome = evaluate(folder, "--birdnet", example_models / "eso" / "model.tflite", command=(*QUICK, 1))
    assert outcome.status == 1
    assert "model.tflite: cannot be used" in outcome.err
    assert "measuring" not in outcome.err


@pytest.mark.parametrize(("duration_s", "windows"), [(2, 1), (6, 2), (7.4, 2), (7.5, 3)])
def test_the_whole_of_birdnet_scores_a_window_every_three_seconds(
    birdnet, tmp_path, monkeypatch, duration_s, windows
):
    score = TfliteVectorBackend.__call__
    species_counts = []
    monkeypatch.setattr(
        TfliteVectorBackend, "__call__", lambda *call: species_counts.append(len(score(*call)))
    )
    soundfile.write(tmp_path / "a.wav", np.zeros((round(duration_s * 16_000), 2)), 16_000)
    options = {"model_file": str(birdnet), "threads": 1}

    MeasuredDetector(WorkerSettings(bundle=None, detector_options=options, files=[tmp_path / "a.wav"])).score(
        0
    )

    assert species_counts == [6522] * windows


def test_the_results_of_evaluate_are_no_bench_to_plan_with(evaluate, folder):
    with pytest.raises(EsoEdgeError, match="that `eso-edge bench` wrote"):
        read_bench_results(evaluate(folder).folder)


def test_another_programs_work_counts_as_load_and_the_workers_does_not():
    watch = LoadWatch()
    began_s = time.monotonic()
    # It times itself, since Wine cannot tell one process the CPU time of another.
    code = (
        "import time\nwhile time.process_time() < 0.3: pass\nprint(time.process_time(), flush=True)\ninput()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        try:
            other_cpu_s = float(other.stdout.readline())
            load = watch.other_load_cores(running_child_cpu_s=0)
            assert load > 0.5 * other_cpu_s / (time.monotonic() - began_s)
            assert watch.other_load_cores(running_child_cpu_s=other_cpu_s) < load
        finally:
            other.kill()
    assert is_busy(os.cpu_count() / 2)
    assert not is_busy(0.1)


def test_a_missing_provider_stops_the_bench(evaluate, folder, tmp_path):
    (tmp_path / "gpu.yaml").write_text("providers: [TensorrtExecutionProvider, CPUExecutionProvider]\n")
    outcome = evaluate(folder, "--device", tmp_path / "gpu.yaml", command=(*QUICK, 1))
    assert outcome.status == 1
    assert "cannot use TensorrtExecutionProvider" in outcome.err
    assert not outcome.folder.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's affinity and memory maps")
def test_the_measured_process_keeps_to_its_cores_and_holds_no_measuring_tool(worker):
    process, watched = worker
    assert len(process.ask("latencies", 100)) == 100
    assert len(watched.cpu_affinity()) == 1
    libraries = " ".join(region.path for region in watched.memory_maps())
    assert [name in libraries for name in ("onnxruntime", "psutil", "pandas", "matplotlib")] == [
        True,
        *[False] * 3,
    ]


def test_a_measured_process_that_is_killed_gives_a_message(worker):
    process, watched = worker
    watched.kill()
    # Only POSIX kills a process for lack of memory.
    message = "the measured process ended" if sys.platform == "win32" else "as when memory runs out"
    with pytest.raises(EsoEdgeError, match=message):
        process.ask("score", 0, process.sample_memory)


def test_each_round_has_every_case_and_another_first():
    assert ["".join(order) for order in interleaved(list("abc"), 4)] == ["abc", "bca", "cab", "abc"]


@pytest.mark.parametrize(
    ("runs", "is_clear"), [([1, 2] * 2, True), ([1, 2], False), ([3, 4.5] * 2, False), ([7, 8] * 2, True)]
)
def test_a_change_within_the_spread_may_be_noise(runs, is_clear):
    assert RepeatedFigure(runs).clearly_differs_from(RepeatedFigure([4, 5] * 2)) == is_clear


WATCHED_TRACKER = """
import json, sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        attempts.append(event)
        raise OSError("no network in this test")
sys.addaudithook(refuse)
from eso_edge_bench.footprint.carbon import CarbonTracker
tracker = CarbonTracker()
for _ in range(10):
    tracker.start()
    energy = tracker.stop()
print(json.dumps([attempts, energy.ram_wh > 0]))
"""


def test_codecarbon_stays_offline_even_where_its_own_config_says_to_send(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        settings = {"api_endpoint": address, "emissions_endpoint": address, "save_to_api": "true"}
        settings |= {"api_call_interval": "1", "save_to_file": "true"}
        environment = os.environ | {f"CODECARBON_{key.upper()}": value for key, value in settings.items()}
        out = subprocess.check_output([sys.executable, "-c", WATCHED_TRACKER], env=environment, cwd=tmp_path)
    assert json.loads(out) == [[], True]
    assert not list(tmp_path.iterdir())
