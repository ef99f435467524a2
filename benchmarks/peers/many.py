"""The sweeps that blockrun and JAX both make, and how each side reports: `python SCRIPT WORKLOAD FILE.npz [--more]`.

motor_pid  graphs/motor_pid.yaml at each of GAINS, for 2,000 ticks.
bank       the bank of workloads.py with NOISE on its measurements, for SEEDS seeds of 500 ticks.
pendulum   benchmarks/graphs/pendulum.yaml with each of PAYLOADS, for 3,000 ticks.
"""

import gc
import sys
import time

import numpy as np

GAINS = np.linspace(10, 60, 10_000)
SEEDS = 10_000
NOISE = 0.1**0.5
PAYLOADS = np.linspace(0, 5, 1_000)


def main(build, more):
    """`build(workload)` gives a call that returns metrics by name. Its first CPU time is saved with them.

    With --more, so are its best later time and whatever `more(workload, file)` gives.
    """
    workload, file, *options = sys.argv[1:]
    call = build(workload)
    gc.collect()  # else the full collection that the imports have made due falls in the call, or not, by chance
    seconds = []
    for _ in range(4 if options else 1):
        started = time.process_time()
        metrics = call()
        seconds.append(time.process_time() - started)
    extra = more(workload, file) if options else {}
    np.savez(
        file, first=seconds[0], again=min(seconds), **{f"metric {name}": metrics[name] for name in metrics}, **extra
    )
