"""Picks what is worth writing on a block, beside its name and type."""

from __future__ import annotations

import math

import numpy as np

from ...runtime.authoring import Names, Value
from ...runtime.netlist import Instance
from ...runtime.units import show_units
from ..printing import one_line
from .model import NodePort

MOST_PARAMS = 5
LONGEST_PARAM = 24


def short_params(block: Instance) -> list[str]:
    """The parameters that the graph gives, if all are short: a part of them would mislead. Signs go on the ports."""
    names = [name for name in block.given if name != "signs" and not isinstance(block.declared.settings[name], Names)]
    texts = [_show(block.values[name]) for name in names]
    lines = [one_line(f"{name} = {text}") for name, text in zip(names, texts, strict=True)]
    return lines if all(texts) and len(lines) <= MOST_PARAMS and all(len(x) <= LONGEST_PARAM for x in lines) else []


def operand_ports(block: Instance, port: str) -> list[NodePort]:
    """A port for each source of an input that keeps them separate, as a sum's does."""
    count = len(block.unresolved[port])
    labels = [port if len(block.declared.inputs) > 1 else ""] * count
    if "signs" in block.values:
        signs = str(block.values["signs"].data or "+" * count).replace(" ", "").replace("-", "−")
        labels = list(one_line(signs)) if len(one_line(signs)) == count else labels
    return [NodePort(f"{port}.{index}", label) for index, label in enumerate(labels)]


def _number(value: float) -> str:
    """A number in full if it has up to seven digits, so that 400.123 and 400.124 differ, or else with four."""
    whole = f"{value:.7g}"
    return whole if math.isclose(float(whole), value, rel_tol=1e-14) else f"{value:.4g}"


def _show(value: Value) -> str:
    data = value.data
    if isinstance(data, bool):
        return str(data).lower()
    if isinstance(data, str):
        return data
    if isinstance(data, tuple):
        return ", ".join(map(str, data))
    if isinstance(data, float | int):
        return f"{_number(data)} {show_units(value.units)}".strip()
    if isinstance(data, np.ndarray) and data.ndim == 1 and data.size <= 4:
        return f"[{', '.join(map(_number, data))}] {show_units(value.units)}".strip()
    return ""
