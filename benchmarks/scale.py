"""How a tick's time grows with states, blocks and modules, and what a block in Python adds to it."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import cases
import numpy as np
from report import GRAPHS, best_tick, row

from blockrun.runtime import Block, Builder, Graph, Input, Output, load

LINEAR = 1.1  # the most that the power of a linear growth may be


def measure(folder: Path) -> None:
    states()
    blocks(folder)
    modules()
    python_block()
    row("cbi_lift: a tick", best_tick(load(GRAPHS / "cbi_lift.yaml")), "us")


def states() -> None:
    for n in (2, 6, 12, 30, 100):
        _against_numpy(f"a plant of {n} states", *_plant(n, filtered=False), bound=n == 100)
        _against_numpy(f"a Kalman filter on {n} states", *_plant(n, filtered=True), bound=n == 100)


def blocks(folder: Path) -> None:
    for name, text in (("chain", lambda count: cases.chain(count // 5)), ("tangle", cases.tangle)):
        graphs = {count: load(_saved(folder, text(count))) for count in (10, 100, 1000, 10_000)}
        _linear(name, "block", graphs)


def modules() -> None:
    _linear("bank", "module", {count: cases.bank(count) for count in (2, 4, 8, 16, 32, 64)})


class InPython(Block):
    u, y = Input(), Output()

    def output(self) -> None:
        self.y = math.fsum((self.u, 1.0))  # numba has no fsum


def python_block() -> None:
    builder = Builder(rate=500)
    builder.log(builder.add("last", "gain", builder.add("mine", InPython, builder.add("wave", "ramp")), k=2))
    graph = builder.build()
    assert list(graph.run(1).in_python) == ["mine"]
    row("three blocks, one in Python: a tick", best_tick(graph), "us")


def _linear(name: str, part: str, graphs: dict[int, Graph]) -> None:
    ticks = {count: best_tick(graph) for count, graph in graphs.items()}
    for count, tick in ticks.items():
        row(f"{name} of {count:,} {part}s: a tick", tick, "us", note=f"{1e3 * tick / count:.3g} ns a {part}")
    power = np.polyfit(np.log(list(ticks)), np.log(list(ticks.values())), 1)[0]
    row(f"{name}: time grows as {part}s to the power", power, "", LINEAR)


def _plant(n: int, filtered: bool) -> tuple[Graph, Callable[[int], np.ndarray]]:
    """A plant with a sensor for every two states, as a graph and as a NumPy loop. Both log x or its estimate."""
    random, p = np.random.default_rng(n), n // 2
    A, B, C = 0.95 * np.linalg.qr(random.normal(size=(n, n)))[0], random.normal(size=(n, 1)), random.normal(size=(p, n))
    Q, R = 0.01 * np.eye(n), 0.1 * np.eye(p)
    builder = Builder(rate=500)
    builder.add("plant", "state_space", builder.add("u", "sine", frequency=1), A=A, B=B, C=C, x0=1)
    if filtered:
        builder.add("kf", "kalman", ["plant", "u"], A=A, B=B, H=C, process_noise=Q, sensor_noise=R)
    builder.log("kf.x" if filtered else "plant.x")

    def loop(ticks: int) -> np.ndarray:
        x, guess, P, log = np.ones(n), np.zeros(n), np.eye(n), np.empty((ticks, n))
        for k in range(ticks):
            pushed, y = B[:, 0] * math.sin(2 * math.pi * k / 500), C @ x
            if filtered:
                V = C @ P
                K = V.T @ np.linalg.inv(V @ C.T + R)
                log[k] = guess = guess + K @ (y - C @ guess)
                guess, P = A @ guess + pushed, A @ (P - K @ V) @ A.T + Q
            else:
                log[k] = x
            x = A @ x + pushed
        return log

    return builder.build(), loop


def _against_numpy(what: str, graph: Graph, loop: Callable[[int], np.ndarray], bound: bool) -> None:
    ticks, numpy = 50, math.inf
    (log,) = graph.run(ticks / 500).values()
    np.testing.assert_allclose(log, loop(ticks), atol=1e-9)
    for _ in range(30):
        started = time.process_time()
        loop(ticks)
        numpy = min(numpy, (time.process_time() - started) / ticks * 1e6)
    row(f"{what}: a tick", best_tick(graph), "us", numpy if bound else None, f"NumPy {numpy:.3g}")


def _saved(folder: Path, text: str) -> Path:
    (path := folder / "scaled.yaml").write_text(text)
    return path
