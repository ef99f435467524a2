"""Formulas as a diagram and a page show them."""

from pages import data_of
from playwright.sync_api import expect

from blockrun.tools.diagram import build
from blockrun.tools.params_file import params_file

LONG = " + ".join(["sin(w)"] * 12)
MOTOR = f"""
rate: 10 Hz
duration: 1 s
params: {{K: 2, m: 3 kg, l: 2 m, share: $K /2/ 4, moment: $m * $l}}
tunable: {{moment: [0 kg m, 9 kg m]}}
blocks:
  motor: {{type: ode, state: {{i: 1, w: 0}}, let: {{torque: $K * i}}, d: {{i: -i, w: torque /i/ 2}}}}
  waves: {{type: formula, in: {{w: motor.x.w}}, y: {LONG}}}
  steps: {{type: formula, let: {{a: t, b: a, c: b, d: c, e: d, f: e}}, y: f < 1}}
  scale: {{type: gain, in: waves, k: $K / 3}}
"""


def test_a_box_has_its_equations_and_the_value_of_a_formula_of_params(graph):
    notes = {node.name: node.notes for node in build(graph(MOTOR).plan, expand=False).sheet.nodes}
    assert notes == {
        "motor": ["torque = $K * i", "i' = -i", "w' = torque /i/ 2"],
        "waves": [f"y = {LONG}"[:45] + "..."],
        "steps": ["2 earlier lines, then", "c = b", "d = c", "e = d", "f = e", "y = f < 1"],
        "scale": ["k = 0.6667"],
    }


def test_the_inspector_has_them_in_full_and_no_division_is_taken_for_a_path(write, reported, visit):
    _, path = reported(write("motor.yaml", MOTOR), "--no-compile")
    assert ["share", "$K /2/ 4", False] in data_of(path)["params"]
    page = visit(path)
    page.click("#block-waves")
    expect(page.locator(".equations pre")).to_have_text([f"y = {LONG}"])
    page.click("#block-motor")
    lines = ["torque = $K * i", "i(0) = 1", "w(0) = 0", "i' = -i", "w' = torque /i/ 2"]
    expect(page.locator(".equations pre")).to_have_text(lines)


def test_a_computed_param_is_saved_with_its_unit(graph):
    assert '"6.0 kg m"' in params_file({"moment": graph(MOTOR).plan.tunable["moment"].value})
