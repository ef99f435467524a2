"""The payloads and pushes on a MuJoCo robot. This module imports without MuJoCo."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime import Fault, Handle, Input, Invalid, State
from ...runtime.errors import count_of
from ...runtime.foreign import array_at
from .lending import LentState


class Loads(LentState):
    """Puts masses and forces on the bodies that `fittings` adds for them."""

    payload = Input("loads", default=0, unit="kg", doc="The point mass at each of `payload_at`.")
    push = Input("pushes", 3, default=0, unit="N", doc="The force at each of `push_at`, along the world's axes.")
    push_torque = Input("pushes", 3, default=0, unit="N m", doc="The torque there, about the world's axes.")
    carried = State(bookkeeping=True)  # the payloads of the last tick
    mass_at, borne_at = (Handle() for _ in range(2))
    payload_at: Any

    def set_up_loads(self, model: Any) -> None:
        from . import fittings, stepper

        self.payload_body = self.loaded_bodies(model, "payload_at", ("payload",), 1)
        self.bearers = fittings.bearers(model, self.payload_body)
        self.borne = model.body_subtreemass - model.body_mass[self.payload_body] @ self.bearers
        self.carried = np.zeros(len(self.payload_body))
        pushed = self.loaded_bodies(model, "push_at", ("push", "push_torque"), 3)
        self.first_push = stepper.start_of(model, "XFRC_APPLIED") + 6 * pushed

    def loaded_bodies(self, model: Any, param: str, ports: tuple[str, ...], width: int) -> np.ndarray:
        """The bodies at the places in `param`, if one of the ports that act on them is fed."""
        from .fittings import added_bodies

        bodies = added_bodies(model, param)
        fed = {port: signal for port in ports if (signal := self.given_signal(port))}
        for port, signal in fed.items():
            if signal.size != width * len(bodies):
                found = f"{port} has {count_of(signal.size, 'value')}, but {param} names {len(bodies)}"
                raise Invalid(f"{found}. Name each link under `{param}`, and give {width} for each.", param=port)
        return bodies if fed else bodies[:0]

    def reset(self) -> None:
        super().reset()
        bodies = self.bodies if len(self.payload_body) else 0
        self.mass_at = self.stepper.setting("body_mass", bodies)
        self.borne_at = self.stepper.setting("body_subtreemass", bodies)

    def check_payloads(self) -> None:
        for i in range(len(self.payload_body)):
            if self.payload[i] < 0:
                raise Fault

    def apply_loads(self) -> None:
        row = self.row()
        for i in range(len(self.first_push)):
            for axis in range(3):
                row[self.first_push[i] + axis] = self.push[i, axis]
                row[self.first_push[i] + 3 + axis] = self.push_torque[i, axis]
        for i in range(len(self.carried)):
            self.carried[i] = self.payload[i]
        self.set_masses()

    def set_masses(self) -> None:
        """Give each payload's body its mass, and each body the mass of all that it bears."""
        payloads = self.carried
        if len(payloads):
            mass = array_at(self.mass_at, self.borne.shape, np.float64)
            borne = array_at(self.borne_at, self.borne.shape, np.float64)
            for body in range(len(borne)):
                borne[body] = self.borne[body]
                for i in range(len(payloads)):
                    borne[body] += self.bearers[i, body] * payloads[i]
            for i in range(len(payloads)):
                mass[self.payload_body[i]] = payloads[i]

    def explain(self) -> str:
        for name, mass in zip(self.payload_at or (), self.payload, strict=False):
            if mass < 0:
                return f"the payload at {name} is {mass:g} kg, but cannot be negative"
        return super().explain()
