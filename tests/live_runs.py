"""Runs `--live` as a user does: the command in a process of its own."""

import http.client
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from pages import READY


def until(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    pytest.fail("it never happened")


def family(pid):
    children = [
        int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    return [each for child in children for each in (child, *family(child))]


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Run:
    """It goes on for ever and prints JSON, unless it is given other `usual` options."""

    def __init__(self, *words, usual=("--duration", "forever", "--json")):
        self.json = "--json" in usual
        command = [sys.executable, "-m", "blockrun.tools", *map(str, words), "--live", *usual]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def connect(self):
        said = ""
        while not (found := re.search(r"Live page: (http://(127.0.0.1:\d+)/\?token=(\S+))", said)):
            said += (line := self.process.stderr.readline())
            assert line, said
        self.url, self.host, self.token = found.groups()
        self.helpers = family(self.process.pid)
        self.server = next(pid for pid in self.helpers if b"blockrun-live" in Path(f"/proc/{pid}/cmdline").read_bytes())
        return self

    def request(self, method, path, body=None, **headers):
        headers = {"Origin": f"http://{self.host}", "Authorization": f"Bearer {self.token}"} | headers
        with closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            connection.request(method, path, body, {name: value for name, value in headers.items() if value})
            reply = connection.getresponse()
            return reply.status, reply.read(), reply.headers

    def ask(self, action, **body):
        return json.loads(self.request("POST", f"/{action}", json.dumps(body))[1])

    def change(self, name, value, element=None):
        return self.ask("change", name=name, value=value, element=element).get("refused")

    def feed(self, bucket=10**12):
        return self.ask("feed", page="test", bucket=bucket, event=0)

    def go_on(self, ticks=10):
        goal = self.feed()["next"] + ticks
        until(lambda: self.feed()["next"] >= goal)

    def see_end(self):
        """Fetches the end as a page does, or else the server would wait a while for that."""
        with suppress(ConnectionError):
            until(lambda: self.feed()["state"] == "ended")

    def end(self, status=128 + signal.SIGINT):
        """What it printed. Nothing of it may be left."""
        out, self.said = self.process.communicate(timeout=60)
        assert (self.process.returncode, "Traceback" in self.said) == (status, False), self.said
        until(lambda: not any(map(alive, self.helpers)))
        return json.loads(out) if out and self.json else out


def starting(tmp_path, monkeypatch):
    """A fixture: start(graph, *options) gives its `Run`."""
    monkeypatch.chdir(tmp_path)
    runs = []

    def start(*words, **options):
        runs.append(Run(*words, **options))
        return runs[-1].connect()

    yield start
    for run in runs:
        with run.process:
            run.process.kill()


def visiting(chromium):
    """visit(run) opens its page. An error, a dialog or a Referer fails the test."""
    trouble = []
    # A running page is painted all the time, and without a GPU. A quarter of the pixels leaves its layout the same.
    context = chromium.new_context(viewport={"width": 1280, "height": 720}, device_scale_factor=0.5)
    context.on("weberror", lambda error: trouble.append(error.error.stack))
    context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.headers.get("referer") and trouble.append(request.headers))

    def visit(run):
        page = context.new_page()
        page.goto(run.url)
        page.wait_for_function(READY)
        return page

    yield visit
    context.close()
    assert not trouble


def type_in(page, label, text):
    page.get_by_label(label, exact=True).click(click_count=3)
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def choose(page, label, key):
    """Opens a list with the pointer, and picks from it by key: its choices are not drawn in the page."""
    page.get_by_label(label, exact=True).click()
    page.keyboard.press(key)
    page.keyboard.press("Enter")


def drag(page, locator, start, end):
    """From one share of its width to another."""
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + start * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], middle, steps=3)
    page.mouse.up()
