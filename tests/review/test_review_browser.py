"""The review page in a real browser."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.review.studies import reviewing, verdicts_in
from tests.store.archives import recording, write_archive
from tests.web.browsers import DESKTOP, PHONE, open_page


def judge(page, action):
    """Do it, wait for another bout, and give the ID of the one that was on screen."""
    bout_id = page.locator(".bout").get_attribute("data-id")
    action()
    expect(page.locator(f'.bout[data-id="{bout_id}"]')).to_have_count(0)
    return bout_id


def press(page, key):
    return judge(page, lambda: page.keyboard.press(key))


@pytest.fixture
def page():
    with open_page(viewport=DESKTOP) as page:
        yield page


def test_keys_judge_go_back_and_play_and_no_other_host_is_asked(page, data):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with reviewing(data, "--reviewer", "kim") as (url, server):
        page.goto(url)
        first = press(page, "y")
        second = press(page, "n")
        press(page, "b")
        expect(page.locator(".given")).to_have_text("you said no")
        assert press(page, "u") == second
        expect(page.locator("#progress")).to_contain_text("1 yes · 0 no · 1 unsure")
        expect(page.locator("figure img")).to_have_js_property("naturalHeight", 256)

        page.locator("#autoplay").uncheck()
        page.locator("#reviewer").press_sequentially("Yun")
        third = judge(page, page.locator("#no").click)
        expect(page.locator("audio")).to_have_js_property("readyState", 4)
        page.keyboard.press("Space")
        expect(page.locator("audio")).to_have_js_property("ended", True)

        server.kill()
        server.wait()
        unsaved = page.locator(".bout").get_attribute("data-id")
        page.keyboard.press("y")
        expect(page.locator("#problem")).to_contain_text("Not saved")
        assert page.locator(".bout").get_attribute("data-id") == unsaved
    saved = {bout_id: (row.verdict, row.reviewer) for bout_id, row in verdicts_in(data).items()}
    assert saved == {first: ("yes", "kim"), second: ("unsure", "kim"), third: ("no", "Yun")}
    assert all(request.removeprefix("blob:").startswith(url) for request in requests)


def test_best_first_by_touch_on_a_phone(data):
    with open_page(viewport=PHONE, has_touch=True, is_mobile=True) as page, reviewing(data) as (url, _server):
        page.goto(url)
        page.get_by_role("link", name="Best first").tap()
        page.wait_for_url("**way=best**")
        expect(page.locator(".bout")).to_be_visible()
        expect(page.locator("#unsure")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        for _ in range(4):
            judge(page, page.locator("#yes").tap)
        expect(page.locator("#stage")).to_contain_text("Nothing is left")
        expect(page.locator("#progress")).to_contain_text("4 of 4 site-days done, 4 confirmed")

        judge_again = page.locator("#no").tap
        page.locator("#back").tap()
        judge(page, judge_again)
        expect(page.locator(".bout .facts")).to_contain_text("Score 0.900")


def test_long_scores_under_the_chart_do_not_overlap_on_a_phone(tmp_path):
    bouts = [(5 * number, 3, 1 - (number + 1) / 10**8) for number in range(36)]
    data = write_archive(tmp_path / "data", recording("north/a.wav", duration_s=200, bouts=bouts))
    with open_page(viewport=PHONE) as page, reviewing(data) as (url, _server):
        page.goto(url)
        labels = page.locator('.chart text[y="100%"][dx]')
        expect(labels.first).to_be_visible()
        boxes = [label.bounding_box() for label in labels.all()]
    assert len(boxes) > 1
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(boxes))
