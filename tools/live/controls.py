"""A tunable param as the page has it: numbers in the unit beside its control, or words to choose from."""

from __future__ import annotations

from ...runtime.document import Node, read_measure, read_quantity
from ...runtime.errors import Invalid, Where
from ...runtime.plan import Tunable

_PAGE = Where("the live page")


def in_control_unit(tunable: Tunable, number: float) -> float:
    """A number in SI as one in the control's unit, without the rounding error of the change of unit."""
    return float(f"{number / tunable.scale:.12g}")


def numbers_of(tunable: Tunable, value: Node) -> list[float]:
    """A param's numbers in its control's unit. Raises `Invalid` if --set has made it something else."""
    return [in_control_unit(tunable, read_measure(item, tunable.unit)) for item in value.listed()]


def word_of(node: Node) -> str:
    """A choice as the page lists it."""
    return node.value if isinstance(node.value, str) else node.shown()


def parse_entry(tunable: Tunable, text: str) -> Node:
    """What a control's text stands for. Raises `Invalid` if `tunable` does not allow it."""
    if tunable.choices:
        node = next((choice for choice in tunable.choices if word_of(choice) == text), Node(text, _PAGE))
    else:
        number, unit, _ = read_quantity(Node(text, _PAGE))
        # A bare number is in the unit beside its control. A whole one stays so, for the settings that need it.
        bare = int(number) if abs(number) < 1e15 and number.is_integer() else number
        in_unit = f"{bare} {tunable.unit}" if tunable.unit else bare
        node = Node(text.strip() if unit else in_unit, _PAGE)
    tunable.check(node)
    return node


def with_element(node: Node, present: Node, element: int | None) -> Node:
    """The param's value with a new number in it."""
    if not isinstance(present.value, list):
        return node
    if element not in range(len(present.value)):
        raise Invalid(f"expected an element from 0 to {len(present.value) - 1}, found {element}. Name one.")
    return Node.holding([node if index == element else old for index, old in enumerate(present.value)], _PAGE)
