"""The tutorial's commands run as they are written, and give what its text says."""

import csv
import json
import re
import shutil
import subprocess
import sys

from tests.conftest import CHECKOUT
from tests.optional import needs_torch
from tests.recorder.rig import needs_daemon


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@needs_torch
@needs_daemon
def test_the_tutorial(tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    runner = CHECKOUT / "examples" / "run_tutorial.py"

    done = subprocess.run([sys.executable, runner], cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert done.returncode == 0, done.stdout + done.stderr
    study = tmp_path / "build" / "tutorial"
    metrics = json.loads((study / "evaluation" / "metrics.json").read_text(encoding="utf-8"))
    assert metrics["eso"]["auc"] > 0.95

    # Whether the frog fools the first model depends on the processor. It must hardly fool the second.
    first_false_bouts = [bout for bout in read_rows(study / "bouts.csv") if "gully" in bout["file"]]
    later_false_bouts = [bout for bout in read_rows(study / "bouts-2.csv") if "gully" in bout["file"]]
    assert len(later_false_bouts) <= max(3, len(first_false_bouts) / 3)
    assert len(read_rows(study / "bouts-2.csv")) - len(later_false_bouts) >= 30

    history = {row.pop("site"): set(row.values()) for row in read_rows(study / "results" / "history.csv")}
    assert history["gully"] == {"0"}
    assert all("1" in history[site] for site in ("ridge", "creek", "pond"))

    assert [bout["label"] for bout in read_rows(study / "live.csv")] == ["whistler", "whistler"]

    page = (CHECKOUT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    for language, name in {"csv": "sites.csv", "yaml": "recorder.yaml"}.items():
        shown = re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]
        assert shown == (study / name).read_text(encoding="utf-8")
