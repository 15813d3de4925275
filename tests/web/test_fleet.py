"""The table of many recorders shows which of them need attention."""

import time
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect

from eso_edge.store.card.missing import missing_card_notices
from eso_edge.web.app import create_app_for_many
from tests.recorder.rig import Rig, needs_daemon, quiet
from tests.store.folders import span, write_folder
from tests.web.browsers import PHONE, open_page
from tests.web.servers import serving

HOUR_S = 3600


def card_ending(folder, hours_ago, *more_spans, listened_hours=2):
    """Further spans are (hours, cause)."""
    rows = []
    end_utc = time.time() - hours_ago * HOUR_S
    for hours, cause in reversed([(listened_hours, "listening"), *more_spans]):
        end_utc -= hours * HOUR_S
        rows.insert(0, span(f"{folder.name} {cause}", end_utc, hours * HOUR_S, cause, recorder=folder.name))
    return write_folder(folder, *rows)


def problems(folders):
    rows = create_app_for_many(folders).test_client().get("/api/recorders").json["recorders"]
    return {row["site"]: row["problem"] for row in rows if row["problem"]}


@pytest.mark.parametrize(
    ("hours_ago", "expected"),
    [
        ([0, 0.02, 0.1, 0, 3], {"unit4": "stopped 3 h before the others"}),
        ([0, 5, 5], dict.fromkeys(["unit1", "unit2"], "stopped 5 h before the others")),
    ],
)
def test_a_copy_that_ends_early_stands_out(tmp_path, hours_ago, expected):
    assert (
        problems([card_ending(tmp_path / f"unit{n}", hours) for n, hours in enumerate(hours_ago)]) == expected
    )


def test_after_the_season_a_short_run_stands_out_and_an_earlier_one_does_not(tmp_path):
    runs = {"a": (700, 480), "b": (720, 470), "c": (722, 480), "earlier": (2000, 480), "flat": (962, 240)}
    folders = [card_ending(tmp_path / name, ago, listened_hours=hours) for name, (ago, hours) in runs.items()]
    assert problems(folders) == {"flat": "stopped after 10 d, where most ran for 20 d"}


def test_a_dead_microphone_stands_out_and_a_rest_does_not(tmp_path):
    resting = card_ending(tmp_path / "resting", 0, (9, "off schedule"))
    deaf = card_ending(tmp_path / "deaf", 0, (3, "no signal"), (6, "off schedule"))
    never = write_folder(
        tmp_path / "never", span("s", time.time() - 60, 60, "source failed", recorder="never")
    )
    assert problems([resting, deaf, never]) == {
        "deaf": "no audio at its end: no signal",
        "never": "no live audio",
    }


@needs_daemon
def test_a_killed_daemon_comes_to_the_top_by_itself(tmp_path, example_models):
    rigs = [Rig(tmp_path / name, example_models / "eso") for name in ("creek", "ridge")]
    try:
        for rig in rigs:
            rig.play(quiet(120), speed=1, recorder=rig.folder.name).start().wait_until("listening")
        with serving(tmp_path) as url, open_page(viewport=PHONE) as page:
            page.clock.install()
            page.goto(url)
            expect(page.locator("tbody th a")).to_have_text(["creek", "ridge"])
            expect(page.locator(".faulty")).to_have_count(0)

            rigs[1].kill()
            page.clock.run_for(5000)

            expect(page.locator("tbody tr").first).to_contain_text("ridge")
            expect(page.locator(".faulty")).to_contain_text("Not running")
            expect(page.locator("#heading")).to_contain_text("1 needs attention")
            assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    finally:
        for rig in rigs:
            rig.kill()


def test_a_folder_without_data_among_cards_is_named(tmp_path):
    card_ending(tmp_path / "unit1" / "eso" / "data", 0)
    for folder in ("unit1/lost+found", "unit1/eso/models", "unit2/eso", "photos", ".Trashes"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "photos" / "nest.jpg").touch()
    (notice,) = missing_card_notices([tmp_path])
    assert notice.endswith(f"left out: {tmp_path / 'unit2'}")

    card_ending(tmp_path / "unit3", 0)
    with serving(tmp_path) as url:
        page = build_opener(ProxyHandler({})).open(url).read().decode()
    assert f"left out: {tmp_path / 'photos'}, {tmp_path / 'unit2'}<" in page
