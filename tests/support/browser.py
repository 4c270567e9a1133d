"""Opens pages in a real browser that can reach nothing beyond this machine."""

import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.processes import program

LOOPBACK = {"127.0.0.1", "localhost", "::1"}
# Pixels between the default margins.
A4 = 718
# Whatever slips past the routes below, such as the browser's own traffic, finds no host.
NO_DNS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


@contextmanager
def open_page(url_or_path, width=1200, height=900, expected=None):
    """`with open_page(...) as page:` gives Playwright's page.

    Leaving the block fails on any outside request, console error, uncaught exception or dialog,
    unless the pattern `expected` is found in it.
    """
    chromium = program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    url = str(url_or_path)
    if not re.match(r"\w+://", url):
        url = Path(url).resolve().as_uri()
    faults = []

    def outside(address):
        parts = urlsplit(address)
        return parts.scheme in ("http", "https", "ws", "wss") and parts.hostname not in LOOPBACK

    def block(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def note_console(message):
        if message.type == "error":
            faults.append(f"console error: {message.text} ({message.location['url']})")

    def note_dialog(dialog):
        faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[NO_DNS])
        try:
            context = browser.new_context(
                viewport={"width": width, "height": height}, service_workers="block"
            )
            context.route(outside, block)
            context.route_web_socket(outside, lambda socket: faults.append(f"outside request: {socket.url}"))
            page = context.new_page()
            page.on("console", note_console)
            page.on("pageerror", lambda error: faults.append(f"uncaught exception: {error}"))
            page.on("dialog", note_dialog)
            page.goto(url)
            yield page
            # Playwright delivers events only during a call.
            page.wait_for_timeout(100)
        finally:
            browser.close()
    faults = [fault for fault in faults if not (expected and re.search(expected, fault))]
    assert not faults, "\n".join(faults)


def assert_it_draws_its_charts_and_prints_on_a4(path, charts):
    with open_page(path) as page:
        assert page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0)") == [True] * charts
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= A4
