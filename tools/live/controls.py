"""A tunable param as the page has it: its numbers or choices, the range of its slider, and its `--set`."""

from __future__ import annotations

import math
import shlex
from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Any

import yaml

from ...runtime.document import Node, read_measure, read_quantity
from ...runtime.errors import Invalid, Where
from ...runtime.plan import Tunable

LEAST_STEPS = 100  # of a slider
_PAGE = Where("the live page")


def numbers_of(tunable: Tunable, value: Node) -> list[float]:
    """A param's numbers in its control's unit. Raises `Invalid` if --set has made it something else."""
    return [tunable.in_unit(read_measure(item, tunable.unit)) for item in value.listed()]


def word_of(node: Node) -> str:
    """A choice as the page lists it."""
    return node.value if isinstance(node.value, str) else node.shown()


def parse_entry(tunable: Tunable, text: str) -> Node:
    """What a control's text stands for. Raises `Invalid` if `tunable` does not allow it."""
    if tunable.choices:
        node = next((choice for choice in tunable.choices if word_of(choice) == text), Node(text, _PAGE))
    else:
        number, unit, _ = read_quantity(Node(text, _PAGE))
        # A bare number is in the unit beside its control.
        node = Node(text.strip() if unit else tunable.written(number), _PAGE)
    tunable.check(node)
    return node


def with_element(node: Node, present: Node, element: int | None) -> Node:
    """The param's value with a new number in it."""
    if not isinstance(present.value, list):
        return node
    if element not in range(len(present.value)):
        raise Invalid(f"expected an element from 0 to {len(present.value) - 1}, found {element}. Name one.")
    return Node.holding([node if index == element else old for index, old in enumerate(present.value)], _PAGE)


def slider_ends(tunable: Tunable) -> list[float]:
    return [tunable.in_unit(tunable.low), tunable.in_unit(tunable.high)]


def slider_step(low: float, high: float) -> float:
    """The greatest power of ten that gives the range enough steps."""
    return float(f"1e{math.floor(math.log10((high - low) / LEAST_STEPS) + 1e-9)}")


async def farthest(end: float, present: float, step: float, starts: Callable[[float], Awaitable[bool]]) -> float:
    """The value between `present` and `end` that is nearest to `end`, and from which the graph `starts`.

    It tries round numbers, a digit at a time. Halving would miss the whole numbers that some params must be.
    """
    if await starts(end):
        return end
    bad = Decimal(repr(end))
    good = Decimal(repr(present))
    for size in (Decimal(repr(step)) * times for times in (100, 10, 1)):
        low, high = sorted((bad / size, good / size))
        between = (count * size for count in range(math.floor(low) + 1, math.ceil(high)))
        for value in sorted(between, reverse=end > present):
            if await starts(float(value)):
                good = value
                break
            bad = value
    return float(good)


def set_option(name: str, value: Any) -> str:
    """`--set NAME=VALUE` for a plain value, quoted for YAML and then for the shell."""
    listed = yaml.safe_dump([value], default_flow_style=True, width=math.inf, allow_unicode=True)
    return shlex.join(["--set", f"{name}={listed.strip()[1:-1]}"])
