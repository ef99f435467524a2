"""What an open live page costs the loop. As a script, it prints that, or saves the page's picture to a file."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from from_tests import browser
from playwright.sync_api import Browser, Page
from report import BLOCKRUN, GRAPHS, row


def live_lateness(seconds: float = 10, rounds: int = 3) -> None:
    """The runs with and without the page take turns, so that both meet the same load."""
    with browser.chromium() as chromium:
        pairs = [(_lateness(seconds, None), _lateness(seconds, chromium)) for _ in range(rounds)]
    without, watched = (statistics.median(each) for each in zip(*pairs, strict=True))
    note = f"{without:.3g} without it; pairs: " + ", ".join(f"{a:.3g} and {b:.3g}" for a, b in pairs)
    row("1 kHz, live page open: 99th-percentile lateness", watched, "us", 2 * without, note)


def screenshot(chromium: Browser, path: Path) -> None:
    with _start("cbi_lift.yaml", "--live", "--duration", 60) as process, _open(process, chromium) as page:
        page.get_by_label("payload", exact=True).click(click_count=3)
        page.keyboard.type("1.5")
        page.wait_for_function("() => page.store.end > 6")
        page.keyboard.press("Enter")
        page.wait_for_function("() => page.store.end > page.store.events[0]?.t + 2.5")
        page.screenshot(path=path)
        page.click(".stop")


def _lateness(seconds: float, chromium: Browser | None) -> float:
    with _start("motor_pid.yaml", "--live" if chromium else "--realtime", "--duration", seconds) as process:
        if chromium:
            with _open(process, chromium) as page:
                page.wait_for_selector("body[data-state=ended]", timeout=1000 * (seconds + 30))
        return json.loads(process.communicate()[0])["timing"]["lateness_us"]["p99"]


def _start(graph: str, *options: object) -> subprocess.Popen[str]:
    command = [BLOCKRUN, GRAPHS / graph, "--json", *map(str, options)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def _open(process: subprocess.Popen[str], chromium: Browser) -> Page:
    assert process.stderr
    page = chromium.new_page(viewport={"width": 1400, "height": 900})
    page.goto(next(line for line in process.stderr if line.startswith("Live page: ")).split()[-1])
    page.wait_for_selector("body.ready")
    return page


if __name__ == "__main__":
    if sys.argv[1:]:
        with browser.chromium() as found:
            screenshot(found, Path(sys.argv[1]))
    else:
        live_lateness()
