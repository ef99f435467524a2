import browser
import pytest
from pages import READY, settle

from blockrun.tools import cli


@pytest.fixture(scope="module")
def chromium():
    if not browser.PATH and not browser.NAMED:
        pytest.skip(browser.MISSING)
    with browser.chromium() as found:
        yield found


@pytest.fixture(scope="module")
def tab(chromium):
    """One tab, and the list of its trouble. A page opens twice as fast in a tab that has run BokehJS before."""
    page, trouble = chromium.new_page(), []
    page.set_default_timeout(15_000)
    page.on("console", lambda message: message.type in ("warning", "error") and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    return page, trouble


@pytest.fixture
def visit(tab):
    """visit(path) opens a page. Any complaint, dialog or request of its own fails the test."""
    page, trouble = tab
    trouble.clear()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.mouse.move(0, 0)

    def visit(path):
        page.goto(path.as_uri())
        page.wait_for_function(READY)
        return page

    yield visit
    settle(page)
    assert not trouble


@pytest.fixture
def reported(tmp_path, monkeypatch):
    """reported(...) is the command with --report, uncompiled. It gives the exit status and the page's path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    return lambda *words: (cli.main([*map(str, words), "--report", "out.html"]), tmp_path / "out.html")
