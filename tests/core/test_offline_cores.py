"""ONNX Runtime is not imported where it would abort the process."""

import pytest

from eso_edge.backends.offline_cores import onnxruntime_would_abort


@pytest.mark.parametrize(
    ("online", "machine", "release", "would_abort"),
    [
        ("0-3", "aarch64", "1.23.2", True),
        ("0,3-5", "aarch64", "1.21.0", True),
        ("0-5", "aarch64", "1.23.2", False),
        ("0-3", "aarch64", "1.24.1", False),
        ("0-3", "x86_64", "1.23.2", False),
    ],
)
def test_only_old_releases_on_arm_with_cores_offline(
    tmp_path, monkeypatch, online, machine, release, would_abort
):
    cores = tmp_path / "devices" / "system" / "cpu"
    cores.mkdir(parents=True)
    (cores / "present").write_text("0-5\n")
    (cores / "online").write_text(f"{online}\n")
    monkeypatch.setenv("ESO_EDGE_SYSFS", str(tmp_path))

    assert onnxruntime_would_abort(machine, release) is would_abort
