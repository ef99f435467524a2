"""Headless Chromium, for the tests and screenshots of the pages."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMED = os.environ.get("CHROMIUM")
PATH = shutil.which(NAMED or "chromium")
MISSING = f"{NAMED or 'chromium'} was not found. Install Chromium, and put it on PATH or name it in CHROMIUM."
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@contextmanager
def chromium():
    if not PATH:
        raise FileNotFoundError(MISSING)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=PATH, args=QUIET.split()) as found:
        yield found
