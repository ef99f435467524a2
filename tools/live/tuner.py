"""Takes a change from the page through its range check and the worker to the loop, one at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from ...runtime.document import Node
from ...runtime.errors import Fault, Invalid, suggest
from ...runtime.plan import Tunable
from ...runtime.system import ChildProcess
from ..params_file import params_file
from .controls import farthest, numbers_of, parse_entry, slider_ends, slider_step, with_element, word_of
from .shared_memory import STOP, LiveSharedMemory
from .worker import ChangeRequest, PreparedPatch, WorkerSpec, serve_changes

WORKER_TIMEOUT = 60.0  # for the worker, in seconds
MOST_WAITING = 2  # a browser has six connections, and a stop must find one free
ENDED = "the run has ended."


class LiveTuner:
    """The tunable params of a live run: their values, their sliders' ranges, and the worker that changes them."""

    def __init__(self, shared: LiveSharedMemory, spec: WorkerSpec, tunable: dict[str, Tunable]) -> None:
        self._shared = shared
        self._start_worker = partial(ChildProcess, "tuner", serve_changes, spec)
        self._tunable = tunable
        self._values = {name: each.value for name, each in tunable.items()}
        self._so_far: dict[str, Node] = {}
        self._ranges: dict[str, list[list[float]]] = {}
        self._revision = 0
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._closed = False
        self._changed = asyncio.Event()
        self.answers = asyncio.Queue[tuple[int, str]]()
        self._worker = self._start_worker() if tunable else None
        self._narrowing = asyncio.create_task(self._narrow_ranges())

    async def change(self, name: str, text: str, element: int | None) -> tuple[int, PreparedPatch]:
        """Change a param, and return the tick that it came before and the change. Raises `Invalid` if it is refused."""
        if name not in self._tunable:
            raise Invalid(f"the graph does not list it under `tunable`. {suggest(name, self._tunable)}")
        if self._waiting >= MOST_WAITING:
            raise Invalid("too many changes are waiting. Try again.")
        tunable = self._tunable[name]
        node = parse_entry(tunable, text)
        self._waiting += 1
        try:
            async with self._turn:
                params = {name: node if tunable.choices else with_element(node, self._values[name], element)}
                prepared: PreparedPatch = await self._ask(ChangeRequest(self._so_far, params))
                self._check_running()
                self._shared.patches.put_event(prepared.patch)
                tick, refusal = await self.answers.get()
                if refusal:
                    raise Invalid(refusal)
                self._so_far = self._so_far | params
                self._values = prepared.values
                self._revision += 1
                self._changed.set()
                return tick, prepared
        finally:
            self._waiting -= 1

    def state(self) -> dict[str, Any]:
        """What the page shows and saves. `revision` counts the changes, so that it can tell old news from new."""
        controls = []
        for name in self._tunable:
            with suppress(Invalid):  # one that --set has made no number has no control
                controls.append({"name": name} | self._control(name))
        return {"controls": controls, "file": params_file(self._values), "revision": self._revision}

    def close(self) -> None:
        self._closed = True
        self._narrowing.cancel()
        self.answers.put_nowait((0, ENDED))
        self._kill_worker()

    def _control(self, name: str) -> dict[str, Any]:
        tunable = self._tunable[name]
        value = self._values[name]
        if tunable.choices:
            return {"choices": [*map(word_of, tunable.choices)], "values": [word_of(value)]}
        values = numbers_of(tunable, value)
        ends = slider_ends(tunable)
        ranges = self._ranges.get(name, [ends] * len(values))
        listed = isinstance(value.value, list)
        return {"values": values, "ranges": ranges, "step": slider_step(*ends), "unit": tunable.unit, "listed": listed}

    async def _narrow_ranges(self) -> None:
        """Narrow each slider to the values from which the graph would start.

        It is done again after each change, as one param may limit another. A change waits for one trial at most.
        """
        while True:
            self._changed.clear()
            for name, tunable in self._tunable.items():
                if not tunable.choices:
                    with suppress(Invalid):  # the worker cannot tell, so the range stays as it is
                        self._ranges[name] = await self._narrowed(name)
                if not self._worker:  # a trial crashed or hung, and would again
                    return
            await self._changed.wait()

    async def _narrowed(self, name: str) -> list[list[float]]:
        """The least and the greatest value of each of a param's numbers."""
        tunable = self._tunable[name]
        low, high = ends = slider_ends(tunable)
        inside = [min(max(number, low), high) for number in numbers_of(tunable, self._values[name])]
        ranges = [list(ends) for _ in inside]
        for side, end in enumerate(ends):
            if len(inside) > 1 and await self._starts(name, range(len(inside)), end):
                continue
            for element, present in enumerate(inside):
                starts = partial(self._starts, name, [element])
                ranges[element][side] = await farthest(end, present, slider_step(low, high), starts)
        return ranges

    async def _starts(self, name: str, elements: Iterable[int], number: float) -> bool:
        async with self._turn:
            node = parse_entry(self._tunable[name], repr(number))
            value = self._values[name]
            for element in elements:
                value = with_element(node, value, element)
            return await self._ask(ChangeRequest(self._so_far, {name: value}, trial=True))

    async def _ask(self, request: ChangeRequest) -> Any:
        self._check_running()
        self._worker = self._worker or await asyncio.to_thread(self._start_worker)
        self._check_running()
        self._worker.send(request)
        try:
            answer = await asyncio.wait_for(asyncio.to_thread(self._worker.answer), WORKER_TIMEOUT)
        except (Fault, TimeoutError):
            self._kill_worker()
            self._check_running()
            raise Invalid(f"working it out crashed, or took over {WORKER_TIMEOUT:g} s. Try another value.") from None
        if isinstance(answer, str):
            raise Invalid(answer)
        return answer

    def _check_running(self) -> None:
        if self._closed or self._shared.switches[STOP]:
            raise Invalid(ENDED)

    def _kill_worker(self) -> None:
        if self._worker:
            self._worker.kill()
            self._worker = None
