"""The block `fmu`, whose ports are the variables of its file. This module imports without FMPy."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from ...runtime import Block, Fault, File, Flag, Handle, Input, Invalid, Output, Param, Scratch, Texts, limits
from ...runtime.authoring import BLOCK_KEYS, Routine
from ...runtime.foreign import array_at, call
from ...runtime.formula import Program
from ...runtime.units import show_unit
from ..common import TICK_ROUNDING, copy_routines, places_in, port_names
from .archive import Archive, load_archive
from .instance import (
    DISCARD,
    EARLY,
    EVENT,
    FAILED_IN,
    GETTING,
    REACHED,
    SETTING,
    STATUS,
    STEPPING,
    STEPS,
    TERMINATE,
    WORDS,
    Instance,
    Saved,
)
from .ports import Port, choose_ports
from .start_values import StartValues, assignments, in_si
from .transfers import WARNING, receive, send
from .variables import Variable


class Fmu(Block):
    """Another tool's model, as an FMI 2 or 3 co-simulation unit. It needs the extra `fmi`.

    x[k+1] = x[k] after a step of dt, with the inputs held at u[k]
    y[k] = the outputs at x[k], with the inputs at u[k] under `feedthrough`, and else still at u[k-1]

    It has a port for each input and output of the file, in SI units. An FMU
    is a program, which runs with your rights. docs/fmi.md has the details.
    """

    file = File(doc="The FMU.")
    start = StartValues(default=None, doc="{variable: value} for its parameters, first states and unwired inputs.")
    outputs = Texts(default=None, doc="The variables to give, which may be inner ones; else the FMU's outputs.")
    feedthrough = Flag(default=None, doc="Whether an output that depends on an input sees that of the same tick.")
    max_step = Param(default=None, above=0, unit="s", doc="Cuts each tick into equal steps, no longer than this.")

    ports_follow_parameters: ClassVar[bool] = True

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        archive = load_archive(given["file"])
        inputs, outputs = choose_ports(archive, given.get("outputs"))
        started = {variable.name for variable, _ in assignments(archive, given.get("start", ()))}
        optional = tuple(port for port in inputs if all(each.name in started for each in port.variables))
        return _subclass(inputs, outputs, optional, given.get("feedthrough", _is_exported(archive)))


class CoSimulation(Fmu):
    """What every variant of `fmu` does. Its routines copy between the ports and their values, end to end."""

    _address = Handle(made_from=("file", "start", "outputs", "max_step"))
    _do_step, _progress_at, _to_set, _to_set_first, _to_get = (Handle() for _ in range(5))
    _given, _results = Scratch(), Scratch()
    _gather, _gather_first, _scatter = Routine(), Routine(), Routine()
    _programs: ClassVar[Mapping[str, Program]]
    _inputs: ClassVar[Mapping[str, Port]]
    _outputs: ClassVar[Mapping[str, Port]]
    _first: ClassVar[Collection[str]]  # the inputs that are set before the outputs are read

    def setup(self) -> None:
        self._archive = archive = load_archive(self.file)
        self._start = assignments(archive, self.start or ())
        self._is_fmi2 = archive.is_fmi2
        self._substeps = _steps_in(self.dt, self.max_step, archive)
        self._step = self.dt / self._substeps
        if self.feedthrough is None and not self._first:
            _refuse_feedthrough(archive, [self._inputs[name] for name in self.wired], self._outputs.values())
        for name in self._inputs.keys() - self.wired.keys():
            setattr(self, name, in_si(self._inputs[name], self._start))
        vars(self).update(self._programs)

    def reset(self) -> None:
        self._instance = instance = Instance(self._archive, self._start)
        self._address = instance.address
        self._do_step = instance.do_step
        self._progress_at = instance.progress.ctypes.data
        self._to_set = instance.transfer("Set", _places(self._inputs, self._inputs))
        self._to_set_first = instance.transfer("Set", _places(self._inputs, self._first))
        self._to_get = instance.transfer("Get", _places(self._outputs, self._outputs))

    def snapshot(self) -> Saved:
        return self._instance.save()

    def restore(self, snapshot: Saved) -> None:
        self._instance.restore(snapshot)

    def close(self) -> None:
        self._instance.close()

    def output(self) -> None:
        self._stop_if_failed()
        self._gather_first()
        self._require(send(self._to_set_first, self._given), SETTING)
        self._require(receive(self._to_get, self._results), GETTING)
        self._scatter()

    def update(self) -> None:
        self._stop_if_failed()
        self._gather()
        self._require(send(self._to_set, self._given), SETTING)
        progress = self._progress()
        for _ in range(self._substeps):
            status = self._take_step(progress[STEPS] * self._step)
            progress[STEPS] += 1
            if status == DISCARD or (status <= WARNING and progress[TERMINATE]):
                # It is the next tick that lacks its outputs, so an FMU may end just as the run does.
                progress[STATUS] = DISCARD
                progress[FAILED_IN] = STEPPING
                return
            self._require(status, STEPPING)

    def explain(self) -> str:
        return self._instance.failure()

    def _progress(self) -> np.ndarray:
        return array_at(self._progress_at, (WORDS,), np.int64)

    def _take_step(self, t: float) -> int:
        if self._is_fmi2:
            return call(self._do_step, self._address, t, self._step, 0)
        at = self._progress_at
        results = at + 8 * EVENT, at + 8 * TERMINATE, at + 8 * EARLY, at + 8 * REACHED
        return call(self._do_step, self._address, t, self._step, 0, results[0], results[1], results[2], results[3])

    def _require(self, status: int, doing: int) -> None:
        if status > WARNING:
            self._progress()[STATUS] = status
            self._progress()[FAILED_IN] = doing
            raise Fault

    def _stop_if_failed(self) -> None:
        """An FMU that has failed gets no more calls, though the method is called again to word the fault."""
        if self._progress()[STATUS]:
            raise Fault


def _is_exported(archive: Archive) -> bool:
    """Whether `blockrun export` made the FMU, whose outputs are then known to follow its inputs between steps."""
    return (archive.description.generationTool or "").startswith("blockrun ")


def _refuse_feedthrough(archive: Archive, inputs: Collection[Port], outputs: Collection[Port]) -> None:
    direct = ((source, port) for port in outputs for source in inputs if port.follows(source, if_unsaid=False))
    if first := next(direct, None):
        source, port = first
        raise Invalid(
            f"in {archive.name}, {port.label} depends at once on {source.label}, but co-simulation reads outputs "
            "before it sets inputs. Add `feedthrough: true` to set them first, which not every FMU allows, or "
            "`feedthrough: false` to have it follow the input of the tick before. Or leave it out of `outputs`."
        )


def _steps_in(dt: float, max_step: float | None, archive: Archive) -> int:
    """How many equal steps the FMU takes in a tick."""
    ratio = dt / (max_step or dt)
    if ratio > limits.FMU_STEPS:
        raise Invalid(f"a tick of {dt:g} s would take {ratio:.3g} steps. Give a longer one.", param="max_step")
    steps = max(1, math.ceil(ratio - TICK_ROUNDING))
    own = float(archive.description.coSimulation.fixedInternalStepSize or 0)
    inner = dt / steps / own if own > 0 else 1
    if abs(inner - max(1, np.rint(inner))) > TICK_ROUNDING:
        found = f"a step of {dt / steps:g} s is {inner:.4g} of the fixed steps of {own:g} s in {archive.name}"
        raise Invalid(f"{found}, so its outputs would be of other times. Change the block's rate or max_step.")
    return steps


def _places(ports: Mapping[str, Port], chosen: Collection[str]) -> list[tuple[Variable, range]]:
    """The variables of the chosen ports, each with its place among the values of all."""
    places = []
    end = 0
    for name, port in ports.items():
        for variable in port.variables:
            end += variable.size
            if name in chosen:
                places.append((variable, range(end - variable.size, end)))
    return places


def _unit(port: Port) -> str:
    return show_unit(port.unit) if port.unit else ""


@cache
def _subclass(
    inputs: tuple[Port, ...], outputs: tuple[Port, ...], optional: tuple[Port, ...], feedthrough: bool
) -> type[Block]:
    """The block with these ports. An input always has a shape, or a vector on it would run an FMU for each element."""
    labels = (re.sub(r"\W+", "_", port.label, flags=re.ASCII).strip("_") for port in (*inputs, *outputs))
    names = port_names(labels, CoSimulation, "variable", BLOCK_KEYS)
    taking = dict(zip(names, inputs, strict=False))
    giving = dict(zip(names[len(inputs) :], outputs, strict=True))
    members: dict[str, Any] = {"__module__": __name__, "__doc__": Fmu.__doc__, "_inputs": taking, "_outputs": giving}
    for name, port in taking.items():
        default: dict[str, Any] = {"default": 0} if port in optional else {}
        members[name] = Input(*port.shape or (1,), unit=_unit(port), **default)
    first: set[str] = set()
    for name, port in giving.items():
        needs = [source for source in taking if feedthrough and port.follows(taking[source], if_unsaid=True)]
        members[name] = Output(*port.shape, unit=_unit(port), needs=needs)
        first.update(needs)
    given = [place for name, port in taking.items() for place in places_in(name, port.size)]
    results = [place for name, port in giving.items() for place in places_in(name, port.size)]
    early = [index for index, (name, _) in enumerate(given) if name in first]
    copies = {
        "_gather": (places_in("_given", len(given)), given),
        "_gather_first": ([("_given", index) for index in early], [given[index] for index in early]),
        "_scatter": (results, places_in("_results", len(results))),
    }
    members |= {"_given": Scratch(len(given)), "_results": Scratch(len(results)), "_first": first}
    return type(Fmu.__name__, (CoSimulation,), members | copy_routines(copies))
