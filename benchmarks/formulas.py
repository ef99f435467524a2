"""Formulas beside the same Python blocks, `ode` beside SciPy and CasADi at equal error, and the wait after an edit."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import formula_cases as cases
import numpy as np
from environments import CASADI, Unavailable, python_with
from peers import equations
from report import GRAPHS, command, logged_run, row
from scipy.integrate import solve_ivp

from blockrun.runtime import Builder, Graph, load

ROUNDS = 60
CHECKED_TICKS = 100
LEAST_ERROR = 1e-10  # a rival need do no better than this, where blockrun does
EXPLICIT = "RK45", "DOP853", "RK23"


def measure(folder: Path, environments: Path) -> None:
    casadi = None
    try:
        casadi = python_with(CASADI, (3, 11), environments, "casadi")
    except Unavailable as reason:
        print(f"CasADi is left out: {reason}", flush=True)
    for name, (block, inputs, keys) in cases.LAWS.items():
        _beside_python(f"formula, {name}", _driven("formula", inputs, **keys), _driven(block, inputs), 1)
    for name, (block, size, keys) in cases.PLANTS.items():
        graph = _driven("ode", {"u": [size]}, **keys)
        twin = _driven(block, {"u": [size]}, x0=np.hstack(list(keys["state"].values())))
        # A stiff plant's time goes to code that the two share, so noise alone would decide between them.
        ours = _beside_python(f"ode, {name}", graph, twin, None if name in equations.STIFF else 1)
        _beside_integrators(name, graph, ours, folder, casadi)
    edits(folder)
    params(folder)


def _driven(block: Any, inputs: dict[str, list[int]], **keys: Any) -> Graph:
    """One block, with a new random number in each element of its inputs at each tick."""
    builder = Builder(rate=1 / equations.DT, duration=CHECKED_TICKS * equations.DT)
    wires = {name: builder.add(name, "noise", std=np.ones(shape)) for name, shape in inputs.items()}
    builder.add("it", block, wires, **keys)
    builder.log(*inputs, "it.x" if "state" in keys or "x0" in keys else "it.y")
    return builder.build()


def _beside_python(what: str, graph: Graph, twin: Graph, most: float | None) -> float:
    """Microseconds a tick, as the best of short runs that take turns with those of its twin in Python."""
    with graph.start() as ours, twin.start() as theirs:
        assert not theirs.in_python
        np.testing.assert_allclose(logged_run(ours, CHECKED_TICKS), logged_run(theirs, CHECKED_TICKS), atol=1e-9)
        ticks = CHECKED_TICKS
        while _seconds(logged_run, ours, ticks) < 0.004:
            ticks *= 2
        times = [[_seconds(logged_run, each, ticks) for each in (ours, theirs)] for _ in range(ROUNDS)]
    formula, python = np.min(times, axis=0) / ticks * 1e6
    row(f"{what}: over the Python block", formula / python, "x", most, f"{formula:.3g} us and {python:.3g} us")
    return formula


def _beside_integrators(name: str, graph: Graph, ours: float, folder: Path, casadi: str | None) -> None:
    rate = getattr(equations, name)
    log = graph.run()
    inputs, x = log["u"].reshape(CHECKED_TICKS, -1), log["it.x"]
    exact = _restarted(rate, x[0], inputs, method="DOP853", rtol=3e-14, atol=1e-16)
    error = equations.error(x, exact)
    row(f"ode, {name}: error", error, "", 1e-5)
    error = max(error, LEAST_ERROR)

    def scipy(options: dict[str, Any], tolerance: float) -> Any:
        return partial(_restarted, rate, x[0], inputs, rtol=tolerance, atol=tolerance * abs(exact).max(0), **options)

    if (jacobian := equations.STIFF.get(name)) is not None:
        implicit = {"jac": lambda *_: jacobian}
        ways = {method: {"method": method} | implicit for method in ("LSODA", "Radau", "BDF")}
        ways |= {method: {"method": method} for method in EXPLICIT}
    else:
        ways = {method: {"method": method, "first_step": equations.DT} for method in EXPLICIT}
        ways["LSODA"] = {"method": "LSODA"}
    methods = {method: partial(scipy, options) for method, options in ways.items()}
    rivals = {"solve_ivp": (20, *equations.quickest(methods, exact, error))}
    if casadi:
        np.savez(folder / "plant.npz", inputs=inputs, exact=exact)
        words = (
            casadi,
            "-B",
            Path(__file__).parent / "peers" / "peer_casadi_cvodes.py",
            name,
            folder / "plant.npz",
            error,
        )
        rivals["CVODES"] = 2, *json.loads(subprocess.check_output(list(map(str, words))))
    for rival, (factor, theirs, how) in rivals.items():
        note = f"{theirs / ours:.3g} times as fast as {theirs:.3g} us: {how}"
        row(f"ode, {name}: a tick, against {rival}", ours, "us", theirs / factor, note)


def _restarted(rate: Any, first: np.ndarray, inputs: np.ndarray, **options: Any) -> np.ndarray:
    """The state at each tick, by `solve_ivp`. The rate gets plain floats, which are quicker than NumPy's."""
    states = [first]
    for u in inputs.tolist():
        solution = solve_ivp(lambda _, x, u=u: rate(x.tolist(), u), (0, equations.DT), states[-1], **options)
        states.append(solution.y[:, -1])
    return np.array(states[:-1])


def edits(folder: Path) -> None:
    """Whole commands, each after another edit. Only that edit is new to the cache."""
    path, cache = folder / "edited.yaml", folder / "ticks"
    for what, (text, old) in cases.EDITS.items():
        path.write_text(text)
        command(path, cache=cache)
        costs = []
        for function in ("tanh", "atan"):
            path.write_text(text.replace(old, f"{old} * (1 + 0.001 * {function}(t))"))
            costs.append(command(path, cache=cache))
        row(f"after an edit of {what}", min(costs).seconds, "s", 2)


def params(folder: Path) -> None:
    path = GRAPHS / "quadrotor.yaml"
    row("quadrotor: load", 1000 * min(_seconds(load, path) for _ in range(10)), "ms")
    line = "sweep", path, "--over=m=0.9:1.1:1000", "--workers=1"
    _, cost = (command(*line, cache=folder / "ticks") for _ in range(2))  # the first compiles
    row("quadrotor: a sweep of 1,000 masses", cost.seconds, "s")


def _seconds(function: Any, *arguments: Any) -> float:
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started
