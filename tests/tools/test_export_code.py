"""The parts of exported C that are shaped for speed: the finite check, tiled products and long counts."""

import ctypes
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exports import STRICT
from numpy.testing import assert_allclose, assert_equal

import blockrun
from blockrun import Block, Builder, Fault, Input, Output, export, load
from blockrun.runtime.engine.ccode import dialect, finite
from blockrun.tools.export import HostController, record

GRAPHS = Path(blockrun.__file__).parent / "graphs"
verify = pytest.mark.verify


class Hiding(Block):
    """Gives a finite number for an infinite input, in each way that could pass for arithmetic."""

    u = Input(5)
    divided, branched, limited, indexed, looped = Output(), Output(), Output(), Output(2), Output()

    def output(self):
        self.divided = 1 / self.u[0]
        self.branched = 2 * self.u[1]
        if self.u[1] > 9:
            self.branched = math.exp(-self.u[1])
        self.limited = min(self.u[2] + 1, 9)
        self.indexed[0] = 2 * self.u[3]
        self.indexed[0 if self.u[3] > 9 else 1] = 9
        self.looped = self.u[4] + 1
        while self.looped > 9:
            self.looped = min(self.looped / 2, 99)


def test_an_output_is_checked_although_the_next_block_hides_it():
    builder = Builder(rate=10)
    large = builder.add("large", "gain", builder.add("u", "input", initial=[0] * 5), k=1e300)
    builder.add("it", Hiding, large)
    builder.log("it.divided", "it.branched", "it.limited", "it.indexed", "it.looped")
    controller = HostController(export(builder.build()), STRICT)
    for row in 1e-300 + 1e300 * np.eye(5):
        controller.reset()
        with pytest.raises(Fault, match=r"^large failed"):
            controller.step(row)


def outcome(controller, rows, word, value):
    """The commands, or the failure, of a step after a word of the state is spoilt."""
    controller.reset()
    controller.run(rows[:-1])
    np.frombuffer(controller.state, np.float64)[word] = value
    try:
        return controller.step(rows[-1])
    except Fault as fault:
        return str(fault)


@pytest.mark.parametrize(
    "name", ["motor_pid", *(pytest.param(name, marks=verify) for name in ("cbi_lift", "furuta", "quadrotor", "arm"))]
)
def test_the_finite_check_finds_all_that_a_check_of_every_output_does(name, monkeypatch):
    graph = load(GRAPHS / f"{name}.yaml")
    code = export(graph)
    monkeypatch.setattr(finite, "witnesses", lambda calls, stage, words: words)
    thorough = export(graph)
    controllers = HostController(code, STRICT), HostController(thorough, STRICT)
    rows = record(graph, code, 5).inputs
    state = code.header[: code.header.index(f"}} {name}_state")].rpartition("typedef struct")[2]
    counts = sum(int(line.split("[")[1][:-2]) for line in state.splitlines() if "int64_t" in line)  # they come first
    failures = 0
    for word in range(counts, code.state_bytes // 8 - 1):
        for value in (np.nan, np.inf, -1.7e308):
            ours, expected = (outcome(controller, rows, word, value) for controller in controllers)
            assert_equal(ours, expected)
            failures += isinstance(ours, str)
    assert failures


@verify
@pytest.mark.parametrize(("n", "p"), [(2, 1), (5, 4), (6, 3), (7, 7), (8, 2), (9, 3), (11, 10)])
def test_a_filter_of_any_size_has_the_products_of_its_equations(n, p):
    chance = np.random.default_rng(n)
    A, H, G = chance.normal(size=(n, n)) / n, chance.normal(size=(p, n)), chance.normal(size=(n, n))
    Q = G @ G.T
    builder = Builder(rate=10)
    builder.add("kf", "kalman", builder.add("y", "input", initial=[0] * p), A=A, H=H, process_noise=Q, sensor_noise=1)
    builder.log("kf.P")
    controller = HostController(export(builder.build()), STRICT)
    P = np.eye(n)
    for _ in range(4):
        P = P - P @ H.T @ np.linalg.solve(H @ P @ H.T + np.eye(p), H @ P)
        assert_allclose(
            controller.step(np.zeros(sum(port.size for port in controller.code.inputs))), P.ravel(), atol=1e-11
        )
        P = A @ P @ A.T + Q


@pytest.mark.parametrize(("real", "rtol"), [("double", 0), ("float", 2**-22)])
def test_a_long_count_becomes_the_nearest_real(real, rtol, tmp_path):
    helper = dialect.HELPERS["to_real"].replace("static ", "")
    (tmp_path / "a.c").write_text(f"#include <stdint.h>\ntypedef {real} real;\n{helper}\n")
    subprocess.run(["gcc", *STRICT, "-shared", "-fPIC", "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    to_real = ctypes.CFUNCTYPE(getattr(ctypes, f"c_{real}"), ctypes.c_int64)(
        ("to_real", ctypes.CDLL(tmp_path / "a.so"))
    )
    counts = [sign * 2**power + offset for sign in (1, -1) for power in range(63) for offset in (-1, 0, 1)]
    assert_allclose(list(map(to_real, counts)), list(map(float, counts)), rtol=rtol)
