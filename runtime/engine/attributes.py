"""Copies and merges the Python objects that a block's `setup` makes, which may hold state or derive from params."""

from __future__ import annotations

import copy
import pickle
from collections import deque
from numbers import Number
from pathlib import PurePath
from typing import Any

import numpy as np

from ..authoring import Block
from ..plan import is_numeric
from ..usercode import LIBRARY_GLOBALS, is_users


def objects_of(block: Block) -> dict[str, Any]:
    """The attributes of a block that a tick could alter in place."""
    held = vars(block).items()
    return {name: value for name, value in held if name not in ("wired", "given") and not _is_fixed(value)}


def _is_fixed(value: object) -> bool:
    if isinstance(value, tuple):
        return all(_is_fixed(item) and not isinstance(item, np.ndarray) for item in value)
    return value is None or isinstance(value, str | bytes | PurePath) or is_numeric(value)


def copied(value: Any) -> Any:
    """A deep copy. What cannot be copied, such as an open file, is shared, and so are the seeded generators."""
    try:
        return copy.deepcopy(value, {id(generator): generator for generator in LIBRARY_GLOBALS})
    except Exception:  # each library refuses in its own way
        return {key: copied(item) for key, item in value.items()} if type(value) is dict else value


def same(a: Any, b: Any) -> bool:
    """Whether two objects are known to have the same content."""
    try:
        return a is b or pickle.dumps(a) == pickle.dumps(b)
    except Exception:
        return False


def merged(old: Any, new: Any, running: Any, within: tuple[int, ...] = ()) -> Any:
    """A three-way merge: `setup` gave `old` and now gives `new`, and the ticks have made `running` out of `old`.

    Each part takes what only one of the two has altered. `within` are the objects that are being merged around it.
    """
    if id(running) in within or same(old, new):
        return running
    if not type(old) is type(new) is type(running):
        return running if isinstance(running, Number) and not same(old, running) else copied(new)
    within = (*within, id(running))
    if isinstance(running, dict):
        _merge_entries(old, new, running, within)
    elif isinstance(running, list) and len(old) == len(new) == len(running):
        running[:] = [merged(*items, within) for items in zip(old, new, running, strict=True)]
    elif type(running) is tuple and len(old) == len(new) == len(running):
        return tuple(merged(*items, within) for items in zip(old, new, running, strict=True))
    elif hasattr(running, "__dict__") and is_users(type(running).__module__):
        _merge_entries(vars(old), vars(new), vars(running), within)
    elif same(old, running) or not _is_state_of_one_size(old, new):
        return copied(new)
    return running


def _merge_entries(old: dict[Any, Any], new: dict[Any, Any], running: dict[Any, Any], within: tuple[int, ...]) -> None:
    for key in old.keys() - new.keys():
        running.pop(key, None)
    for key, value in new.items():
        if key not in old:
            running[key] = copied(value)
        elif key in running:
            running[key] = merged(old[key], value, running[key], within)


def _is_state_of_one_size(old: Any, new: Any) -> bool:
    """Whether only a first value has changed, which a run that is under way has no use for."""
    if isinstance(old, np.ndarray):
        return old.shape == new.shape
    if isinstance(old, list | set | deque):
        return len(old) == len(new) and getattr(old, "maxlen", None) == getattr(new, "maxlen", None)
    return isinstance(old, Number | str)
