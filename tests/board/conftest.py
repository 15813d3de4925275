import os
import sys

import pytest


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    """An empty sysfs, and a function that writes attributes into one of its folders."""
    root = tmp_path / "sys"
    monkeypatch.setenv("ESO_EDGE_SYSFS", str(root))

    def write(folder, **attributes):
        if ":" in folder and sys.platform == "win32":
            pytest.skip("this part of Linux's sysfs has a colon in its name, which needs POSIX")
        (root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in attributes.items():
            (root / folder / name).write_text(f"{value}\n", newline="\n")
        return root / folder

    return write


@pytest.fixture(autouse=True)
def tool(tmp_path, monkeypatch):
    """Put a shell script on the path. A real board's own tools are hidden behind failing ones."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        if sys.platform == "win32":
            pytest.skip("the stand-in for a board's tool is a POSIX shell script")
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    if sys.platform != "win32":
        install("vcgencmd", "exit 1")
        install("tegrastats", "exit 1")
    return install
