import json

import pytest
import soundfile

from examples.soundscapes import LABEL, RATE_HZ, soundscape


@pytest.fixture
def folder(tmp_path):
    """Two synthetic recordings, each with its three calls in a CSV file beside it."""
    dataset = tmp_path / "dataset"
    dataset.mkdir()
    for name, seed in (("a", 200), ("b", 201)):
        samples, boxes = soundscape(seed)
        soundfile.write(dataset / f"{name}.wav", samples, RATE_HZ)
        rows = "".join(f"{start},{end},{label}\n" for start, end, label in boxes if label == LABEL)
        (dataset / f"{name}.csv").write_text(f"start,end,label\n{rows}")
    return dataset


@pytest.fixture
def evaluate(cli, example_models, tmp_path):
    """Run a command on one dataset or a list. The outcome also has `folder` and, if written, `metrics`."""

    def run(dataset, *options, models=example_models, command=("evaluate", "--no-report")):
        datasets = dataset if isinstance(dataset, list) else [dataset]
        outcome = cli(*command, models, *datasets, "-o", tmp_path / "run", *options)
        outcome.folder = tmp_path / "run"
        if (outcome.folder / "metrics.json").exists():
            outcome.metrics = json.loads((outcome.folder / "metrics.json").read_text())
        return outcome

    return run
