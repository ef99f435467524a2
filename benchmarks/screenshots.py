"""Regenerates the pictures of the HTML reports, into a folder."""

import io
import sys
import tempfile
from pathlib import Path

from from_tests import browser
from PIL import Image
from report import GRAPHS

from blockrun.runtime import load
from blockrun.tools.page import report, report_tuning
from blockrun.tools.page.sweep import report_sweep
from blockrun.tools.sweep import sweep
from blockrun.tools.tune import tune


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name, browser.chromium() as chromium:
        lift, swept, motor = Path(name, "report_lift.html"), Path(name, "report_sweep.html"), GRAPHS / "motor_pid.yaml"
        report(load(GRAPHS / "cbi_lift.yaml"), lift)
        report_sweep(load(motor), sweep(load(motor), {"kp": range(20, 61, 5), "kd": [0.5, 1, 2]}, workers=1), swept)
        tuned = Path(name, "report_tuning.html")
        report_tuning(tune(load(motor), "settling", over={"load": ["0 V", "-2 V", "-4 V"]}), tuned)
        for file in (lift, swept, tuned):
            page = chromium.new_page(viewport={"width": 1400, "height": 940}, device_scale_factor=1.5)
            page.goto(file.as_uri())
            page.wait_for_selector("body.ready")
            if file == lift:
                page.locator(".scope .glass").first.hover()
            page.wait_for_timeout(1000)
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(folder / f"{file.stem}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
