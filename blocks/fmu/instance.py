"""One running FMU, with a folder and a copy of the library of its own, behind C addresses for compiled code to step."""

from __future__ import annotations

import ctypes
import io
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Fault
from .archive import Archive, fmpy
from .log import Log, turn_on
from .start_values import Assignments
from .transfers import Transfer
from .variables import Variable

DISCARD, ERROR, FATAL = 2, 3, 4  # the statuses of a call that failed
# The words of `Instance.progress`. The last four are the results of fmi3DoStep.
STEPS, STATUS, FAILED_IN, EVENT, TERMINATE, EARLY, REACHED = range(7)
WORDS = 7
SETTING, GETTING, STEPPING = range(3)
_DOING = {SETTING: "take its inputs", GETTING: "give its outputs", STEPPING: "take a step"}


class Saved(NamedTuple):
    """A point to come back to. `state` is None if the FMU cannot save it."""

    history: object
    progress: np.ndarray
    state: bytes | None


class Instance:
    """An FMU that is initialised and ready for its first step. `address`, `do_step` and `progress` hold until `close`.

    Its own copy of the library keeps it apart from other instances and earlier runs, even if the FMU uses globals.
    """

    def __init__(self, archive: Archive, start: Assignments) -> None:
        self._archive = archive
        self._log = Log()
        self._history = object()  # another one stands for another way from the start
        self._transfers: list[Transfer] = []
        self.progress = np.zeros(WORDS, np.int64)
        with ExitStack() as opened:
            with self._trying("be loaded"):
                self._fmu = self._load(opened.enter_context(tempfile.TemporaryDirectory(prefix="blockrun-fmu-")))
            with self._trying("start"):
                self._instantiate()
                opened.callback(_free, self._fmu, self.progress)
                self._initialise(start)
            opened.callback(_terminate, self._fmu, self.progress)
            self.close = weakref.finalize(self, opened.pop_all().close)
        self.address: int = self._fmu.component
        self.do_step = self._function("DoStep")

    def transfer(self, verb: str, places: Sequence[tuple[Variable, range]]) -> int:
        """The address of a `Transfer` that is to Get or to Set these variables."""
        self._transfers.append(Transfer(places, self.address, lambda accessor: self._function(verb + accessor)))
        return self._transfers[-1].address

    def failure(self) -> str:
        """Why the FMU cannot go on."""
        status = self.progress[STATUS]
        if self.progress[FAILED_IN] != STEPPING or status > DISCARD:
            found = f"failed to {_DOING[self.progress[FAILED_IN]]}"
        elif self.progress[TERMINATE] or (self._archive.is_fmi2 and self._has_terminated()):
            found = "asked to end the simulation"
        else:
            return f"{self._archive.name} could not finish its last step{self._log.quoted()}. Try a shorter max_step"
        return f"{self._archive.name} {found}{self._log.quoted()}"

    def save(self) -> Saved:
        interface = self._archive.description.coSimulation
        if self.progress[STATUS] or not (interface.canGetAndSetFMUstate and interface.canSerializeFMUstate):
            return Saved(self._history, self.progress.copy(), None)
        with self._trying("save its state"):
            state = self._fmu.getFMUState()
            data = (self._fmu.serializeFMUstate if self._archive.is_fmi2 else self._fmu.serializeFMUState)(state)
            self._fmu.freeFMUState(state)
        return Saved(self._history, self.progress.copy(), data)

    def restore(self, saved: Saved) -> None:
        if saved.history is self._history and np.array_equal(saved.progress, self.progress):
            return
        if saved.state is None or self.progress[STATUS] == FATAL:
            raise Fault(f"{self._archive.name} cannot go back to an earlier state. Reset the simulation instead.")
        with self._trying("restore its state"):
            read = self._fmu.deSerializeFMUstate if self._archive.is_fmi2 else self._fmu.deserializeFMUState
            state = read(saved.state)
            self._fmu.setFMUState(state)
            self._fmu.freeFMUState(state)
        self.progress[:] = saved.progress
        self._history = object()
        self._log.messages.clear()

    def _load(self, folder: str) -> Any:
        description = self._archive.description
        fmpy().extract(io.BytesIO(self._archive.data), folder)
        kind = fmpy().fmi2.FMU2Slave if self._archive.is_fmi2 else fmpy().fmi3.FMU3Slave
        identifier = description.coSimulation.modelIdentifier
        with chdir(os.getcwd()):  # FMPy stays in the library's folder if it fails to load
            return kind(
                guid=description.guid, modelIdentifier=identifier, unzipDirectory=folder, instanceName=self._log.name
            )

    def _instantiate(self) -> None:
        if self._archive.is_fmi2:
            self._fmu.instantiate(callbacks=self._log.fmi2_callbacks())
        else:
            self._fmu.instantiate(logMessage=self._log.fmi3_callback)

    def _initialise(self, start: Assignments) -> None:
        description = self._archive.description
        turn_on(self._fmu, {each.name for each in description.logCategories})
        tolerance = getattr(description.defaultExperiment, "tolerance", None)
        experiment = {"tolerance": tolerance and float(tolerance), "startTime": 0.0}
        self._set([each for each in start if each[0].causality != "input"])
        if self._archive.is_fmi2:
            self._fmu.setupExperiment(**experiment)
            self._fmu.enterInitializationMode()
        else:
            self._fmu.enterInitializationMode(**experiment)
        self._set([each for each in start if each[0].causality == "input"])
        self._fmu.exitInitializationMode()

    def _set(self, start: Assignments) -> None:
        for variable, values in start:
            getattr(self._fmu, f"set{variable.accessor}")([variable.reference], values)

    def _function(self, name: str) -> int:
        function = getattr(self._fmu.dll, f"fmi{2 if self._archive.is_fmi2 else 3}{name}")
        return ctypes.cast(function, ctypes.c_void_p).value or 0

    def _has_terminated(self) -> bool:
        with suppress(fmpy().fmi1.FMICallException):
            return self._fmu.getBooleanStatus(fmpy().fmi2.fmi2Terminated)
        return False

    @contextmanager
    def _trying(self, to: str) -> Iterator[None]:
        """Turn whatever FMPy raises into a `Fault` with the FMU's own words."""
        try:
            yield
        except Exception as error:
            self.progress[STATUS] = getattr(error, "status", ERROR)
            raise Fault(f"{self._archive.name} failed to {to}: {str(error).rstrip('.')}{self._log.quoted()}") from error


def _terminate(fmu: Any, progress: np.ndarray) -> None:
    """End an FMU's simulation, unless it has failed. The run has its results by now, so a failure here is none."""
    if progress[STATUS] < ERROR:
        with suppress(fmpy().fmi1.FMICallException):
            fmu.terminate()


def _free(fmu: Any, progress: np.ndarray) -> None:
    if progress[STATUS] != FATAL:  # after which the standard allows no call
        fmu.freeInstance()
