"""The pages in headless Chromium, wide and narrow."""

import shutil

import pytest

from tests.report.pages import HOSTILE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
LABELS_OUTSIDE = """[...document.querySelectorAll(".panels text")].filter((text) => {
    const own = text.getBoundingClientRect(), frame = text.closest("svg").getBoundingClientRect();
    return own.left < frame.left - 8 || own.right > frame.right + 8;
}).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def reports(sweep, hostile, signal, audited):
    # Made before the browser starts, which takes this thread's event loop.
    return {"sweep": sweep[1], "hostile": hostile[1], "signal": signal[1], "audit": audited[1]}


@pytest.mark.parametrize("name", ["sweep", "hostile", "signal", "audit"])
def test_a_page_shows_its_content_and_asks_for_nothing(reports, browser, name):
    report, errors, requests = reports[name], [], []
    with browser.new_page() as page:
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(LABELS_OUTSIDE) == []
            assert page.locator(".panels svg").first.bounding_box()["width"] > 280
        assert report.findings[0][:20] in page.inner_text("#findings")
        assert page.locator("figure").count() >= 3 and page.evaluate("window.hacked") is None
    assert not errors
    assert [one for one in requests if not one.startswith("data:")] == [report.path.as_uri()]


def test_the_calls_can_be_searched(reports, browser):
    with browser.new_page() as page:
        page.goto(reports["hostile"].path.as_uri())
        calls = page.locator(".found details:visible")
        total = calls.count()
        page.fill(".search input", f"SERVER_ERROR {HOSTILE[0]}")
        assert calls.count() == 1 < total and page.inner_text(".search output") == f"1 of {total} shown"
        calls.locator("summary").click()
        assert HOSTILE[0] in calls.inner_text()
        page.fill(".search input", "")
        assert calls.count() == total
