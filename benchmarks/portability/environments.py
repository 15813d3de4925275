"""Build the project's wheel, and Python environments for other systems, in build/portability."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WORK_FOLDER = CHECKOUT / "build" / "portability"

Word = str | Path


def run(*command: Word, environment: Mapping[str, str] | None = None) -> None:
    """Run a program that must succeed. Its output shows only if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode != 0:
        sys.stderr.buffer.write(done.stdout)
        sys.exit(f"failed: {' '.join(words)}")


def uv(*words: Word) -> None:
    """Run uv, which unlike pip can choose the dependencies of another system than its own."""
    run(sys.executable, "-m", "uv", "--quiet", "--system-certs", *words)


def build_wheel() -> Path:
    folder = WORK_FOLDER / "dist"
    uv("build", "--wheel", "--python", sys.executable, "--clear", "--out-dir", folder, CHECKOUT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def conda_environment(name: str, *words: str) -> Path:
    """The folder of an environment from conda-forge, which is made on first use."""
    folder = WORK_FOLDER / name
    finished_mark = folder / "finished"
    if not finished_mark.exists():
        shutil.rmtree(folder, ignore_errors=True)
        run(
            "micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", *words
        )
        finished_mark.touch()
    return folder


def install_wheels(site_packages: Path, *words: Word) -> None:
    """Install without running anything, so that a package with no wheel is an error."""
    uv(
        "pip",
        "install",
        "--python",
        sys.executable,
        "--only-binary",
        ":all:",
        "--target",
        site_packages,
        *words,
    )


def main_versions(site_packages: Path) -> str:
    """The versions of the libraries that compute the scores, such as "numpy 2.2.6, onnxruntime 1.23.2"."""
    versions = []
    for record in sorted(site_packages.glob("*.dist-info")):
        name, version = record.stem.split("-")
        if name in ("numpy", "onnxruntime", "tflite_runtime"):
            versions.append(f"{name} {version}")
    return ", ".join(versions)
