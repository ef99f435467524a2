"""The names of a model's parts, as a graph writes them."""

from __future__ import annotations

from collections.abc import Sequence

from ...runtime import Invalid
from ...runtime.errors import suggest
from ...runtime.robots import plain


def index_of(name: str, known: Sequence[str], what: str, param: str) -> int:
    """The index of a name among the model's `known` ones, or a refusal that points at `param`."""
    for spelling in (name, plain(name)):
        if spelling in known:
            return known.index(spelling)
    raise Invalid(f"the model has no {what} {name!r}. {suggest(name, filter(None, known))}", param=param)
