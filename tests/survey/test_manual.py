"""The manual's lines run as they are written."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.conftest import CHECKOUT
from tests.survey.simulated import simulate_study


def example(language):
    page = (CHECKOUT / "docs" / "survey.md").read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_python_lines(tmp_path):
    simulate_study(tmp_path, ["ridge", "pond"], nights=3)
    assert run(tmp_path, sys.executable, "-c", example("python")).startswith("ridge 2025-05-0")


def test_unmarked_finds_the_simulated_occupancy(cli, tmp_path):
    # R and unmarked's compiled dependencies are too large to install for every run of CI.
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "find.package('unmarked')"]).returncode
    ):
        pytest.skip("R with the unmarked package is not installed")
    simulate_study(tmp_path, [f"Área {number}" for number in range(60)], nights=10)
    options = ["--sites", tmp_path / "sites.csv", "--day-start-hour", 12, "--occasion-days", 2]
    assert cli("survey", tmp_path / "data", *options, "-o", tmp_path / "results").status == 0
    # The effort is 15 or 30 hours, for one or two nights on which the owl calls half the time.
    last_lines = (
        "cat('', plogis(coef(fit, 'state')), plogis(sum(coef(fit, 'det') * c(1, 30))), numSites(frame))"
    )
    (tmp_path / "fit.R").write_text(example("r") + last_lines, encoding="utf-8")

    occupancy, detectability, sites = map(float, run(tmp_path, "Rscript", "fit.R").split()[-3:])

    assert sites == 60
    assert occupancy == pytest.approx(0.6, abs=0.03)
    assert detectability == pytest.approx(0.75, abs=0.08)
