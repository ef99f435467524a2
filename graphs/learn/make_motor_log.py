"""Writes the log of a motor's current and noisy speed that motor_fit.yaml is fitted to.

python graphs/learn/make_motor_log.py FILE
"""

import sys

import numpy as np
from scipy.signal import lsim

INERTIA = 3.2e-5  # kg m^2
FRICTION = 1.5e-4  # Nm s/rad
TORQUE_CONSTANT = 0.05  # Nm/A
NOISE = 5.0  # rad/s


def make_log(path: str) -> None:
    times = np.arange(400) / 200
    current = np.repeat([0.5, 1.0, 0.0, -0.8, 0.3], 80)
    _, speed, _ = lsim(([TORQUE_CONSTANT], [INERTIA, FRICTION]), current, times, interp=False)
    measured = speed + np.random.default_rng(0).normal(0, NOISE, len(times))
    header = "time (s),current (A),speed (rad/s)"
    np.savetxt(path, np.column_stack([times, current, measured]), "%.3f,%.1f,%.1f", header=header, comments="")


if __name__ == "__main__":
    make_log(sys.argv[1])
