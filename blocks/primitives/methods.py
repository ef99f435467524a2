"""The settings that a `method` stands for. A block's own parameters win over them."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Text

METHODS = {
    "default": {
        "learning_rate": np.array([0.5, 0.01]),
        "radius": np.array([2.0, 0.0]),
        "tolerance": 0.05,
        "rescale": True,
        "snap": 0.05,
        "in_phase": True,
        "by_shape": True,
    },
    "paper": {
        "learning_rate": np.array([0.01, 0.01]),
        "radius": np.array([2.0, 2.0]),
        "tolerance": math.inf,
        "rescale": False,
        "snap": 0.0,
        "in_phase": False,
        "by_shape": False,
    },
}


def method_choice() -> Text:
    """The parameter `method`."""
    doc = "The defaults of the other settings. `paper` takes those of Amit and Mataric (2002)."
    return Text(default="default", choices=tuple(METHODS), doc=doc)


def fill_in(block: Block, method: str, *names: str) -> None:
    """Give each named parameter that was left out the method's value."""
    for name in names:
        if getattr(block, name) is None:
            setattr(block, name, METHODS[method][name])
