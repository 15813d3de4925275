"""report.html in a real browser, at a phone's size and a desktop's."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# The texts of the numbers that take more than one line, or lie outside the screen.
BROKEN_NUMBERS = """() => [...document.querySelectorAll('td, .bars b, .change, .matrix b')].flatMap(cell =>
    [...cell.childNodes].filter(node => /\\d/.test(node.data ?? '')).filter(node => {
        const range = document.createRange();
        range.selectNode(node);
        const lines = new Set([...range.getClientRects()].map(box => Math.round(box.top)));
        return lines.size > 1 || range.getBoundingClientRect().right > window.innerWidth;
    }).map(node => node.data.trim()))"""
# The pictures have 170 dots an inch and letters of about 10 points.
LETTER_HEIGHTS_PX = """() => [...document.images].map(
    image => 10 / 72 * 170 * image.clientWidth / image.naturalWidth)"""


def test_every_number_and_plot_can_be_read(evaluate, folder):
    chromium = shutil.which("chromium")
    if chromium is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("chromium is not installed")
    site = folder / "a_site_with_a_very_long_name_that_has_no_spaces_in_it_at_all"
    site.mkdir()
    for path in list(folder.glob("b.*")):
        path.rename(site / path.name)
    command = ("bench", "--repeats", 1, "--run-seconds", 0, "--power-seconds", 0)
    report = evaluate(folder, command=command).folder / "report.html"

    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        for width in (390, 1280):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.goto(report.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(BROKEN_NUMBERS) == []
            assert min(page.evaluate(LETTER_HEIGHTS_PX)) >= 10
            assert (
                page.locator(".card", has_text="F1").first.locator(".change", has_text="points").count() == 1
            )
            assert page.get_by_text("annotated call that it is surest of").is_visible()
