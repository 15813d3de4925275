"""A page in Chromium, which can reach nothing but this computer."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.recorder.rig import program

PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1280, "height": 800}
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def open_browser():
    chromium = program("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@contextmanager
def page_of(browser, **options):
    """An error in the page's scripts fails the test."""
    page = browser.new_page(**options)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@contextmanager
def open_page(**options):
    with open_browser() as browser, page_of(browser, **options) as page:
        yield page
