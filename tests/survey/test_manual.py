"""The manual's lines run as they are written."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.conftest import CHECKOUT
from tests.store.archives import write_archive
from tests.survey.simulated import simulate_study
from tests.survey.studies import file_at


def examples(language):
    page = (CHECKOUT / "docs" / "survey.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_python_lines(tmp_path):
    simulate_study(tmp_path, ["ridge", "pond"], nights=3)
    assert run(tmp_path, sys.executable, "-c", examples("python")[0]).startswith("ridge 2025-05-0")


def needs_r(package):
    # R and its compiled packages are too large to install for every run of CI.
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", f"find.package('{package}')"]).returncode
    ):
        pytest.skip(f"R with the package {package} is not installed")


def run_r(folder, *blocks, numbers):
    """The values of the R expression `numbers`, after these blocks."""
    (folder / "fit.R").write_text("".join(blocks) + f"cat('\\n', {numbers})", encoding="utf-8")
    return [float(word) for word in run(folder, "Rscript", "fit.R").splitlines()[-1].split()]


@pytest.fixture
def staggered_study(cli, tmp_path):
    """60 sites that start on different days, and one without audio."""

    def write():
        simulate_study(tmp_path, [f"Área {number}" for number in range(60)], nights=10, days_between_sites=3)
        with (tmp_path / "sites.csv").open("a") as table:
            table.write("lost,,,,,swamp\n")
        options = ["--day-start-hour", 12, "--occasion-days", 2, "--occasions-from", "deployment"]
        outcome = cli(
            "survey",
            tmp_path / "data",
            "--sites",
            tmp_path / "sites.csv",
            *options,
            "-o",
            tmp_path / "results",
        )
        assert outcome.status == 0, outcome.err
        return tmp_path

    return write


def test_unmarked_finds_the_simulated_occupancy(staggered_study):
    needs_r("unmarked")
    reading, unmarked, _spoccupancy, _community = examples("r")
    numbers = "occupancy$Predicted, plogis(coef(fit, 'det')[1]), numSites(frame)"

    forest, field, detectability, sites = run_r(staggered_study(), reading, unmarked, numbers=numbers)

    assert sites == 60
    assert (forest, field) == pytest.approx((0.8, 0.4), abs=0.04)
    # Most occasions have two nights, on each of which the owl calls half the time.
    assert detectability == pytest.approx(0.7, abs=0.08)


def test_spoccupancy_finds_the_simulated_occupancy(staggered_study):
    needs_r("spOccupancy")
    reading, _unmarked, spoccupancy, _community = examples("r")
    numbers = "tapply(colMeans(fit$psi.samples), sites$habitat, mean)"
    found = run_r(staggered_study(), "set.seed(1)\n", reading, spoccupancy, numbers=numbers)
    assert found == pytest.approx([0.4, 0.8], abs=0.08)


def test_the_long_history_fits_a_community_model(cli, tmp_path):
    needs_r("unmarked")
    random = np.random.default_rng(0)
    occupied_sites = {"frog": 9, "owl": 15, "wren": 21, "lark": 15}
    files = [
        file_at(f"{site}/{day}.wav", f"2025-05-0{day} 06:00Z", 60, [5] * calls, label=label)
        for label, occupied in occupied_sites.items()
        for site in range(30)
        for day in range(1, 7)
        for calls in [int(site < occupied and random.random() < 0.6)]
    ]
    assert cli("survey", write_archive(tmp_path / "data", *files), "-o", tmp_path / "results").status == 0
    reading, _unmarked, _spoccupancy, community = examples("r")
    read_table = reading[: reading.index("history <-")]

    found = run_r(
        tmp_path, "library(unmarked)\n", read_table, community, numbers="dim(y), plogis(coef(community))"
    )

    assert found[:3] == [4, 30, 6]
    assert found[3:] == pytest.approx([0.5, 0.6], abs=0.05)
