"""The report in a real browser."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

SCRIPT = "</script><script>window.ran=1</script>"


@pytest.fixture
def page(harness, file, nested):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not (os.environ.get("CI") and sys.platform == "linux"):
        pytest.skip("needs Chromium or Chrome on PATH")
    arabic = nested.read_text("utf-8")
    hostile = f"{SCRIPT} B-<img/src=x/onerror=window.ran=1>\n<!-- B-$\\frac$\nword O\n\n" * 30
    file("gold/Arabic.txt", arabic)
    file("gold/Web&.txt", hostile)
    file("perfect.txt", f"{arabic}\n{hostile}")
    file("weaker.txt", f"{arabic.replace('B-DATE', 'O').replace('B-CURR', 'B-UNIT')}\n{hostile}")
    harness("report weaker.txt perfect.txt --gold gold -o report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_context(offline=True).new_page()
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        yield page
        assert trouble == []


def test_text_stays_text_and_every_chart_draws(page):
    assert page.evaluate("window.ran") is None
    assert SCRIPT in page.locator(".token").all_text_contents()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7
    assert page.locator("tbody tr").first.inner_text().split()[:4] == ["perfect", "100.00", "100.00", "100.00"]


def test_arabic_runs_right_to_left_with_nested_spans_in_lanes(page):
    arabic, latin = page.locator(".sentence").first, page.locator(".sentence").last
    for sentence, leftwards in ((arabic, True), (latin, False)):
        first, second = (sentence.locator(".token").nth(at).bounding_box()["x"] for at in (0, 1))
        assert (second < first) == leftwards
    innermost = arabic.locator(".word").nth(3).locator(".gold")
    assert [bar.get_attribute("title") for bar in innermost.all()] == [
        f"gold {k}: right" for k in ("OCC", "ORG", "GPE")
    ]


def test_filters_and_paging(page):
    def count(**choices):
        for name, value in choices.items():
            page.select_option(f"#{name}", value)
        return page.locator("#count").inner_text()

    assert count() == "1–25 of 38"
    page.click("#next")
    assert count() == "26–38 of 38"
    assert count(domain="Arabic") == "1–8 of 8"
    assert count(error="any") == "none"
    assert count(system="1") == "1–2 of 2"
    assert count(error="wrong_type") == "1–1 of 1"
    assert count(type="DATE") == "none"
    assert count(error="missed") == "1–1 of 1"
