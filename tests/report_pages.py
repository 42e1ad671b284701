"""A report in a real browser that has no network."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PHONE_WIDTH = 390


@contextmanager
def opened_report(path):
    """Whatever else a test checks, the page must fit a phone, hold no script and ask for nothing."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    address, asked = Path(path).as_uri(), []
    with sync_playwright() as playwright:
        # The page's own policy would stop a request before it could be counted.
        page = playwright.chromium.launch(executable_path=chromium).new_page(bypass_csp=True, offline=True)
        page.set_viewport_size({"width": PHONE_WIDTH, "height": 800})
        page.on("request", lambda request: asked.append(request.url))
        page.route(lambda each: each != address, lambda route: route.abort())
        page.goto(address)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
        assert page.locator("script").count() == 0
    assert [each for each in asked if not each.startswith("data:")] == [address]


def words(page, selector):
    return " ".join(page.locator(selector).text_content().split())


def cells(page, table):
    """The text of a table's rows, less the first."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.locator(f"{table} tr").evaluate_all(script)[1:]
