"""The page, its JSON and its metrics, over a real daemon's data."""

import csv
import io
import json
import shutil
import time
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timezone
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import soundfile
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from eso_edge.recorder.config.file import load_config
from eso_edge.store.card.rows import Span
from eso_edge.store.card.writer import Store
from eso_edge.web.access import MAX_WRONG_PASSWORDS
from eso_edge.web.app import create_app
from eso_edge.web.shown_recorder import ShownRecorder
from tests.optional import HAS_SYMLINKS
from tests.recorder.rig import quiet
from tests.store.folders import NOON_UTC, bout, span, write_folder
from tests.web.servers import fake_daemon, serving

PASSWORD = "fünf-Gibbons"


def client(rig, password=None):
    return create_app(ShownRecorder.from_config(load_config(rig.config)), password).test_client()


def metrics(site):
    families = text_string_to_metric_families(site.get("/metrics").text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_health_shows_with_its_reason_in_the_page_json_and_metrics(rig):
    site = client(rig.play(quiet(1), speed=1, send={"webhook": None}))
    assert "the daemon stopped" in site.get("/").text
    assert site.get("/api/status").json["healthy"] is False
    assert (metrics(site)["eso_edge_up"], metrics(site)["eso_edge_bouts_total"]) == (0, 3)
    rig.start().wait_until("listening")
    assert "Listening" in site.get("/").text
    assert -60 < metrics(site)["eso_edge_input_level_dbfs"] < -20
    assert metrics(site)["eso_edge_healthy"] == 1
    assert "eso_edge_power_watts" not in metrics(site)


def test_a_recorder_that_never_ran_and_a_damaged_database_still_give_a_page(rig):
    shutil.rmtree(rig.data)
    page = client(rig).get("/").text
    assert "has never run" in page
    assert f"{rig.data}: no such data folder" in page
    assert "No bouts" not in page
    assert not rig.data.exists()
    rig.data.mkdir()
    rig.database.write_text("no database" * 100)
    assert "cannot be read" in client(rig).get("/").text
    assert client(rig).get("/download/bouts.csv").status_code == 503


def test_activity_counts_local_hours_and_tells_gaps_from_silence(rig, card):
    shutil.rmtree(rig.data)
    start_utc = datetime(2020, 3, 1, 0, 30, tzinfo=timezone.utc).timestamp()
    with closing(Store(rig.data)) as store:
        for number, (cause, duration_s) in enumerate([("listening", 5400), ("no signal", 1800)]):
            store.put(Span(start_utc + 5400 * number, "a", duration_s, cause, "", "ridge", True))
        for offset_s in (0, 3599, 3600):
            store.put(replace(card.bouts()[0], start_utc=start_utc + offset_s))
        store.commit()
    site = client(rig.configure(timezone="Asia/Kolkata"))
    activity = site.get("/api/activity").json
    assert date.fromisoformat(activity["days"][0]["day"]) == date(2020, 3, 1)
    hours = [(hour["bouts"], hour["listening_s"], hour["gap_s"]) for hour in activity["days"][0]["hours"]]
    assert hours[5:8] == [(0, 0, 0), (2, 3600, 0), (1, 1800, 1800)]
    assert [gap["cause"] for gap in activity["gaps"]] == ["no signal"]
    assert len(site.get("/api/bouts?day=2020-03-01&hour=6").json["bouts"]) == 2


def test_paging_gives_each_bout_once_even_if_they_start_together(rig):
    with closing(Store(rig.data)) as store:
        for row in rig.bouts():
            store.put(replace(row, id=row.id[::-1]))
        store.commit()
    site, seen, before = client(rig), [], ""
    while before is not None:
        page = site.get("/api/bouts", query_string={"limit": 1, "before": before}).json
        seen, before = seen + [bout["id"] for bout in page["bouts"]], page["before"]
    assert seen == [bout.id for bout in reversed(rig.bouts())]


def test_the_spectrogram_shows_the_call_where_the_bout_is(card):
    site = client(card)
    bout = site.get("/api/bouts").json["bouts"][1]
    shades = np.asarray(Image.open(io.BytesIO(site.get(bout["spectrogram_url"]).data)))[::-1]
    # The call sweeps 1000 to 1500 Hz, which are the rows 50 to 70 of this model's 128.
    columns = np.flatnonzero(shades[55:70].max(axis=0) > 180) / shades.shape[1] * bout["clip_s"]
    assert bout["clip_start_s"] < columns.min() < columns.max() < bout["clip_start_s"] + bout["duration_s"]
    assert shades[80:].max() < 180


def test_downloads_are_what_detections_writes(card, cli):
    site = client(card)
    assert site.get("/download/bouts.csv").text == cli("detections", card.config).out
    assert (
        site.get("/download/bouts.selections.txt").text
        == cli("detections", card.config, "--format", "raven").out
    )
    assert not list(csv.DictReader(io.StringIO(site.get("/download/bouts.csv?day=2001-01-01").text)))
    assert "listening" in site.get("/download/effort.csv").text


def test_a_csv_with_accents_is_marked_for_excel(tmp_path, cli):
    card = write_folder(tmp_path / "card", bout("a", label="écureuil"))
    assert cli("detections", card, "-o", tmp_path / "bouts.csv").status == 0

    downloaded = card_client(card).get("/download/bouts.csv").data

    assert downloaded.startswith(b"\xef\xbb\xbffile,")
    assert downloaded == (tmp_path / "bouts.csv").read_bytes()


def test_nothing_outside_the_clips_folder_is_served(rig):
    site, name = client(rig), rig.bouts()[0].clip
    assert site.get(f"/clips/{name}", headers={"Range": "bytes=0-3"}).data == b"fLaC"
    (rig.data / "clips" / name).unlink()
    if HAS_SYMLINKS:
        (rig.data / "clips" / name).symlink_to(rig.config)
    upwards = ("../recorder.sqlite3", "..%5Crecorder.sqlite3", "%2e%2e/%2e%2e/recorder.yaml")
    for path in (name, *upwards, str(rig.config), "a%00.wav"):
        for address in (f"/clips/{path}", f"/spectrograms/{rig.bouts()[0].model}/{path}.png"):
            assert site.get(address, follow_redirects=True).status_code == 404


@pytest.mark.parametrize(
    "query", ["day=x", "day=0001-01-01", "day=2026-01-01&hour=24", "limit=0", "since=soon", "before=x"]
)
def test_a_bad_query_gets_a_message(card, query):
    assert client(card).get(f"/?{query}").status_code == 400


def test_it_changes_nothing(card):
    site, content = client(card), card.database.read_bytes()
    assert site.post("/api/bouts").status_code == 405
    assert site.get("/").status_code == 200
    assert card.database.read_bytes() == content


def test_any_address_but_loopback_needs_a_password(card, cli):
    outcome = cli("serve", card.config, "--host", "0.0.0.0")
    assert outcome.status == 2
    assert "needs serve.password" in outcome.err
    assert client(card).get("/", headers={"Host": "elsewhere.example"}).status_code == 403


def test_the_password_guards_every_route_and_guesses_are_limited(card):
    site = client(card, PASSWORD)
    for path in ("/", "/metrics", "/api/bouts", f"/clips/{card.bouts()[0].clip}", "/download/bouts.csv"):
        assert site.get(path).status_code == 401
        assert site.get(path, auth=("anyone", PASSWORD)).status_code == 200
    statuses = [site.get("/", auth=("a", "guess")).status_code for _ in range(MAX_WRONG_PASSWORDS + 1)]
    assert statuses[-2:] == [401, 429]


def test_the_server_reads_its_password_from_a_file(rig):
    (rig.folder / "password.txt").write_text(f"{PASSWORD}\n", encoding="utf-8")
    with (
        serving(rig.configure(serve={"password_file": "password.txt"}).config) as url,
        pytest.raises(HTTPError, match="401"),
    ):
        build_opener(ProxyHandler({})).open(url)


def card_client(folder):
    return create_app(ShownRecorder.from_card(folder)).test_client()


def test_serve_names_a_data_folder_that_is_absent_and_a_config_among_folders(rig, cli, tmp_path):
    shutil.copytree(rig.data, tmp_path / "second card")
    assert "served alone" in cli("serve", rig.config, tmp_path).err
    shutil.rmtree(rig.data)
    for path in (rig.config, rig.data):
        outcome = cli("serve", path)
        assert outcome.status == 1
        assert str(rig.data) in outcome.err


@pytest.mark.parametrize("password", ["c2VjcmV0=c2VjcmV0==", "fünf Gibbons", "a=b, c=d, e=f"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_any_password_works_as_a_bearer_token(card, password, encoding):
    site = client(card, password)
    header = f"Bearer {password}".encode(encoding).decode("latin-1")

    assert site.get("/metrics", headers={"Authorization": header}).status_code == 200
    assert site.get("/metrics", headers={"Authorization": header[:-1]}).status_code == 401


def test_after_a_database_was_set_aside_the_page_and_the_download_have_the_same_rows(tmp_path):
    write_folder(tmp_path, span("s"), *(bout(f"old {number}", NOON_UTC + number) for number in range(9)))
    (tmp_path / "recorder.sqlite3").rename(tmp_path / "recorder.damaged-1.sqlite3")
    write_folder(tmp_path, span("t", NOON_UTC + 60), bout("new", NOON_UTC + 70))
    site = card_client(tmp_path)

    downloaded = [row["id"] for row in csv.DictReader(site.get("/download/bouts.csv").text.splitlines())]

    assert len(downloaded) == 10
    assert [each["id"] for each in site.get("/api/bouts").json["bouts"]] == downloaded[::-1]
    assert site.get("/api/status").json["bouts"] == {"whistler": 10}
    assert sum(hour["bouts"] for hour in site.get("/api/activity").json["days"][0]["hours"]) == 10


def test_a_running_recorder_opens_on_today_and_leads_to_days_far_ahead(tmp_path):
    ahead_utc = time.time() + 400 * 86_400
    write_folder(tmp_path, bout("ahead", ahead_utc), span("now", time.time() - 60), timezone="UTC")
    with fake_daemon(tmp_path):
        activity = card_client(tmp_path).get("/api/activity").json

    assert activity["later_day"] == time.strftime("%Y-%m-%d", time.gmtime(ahead_utc))
    assert sum(hour["listening_s"] for day in activity["days"] for hour in day["hours"]) >= 59


def test_a_flac_clip_is_played_and_drawn(rig):
    row = rig.bouts()[0]
    samples, rate_hz = soundfile.read(rig.data / "clips" / row.clip)
    for number, suffix in enumerate(["wav", "flac"]):
        name = f"000000/000000099_call.{suffix}"
        soundfile.write(rig.data / "clips" / name, samples, rate_hz)
        write_folder(rig.data, replace(row, id=suffix, start_utc=row.start_utc + 1000 + number, clip=name))
    site = client(rig)

    flac, wav = site.get("/api/bouts?limit=2").json["bouts"]

    assert flac["clip_s"] == wav["clip_s"]
    assert site.get(flac["clip_url"]).mimetype == "audio/flac"
    assert site.get(wav["clip_url"]).mimetype == "audio/wav"
    assert site.get(flac["spectrogram_url"]).data == site.get(wav["spectrogram_url"]).data


def test_status_says_the_same_in_words_and_in_json(rig, cli):
    rig.configure(timezone="Europe/Berlin")
    resting = {"state": "off schedule", "next_listen_time": "2026-07-01T03:30:00Z"}
    with fake_daemon(rig.data, **resting, clip_notice="9 clips were deleted"):
        words = cli("status", rig.config)
        assert words.status == 0
        assert "listens next on Wed 01 Jul, 05:30 CEST" in words.out
        assert "9 clips were deleted" in words.out
    for fault in ({"schedule_never_opens": True}, {"fault_before_rest": "no signal"}, {"source_fault": "x"}):
        with fake_daemon(rig.data, **resting, **fault):
            outcome = cli("status", rig.config, "--json")
            assert outcome.status == 1
            assert json.loads(outcome.out)["footprint"]["start_time"] == "2026-03-01T12:00:00Z"
