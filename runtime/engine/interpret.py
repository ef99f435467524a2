"""Runs a schedule's steps as plain Python: all of them for debugging, or those that do not compile."""

from __future__ import annotations

import copy
import math
from collections.abc import Generator, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..authoring import Block, Integrated
from ..errors import Fault, Invalid, describe_exception
from ..netlist import Instance
from ..plan import set_up_again
from ..usercode import is_blockruns
from .attributes import copied, merged, objects_of, same
from .cells import Role
from .compiler.kernel import Kernel, Slot
from .engine_kernels import RENEW
from .memory import FAILED_CALL, TICK, UNTIL, lane_count
from .memory_view import make_view
from .schedule import Lane, Row, Schedule, lanes_of


class Interpreter:
    """Runs steps as Python, and keeps the Python objects of each lane, in a compiled run too.

    `error` is the exception that made a step fail.
    """

    def __init__(self, schedule: Schedule, memory: np.ndarray) -> None:
        self.schedule = schedule
        self.memory = memory
        self.integers = memory.view(np.int64)
        self.error: BaseException | None = None
        self._objects: dict[Lane, Block] = {}
        self._from_setup: dict[Lane, dict[str, Any]] = {}
        self._renewed_from: dict[Lane, Block] = {}
        self._stateful: dict[Instance, None] = {}
        self._successors: dict[Instance, Instance] = {}
        self._views: dict[int, list[Any]] = {}

    def run(self) -> int:
        """Tick up to the header's limit. Like the compiled tick, gives 0, or 1 + the index of the step that failed."""
        header = self.integers
        index = 0
        try:
            while header[TICK] < header[UNTIL]:
                for index, step in enumerate(self.schedule.steps):
                    if (not step.gate or header[step.gate]) and self.run_step(index):
                        return index + 1
        except KeyboardInterrupt as error:
            self.error = error
            return index + 1
        return 0

    def run_outputs(self, count: int) -> int:
        """Make only the first steps, which compute the outputs. Gives what `run` does."""
        for index, step in enumerate(self.schedule.steps[:count]):
            if (not step.gate or self.integers[step.gate]) and self.run_step(index):
                return index + 1
        return 0

    def serve(self) -> Generator[int, int, None]:
        """A generator that runs each step that compiled code sends to it.

        A Ctrl-C that comes during compiled code is raised as Python is next entered. A function would then be ahead of
        its `try`, and ctypes would drop both the exception and the step. A generator resumes inside it.
        """
        failed = 0
        while True:
            try:
                while True:
                    failed = self.run_step((yield failed))
            except KeyboardInterrupt as error:
                self.error = error
                failed = 1

    def run_step(self, index: int) -> int:
        """Make the calls of one step. Gives 0, or 1 if one raised."""
        call = 0
        try:
            function = self.schedule.steps[index].kernel.function
            if function is RENEW.function:
                for block, _ in self.schedule.lanes[index]:
                    self._resume(block)
                    call += 1
                return 0
            for view in self._views.get(index) or self.views(index):
                function(view)
                call += 1
        except BaseException as error:  # it cannot be raised through compiled code
            self.error = error
            self.integers[FAILED_CALL] = call
            return 1
        return 0

    def views(self, index: int) -> list[Any]:
        """The `self` of each call in a step."""
        if index not in self._views:
            step = self.schedule.steps[index]
            lanes = self.schedule.lanes[index] or [None] * step.calls
            self._views[index] = [self.view(step.kernel, step.addresses(call), lane) for call, lane in enumerate(lanes)]
        return self._views[index]

    def view(self, kernel: Kernel, row: Row, lane: Lane | None) -> Any:
        """The `self` of one call of a kernel, whose slots are at the addresses in `row`."""
        arrays = [self._array(slot, address) for slot, address in zip(kernel.arguments, row, strict=True)]
        view = make_view(kernel, arrays, self.integers)
        if lane:
            view.__dict__ = vars(self.object(lane))
        if lane and lane[0] in self.schedule.links:
            run = partial(self._run_members, self.schedule.steps_behind(self.schedule.links[lane[0]]))
            view.__class__ = type("System", (type(view),), {"__slots__": (), "run_members": staticmethod(run)})
        return view

    def object(self, lane: Lane) -> Block:
        """The Python side of one lane of a block, for this run alone."""
        if lane not in self._objects:
            self._renew(lane, {})
        return self._objects[lane]

    def adopt(self, successors: dict[Instance, Instance]) -> None:
        """Take what `setup` made from new parameters, and keep what `reset` and the ticks have made."""
        self._successors = successors
        for lane in self._objects:
            if self._template(lane) is not self._renewed_from[lane]:
                kept = self.assigned(lane)
                self._renew(lane, self._carried_over(lane) if lane[0] in self._stateful else {})
                vars(self._objects[lane]).update(kept)

    def reset(self, in_python: Iterable[Instance]) -> None:
        """Leave each block only what `setup` made. Users' blocks that run Python get new objects from it."""
        for lane in self._objects:
            self._renew(lane, {})
        running = [*in_python, *(block for block, _ in self.schedule.holders)]
        self._stateful = dict.fromkeys(block for block in running if not is_blockruns(block.declared.cls))
        for block in self._stateful:
            self._start_afresh(block)

    def snapshot(self) -> list[tuple[Lane, dict[str, Any], list[str]]]:
        """For each lane of a user's block that runs Python, a copy of its attributes, and which are from `setup`."""
        saved = []
        for block in self._stateful:
            for lane in lanes_of(block):
                assigned = self.assigned(lane)
                made = {name: self._from_setup[lane][name] for name in objects_of(self._renewed_from[lane])}
                state = made if _saves_itself(block) else made | assigned
                saved.append((lane, copied(state), list(made.keys() - assigned)))
        return saved

    def restore(self, snapshot: list[tuple[Lane, dict[str, Any], list[str]]]) -> None:
        for lane, saved, from_setup in snapshot:
            state = copied(saved)
            kept = self.assigned(lane) if _saves_itself(lane[0]) else {}
            self._renew(lane, {name: state[name] for name in from_setup})
            vars(self._objects[lane]).update(state | kept)

    def assigned(self, lane: Lane) -> dict[str, Any]:
        """The attributes that have been assigned since `setup`."""
        held = vars(self.object(lane))
        first = self._from_setup[lane]
        return {name: value for name, value in held.items() if name not in first or value is not first[name]}

    def take_handles(self, lane: Lane) -> None:
        """Put the handles that `reset` assigned into memory, and refuse any other number that it assigned."""
        block, index = lane
        layout = self.schedule.memory
        assigned = self.assigned(lane)
        for name, cell in layout.cells[block].items():
            if cell.role is Role.HANDLE:
                if not isinstance(assigned.get(name), int | np.integer):
                    raise Fault(f"{block.where}: {block.name}: reset() must give the handle {name} a whole number.")
                self.integers[layout.addresses[block, name] + index] = assigned[name]
            elif name in assigned:
                cure = "Give a field its first value in setup(), and make any other attribute in reset() alone."
                raise Fault(f"{block.where}: {block.name}: reset() may not write {name}. {cure}")

    def _run_members(self, indices: list[int]) -> None:
        """Run the steps that give a system's rate. What one raises becomes a `Fault` that names the member."""
        for index in indices:
            kernel: Any = self.schedule.steps[index].kernel
            for call, view in enumerate(self.views(index)):
                try:
                    kernel.function(view)
                except Exception as error:
                    method = kernel.owner.derivative if kernel.function is Integrated._put_rate else kernel.function
                    cause = isinstance(error, Fault) and str(error)
                    cause = cause or describe_exception(error, method.__code__.co_filename)
                    raise Fault(f"in {self.schedule.lanes[index][call][0].name}, {cause}") from error

    def _start_afresh(self, block: Instance) -> None:
        present = self._successors.get(block, block)
        made = self._set_up_again(present) if any(map(objects_of, present.objects)) else None
        for index in range(lane_count(block)):
            self._renew((block, index), objects_of(made[index]) if made else {})

    def _resume(self, block: Instance) -> None:
        """Give a block under `while` new Python objects, as the start of a run does."""
        self._start_afresh(block)
        for lane in lanes_of(block):
            self.object(lane).reset()
            self.take_handles(lane)

    def _renew(self, lane: Lane, own: dict[str, Any]) -> None:
        """Give a lane the attributes from the plan's `setup`, which all runs share, under its `own` objects."""
        template = self._renewed_from[lane] = self._template(lane)
        self._from_setup[lane] = vars(template) | own
        if lane not in self._objects:
            self._objects[lane] = copy.copy(template)
        held = vars(self._objects[lane])  # the views share it
        held.clear()
        held.update(self._from_setup[lane])

    def _carried_over(self, lane: Lane) -> dict[str, Any]:
        """A lane's own objects after a change of params. They stay as they are unless the params are its block's."""
        old = vars(self._renewed_from[lane])
        new = self._template(lane)
        running = self._from_setup[lane]
        settled = all(same(old.get(name), vars(new).get(name)) for name in lane[0].declared.settings)
        own = {}
        for name, value in objects_of(new).items():
            if name in old and settled:
                own[name] = running[name]
            elif name in old and running[name] is not old[name]:
                own[name] = merged(old[name], value, running[name])
            else:
                own[name] = copied(value)
        return own

    def _set_up_again(self, block: Instance) -> list[Block]:
        try:
            return set_up_again(block, self.schedule.memory.rate)
        except Invalid as error:
            raise Fault(f"{block.where}: {block.name}: {error}") from error

    def _template(self, lane: Lane) -> Block:
        """The object that `setup` made for a lane, with the present params."""
        objects = self._successors.get(lane[0], lane[0]).objects
        return objects[lane[1] % len(objects)]

    def _array(self, slot: Slot, at: int) -> np.ndarray:
        source = self.integers if slot.integer else self.memory
        shape = slot.shape
        layout = self.schedule.memory
        if slot.variable_length:
            distance, length = self.integers[at : at + 2]
            at += distance
            shape = (length, *shape)
        if slot.taped:
            array = layout.tape_of(source)[:, at : at + math.prod(shape)].reshape(layout.rows, *shape)
        else:
            array = source[at : at + math.prod(shape)].reshape(shape)
        array.flags.writeable = slot.writable
        return array


def _saves_itself(block: Instance) -> bool:
    """Whether a block saves what its `reset` made by itself, or holds there what must not be copied."""
    return block.declared.overrides("snapshot") or block.declared.overrides("close")
