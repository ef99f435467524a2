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
from .controls import entered, numbers_of, placed, shown, word_of
from .ranges import farthest, slider_step
from .shared_memory import STOP, LiveSharedMemory
from .tuned import params_file
from .worker import Recipe, Request, Worked, work

PATIENCE = 60.0  # for the worker, in seconds
MOST_WAITING = 2  # a browser has six connections, and a stop must find one free
ENDED = "the run has ended."


class LiveTuner:
    def __init__(self, desk: LiveSharedMemory, recipe: Recipe, tunable: dict[str, Tunable]) -> None:
        self._desk, self._recipe, self._tunable = desk, recipe, tunable
        self._values = {name: each.value for name, each in tunable.items()}
        self._so_far: dict[str, Node] = {}
        self._ranges: dict[str, list[list[float]]] = {}
        self._revision = 0
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._closed = False
        self._changed = asyncio.Event()
        self.answers = asyncio.Queue[tuple[int, str]]()
        self._worker = self._hire() if tunable else None
        self._narrowing = asyncio.create_task(self._narrow_ranges())

    async def change(self, name: str, text: str, element: int | None) -> tuple[int, Worked]:
        """The tick that it was made before, and the change. Raises `Invalid` if it is refused."""
        if name not in self._tunable:
            raise Invalid(f"the graph does not list it under `tunable`. {suggest(name, self._tunable)}")
        if self._waiting >= MOST_WAITING:
            raise Invalid("too many changes are waiting. Try again.")
        tunable = self._tunable[name]
        node = entered(tunable, text)
        self._waiting += 1
        try:
            async with self._turn:
                params = {name: node if tunable.choices else placed(node, self._values[name], element)}
                worked: Worked = await self._ask(Request(self._so_far, params))
                self._check_running()
                self._desk.patches.put_event(worked.patch)
                tick, refusal = await self.answers.get()
                if refusal:
                    raise Invalid(refusal)
                self._so_far = self._so_far | params
                self._values = worked.values
                self._revision += 1
                self._changed.set()
                return tick, worked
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
        self._dismiss()

    def _control(self, name: str) -> dict[str, Any]:
        tunable, value = self._tunable[name], self._values[name]
        if tunable.choices:
            return {"choices": [*map(word_of, tunable.choices)], "values": [word_of(value)]}
        values = numbers_of(tunable, value)
        ends = _ends(tunable)
        ranges = self._ranges.get(name, [ends] * len(values))
        listed = isinstance(value.value, list)
        return {"values": values, "ranges": ranges, "step": slider_step(*ends), "unit": tunable.unit, "listed": listed}

    async def _narrow_ranges(self) -> None:
        """Again after each change, as one param may be the limit of another. A change waits for one trial at most."""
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
        low, high = ends = _ends(tunable)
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
            node = entered(self._tunable[name], repr(number))
            value = self._values[name]
            for element in elements:
                value = placed(node, value, element)
            return await self._ask(Request(self._so_far, {name: value}, trial=True))

    async def _ask(self, request: Request) -> Any:
        self._check_running()
        self._worker = self._worker or await asyncio.to_thread(self._hire)
        self._check_running()
        self._worker.send(request)
        try:
            answer = await asyncio.wait_for(asyncio.to_thread(self._worker.answer), PATIENCE)
        except (Fault, TimeoutError):
            self._dismiss()
            self._check_running()
            raise Invalid(f"working it out crashed, or took over {PATIENCE:g} s. Try another value.") from None
        if isinstance(answer, str):
            raise Invalid(answer)
        return answer

    def _check_running(self) -> None:
        if self._closed or self._desk.switches[STOP]:
            raise Invalid(ENDED)

    def _hire(self) -> ChildProcess:
        return ChildProcess("tuner", work, self._recipe)

    def _dismiss(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.process.kill()
            worker.process.wait()


def _ends(tunable: Tunable) -> list[float]:
    return [shown(tunable, tunable.low), shown(tunable, tunable.high)]
