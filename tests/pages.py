"""Drives the pages as a person does: with the keys and the pointer alone."""

import json
import re

READY = "() => document.body.matches('.ready')"  # checked in every frame, where a selector may wait half a second
LAG = """
version: 1
rate: 100 Hz
duration: 2 s
params: {alpha: 0.1}
blocks:
  ref:  {type: step, at: 0.5 s, after: 1 rad}
  err:  {type: sum, signs: "+-", in: [ref, held]}
  move: {type: gain, k: $alpha, in: err}
  next: {type: sum, signs: "++", in: [move, held]}
  held: {type: delay, in: next, initial: 0 rad}
log: [held]
metrics:
  top: {peak: held, below: 1.05}
"""


def data_of(path):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text("utf-8"))[1])


def click_wire(page, source):
    """With the mouse, halfway along it."""
    point = page.locator(f'.wire[data-source="{source}"] .reach').first.evaluate(
        """line => {
            const { x, y } = line.getPointAtLength(line.getTotalLength() / 2).matrixTransform(line.getScreenCTM());
            return [x, y];
        }"""
    )
    page.mouse.click(*point)


def scope(page, title):
    return page.locator(".scope", has=page.locator("h3", has_text=re.compile(f"^{re.escape(title)}"))).first


def reading(page, title):
    return float(scope(page, title).locator(".reading").first.inner_text().replace("−", "-"))


def settle(page):
    """Waits for what is drawn in the next frame."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def focused(locator):
    return locator.evaluate("element => element === document.activeElement")


def tab_to(page, locator, key="Tab"):
    target = locator.element_handle()
    for _ in range(150):
        if focused(target):
            return
        page.keyboard.press(key)
    raise AssertionError(f"{key} never reaches {locator}")


def press(page, locator, key="Enter", way="Tab"):
    tab_to(page, locator, way)
    page.keyboard.press(key)


def find(page, text):
    page.get_by_label("Find").click(click_count=3)
    page.keyboard.type(text)
    return page.locator(".search .chip")


def slide_to(page, tick):
    """With the pointer to about the place, and with the arrow keys from there."""
    slider = page.get_by_label("Time", exact=True)
    box, last = slider.bounding_box(), int(slider.get_attribute("max"))
    slider.click(position={"x": 8 + (box["width"] - 16) * tick / last, "y": box["height"] / 2})
    short = tick - int(slider.input_value())
    for _ in range(abs(short)):
        page.keyboard.press("ArrowRight" if short > 0 else "ArrowLeft")


def in_view(locator):
    """Whether its middle is on the screen, and under nothing else."""
    return locator.evaluate(
        """element => {
            const { x, y, width, height } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )
