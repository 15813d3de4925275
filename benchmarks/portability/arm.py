"""What can be checked of ARM boards without one: their wheels, their arithmetic, and tflite-runtime."""

import os
import shutil
from pathlib import Path

from environments import WORK_FOLDER, Word, conda_environment, install_wheels, main_versions
from scores import Installation, scores_agree

# Each program that must be on the PATH, and where it comes from.
PROGRAMS = {"micromamba": "conda-forge", "qemu-aarch64": "Debian's qemu-user"}

_PYTHON_VERSIONS = ("3.10", "3.11", "3.12", "3.13")
# JetPack 6 has this Python, and tflite-runtime has wheels for it.
_RUNNING_PYTHON_VERSION = "3.10"
# glibc 2.28 is Debian 10's. Later systems can use the same wheels.
_WHEEL_PLATFORM = "aarch64-manylinux_2_28"
_RASPBERRY_PI_4_CORE = "cortex-a72"


def check(wheel: Path, models: Path, audio: Path) -> bool:
    for version in _PYTHON_VERSIONS:
        site_packages = _aarch64_site_packages(version)
        _install_afresh(
            site_packages, "--python-platform", _WHEEL_PLATFORM, "--python-version", version, wheel
        )
        print(f"aarch64, Python {version}: all wheels ({main_versions(site_packages)})", flush=True)
    emulated_agrees = scores_agree(_under_qemu(), models, audio)
    tflite_runtime_agrees = scores_agree(_with_tflite_runtime(wheel), models, audio)
    return emulated_agrees and tflite_runtime_agrees


def _aarch64_site_packages(python_version: str) -> Path:
    return WORK_FOLDER / f"site-aarch64-{python_version}"


def _install_afresh(site_packages: Path, *words: Word) -> None:
    shutil.rmtree(site_packages, ignore_errors=True)
    install_wheels(site_packages, *words)


def _under_qemu() -> Installation:
    packages = [f"python={_RUNNING_PYTHON_VERSION}", "libstdcxx", "sysroot_linux-aarch64=2.28"]
    folder = conda_environment("aarch64", "--platform", "linux-aarch64", *packages)
    system_root = folder / "aarch64-conda-linux-gnu" / "sysroot"
    qemu = [
        "qemu-aarch64",
        "-cpu",
        _RASPBERRY_PI_4_CORE,
        "-L",
        system_root,
        "-E",
        f"LD_LIBRARY_PATH={folder}/lib",
    ]
    site_packages = _aarch64_site_packages(_RUNNING_PYTHON_VERSION)
    return Installation(
        name="aarch64 under qemu",
        python=[*qemu, folder / "bin" / "python"],
        environment=os.environ | {"PYTHONPATH": str(site_packages)},
        site_packages=site_packages,
    )


def _with_tflite_runtime(wheel: Path) -> Installation:
    """The back end of 32-bit ARM, on this machine's processor."""
    folder = conda_environment("native", f"python={_RUNNING_PYTHON_VERSION}")
    site_packages = WORK_FOLDER / "site-tflite-runtime"
    _install_afresh(
        site_packages, "--python-version", _RUNNING_PYTHON_VERSION, wheel, "tflite-runtime", "numpy<2"
    )
    return Installation(
        name="tflite-runtime",
        python=[folder / "bin" / "python"],
        environment=os.environ | {"PYTHONPATH": str(site_packages)},
        site_packages=site_packages,
        backend="tflite",
    )
