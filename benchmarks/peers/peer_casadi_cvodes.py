"""Times CasADi's CVODES on a plant, given the inputs and exact states in an NPZ file. No Python runs between ticks."""

import json
import sys
from functools import partial

import casadi
import equations
import numpy as np

vars(equations).update(sin=casadi.sin, cos=casadi.cos, sqrt=casadi.sqrt)
plant, path, most_error = sys.argv[1:]
inputs, exact = np.load(path)["inputs"], np.load(path)["exact"]
peaks = abs(exact).max(axis=0)


def cvodes(options, tolerance):
    """Each state is divided by its peak, so that one absolute tolerance suits them all."""
    x, u = casadi.SX.sym("x", exact.shape[1]), casadi.SX.sym("u", inputs.shape[1])
    problem = {"x": x, "p": u, "ode": casadi.vertcat(*getattr(equations, plant)(x * peaks, u)) / peaks}
    options = options | {"reltol": tolerance, "abstol": tolerance, "disable_internal_warnings": True}
    tick = casadi.integrator("tick", "cvodes", problem, 0, equations.DT, options)
    ticks = tick.mapaccum("ticks", len(inputs), ["x0"], ["xf"])
    first, held = casadi.DM(exact[0] / peaks), casadi.DM(inputs.T)
    return lambda: np.vstack([exact[0], ticks(x0=first, p=held)["xf"].full().T[:-1] * peaks])


methods = {
    f"{rule}, {iteration}": partial(cvodes, {"linear_multistep_method": rule, "nonlinear_solver_iteration": iteration})
    for rule in ("adams", "bdf")
    for iteration in ("functional", "newton")
}
print(json.dumps(equations.quickest(methods, exact, float(most_error))))
