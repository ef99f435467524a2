"""The base class of blocks that stand for hardware."""

from __future__ import annotations

from collections.abc import Sequence

from ..authoring import Block
from ..errors import Problems
from .instance import Instance


class Device(Block):
    """A block that stands for something on a wire. The run's `Hardware` fills its external outputs.

    The block itself does no input or output, so checking, drawing and replaying a graph cannot open a device.
    """

    @staticmethod
    def check_rig(devices: Sequence[Instance], rate: float, problems: Problems) -> None:
        """Check what concerns several of a rig's devices at once, such as the load on a bus."""
