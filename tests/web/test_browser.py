"""The page in a real browser, at a desktop's size and a phone's."""

import pytest
from playwright.sync_api import expect

from eso_edge.store.records import StoredModel
from eso_edge.times import parse_time
from tests.store.folders import NOON_UTC, bout, span, write_folder
from tests.web.browsers import DESKTOP, PHONE, open_browser, page_of
from tests.web.servers import MARKUP_LABEL, fake_daemon, serving

DAY_S = 86_400


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with page_of(browser, viewport=PHONE) as page:
        yield page


@pytest.fixture(scope="module")
def berlin(tmp_path_factory):
    """The address of a card from two summers, whose last start had the clock years behind."""
    autumn_utc = parse_time("2025-10-26T00:30Z")
    rows = [bout("summer time", autumn_utc), bout("winter time", autumn_utc + 3600)]
    dawn_utc = parse_time("2026-07-01T04:00Z")
    for day in range(14):
        rows.append(span(f"day {day}", dawn_utc - day * DAY_S, 300))
    rows += [bout(f"dawn {number}", dawn_utc + number) for number in range(128)]
    rows.append(span("gap", dawn_utc + 300, 3300, "source stalled"))
    rows.append(span("behind", parse_time("2020-07-01T10:00Z"), 60))
    models = [StoredModel("unused", "gibbon", "{}")]
    card = tmp_path_factory.mktemp("card")
    write_folder(card / "eso" / "data", *rows, timezone="Europe/Berlin", models=models)
    with serving(card) as url:
        yield url


def test_it_fits_plays_and_needs_no_other_host(page, rig):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving(rig.config) as url:
        page.goto(url)
        expect(page.locator(".bout h3")).to_have_text([MARKUP_LABEL] * 3)
        for width in (320, 390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        page.locator("figure").first.click()
        expect(page.locator(".playhead").first).to_be_visible()
        expect(page.locator("figure img").first).to_have_js_property("naturalHeight", 128)
        expect(page.locator("audio").first).to_have_js_property("readyState", 4)
        page.locator(".hour a").first.click()
        expect(page.locator("#total")).to_be_visible()
    expect(page.locator("#lost")).to_be_visible()
    assert all(request.startswith((url, "data:")) for request in requests)


def test_every_time_is_in_the_named_zone_without_doubt(page, berlin):
    page.goto(f"{berlin}?day=2025-10-26&hour=2")

    expect(page.locator(".top small")).to_have_text("Times in Europe/Berlin")
    expect(page.locator("time")).to_have_text(["26 Oct 2025, 02:30:00 CET", "26 Oct 2025, 02:30:00 CEST"])
    expect(page.locator(".hour.chosen")).to_have_text("2")
    expect(page.locator("#health")).to_contain_text("after 2020-07-01 12:01:00 CEST")


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_a_count_is_readable_and_shows_through_a_gap(page, berlin, size):
    page.set_viewport_size(size)
    page.goto(berlin)
    cell = page.locator(".hour:has(a)")

    expect(page.locator(".grid tbody tr")).to_have_count(14)
    expect(cell).to_have_text("128", use_inner_text=True)
    box = cell.bounding_box()
    assert min(box["width"], box["height"]) >= 24
    assert cell.locator(".gap").bounding_box()["height"] < box["height"] / 4
    assert cell.evaluate("cell => parseFloat(getComputedStyle(cell).fontSize)") >= 12
    assert page.locator("#grid").evaluate("grid => grid.scrollWidth <= grid.clientWidth")


def test_every_day_with_data_can_be_reached(page, berlin):
    page.goto(berlin)
    title = page.locator("#activity h2")
    expect(title).to_contain_text("18 Jun 2026 – 1 Jul 2026")
    for link, day in [("Earlier", "26 Oct 2025"), ("Earlier", "1 Jul 2020"), ("Later", "26 Oct 2025")]:
        page.get_by_role("link", name=link).click()
        expect(title).to_contain_text(day)

    page.get_by_label("Day", exact=True).fill("2026-07-01")
    page.get_by_role("button", name="Go").click()

    expect(page.locator("#bouts h2")).to_have_text("Bouts on 1 Jul 2026")
    expect(page.locator(".bout")).to_have_count(12)


def test_a_species_without_calls_shows_and_downloads_are_named_for_the_choice(page, berlin):
    def downloaded_name():
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        return download.value.suggested_filename

    page.goto(f"{berlin}?day=2026-06-30")
    assert downloaded_name() == "ridge.2026-06-30.bouts.csv"
    page.goto(f"{berlin}?day=2026-07-01")
    page.get_by_role("link", name="gibbon 0").click()

    expect(page.locator("#bouts")).to_contain_text("No bouts of gibbon")
    assert downloaded_name() == "ridge.2026-07-01.gibbon.bouts.csv"


def test_a_bad_address_gets_a_way_back_and_the_keyboard_shows_its_place(page, berlin):
    page.goto(f"{berlin}?day=yesterday")
    expect(page.get_by_role("alert")).to_contain_text("'yesterday' is no day")
    page.get_by_role("link", name="Back").click()
    expect(page.locator("#grid")).to_be_visible()

    focused_counts = 0
    for _ in range(30):
        page.keyboard.press("Tab")
        expect(page.locator(":focus-within").last).to_have_css("outline-style", "solid")
        focused_counts += page.locator(".hour a:focus").count()
    assert focused_counts == 1


def test_a_dead_microphone_shows_while_the_schedule_rests(page, tmp_path):
    write_folder(tmp_path, span("s", NOON_UTC, 60, "off schedule"))
    state = {
        "state": "off schedule",
        "fault_before_rest": "no signal",
        "next_listen_time": "2026-03-02T05:30Z",
    }
    with fake_daemon(tmp_path, **state), serving(tmp_path, "--timezone", "UTC+8") as url:
        page.goto(url)

        expect(page.locator("#health .bad")).to_contain_text("no signal")
        expect(page.locator("#health .bad")).to_contain_text("Listens next on Mon 02 Mar, 13:30 UTC+08:00")


def test_bouts_and_their_clips_appear_by_themselves(page, rig):
    first, second, _ = rig.bouts()
    for path in rig.data.glob("recorder.sqlite3*"):
        path.unlink()
    clip = rig.data / "clips" / first.clip
    partial = clip.rename(clip.with_name(f".{clip.name}.partial"))
    page.clock.install()

    def wait_for_refresh():
        with page.expect_response(url):
            page.clock.run_for(5000)

    with fake_daemon(rig.data), serving(rig.config) as url:
        page.goto(url)
        expect(page.locator("#bouts")).to_contain_text("No bouts yet")

        write_folder(rig.data, first)
        wait_for_refresh()
        expect(page.locator(".bout")).to_contain_text("The clip is being written")
        expect(page.locator(".hour a")).to_have_text("1")
        expect(page.locator("#bouts")).not_to_contain_text("No bouts yet")

        partial.rename(clip)
        wait_for_refresh()
        page.locator("audio").evaluate("audio => { audio.loop = true; audio.muted = true; audio.play() }")

        write_folder(rig.data, second)
        wait_for_refresh()
        expect(page.locator("audio")).to_have_count(2)
        expect(page.locator("audio").last).to_have_js_property("paused", False)
