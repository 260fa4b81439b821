import shutil
from functools import partial

import pytest
from release.keeper import lab, published  # noqa: F401

from widebench.report.page import html

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture
def opening_settings_only(monkeypatch):
    """For a test that changes no control: most of a page's time goes to its other settings."""
    monkeypatch.setattr(html, "Layout", partial(html.Layout, opening_only=True))


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


class Report:
    def __init__(self, page):
        self.page = page

    def settled(self):
        self.page.locator("body[data-settings]:not([aria-busy])").wait_for(timeout=120_000)
        return self

    def choose(self, **settings):
        for name, value in settings.items():
            self.page.select_option(f"select[name={name}]", value)
        return self.settled()

    def text(self, slot):
        return self.page.locator(f"[data-slot={slot}]").inner_text()

    def table(self, name):
        """Its columns of text, by title."""
        script = "t => [...t.rows].map(row => [...row.cells].filter(c => !c.matches('.bar')).map(c => c.textContent))"
        titles, *rows = self.page.locator(f"table[data-name={name}]").evaluate(script)
        return dict(zip(titles, map(list, zip(*rows, strict=True)), strict=True))

    def figure(self, name):
        """The rows that it was drawn from, once it has been drawn."""
        figure = self.page.locator(f"figure[data-name={name}]")
        assert figure.locator(".vega-embed svg").count() == 1
        return figure.evaluate("figure => JSON.parse(figure.querySelector('script').textContent).data.values")


@pytest.fixture
def open_report(browser):
    """Fails the test on any console error or warning, and on any request but for the file itself."""
    context, troubles, opened = browser.new_context(offline=True), [], []

    def open_(path, address="", width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        opened.append(path.resolve().as_uri())
        page.on("console", lambda message: message.type in ("error", "warning") and troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("request", lambda request: request.url.partition("#")[0] in opened or troubles.append(request.url))
        page.goto(opened[-1] + address)
        return Report(page).settled()

    yield open_
    context.close()
    assert troubles == []
