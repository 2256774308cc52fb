"""Headless Chromium with its background networking off, for the map's tests and benchmark."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = shutil.which("chromium")

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser,
    ):
        yield browser


def open_map(page: Page, url: str) -> float:
    """Return the milliseconds from the start of navigation until the map has been painted."""
    page.goto(url)
    return page.wait_for_function("() => performance.getEntriesByName('open')[0]?.startTime").json_value()


def pixel_of(page: Page, valence: float, arousal: float) -> list[float]:
    return page.evaluate("([v, a]) => [toX(v), toY(a)]", [valence, arousal])
