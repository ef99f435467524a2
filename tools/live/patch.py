"""A change of params as it crosses to the loop: only what differs from the plan that the run began with."""

from __future__ import annotations

import copy
import pickle
from dataclasses import replace
from typing import NamedTuple

import cloudpickle
import numpy as np

from ...runtime.document import Node
from ...runtime.engine import Change
from ...runtime.errors import Invalid, describe_exception
from ...runtime.execute import changed_values
from ...runtime.files import InputFiles
from ...runtime.plan import Metric, Plan

# The loop unpacks a patch between two ticks.
MOST_BYTES = 1_000_000


class Patch(NamedTuple):
    """What a change alters: the `bits` at some `addresses` of memory, and what Python reads.

    `objects` has, by a block's index in the plan, what `setup` made for each lane. `metrics` has the revised ones by
    their indices, without their probes.
    """

    params: dict[str, Node]
    addresses: np.ndarray
    bits: np.ndarray
    objects: dict[int, bytes]
    files: InputFiles | None
    metrics: dict[int, Metric]


def make_patch(first: Change, change: Change, params: dict[str, Node]) -> Patch:
    """The patch from the run's `first` params to a change. Raises `Invalid` if it cannot be sent to the loop."""
    bits = change.image.view(np.int64)
    addresses = np.flatnonzero(bits != first.image.view(np.int64))
    objects = dict[int, bytes]()
    for index, (old, new) in enumerate(zip(first.plan.blocks, change.plan.blocks, strict=True)):
        if changed_values(old, new):
            try:
                objects[index] = cloudpickle.dumps([vars(lane) for lane in new.objects])
            except Exception as error:
                found = f"what the setup() of {new.name} makes cannot be sent to the run"
                raise Invalid(f"{found} ({describe_exception(error, None)}). Make that in reset().") from None
    files = None if change.plan.files == first.plan.files else change.plan.files
    pairs = enumerate(zip(first.plan.metrics, change.plan.metrics, strict=True))
    metrics = {index: replace(new, probes=()) for index, (old, new) in pairs if old.is_revised_in(new)}
    patch = Patch(params, addresses, bits[addresses], objects, files, metrics)
    if (size := len(pickle.dumps(patch))) > MOST_BYTES:
        found = f"this changes {size / 1e6:.1f} MB of data, and over {MOST_BYTES / 1e6:g} MB would hold up the loop"
        raise Invalid(f"{found}. Start a new run for it.")
    return patch


class Patcher:
    """Turns patches back into changes. Each replaces the one before, as all start from the run's first params."""

    def __init__(self, plan: Plan, image: np.ndarray) -> None:
        self._plan = plan
        self._image = image
        self._bits = image.view(np.int64)
        self._first = self._bits.copy()
        self._patched = np.zeros(0, np.intp)

    def change(self, patch: Patch) -> Change:
        blocks = list(self._plan.blocks)
        for index, objects in patch.objects.items():
            block = blocks[index] = copy.copy(blocks[index])
            block.objects = []
            for held in pickle.loads(objects):
                block.objects.append(object.__new__(block.declared.cls))
                vars(block.objects[-1]).update(held)
        self._bits[self._patched] = self._first[self._patched]
        self._bits[patch.addresses] = patch.bits
        self._patched = patch.addresses
        metrics = list(self._plan.metrics)
        for index, metric in patch.metrics.items():
            metrics[index] = replace(metric, probes=metrics[index].probes)
        plan = replace(self._plan, blocks=blocks, metrics=metrics, files=patch.files or self._plan.files)
        return Change(plan, self._image)
