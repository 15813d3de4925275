"""The examples in docstrings run, and print what they say."""

import doctest
import shutil
from importlib import import_module

import pytest
import soundfile

from eso_edge import Detector
from examples.soundscapes import RATE_HZ, soundscape
from tests.conftest import CHECKOUT


def modules_with_examples():
    for package in sorted(CHECKOUT.glob("*/eso_edge*/")):
        for path in sorted(package.rglob("*.py")):
            if ">>> " in path.read_text(encoding="utf-8"):
                name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
                yield name.removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_examples(name, example_models, bird_models, tmp_path, monkeypatch):
    """Each example finds `models`, `birds`, `recording.wav`, and that file as `samples` and `rate_hz`."""
    samples, _ = soundscape(200)
    shutil.copytree(example_models, tmp_path / "models")
    shutil.copytree(bird_models, tmp_path / "birds")
    soundfile.write(tmp_path / "recording.wav", samples, RATE_HZ)
    monkeypatch.chdir(tmp_path)
    names = {"Detector": Detector, "samples": samples, "rate_hz": RATE_HZ}

    outcome = doctest.testmod(import_module(name), extraglobs=names)

    assert outcome.attempted > 0
    assert outcome.failed == 0
