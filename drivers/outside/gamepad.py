"""A gamepad, read through SDL, which gives every model that it knows the same layout."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ...runtime import Invalid, Names, Param, Text
from ...runtime.authoring import REQUIRED
from ...runtime.errors import suggest
from ...runtime.netlist import Link, Receiver
from ...runtime.system import optional

# In the order of SDL_GameControllerAxis and SDL_GameControllerButton.
AXES = ("left_x", "left_y", "right_x", "right_y", "left_trigger", "right_trigger")
BUTTONS = (
    *("a", "b", "x", "y", "back", "guide", "start", "left_stick", "right_stick", "left_shoulder", "right_shoulder"),
    *("up", "down", "left", "right"),
)
FULL_SCALE = 32767
PRESSED = 0.5  # how far a trigger must go to count as a held dead-man button


class Gamepad(Receiver):
    """A gamepad's sticks and buttons, while its dead-man button is held.

    y[k] = scale control[k] while alive, and else `initial` or the last value

    Sticks go from -1 to 1, with up and right positive; triggers and buttons from 0 to 1.
    Letting go of the dead-man button, or unplugging, is silence at once. See docs/outside.md.
    """

    controls = Names("n", default=REQUIRED, doc="The sticks, triggers and buttons to read, such as left_y and a.")
    deadman = Text(doc="The button or trigger that must be held, or `none`.")
    scale = Param("n", default=1, spread=True, unit="[y]", doc="Each control's value at full travel.")
    dead_zone = Param(default=0.1, min=0, max=0.9, doc="The share of a stick's or a trigger's travel that gives 0.")
    index = Param(default=0, integer=True, min=0, doc="Which of the gamepads that are plugged in.")

    def setup(self) -> None:
        super().setup()
        known = (*AXES, *BUTTONS)
        for control in self.controls:
            if control not in known:
                raise Invalid(f"a gamepad has no {control}. {suggest(control, known)}", param="controls")
        holdable = (*BUTTONS, "left_trigger", "right_trigger", "none")
        if self.deadman not in holdable:
            cure = suggest(self.deadman, holdable)
            raise Invalid(f"{self.deadman} is not a button or a trigger. {cure}", param="deadman")

    def link(self) -> Link:
        return GamepadLink(self.controls, self.scale.tolist(), self.deadman, self.dead_zone, self.index)


class GamepadLink(Link):
    """The link of `gamepad`. Each poll reads the pad, or looks for one if there is none."""

    def __init__(
        self, controls: Sequence[str], scales: Sequence[float], deadman: str, dead_zone: float, index: int
    ) -> None:
        self.controls = controls
        self.scales = scales
        self.deadman = deadman
        self.dead_zone = dead_zone
        self.index = index
        self.pad: Any = None
        self.was_held = False
        self.note = "No gamepad was found."

    def open(self, closing: ExitStack) -> None:
        # There is no window, and SDL would otherwise wait for one to have the focus.
        os.environ.update(
            SDL_VIDEODRIVER="dummy", SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS="1", PYGAME_HIDE_SUPPORT_PROMPT="1"
        )
        self.pygame = optional("pygame", "gamepad", "pygame-ce")
        self.sdl = optional("pygame._sdl2.controller", "gamepad", "pygame-ce")
        self.pygame.display.init()
        self.sdl.init()
        closing.callback(self.pygame.quit)

    def start(self, closing: ExitStack) -> None:
        """Do nothing, as a gamepad has no backlog to drop."""

    def receive(self) -> Sequence[Any]:
        self.pygame.event.clear()  # which also has SDL read the devices
        if self.pad and not (self.pad.get_init() and self.pad.attached()):  # another block may have closed it
            self.pad.quit()
            self.pad = None
        elif not self.pad:
            self._look_for_pad()
        if self.pad and (self.deadman == "none" or self._travel(self.deadman) > PRESSED):
            self.was_held = True
            self.note = ""
            return [[self._travel(control) for control in self.controls]]
        if self.pad and not self.was_held:
            self.note = f"{self.deadman} was never held."
        return [None] if self.was_held else []

    def decode(self, message: list[float] | None) -> Sequence[float] | None:
        if message is None:
            return None
        beyond = (math.copysign(max(abs(travel) - self.dead_zone, 0), travel) for travel in message)
        return [scale * (travel / (1 - self.dead_zone)) for scale, travel in zip(self.scales, beyond, strict=True)]

    def _look_for_pad(self) -> None:
        with suppress(self.pygame.error):  # it was unplugged meanwhile
            pads = [number for number in range(self.sdl.get_count()) if self.sdl.is_controller(number)]
            if self.index < len(pads):
                self.pad = self.sdl.Controller(pads[self.index])

    def _travel(self, control: str) -> float:
        if control in BUTTONS:
            return float(self.pad.get_button(BUTTONS.index(control)))
        travel = max(self.pad.get_axis(AXES.index(control)) / FULL_SCALE, -1)
        return -travel if control.endswith("_y") else travel  # SDL counts downwards
