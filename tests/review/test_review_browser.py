"""The review page in a real browser."""

import csv
from itertools import pairwise

import pytest
import soundfile
from playwright.sync_api import expect

from eso_edge.store.study import Study
from eso_edge.store.verdicts.file import VerdictFiles
from tests.review.studies import reviewing, verdicts_in, write_study
from tests.store.archives import recording, write_archive
from tests.streaming import RATE_HZ, songs
from tests.web.browsers import DESKTOP, PHONE, open_browser, page_of

SIDEWAYS = {"width": 740, "height": 340}
TOUCH = {"has_touch": True, "is_mobile": True}


def shown_id(page):
    """Wait until the bouts on screen take verdicts, and give the ID of the first."""
    page.wait_for_function("() => layout?.cards().length && layout.cards().every((card) => card.isSeen)")
    return page.locator("#stage .bout, #tiles .bout").first.get_attribute("data-id")


def judge(page, action):
    """Do it, wait for another bout, and give the ID of the one that was on screen."""
    bout_id = shown_id(page)
    action()
    expect(page.locator(f'#stage .bout[data-id="{bout_id}"]')).to_have_count(0)
    return bout_id


def press(page, key):
    return judge(page, lambda: page.keyboard.press(key))


def saved(data):
    return {bout_id: row.verdict.value for bout_id, row in verdicts_in(data).items()}


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with page_of(browser, viewport=DESKTOP) as page:
        yield page


def test_keys_judge_skip_go_back_and_play_and_no_other_host_is_asked(page, data):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with reviewing(data, "--reviewer", "kim") as (url, server):
        page.goto(url)
        first = press(page, "y")
        expect(page.locator("#saved")).to_have_text("The one before was saved as yes")
        second = press(page, "n")
        press(page, "b")
        expect(page.locator(".given")).to_have_text("Judged no (kim)")
        assert press(page, "u") == second
        press(page, "s")
        expect(page.locator("#progress")).to_contain_text("1 yes · 0 no · 1 unsure")
        expect(page.locator("figure img")).to_have_js_property("naturalHeight", 256)

        page.locator("#autoplay").uncheck()
        page.locator("#reviewer").press_sequentially("Yun")
        third = judge(page, page.locator("#no").click)
        expect(page.locator("audio")).to_have_js_property("readyState", 4)
        page.keyboard.press("Space")
        page.wait_for_function("() => audio.currentTime > 1.7")

        server.kill()
        server.wait()
        unsaved = shown_id(page)
        place_of_yes = page.locator("#yes").bounding_box()
        page.keyboard.press("y")
        expect(page.locator("#problem")).to_contain_text("Not saved")
        assert (shown_id(page), page.locator("#yes").bounding_box()) == (unsaved, place_of_yes)
    rows = {bout_id: (row.verdict, row.reviewer) for bout_id, row in verdicts_in(data).items()}
    assert rows == {first: ("yes", "kim"), second: ("unsure", "kim"), third: ("no", "Yun")}
    assert all(request.removeprefix("blob:").startswith(url) for request in requests)


def test_a_double_tap_gives_one_verdict(page, data):
    # The second tap comes just after the next bout is on screen, which is the worst moment.
    tap_again = """() => new MutationObserver(() => setTimeout(() => byId("yes").click(), 100))
        .observe(byId("stage"), { childList: true })"""
    with reviewing(data) as (url, _server):
        page.goto(url)
        shown_id(page)
        page.evaluate(tap_again)
        first = judge(page, page.locator("#yes").click)
        shown_id(page)
    assert saved(data) == {first: "yes"}


def test_a_second_tab_shows_the_verdict_that_it_would_have_overridden(browser, page, data):
    with reviewing(data, "--reviewer", "kim") as (url, _server), page_of(browser) as idle:
        idle.goto(url)
        bout_id = shown_id(idle)
        idle.route("**/api/verdicts?*", lambda route: route.abort())  # It has not looked again since.
        page.goto(f"{url}bouts/{bout_id}")
        shown_id(page)
        page.keyboard.press("y")
        expect(page.locator(".given")).to_have_text("Judged yes (kim)")

        idle.keyboard.press("u")
        expect(idle.locator("#problem")).to_contain_text("this was judged yes meanwhile")
        expect(idle.locator(".given")).to_have_text("Judged yes (kim)")
        assert saved(data) == {bout_id: "yes"}
        press(idle, "u")
        assert saved(data) == {bout_id: "unsure"}
        page.evaluate("window.dispatchEvent(new Event('focus'))")
        expect(page.locator(".given")).to_have_text("Judged unsure (kim)")


def test_after_a_reload_a_verdict_is_found_changed_and_withdrawn(cli, page, data):
    with reviewing(data, "--reviewer", "kim") as (url, _server):
        page.goto(url)
        shown_id(page)
        page.keyboard.press("t")
        page.keyboard.type("=far, <b>y</b>\n")
        doubtful = press(page, "u")
        other = judge(page, lambda: (page.keyboard.press("o"), page.keyboard.type("Tawny Owl\n")))
        wrong = press(page, "y")
        rows = {row["id"]: row for row in csv.DictReader(cli("detections", data).out.splitlines())}
        assert rows[doubtful]["note"] == "'=far, <b>y</b>"
        assert (rows[other]["verdict"], rows[other]["other_species"]) == ("no", "Tawny Owl")

        page.reload()
        page.get_by_role("link", name="Judged").click()
        expect(page.locator(".tile")).to_have_count(3)
        assert shown_id(page) == wrong
        page.get_by_role("button", name="Withdraw").first.click()
        expect(page.locator("#progress")).to_contain_text("0 yes")
        page.get_by_role("link", name="Unsure", exact=True).click()
        expect(page.locator(".tile .given")).to_have_text(["Judged unsure (kim) · “=far, <b>y</b>”"])
        page.get_by_title("Open it").click()
        page.wait_for_url(f"**/bouts/{doubtful}*")
        shown_id(page)
        expect(page.locator("#stage h2")).to_have_text("whistler?")
        page.keyboard.press("y")
        expect(page.locator(".given")).to_contain_text("Judged yes (kim) · “=far")
    assert saved(data) == {doubtful: "yes", other: "no"}


def test_in_the_grid_only_what_is_marked_gets_a_verdict(page, tmp_path):
    data = write_study(tmp_path, sites="abcde")
    with reviewing(data) as (url, _server):
        page.goto(url)
        page.get_by_role("link", name="Grid").click()
        expect(page.locator(".tile")).to_have_count(24)
        first = shown_id(page)
        page.keyboard.press("y")
        third = page.locator(".tile").nth(2)
        third.locator("figure").click()
        page.wait_for_function("() => audio.currentTime > 1.6")
        third.get_by_role("button", name="No", exact=True).dblclick()
        expect(page.locator("#progress")).to_contain_text("1 yes · 1 no")
        expected = {first: "yes", third.get_attribute("data-id"): "no"}

        page.locator("#next").click()
        expect(page.locator(".tile")).to_have_count(6)
        assert saved(data) == expected
        shown_id(page)
        page.locator("#rest-no").click()
        expect(page.locator("#progress")).to_contain_text("1 yes · 7 no")
        page.locator("#next").click()
        expect(page.locator("#tiles")).to_contain_text("Go back to the 22 without a verdict")


def test_a_trained_bundles_calls_are_marked_and_the_view_can_be_changed(cli, page, bird_models, tmp_path):
    (tmp_path / "audio").mkdir()
    soundfile.write(
        tmp_path / "audio" / "20250501_060000.wav", songs({"whistler": [6.3, 15]}, 25)[0], RATE_HZ
    )
    assert cli("replay", bird_models / "eso", tmp_path / "audio", "--data-dir", tmp_path / "data").status == 0
    with reviewing(tmp_path / "data") as (url, _server):
        page.goto(f"{url}?way=all")
        shown_id(page)
        call = page.locator(".call").bounding_box()
        extent = page.locator(".extent").bounding_box()
        assert (call["x"] - extent["x"]) / extent["width"] == pytest.approx(0.3 / 3, abs=0.06)

        page.get_by_label("Context").select_option("5 s")
        page.get_by_label("Speed").select_option("2× slower")
        page.get_by_label("From kHz").fill("1")
        page.get_by_label("To kHz").fill("1.6")
        page.keyboard.press("Enter")
        expect(page.locator(".tick")).to_have_text(["1.1", "1.2", "1.3", "1.4", "1.5 kHz"])
        expect(page.locator("audio")).to_have_js_property("duration", 2 * 13)
        confirmed = press(page, "y")
        expect(page.locator("#stage .flag")).to_have_text("2× slower")
        page.keyboard.press("c")
        expect(page.locator("#known .tile")).to_have_attribute("data-id", confirmed)
        page.reload()
        expect(page.locator("#stage .tick").last).to_have_text("1.5 kHz")


def test_imported_tables_are_reviewed_and_checked_for_missed_calls(cli, page, data, tmp_path):
    table = tmp_path / "BirdNET.csv"
    table.write_text("File,Start (s),End (s),Common name,Confidence\nnorth/0.wav,0,3,Tawny Owl,0.7\n")
    imported = tmp_path / "imported"
    assert cli("import", table, "--recordings", tmp_path / "archive", "--data-dir", imported).status == 0
    with reviewing(imported) as (url, _server):
        page.goto(url)
        press(page, "y")
        expect(page.locator("#stage")).to_contain_text("Nothing is left")
        expect(page.locator(".command").first).to_contain_text("--label 'Tawny Owl' --min-score 0.70")
        expect(page.locator("#precision")).to_contain_text("1 bout, with")

        page.get_by_role("link", name="Missed calls").click()
        expect(page.locator("#stage h2")).to_contain_text("Does Tawny Owl call here?")
        found = press(page, "y")
        press(page, "n")
        expect(page.locator("#missed")).to_contain_text("2 checked, 1 with a call")
        expect(page.locator("#missed")).to_contain_text("About 93 % are missed")
        page.goto(f"{url}bouts/{found}")
        expect(page.locator(".given")).to_contain_text("Judged yes")
    assert len(VerdictFiles([imported]).read().on_stretches) == 2


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE, SIDEWAYS], ids=["desktop", "upright", "sideways"])
def test_species_and_verdicts_are_in_sight_among_many_long_labels(cli, browser, data, tmp_path, viewport):
    labels = [f"Rufous-bellied Whistling Thrush of the Lowlands {number}" for number in range(100, 300)]
    rows = [f"north/0.wav,{start_s},{start_s + 3},{label},0.7" for label in labels for start_s in (0, 6)]
    table = tmp_path / "BirdNET.csv"
    table.write_text("\n".join(["file,start,end,label,score", *rows]))
    imported = tmp_path / "imported"
    assert cli("import", table, "--recordings", tmp_path / "archive", "--data-dir", imported).status == 0
    with page_of(browser, viewport=viewport) as page, reviewing(imported) as (url, _server):
        page.goto(url)
        press(page, "y")
        press(page, "b")
        for part in ("[name=label]", "#stage .given", "figure", "#unsure"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
        if viewport is DESKTOP:
            page.keyboard.press("c")
            expect(page.locator("#known figure")).to_be_in_viewport(ratio=1)
        page.locator("[name=label]").select_option(labels[-1])
        expect(page.locator("#stage h2")).to_have_text(f"{labels[-1]}?")
        expect(page.locator("[name=label] option").first).to_have_text(f"{labels[0]} (1 of 2 judged)")


def test_the_suggested_survey_has_the_days_of_the_review(page, data):
    rows = [f"{bout.id},yes" for bout in Study([data]).bouts()]
    (data / "verdicts.csv").write_text("\n".join(["id,verdict", *rows]))
    with reviewing(data, "--timezone", "Asia/Tokyo", "--day-start-hour", "12") as (url, _server):
        page.goto(url)
        expect(page.locator(".command").last).to_contain_text("--day-start-hour 12 --timezone Asia/Tokyo")


def test_a_recording_that_was_replaced_says_so_and_can_be_skipped(page, data):
    soundfile.write(data.parent / "archive" / "north" / "0.wav", songs({}, 20)[0], RATE_HZ)
    with reviewing(data) as (url, _server):
        page.goto(f"{url}?way=all")
        expect(page.locator("#problem")).to_contain_text("is another recording now")
        press(page, "s")
    assert saved(data) == {}


@pytest.mark.parametrize("viewport", [PHONE, SIDEWAYS], ids=["upright", "sideways"])
def test_best_first_by_touch_on_a_phone(browser, data, viewport):
    with page_of(browser, viewport=viewport, **TOUCH) as page, reviewing(data) as (url, _server):
        page.goto(url)
        page.get_by_role("link", name="Best first").tap()
        page.wait_for_url("**way=best**")
        for part in ("#unsure", "#yes", "#back", "figure"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
        place_of_back = page.locator("#back").bounding_box()
        for _ in range(4):
            judge(page, page.locator("#yes").tap)
        expect(page.locator("#stage")).to_contain_text("Nothing is left")
        expect(page.locator("#progress")).to_contain_text("4 of 4 site-days done, 4 confirmed")
        assert page.locator("#back").bounding_box() == place_of_back

        page.locator("#back").tap()
        judge(page, page.locator("#no").tap)
        expect(page.locator(".bout .facts")).to_contain_text("Score 0.900")
        page.get_by_role("link", name="Judged").tap()
        expect(page.locator(".tile")).to_have_count(4)
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_long_scores_under_the_chart_do_not_overlap_on_a_phone(browser, tmp_path):
    bouts = [(5 * number, 3, 1 - (number + 1) / 10**8) for number in range(36)]
    data = write_archive(tmp_path / "data", recording("north/a.wav", duration_s=200, bouts=bouts))
    with page_of(browser, viewport=PHONE) as page, reviewing(data) as (url, _server):
        page.goto(url)
        labels = page.locator('.chart text[y="100%"][dx]')
        expect(page.locator(".chart .axis")).to_have_text(["Lowest score that is kept", "Precision"])
        boxes = [label.bounding_box() for label in labels.all()]
    assert len(boxes) > 1
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(boxes))
