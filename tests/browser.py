"""Chromium, for the pages' tests: the system's, or else Playwright's own."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=executable)) as browser,
    ):
        yield browser
