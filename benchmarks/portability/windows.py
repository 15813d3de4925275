"""Install the project for Windows's Python, and run its tests there, under Wine."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from environments import CHECKOUT, WORK_FOLDER, conda_environment, install_wheels, run
from scores import Installation, scores_agree

# Each program that must be on the PATH, and where it comes from.
PROGRAMS = {"micromamba": "conda-forge", "wine": "Debian's wine and wine64"}

_PYTHON_VERSION = "3.11"
_WHEEL_PLATFORM = "x86_64-pc-windows-msvc"
_EXTRAS = "dev,train"
# Plain Python that is published without a wheel.
_BUILT_FROM_SOURCE = "python_speech_features"
# Later builds need bcryptprimitives.dll, which Debian 12's Wine 8 lacks.
_VERSION_LIMITS = ("pydantic<=2.7.1",)
# Wine's own C runtime lacks functions that numpy needs. Microsoft's comes with this Python.
_PREFER_MICROSOFT_RUNTIME = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b"
# Wine would offer to download these two, its .NET and its browser.
_NO_DOWNLOADS = "mscoree,mshtml="


def check(wheel: Path, models: Path, audio: Path, pytest_arguments: Sequence[str]) -> bool:
    installation = _install(wheel)
    agreed = scores_agree(installation, models, audio)
    pytest = [*installation.python, "-m", "pytest", "-q", *pytest_arguments]
    # Through a pipe, since Python does not start under Wine if its standard output is a file.
    with subprocess.Popen(
        pytest,
        cwd=CHECKOUT,
        env=installation.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
    ) as tests:
        while output := tests.stdout.read(4096):
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return agreed and tests.returncode == 0


def _install(wheel: Path) -> Installation:
    folder = conda_environment("windows", "--platform", "win-64", f"python={_PYTHON_VERSION}")
    site_packages = folder / "Lib" / "site-packages"
    platform = ["--python-platform", _WHEEL_PLATFORM, "--python-version", _PYTHON_VERSION]
    requirements = [f"{wheel}[{_EXTRAS}]", "pip", *_VERSION_LIMITS]
    install_wheels(site_packages, *platform, "--no-binary", _BUILT_FROM_SOURCE, *requirements)

    environment = _wine_environment()
    run("wine", "winecfg", "-v", "win10", environment=environment)
    python = ["wine", folder / "python.exe"]
    # Windows's own pip installs the project again, as a user's does, and so makes eso-edge.exe.
    pip_options = ["--quiet", "--no-index", "--no-deps", "--force-reinstall", "--no-warn-script-location"]
    run(*python, "-m", "pip", "--isolated", "install", *pip_options, wheel, environment=environment)
    return Installation(
        name="Windows under Wine", python=python, environment=environment, site_packages=site_packages
    )


def _wine_environment() -> dict[str, str]:
    # Such variables would lead to this system's packages, or hide Windows's code page.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    # With this one, a test would fail for lack of a program such as Chromium, which this Windows lacks.
    environment.pop("CI", None)
    environment["WINEPREFIX"] = str(WORK_FOLDER / "wine")
    environment["WINEDEBUG"] = "-all"
    environment["WINEDLLOVERRIDES"] = f"{_PREFER_MICROSOFT_RUNTIME};{_NO_DOWNLOADS}"
    # ONNX Runtime looks for graphics cards, and would complain if Wine tried to find one without a display.
    environment["WINE_D3D_CONFIG"] = "renderer=no3d"
    # torch's OpenMP would ask about the processor's NUMA nodes, and abort since Wine 8 cannot answer.
    environment["KMP_AFFINITY"] = "disabled"
    return environment
