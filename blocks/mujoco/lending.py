"""The state of a MuJoCo simulation as a block's fields. This module imports without MuJoCo."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime import Block, Fault, Handle, Input, Signal, State
from ...runtime.foreign import array_at, call

ITERATIONS = 100  # the most for a solver that is to converge, as is MuJoCo's default


class LentState(Block):
    """Keeps the whole state and lends it to MuJoCo, so that a reset, a snapshot or `linearize` needs nothing of that.

    MuJoCo's own copy is a row of the time, x and `memory`.
    """

    u = Input("m", default=0, doc="The controls, by name. Those that it does not drive keep their first value.")
    x = State()  # the positions, the velocities and the actuators' activations
    # What the last step left, and no present state gives: the efforts, and the readings that need accelerations.
    efforts = State()
    late = State()
    clock = State(bookkeeping=True)
    memory = State(bookkeeping=True)  # the rest, such as the controls and the solver's first guess
    step, forward, row_at, warnings_at, origins_at, rotations_at, readings_at, efforts_at = (Handle() for _ in range(8))
    batch, tolerance_at, iterations_at = (Handle() for _ in range(3))
    # In a run the solver starts from its last answer and stops near the next, which would blur a slope.
    imperfections = ("remembers",)

    def start_from(self, model: Any, data: Any) -> None:
        """The part of `setup` that takes the first state."""
        from . import stepper

        self.model = model
        self.stage = stepper.STAGE
        self.kinds_of_warning = stepper.WARNINGS
        self.first_velocity = model.nq
        self.bodies = model.nbody
        self.reading_count = model.nsensordata
        self.remembers = 1.0
        row = stepper.state_of(model, data)
        self.row_size = len(row)
        self.clock = row[0]
        self.x, self.memory = np.split(row[1:], [model.nq + model.nv + model.na])
        self.efforts = data.qfrc_actuator
        self.late_reading = stepper.late_readings(model)
        self.late = data.sensordata[self.late_reading]

    def given_signal(self, port: str) -> Signal | None:
        """In `setup`: what an input is wired to or given, if anything."""
        if port in self.wired:
            return self.wired[port][0]
        return Signal(np.shape(getattr(self, port))) if port in self.given else None

    def state_is_in_fields(self) -> bool:
        return not (self.model.nhistory or self.model.npluginstate or self.model.nplastic)

    def reset(self) -> None:
        from .stepper import Stepper

        self.stepper = stepper = Stepper(self.model)
        self.step = stepper.step
        self.forward = stepper.forward
        self.batch = stepper.batch
        self.row_at = stepper.state
        self.warnings_at = stepper.warnings
        self.origins_at = stepper.output("xpos", 3 * self.bodies)
        self.rotations_at = stepper.output("xmat", 9 * self.bodies)
        self.readings_at = stepper.output("sensordata", self.reading_count)
        self.efforts_at = stepper.output("qfrc_actuator", self.model.nv)
        self.tolerance_at = stepper.setting("opt.tolerance", 1)
        self.iterations_at = stepper.setting("opt.iterations", 1, width=4)
        self.row()[0] = np.nan  # which equals no time, so that the first tick lends its state

    def close(self) -> None:
        self.stepper.close()

    def row(self) -> np.ndarray:
        return array_at(self.row_at, (self.row_size,), np.float64)

    def is_lent(self) -> bool:
        """Whether MuJoCo has this very state, as it does after a step of its own."""
        row = self.row()
        differences = int(row[0] != self.clock)
        for i in range(len(self.x)):
            differences += row[1 + i] != self.x[i]
        for i in range(len(self.memory)):
            differences += row[1 + len(self.x) + i] != self.memory[i]
        return differences == 0

    def lend(self) -> None:
        """Give MuJoCo the state, and have it compute the positions and readings there."""
        row = self.row()
        row[0] = self.clock
        for i in range(len(self.x)):
            row[1 + i] = self.x[i]
        for i in range(len(self.memory)):
            row[1 + len(self.x) + i] = self.memory[i]
        if not self.remembers:
            array_at(self.tolerance_at, (1,), np.float64)[0] = 0
            array_at(self.iterations_at, (1,), np.int32)[0] = ITERATIONS
        self.mute_warnings()
        self.raise_if_failed(call(self.forward, self.batch, 0, 0, self.stage))

    def take_back(self) -> None:
        row = self.row()
        for i in range(len(self.x)):
            self.x[i] = row[1 + i]
        if self.remembers:
            self.clock = row[0]
            for i in range(len(self.memory)):
                self.memory[i] = row[1 + len(self.x) + i]
        self.efforts = array_at(self.efforts_at, self.efforts.shape, np.float64)
        readings = array_at(self.readings_at, (self.reading_count,), np.float64)
        for i in range(len(self.late)):
            self.late[i] = readings[self.late_reading[i]]

    def mute_warnings(self) -> None:
        """Start each warning's count at 1, as MuJoCo prints one only as it leaves 0. The fault says it better."""
        warnings = array_at(self.warnings_at, (self.kinds_of_warning, 2), np.int32)
        for i in range(len(warnings)):
            warnings[i, 1] = 1

    def raise_if_failed(self, failed: int) -> None:
        """Raise `Fault` if a call failed or gave a warning."""
        warnings = array_at(self.warnings_at, (self.kinds_of_warning, 2), np.int32)
        for i in range(len(warnings)):
            if failed or warnings[i, 1] > 1:
                self.row()[0] = np.nan
                raise Fault

    def explain(self) -> str:
        return self.stepper.failure()
