"""Runs each block that has `background` in a process of its own, beside a real-time loop.

After a tick in which the block is due, the loop sends the words that it reads. The process runs that same tick, with
every other block idle, and leaves the block's outputs and state in a shared page. The loop takes them from there just
before the tick that releases them.
"""

from __future__ import annotations

import copy
import math
import pickle
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn, Self

import numpy as np

from ..engine import TICK, TIME, BlockWords, Change, Simulation
from ..errors import BlockrunError, Fault, describe_exception
from ..netlist import Instance
from ..plan import Plan, PlanRecipe
from ..system import ChildProcess, PickleChannel, attach, end_with_parent, memory_fence, share, unlink_shared
from ..usercode import is_blockruns

# How long a loop that drives devices waits for a late result, in seconds. It sends nothing meanwhile.
LONGEST_WAIT = 0.02
POLL = 1e-4
CLOSING_TIME = 2.0  # for the block's `close`
FAILED = -1  # in the page's first word, which otherwise counts the jobs that are done


class Revision(NamedTuple):
    """A block's new params: which of its constant words differ, their bits, and for a user's block its objects."""

    changed: np.ndarray
    bits: np.ndarray
    objects: bytes


class Job(NamedTuple):
    """One run of a block: the words that it reads, as bytes, which are quick to send."""

    tick: int
    inputs: bytes
    draws: bytes
    revision: Revision | None


def detach(plan: Plan) -> Plan:
    """The plan whose tick leaves the work of its background blocks to `Worker`s."""
    return replace(plan, detached=True)


class Worker:
    """The loop's end of one block's process. Creating it starts that process, and the `stack` ends it."""

    def __init__(self, simulation: Simulation, index: int, stack: ExitStack) -> None:
        self._simulation = simulation
        self._index = index
        self._block = self._sent = simulation.plan.blocks[index]
        self._words = words = BlockWords(simulation.structure.layout, simulation.structure.plan.blocks[index])
        self._memory = simulation.memory.view(np.int64)
        self._tape = simulation.structure.layout.tape_of(self._memory)
        self._constants = self._memory[words.constants]
        self._jobs = 0
        self._due = -1  # the tick that needs the last job's result
        self._fence = memory_fence()
        path, page = share(8 * (1 + len(words.results)))
        self._page = np.frombuffer(page, np.int64)
        self._path = path
        stack.callback(unlink_shared, path)
        recipe = simulation.plan.recipe
        self._process = ChildProcess("background", _serve, recipe, index, simulation.seed, simulation.compiled, path)
        stack.callback(self._close)

    def wait_until_ready(self) -> None:
        self._simulation.in_python.update(self._answer())
        unlink_shared(self._path)

    def submit(self, tick: int) -> None:
        """After a tick: start the block's run, if it was due. A run that a resume has overtaken is dropped."""
        words = self._words
        if not words.due or self._memory[words.due]:
            draws = self._tape[tick % len(self._tape), words.draws]
            self._process.send(Job(tick, self._memory[words.sent].tobytes(), draws.tobytes(), self._revision()))
            self._jobs += 1
            self._due = tick + self._block.lag

    def collect(self, tick: int, patience: float, interrupted: Callable[[], bool]) -> None:
        """Before a tick: take in the result that it needs. Raises `Fault` if that has not come within `patience`."""
        if tick != self._due:
            return
        deadline = time.perf_counter() + patience
        while self._page[0] != self._jobs:
            if self._page[0] == FAILED or self._process.process.poll() is not None:
                self._answer()
            if time.perf_counter() > deadline:
                self._give_up(patience)
            if interrupted():
                return
            time.sleep(POLL)
        self._fence()
        self._memory[self._words.results] = self._page[1:]

    def _give_up(self, patience: float) -> NoReturn:
        block = self._block
        latency = block.lag / self._simulation.plan.rate
        found = f"{block.name} gave no result within its latency of {1e3 * latency:g} ms and {1e3 * patience:g} ms more"
        raise Fault(f"{block.where}: {found}. Raise its `background`, or see its cost with `blockrun GRAPH --profile`.")

    def _answer(self) -> dict[str, str]:
        try:
            message = self._process.receive()
        except EOFError:
            raise Fault(f"{self._block.where}: the process of {self._block.name} has ended unexpectedly.") from None
        if isinstance(message, str):
            raise Fault(message)
        return message

    def _revision(self) -> Revision | None:
        """What a change of params has done to the block since its last job."""
        block = self._simulation.plan.blocks[self._index]
        if block.objects is self._sent.objects:
            return None
        constants = self._memory[self._words.constants]
        changed = np.flatnonzero(constants != self._constants)
        self._sent = block
        self._constants = constants
        return Revision(changed, constants[changed], b"" if is_blockruns(block.declared.cls) else _pack(block))

    def _close(self) -> None:
        self._process.close()
        self._process.wait_or_kill(CLOSING_TIME)


class Background:
    """The workers of a simulation whose plan is detached. Entering it starts them."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._workers: list[Worker] = []

    def __enter__(self) -> Self:
        plan = self._simulation.plan
        indices = [index for index, block in enumerate(plan.blocks) if plan.is_detached(block)]
        if indices:
            plan.refuse_edited_files()  # each process makes its own plan
        with ExitStack() as stack:
            self._workers = [Worker(self._simulation, index, stack) for index in indices]
            for worker in self._workers:
                worker.wait_until_ready()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def __bool__(self) -> bool:
        return bool(self._workers)

    def submit(self, tick: int) -> None:
        for worker in self._workers:
            worker.submit(tick)

    def collect(self, tick: int, drives: bool, interrupted: Callable[[], bool]) -> None:
        """Take in the results that a tick needs. A loop that `drives` devices in real time cannot wait long."""
        for worker in self._workers:
            worker.collect(tick, LONGEST_WAIT if drives else math.inf, interrupted)


def _pack(block: Instance) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps((block.values, [vars(lane) for lane in block.objects]))
    except Exception as error:
        found = f"what the setup() of {block.name} makes cannot be sent to its process"
        raise Fault(f"{found} ({describe_exception(error, None)}). Make that in reset().") from None


def _unpack(block: Instance, packed: bytes) -> Instance:
    revised = copy.copy(block)
    revised.values, lanes = pickle.loads(packed)
    revised.objects = [object.__new__(block.declared.cls) for _ in lanes]
    for made, held in zip(revised.objects, lanes, strict=True):
        vars(made).update(held)
    return revised


def _serve(channel: PickleChannel, recipe: PlanRecipe, index: int, seed: int, compiled: bool, path: Path) -> None:
    """The process of one block. It answers once when it is ready, and again only with the text of a failure."""
    end_with_parent()
    page = np.frombuffer(attach(path), np.int64)
    try:
        plan = recipe.make()
        others = frozenset(plan.in_order) - {plan.blocks[index]}
        with Simulation(replace(plan, idle=others, metrics=[], detached=False), seed, compiled) as simulation:
            _do_jobs(channel, simulation, index, page)
    except BlockrunError as error:
        page[0] = FAILED
        channel.send(str(error))


def _do_jobs(channel: PickleChannel, simulation: Simulation, index: int, page: np.ndarray) -> None:
    layout = simulation.structure.layout
    block = simulation.plan.blocks[index]
    words = BlockWords(layout, block)
    memory = simulation.memory.view(np.int64)
    tape = layout.tape_of(memory)
    image = layout.image()
    fence = memory_fence()
    simulation.tape.silence()
    channel.send(simulation.in_python)
    while True:
        tick, inputs, draws, revision = channel.receive()
        if revision:
            image.view(np.int64)[words.constants[revision.changed]] = revision.bits
            blocks = list(simulation.plan.blocks)
            blocks[index] = _unpack(block, revision.objects) if revision.objects else block
            simulation.apply(Change(replace(simulation.plan, blocks=blocks), image))
        memory[TICK] = tick
        simulation.memory[TIME] = tick / layout.rate
        memory[words.received] = np.frombuffer(inputs, np.int64)
        tape[tick % len(tape), words.draws] = np.frombuffer(draws, np.int64)
        simulation.step()
        page[1:] = memory[words.results]
        fence()
        page[0] += 1
