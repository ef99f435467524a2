"""What identification gives, and the model file that holds it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.document import VERSION, path_argument
from ...runtime.files import atomic_write, refuse_unwritable

MATRICES = ("A", "B", "E", "c", "C", "process_noise", "sensor_noise", "x_std", "u_std", "A_draws", "B_draws")
DRAWS = 8


class Estimate(NamedTuple):
    """The arrays of a `Module`, with the known inputs still among the others."""

    A: np.ndarray
    B: np.ndarray
    c: np.ndarray
    process_noise: np.ndarray
    sensor_noise: np.ndarray
    x_mean: np.ndarray
    x_std: np.ndarray
    u_std: np.ndarray
    A_draws: np.ndarray
    B_draws: np.ndarray


@dataclass(frozen=True)
class Module:
    """The linear model of one condition: x[k+1] = A x[k] + B u[k] + E d[k] + c + w[k], measured as C x[k] + v[k]."""

    A: np.ndarray
    B: np.ndarray
    E: np.ndarray
    c: np.ndarray
    C: np.ndarray  # picks the measured states, which come first
    process_noise: np.ndarray  # the covariance of w
    sensor_noise: np.ndarray  # the covariance of v
    x_std: np.ndarray  # the standard deviations in the data
    u_std: np.ndarray
    A_draws: np.ndarray  # other models that the data supports as well
    B_draws: np.ndarray
    samples: int
    fit: float  # on held-out data, `Model.horizon` ahead: 1 is perfect. With an `order`, it is the free run's
    fit_by_state: np.ndarray  # of the measured ones
    free_run_fit: float  # on held-out data, from the inputs alone: 1 is perfect, and 0 no better than the mean
    free_run: float  # how many seconds that run lasts
    poles: np.ndarray  # the eigenvalues of A, slowest to decay first
    condition: dict[str, str | float]  # its `label` or its value of the `schedule`, if it has one


@dataclass(frozen=True)
class Model:
    """The result of `identify`: a linear `Module` for each condition, and how well they fit."""

    dt: float
    state: list[str]
    input: list[str]
    known: list[str]
    units: dict[str, str]
    modules: dict[str, Module]
    window: float | None  # the seconds of the Hann window, or None where the data was weighted by its noise
    horizon: float  # how many seconds ahead `fit` predicts
    latency: float  # the input's delay in seconds, if the model holds it as states
    latency_left_out: float  # and the delay that it does not hold, which is the file's `latency`
    responsibility: np.ndarray  # a row per sample and a column per module
    errors: dict[int, float]  # the held-out error, 1 - fit, of each number of modules that was tried
    limit: str  # a note of where the search ended, if the data ran out
    warnings: list[str]

    def text(self) -> str:
        """The model file's YAML."""
        lines = [
            "# Learned by `blockrun identify`.",
            *(f"# Warning: {warning}" for warning in self.warnings),
            f"version: {VERSION}",
            f"dt: {_scalar(self.dt)}",
            f"state: {_row(self.state)}",
            f"input: {_row(self.input)}",
        ]
        if self.latency_left_out:
            lines.append(f"latency: {_scalar(self.latency_left_out)}")
        if self.known:
            lines.append(f"known: {_row(self.known)}")
        if self.units:
            lines.append(f"units: {{{', '.join(f'{_scalar(k)}: {_scalar(v)}' for k, v in self.units.items())}}}")
        lines.append("modules:")
        for name, module in self.modules.items():
            fit = f"held-out fit {module.free_run_fit:.1%} in a free run of {module.free_run:.3g} s"
            lines.append(f"  {_scalar(name)}:  # {module.samples:,} samples, {fit}")
            lines += [f"    {key}: {_scalar(value)}" for key, value in module.condition.items()]
            for key in MATRICES:
                matrix = getattr(module, key)
                if matrix.ndim == 1:
                    lines.append(f"    {key}: {_row(matrix)}")
                elif matrix.size and (key != "C" or len(matrix) < len(self.state)):
                    lines += [f"    {key}:", *(f"      - {_row(row)}" for row in matrix)]
        return "\n".join(lines) + "\n"

    def save(self, path: str | Path) -> None:
        """Write the model file, which a block's `model:` reads."""
        path = path_argument("path", path)
        with refuse_unwritable(path), atomic_write(path) as file:
            file.write(self.text().encode())


def _row(values: Iterable[str | float | np.ndarray]) -> str:
    return f"[{', '.join(_row(each) if isinstance(each, np.ndarray) else _scalar(each) for each in values)}]"


def _scalar(value: str | float) -> str:
    if not isinstance(value, str):  # with a point before any exponent, without which YAML 1.1 readers see text
        return re.sub(r"^(-?\d)e", r"\1.0e", f"{value:.10g}")
    plain = re.fullmatch(r"(?!(?i:true|false|null|yes|no|on|off)$)[^\W\d][\w/^-]*", value)
    return value if plain else json.dumps(value, ensure_ascii=False)
