"""The base classes of a simulated robot's two halves, which need only one wire between them."""

from __future__ import annotations

from ..authoring import Block


class Actuators(Block):
    """A block that gives a `torque`, from a mechanism's state at its inputs `q` and `v`, and perhaps `exerted`."""


class Mechanism(Block):
    """A plant whose first input takes torques, and that gives `position`, `velocity` and perhaps `effort`."""
