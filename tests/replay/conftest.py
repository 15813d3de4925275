import argparse
import csv
import io
import struct
from dataclasses import replace

import pytest
import soundfile

from eso_edge.cli.replay import add_arguments, make_request
from eso_edge.replay import run
from tests.signals import RATE_HZ, calls


def table(text, separator=","):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff")), delimiter=separator))


def spans(text):
    return [(float(row["start_s"]), float(row["end_s"])) for row in table(text)]


def read_rows(name):
    with open(name, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def messages(outcome):
    """What was said before the closing line."""
    *lines, closing_line = outcome.err.splitlines()
    assert "of live audio" in closing_line
    return lines


def add_chunk(path, name, content):
    """Put metadata at the end of a WAV file."""
    padding = bytes(len(content) % 2)
    path.write_bytes(path.read_bytes() + name + struct.pack("<I", len(content)) + content + padding)


def replay_in_pieces(model, *words, piece_s=7):
    """Replay with short pieces, so that a minute of audio has many. Give the number of failures."""
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    arguments = parser.parse_intermixed_args([str(word) for word in (model, *words)])
    return run.replay(replace(make_request(arguments), piece_s=piece_s))


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a recording under this test's working folder: by default, a minute with three calls."""
    monkeypatch.chdir(tmp_path)

    def write(name, samples=None, rate_hz=RATE_HZ, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            kind = options.pop("format", path.suffix[1:].upper())
            with soundfile.SoundFile(
                file,
                "w",
                rate_hz,
                1 if samples is None or samples.ndim == 1 else samples.shape[1],
                format=kind,
                **options,
            ) as sound:
                samples = calls() if samples is None else samples
                for start in range(0, len(samples), 100_000):  # The Vorbis encoder crashes on more.
                    sound.write(samples[start : start + 100_000])
        return path

    return write


@pytest.fixture
def replay(cli, example_models, save):
    return lambda *words: cli("replay", example_models / "eso", *words)


@pytest.fixture
def clean_spans(replay, save, tmp_path):
    found = spans(replay(save(".clean.wav")).out)
    assert len(found) == 3
    return found
