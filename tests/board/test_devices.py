import pytest

from eso_edge.board.devices import known_devices, load_device
from eso_edge.errors import EsoEdgeError

MODELS = {
    "pi-zero2w": "Raspberry Pi Zero 2 W Rev 1.0",
    "pi4": "Raspberry Pi 4 Model B Rev 1.4",
    "pi5": "Raspberry Pi 5 Model B Rev 1.0",
    "jetson-nano": "NVIDIA Jetson Nano Developer Kit",
    "jetson-orin-nano": "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super",
}


@pytest.mark.parametrize(("name", "model"), MODELS.items())
def test_each_board_matches_its_own_config_and_host(sysfs, name, model):
    sysfs("firmware/devicetree/base", model=f"{model}\0")
    assert {known for known in known_devices() if load_device(known).is_this_machine()} == {name, "host"}


def test_a_pc_is_no_board(sysfs):
    assert [name for name in known_devices() if load_device(name).is_this_machine()] == ["host"]


def test_a_users_own_file_loads_by_path(tmp_path):
    (tmp_path / "hut.yaml").write_text("backend: TFLite\nthreads: 2\n")
    device = load_device("hut.yaml", tmp_path)
    assert (device.name, device.backend, device.threads, device.meter) == ("hut", "tflite", 2, "auto")


def test_providers_are_only_for_onnx_runtime():
    device = load_device("pi4")
    assert device.detector_options()["providers"] == ("CPUExecutionProvider",)
    assert device.detector_options("tflite") == {"backend": "tflite", "threads": 1, "providers": ()}


def test_given_watts_lie_between_idle_and_busy(tmp_path):
    (tmp_path / "hut.yaml").write_text("idle_watts: 2\nbusy_watts: 4\n")
    assert load_device(tmp_path / "hut.yaml").watts_at(0.25) == 2.5
    assert load_device("pi4").watts_at(0.25) is None


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(EsoEdgeError, match="did you mean pi4"):
        load_device("rpi4")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thread: 2", "did you mean threads"),
        ("meter: rapl2", "did you mean rapl"),
        ("backend: tflite\nproviders: CUDAExecutionProvider", "only with `backend: onnx`"),
        ("idle_watts: 2", "both idle_watts and busy_watts"),
        ("idle_watts: 2\nbusy_watts: 1", "cannot be less"),
    ],
)
def test_a_faulty_config_is_named_with_its_cause(tmp_path, text, message):
    (tmp_path / "hut.yaml").write_text(text)
    with pytest.raises(EsoEdgeError, match=f"hut.yaml: .*{message}"):
        load_device(tmp_path / "hut.yaml")
