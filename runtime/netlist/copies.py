"""Reads an entry's `each` and `only` into the copies to make."""

from __future__ import annotations

from ..document import Node, pin
from ..errors import Invalid, suggest
from .params import Params

_SAME_IN_EVERY_COPY = ("each", "only", "split")


def read_copies(spec: dict[str, Node], params: Params) -> dict[str, dict[str, Node]]:
    """For each copy, by its name, the keys that are its own."""
    columns: dict[str, list[Node]] = {}
    labels: tuple[str, ...] = ()
    for key, values in spec["each"].mapping("{PARAMETER: [a value for each copy]}").items():
        if key in spec:
            raise Invalid(f"{key} is given both here and under `each`. Remove one.", spec[key].start)
        if key in _SAME_IN_EVERY_COPY:
            raise Invalid(f"`{key}` cannot differ between copies. Move it out of `each`.", values.start)
        opened = params.opened(values)
        names = opened.names() if isinstance(opened.value, dict) else None
        items = opened.listed() if names is None else list(opened.value.values())
        columns[key] = [item.under(values.start) for item in items]
        numbered = tuple(map(str, range(len(items))))
        own = names or numbered
        if len(columns) == 1 or labels == numbered:  # a mapping names the copies that lists have only numbered
            labels = own
        if not own:
            raise Invalid(f"{key} has no entries, so there is nothing to repeat. Give at least one.", values.start)
        if len(own) != len(labels) or names not in (None, labels):
            found = f"{key} has the entries {_some(own)}, but the copies are {_some(labels)}"
            raise Invalid(f"{found}. Give one for each, in that order.", values.start)
    copies = {label: {key: items[row] for key, items in columns.items()} for row, label in enumerate(labels)}
    if "only" in spec:
        pin(spec["only"])
        for label in spec["only"].names():
            if label not in copies:
                raise Invalid(f"there is no copy named {label}. {suggest(label, copies)}", spec["only"].where)
        copies = {label: copies[label] for label in spec["only"].names()}
    if not copies:
        raise Invalid("there is nothing to repeat. Give at least one entry.", spec.get("only", spec["each"]).where)
    return copies


def _some(labels: tuple[str, ...]) -> str:
    return ", ".join(labels[:9]) + (f", ... ({len(labels):,} in all)" if len(labels) > 9 else "")
