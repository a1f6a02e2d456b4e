"""Headless Chromium, for tests marked `browser`."""

import contextlib
import shutil

import pytest

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
]


@contextlib.contextmanager
def chromium():
    """A Playwright browser that runs the Chromium on PATH."""
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.fail("Put Chromium on PATH: `apt-get install chromium`, for one.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()
