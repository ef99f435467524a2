"""A schedule that counts the time of each of its steps."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator

from ..plan import Plan
from . import engine_kernels
from .schedule import Lane, Schedule, TickStep


class TimedSchedule(Schedule):
    """A schedule with a stamp after each step. Steps whose indices are in `split` first become one for each block.

    `timed` lists the steps with their lanes. `counters` has an address for each, after one for no step at all, which
    gives the cost of a stamp itself.
    """

    def __init__(self, plan: Plan, split: Collection[int] = ()) -> None:
        super().__init__(plan)
        self.timed = [
            piece
            for index, whole in enumerate(zip(self.steps, self.lanes, strict=True))
            for piece in (_by_block(*whole) if index in split else [whole])
        ]
        last, between_ticks, *self.counters = self.memory.append(3 + len(self.timed))

        def stamp(counter: int) -> tuple[TickStep, list[Lane]]:
            return TickStep(engine_kernels.STAMP, 0, 1, (counter, last), (0, 0)), []

        stamped = zip(self.timed, map(stamp, self.counters[1:]), strict=True)
        pairs = [stamp(between_ticks), stamp(self.counters[0]), *itertools.chain(*stamped)]
        self.steps = [step for step, _ in pairs]
        self.lanes = [lanes for _, lanes in pairs]


def _by_block(step: TickStep, lanes: list[Lane]) -> Iterator[tuple[TickStep, list[Lane]]]:
    done = 0
    for _, group in itertools.groupby(lanes, key=lambda lane: lane[0]):
        own = list(group)
        yield step._replace(calls=len(own), starts=step.addresses(done)), own
        done += len(own)
