"""CasADi: the tick as one symbolic function, generated as C and compiled with the system's compiler at -O3.

This is also what Archimedes runs and deploys. `--emit WORKLOAD` only prints the C and the first state, as JSON.
"""

import ctypes
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import workloads as W
from workloads import np

import casadi as ca


def chain(n):
    z, r = ca.SX.sym("z", n), ca.SX.sym("r")
    ahead = ca.vertcat(r, z[:-1])
    return z, r, z + ca.fmin(ca.fmax(0.1 * (ahead - z), -1), 1), z[-1], np.zeros(n)


def lqg():
    z, r = ca.SX.sym("z", 2 * W.NX), ca.SX.sym("r")
    x, xh = z[: W.NX], z[W.NX :]
    u = W.G @ r - W.K @ xh
    after = ca.vertcat(W.A @ x + W.B @ u, W.A_OBS @ xh + W.B @ u + W.L @ (W.C @ x))
    return z, r, after, x, np.concatenate([W.X0, np.zeros(W.NX)])


def bank():
    n, lower = W.NX, ca.Sparsity.lower(W.NX)
    size = n + 1 + lower.nnz()
    z, r = ca.SX.sym("z", n + 3 * size), ca.SX.sym("r")
    x, filters = z[:n], [z[n + i * size : n + (i + 1) * size] for i in range(3)]
    ll = ca.vertcat(*[f[n] for f in filters])
    w = ca.exp(ll - ca.mmax(ll))
    w /= ca.sum1(w)
    xh = sum(w[i] * filters[i][:n] for i in range(3))
    u = W.G @ r - sum(w[i] * (W.KS[i] @ xh) for i in range(3))
    y, bu = W.C @ x, W.B @ u
    after = [W.A @ x + bu]
    for a, f in zip(W.AS, filters):
        p = ca.tril2symm(ca.SX(lower, f[n + 1 :]))
        e, pct = y - W.C @ f[:n], p @ W.C.T
        s = ca.tril2symm(ca.tril(W.C @ pct + W.R))
        si = ca.inv_minor(s)
        k = pct @ si
        p = a @ ca.tril2symm(ca.tril(p - k @ pct.T)) @ a.T + W.Q
        after += [
            a @ (f[:n] + k @ e) + bu,
            -0.5 * (e.T @ si @ e + ca.log(ca.det(s))),
            ca.vertcat(*ca.tril(p).nonzeros()),
        ]
    start = np.concatenate([np.zeros(n + 1), ca.DM(ca.project(ca.DM.eye(n), lower)).nonzeros()])
    return z, r, ca.vertcat(*after), x, np.concatenate([W.X0, start, start, start])


LOOP = """
void run(long ticks, double *z, double *log) {{
  double next[{n}], r, w[{w} + 1];
  for (long k = 0; k < ticks; k++) {{
    r = sin({step!r} * k);
    const double *in[2] = {{z, &r}};
    double *out[2] = {{next, log + k * {m}}};
    casadi_f0(in, out, 0, w, 0);
    for (int i = 0; i < {n}; i++) z[i] = next[i];
  }}
}}
"""


def source(model):
    z, r, after, logged, start = model
    tick = ca.Function("tick", [z, r], [after, logged], {"cse": True})
    code = ca.CodeGenerator("tick")
    code.add(tick)
    loop = LOOP.format(n=z.numel(), m=logged.numel(), w=tick.sz_w(), step=W.OMEGA * W.DT)
    return code.dump() + loop, start, logged.numel()


def compiled(make):
    def build(ticks):
        text, start, width = source(make())
        with tempfile.TemporaryDirectory() as folder:
            c, so = Path(folder, "tick.c"), Path(folder, "tick.so")
            c.write_text(text)
            flags = "-O3 -march=native -fno-math-errno -ffinite-math-only -shared -fPIC".split()
            subprocess.run(["cc", *flags, c, "-o", so, "-lm"], check=True)
            library = ctypes.CDLL(so)
        log = np.zeros((ticks, width))

        def run():
            z = start.copy()
            library.run(ctypes.c_long(ticks), ctypes.c_void_p(z.ctypes.data), ctypes.c_void_p(log.ctypes.data))
            return log

        return run

    return build


MODELS = {"chain20": lambda: chain(20), "chain200": lambda: chain(200), "lqg": lqg, "bank": bank}
TICKS = {"chain20": 50_000, "chain200": 20_000, "lqg": 100_000, "bank": 20_000}  # as for blockrun

if __name__ == "__main__":
    if "--emit" in sys.argv:
        text, start, _ = source(MODELS[sys.argv[-1]]())
        print(json.dumps({"source": text, "start": start.tolist()}))
    else:
        W.main("casadi", "casadi", {name: (compiled(make), TICKS[name]) for name, make in MODELS.items()}, jit=True)
