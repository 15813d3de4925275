"""The command's files, its guard, and its report in a real browser."""

import subprocess
import sys

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from eso_edge_survey import survey
from tests.recorder.rig import program
from tests.store.archives import write_archive
from tests.survey.simulated import simulate_study
from tests.survey.studies import file_at, read_csv, write


@pytest.fixture
def data(tmp_path):
    return write_archive(
        tmp_path / "data",
        file_at("=ridge/a.wav", "2025-05-10 06:00Z", 600.5, [20]),
        file_at("Área/a.wav", "2025-05-11 06:00Z", 1800),
    )


def test_the_files_are_the_python_tables_and_say_that_they_are_unverified(cli, data, tmp_path):
    out = tmp_path / "out"
    outcome = cli("survey", data, "-o", out, "--scientific-name", "Ninox boobook")
    assert (outcome.status, outcome.out) == (0, "")

    assert (out / "by_site_day.csv").read_text(encoding="utf-8").splitlines() == [
        "\ufeffsite,date,label,listened_s,bouts,confirmed,rejected,detections,undecided,verification",
        "'=ridge,2025-05-10,whistler,600.5,1,0,0,1,0,unverified",
        "Área,2025-05-11,whistler,1800,0,0,0,0,0,unverified",
    ]
    assert read_csv(out / "history.csv")[1] == {
        "site (unverified)": "Área",
        "2025-05-10": "NA",
        "2025-05-11": "0",
    }
    assert read_csv(out / "effort_hours.csv")[1] == {"site": "Área", "2025-05-10": "0", "2025-05-11": "0.5"}
    results = survey(data)
    for name in ("by_site", "by_site_day", "by_site_hour"):
        row = list(getattr(results, name))[1]
        written = read_csv(out / f"{name}.csv")[1]
        assert {column: type(cell)(written[column]) for column, cell in row.items()} == row
        assert row["verification"] == "unverified"
    assert "history.csv is unverified" in (out / "UNVERIFIED.txt").read_text(encoding="utf-8")
    assert "These results are unverified" in (out / "report.html").read_text(encoding="utf-8")
    assert "whistler: unverified" in outcome.err
    assert "has no presence" in outcome.err


def test_a_table_is_also_a_data_frame(data):
    history = survey(data).history["whistler"]
    for frame in (history.frame, pd.DataFrame(history.columns)):
        assert list(frame.columns) == ["site", "2025-05-10", "2025-05-11"]
        assert frame["2025-05-10"].isna().tolist() == [False, True]
    assert repr(next(iter(history))) == "{'site': '=ridge', '2025-05-10': 1, '2025-05-11': None}"


def test_names_with_commas_and_quotes_read_back(cli, data, tmp_path):
    sites = write(tmp_path / "sites.csv", "site,folder", '"Ridge, ""top""",=ridge', "NA,Área")
    assert cli("survey", data, "--sites", sites, "-o", tmp_path / "out").status == 0
    for name in ("by_site.csv", "effort_hours.csv"):
        assert [row["site"] for row in read_csv(tmp_path / "out" / name)] == ['Ridge, "top"', "NA"]


def test_a_label_whose_audio_is_all_dead_has_every_output(cli, data, tmp_path):
    write_archive(data, file_at("pond/a.wav", "2025-05-11 06:00Z", 60, dead=[(0, 60)], label="owl"))
    out = tmp_path / "out"
    assert cli("survey", data, "-o", out, "--scientific-name", "owl=Ninox boobook").status == 0
    assert {row["2025-05-11"] for row in read_csv(out / "history_owl.csv")} == {"NA"}
    assert "No live audio was analysed." in (out / "report.html").read_text(encoding="utf-8")


def test_without_pandas_there_is_help_and_one_line_on_the_extra(data, tmp_path):
    def run(*options):
        code = "import runpy, sys; sys.modules['pandas'] = None; "
        code += "runpy.run_module('eso_edge', None, '__main__')"
        return subprocess.run(
            [sys.executable, "-c", code, "survey", *options], capture_output=True, text=True
        )

    assert "--occasion-days" in run("--help").stdout
    refused = run(data, "-o", tmp_path / "out")
    assert refused.returncode == 1
    assert refused.stderr.count("\n") == 1
    assert 'pip install ".[survey]"' in refused.stderr


def test_a_second_run_leaves_nothing_stale_and_keeps_edits(cli, data, tmp_path):
    out = tmp_path / "out"
    assert cli("survey", data, "-o", out, "--scientific-name", "Ninox boobook").status == 0
    write(out / "history of the project.csv", "mine")
    write_archive(data, file_at("Área/a.wav", "2025-05-11 06:00Z", 1800, label="Owl/2"))
    edited = write(out / "by_site.csv", "mine")

    refused = cli("survey", data, "-o", out)
    assert refused.status == 1
    assert "--overwrite" in refused.err
    assert edited.read_text() == "mine\n"

    assert cli("survey", data, "-o", out, "--overwrite").status == 0
    histories = {path.name for path in out.glob("history*")}
    assert histories == {"history_owl_2.csv", "history_whistler.csv", "history of the project.csv"}
    assert not (out / "darwin_core.zip").exists()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["missing"], 1, "missing: no such folder"),
        (["--sites", "missing.csv"], 1, "missing.csv: No such file"),
        (["--label", "gibbon"], 1, "the labels are whistler"),
        (["--first-day", "2026-01-01"], 1, "no live audio has both a site and a time; left out 40 min"),
        (["--first-day", "1950-01-01"], 1, "over 40 years"),
        (["--first-day", "01/02/2025"], 2, "is no day"),
        (["--timezone", "Mars"], 2, "is no time zone"),
        (["--precision", "1"], 2, "between 0 and 1"),
        (["--scientific-name", "owl=Ninox"], 2, "LABEL=NAME"),
        (["--license", "CC0"], 2, "needs --scientific-name"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, data, tmp_path, options, status, message):
    outcome = cli("survey", data, *options, "-o", tmp_path / "out")
    assert outcome.status == status
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_the_report_fits_a_phone_and_loads_nothing(cli, tmp_path):
    names = ["<b>bold<b>", "$x^{$", "日本", "A name that goes on and on and on_and_on_and_on_and_on_and_on"]
    simulate_study(tmp_path, names, nights=6)
    options = ["--sites", tmp_path / "sites.csv", "--precision", 0.9]
    outcome = cli("survey", tmp_path / "data", *options, "-o", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    address = (tmp_path / "out" / "report.html").as_uri()

    chromium = program("chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        for width in (320, 390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("img").count() == 6
        assert page.locator(".beside tbody th").all_inner_texts() == names
        assert page.locator(".calendar .names").first.locator("span").all_inner_texts() == names
        assert "日本" in page.locator(".map text").all_text_contents()
        assert "2 of 4 sites" in page.locator(".answer").inner_text()
        methods = page.locator(".methods").inner_text()

    assert "a run of at least 3 windows with a score above 0.8" in methods
    assert "against a target of 0.9" in methods
    assert [url for url in requests if not url.startswith("data:")] == [address]
