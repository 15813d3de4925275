"""Every page and every command that takes a model, or what a model found, with each kind of bundle."""

import csv
import re
import shutil
from dataclasses import replace
from io import BytesIO

import pytest
import soundfile
from PIL import Image

from eso_edge.bundle.folder import read_manifests
from eso_edge.core.settings import BoutRules
from eso_edge.recorder.config.file import load_config
from eso_edge.review.session import ReviewSession
from eso_edge.store.study import Study
from eso_edge.web.app import create_app
from eso_edge.web.review_app import ReviewDefaults, create_review_app
from eso_edge.web.shown_recorder import ShownRecorder
from eso_edge_export.bundles import write_checked_bundle
from eso_edge_export.run_folder import read_trained_model
from eso_edge_train.bands_only.lean_settings import lean_model
from examples.soundscapes import RATE_HZ, write_dataset
from tests.conftest import TEST_DATA
from tests.recorder.rig import Rig, minute, needs_daemon
from tests.streaming import write_birds

KINDS = ["baseline", "eso", "bands only", "format 1", "format 2", "streaming", "from clips", "three labels"]


def write_bands_only(folder):
    """Without the tuning, which needs torch. Its threshold is so low that it finds bouts all the same."""
    exact = read_trained_model(TEST_DATA / "run", "eso")
    features, network = lean_model(exact.features, exact.network)
    write_checked_bundle(replace(exact, features=features, network=network), BoutRules(0.5, 1), folder)
    return folder


@pytest.fixture(scope="module", params=KINDS)
def bundle(request, tmp_path_factory, example_models, bird_models):
    folder = tmp_path_factory.mktemp("bundle") / "eso"
    return {
        "baseline": lambda: example_models / "baseline",
        "eso": lambda: example_models / "eso",
        "bands only": lambda: write_bands_only(folder),
        "format 1": lambda: shutil.copytree(TEST_DATA / "released" / "bundle-format-1", folder),
        "format 2": lambda: shutil.copytree(TEST_DATA / "released" / "bundle-format-2", folder),
        "streaming": lambda: write_birds(folder, labels=["whistler"]),
        "from clips": lambda: write_birds(folder, labels=["whistler"], rough=["whistler"]),
        "three labels": lambda: bird_models / "eso",
    }[request.param]()


@pytest.fixture(scope="module")
def rig(tmp_path_factory, bundle):
    return Rig(tmp_path_factory.mktemp("kinds") / "recorder", bundle).play(minute(), timezone="UTC").once()


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    write_dataset(folder)
    return folder


@pytest.fixture(params=["card", "archive"])
def data(request, cli, tmp_path, rig):
    if request.param == "card":
        return rig.data
    (tmp_path / "audio" / "ridge").mkdir(parents=True)
    soundfile.write(tmp_path / "audio" / "ridge" / "20250501_060000.wav", minute(), RATE_HZ)
    assert (
        cli("replay", rig.model, tmp_path / "audio", "--data-dir", tmp_path / "data", "--jobs", 1).status == 0
    )
    return tmp_path / "data"


def assert_shows_and_plays(client, html):
    pictures = re.findall(r'<img src="([^"]+)"', html)
    sounds = re.findall(r'(?:<audio [^>]*src|data-sound)="([^"]+)"', html)
    assert pictures
    assert sounds
    for address in pictures:
        darkest, brightest = Image.open(BytesIO(client.get(address.replace("&amp;", "&")).data)).getextrema()
        assert brightest - darkest > 100
    for address in sounds:
        assert soundfile.info(BytesIO(client.get(address.replace("&amp;", "&")).data)).duration >= 1


def test_the_status_page(data, bundle):
    client = create_app(ShownRecorder.from_card(data)).test_client()
    page = client.get("/?limit=3").text
    assert_shows_and_plays(client, page)
    for manifest in read_manifests(bundle):
        assert f'>{manifest.label} <span class="count">' in page
    bouts = client.get("/api/bouts?limit=1000").json["bouts"]
    assert len(client.get("/download/bouts.jsonl").text.splitlines()) == len(bouts)
    assert sum(client.get("/api/recorders").json["recorders"][0]["bouts"].values()) == len(bouts)


def test_the_status_page_of_a_config_and_its_metrics(rig):
    client = create_app(ShownRecorder.from_config(load_config(rig.config))).test_client()
    assert "cannot be shown" not in client.get("/").text
    assert 'eso_edge_bouts_total{label="whistler"}' in client.get("/metrics").text


def test_the_review_page(data):
    client = create_review_app(ReviewSession(Study([data])), ReviewDefaults(reviewer="kim")).test_client()
    assert client.get("/").status_code == 200
    assert_shows_and_plays(client, client.get("/api/next").json["bouts"][0]["html"])


def test_detections_and_survey(cli, data, bundle, tmp_path):
    bouts = list(csv.DictReader(cli("detections", data).out.splitlines()))
    outcome = cli("survey", data, "--label", "whistler", "-o", tmp_path / "out")
    assert outcome.status == 0, outcome.err

    (row,) = csv.DictReader((tmp_path / "out" / "by_site.csv").read_text().splitlines())
    assert int(row["bouts"]) == sum(bout["label"] == "whistler" for bout in bouts) > 0
    gives_calls = read_manifests(bundle)[0].call_rules is not None
    assert (tmp_path / "out" / "call_rates.csv").exists() == gives_calls
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert ("It was trained on" in report) == ("\ntraining:" in (bundle / "model.yaml").read_text())


def test_inspect_and_evaluate(cli, bundle, dataset, tmp_path):
    assert "whistler" in cli("inspect", bundle, "--plot", tmp_path / "bands.png").out
    assert Image.open(tmp_path / "bands.png").width > 100
    outcome = cli("evaluate", bundle, dataset, "--label", "whistler", "--jobs", 1, "-o", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    assert "data:image/png" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_plan(cli, rig):
    outcome = cli("doctor", rig.config, "--days", 1)
    assert outcome.status == 0, outcome.err
    assert "% of a core" in outcome.out


@needs_daemon
def test_doctor_scores_every_label(cli, bundle, tmp_path):
    outcome = cli("doctor", Rig(tmp_path, bundle).play(minute()).config)
    assert outcome.status == 0, outcome.out
    for manifest in read_manifests(bundle):
        assert re.search(rf"scoring +{manifest.label}: ", outcome.out)
