"""Headless Chromium on the page of a fleet's bridge."""

import shutil
from contextlib import contextmanager
from unittest import SkipTest

from playwright.sync_api import expect, sync_playwright

from tests.support.model import PATIENCE_SECONDS

DESKTOP = {"viewport": {"width": 1360, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}

_OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  console.error(`Against the policy: ${event.violatedDirective} ${event.blockedURI}`));
"""
# What Chromium itself says of a refusal, or of a daemon that is down.
_NETWORK_NOISE = ("Failed to load resource", "WebSocket connection to")

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        raise SkipTest("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFF_THE_NETWORK)
        try:
            yield browser
        finally:
            browser.close()


def open_page(browser, faults, **device):
    """A page with storage of its own, which appends its errors and violations to `faults`."""
    page = browser.new_context(**(device or DESKTOP)).new_page()
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    page.add_init_script(_REPORT_VIOLATIONS)

    def note(message):
        if message.type == "error" and not message.text.startswith(_NETWORK_NOISE):
            faults.append(message.text)

    page.on("console", note)
    page.on("pageerror", lambda error: faults.append(error.stack))
    return page


def start_page(test, **device):
    """A page in a browser that ends with `test`, which fails if the page had a fault."""
    faults = []
    page = open_page(test.enterContext(chromium()), faults, **device)
    test.addCleanup(test.assertEqual, faults, [])
    return page


def pair(page, fleet, name="browser"):
    page.goto(fleet.call("bridge.pair")["link"])
    page.get_by_label("Name of this device").fill(name)
    press(page, "Pair")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def visit(page, place):
    page.evaluate("place => { location.hash = place }", f"#/{place}")
