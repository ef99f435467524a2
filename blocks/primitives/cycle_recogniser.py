"""Names a movement by the shape of its cycle, which holds the phases that the maps leave out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import File, Flag, Input, Invalid, Output, Param, Signal, State, Texts
from ...runtime.authoring import Value
from ...runtime.document import Node
from ...runtime.learned import Learns
from .cycles import HARMONICS, CycleWatcher, shape_distance
from .labels import chosen_joints, rows_by_label, taught_labels, write_tagged
from .map_file import read_cycles
from .methods import fill_in, method_choice

REPEATS = 0.5  # the most change from one cycle to the next, as `fill_shape` gives it, that is still a repetition
SWAY = 0.25  # how much a joint that does not repeat counts against the others' repetition, in naming
LESSON_SWAY = 0.6  # and in learning, where a figure 8's slow joint, before it locks, must not pass for a sway
HOLD = 1.3  # times `tolerance`: how far a movement may stray and keep its name
NEW = 0.5  # a cycle is kept if those of its label are all further than this share of `tolerance`


class Groups(Texts):
    """The texts of a list, or of all the lists in a mapping, which may share some."""

    def read(self, node: Node) -> Value:
        if not (isinstance(node.value, dict) and node.value):
            return super().read(node)
        texts = [text for group in node.value.values() for text in Texts.read(self, group).data]
        return Value(tuple(dict.fromkeys(texts)))


class CycleRecogniser(Learns, CycleWatcher):
    """Learns the shapes of labelled cycles, phases included, and names the movement whose shape is nearest.

    z_h = each joint's complex amplitude at harmonic h = 1, 2, 3 of the latest cycle, times sqrt(h),  |z| = 1
    distance^2 = 2 - 2 Re(z* w) to the nearest shape w that was kept, shifted in time to suit z
    y_l = 1 for the label of w if distance < tolerance, and otherwise for the first, `none`

    So tempo, size and posture do not count, and a joint that only sways counts little.
    A circle is 0.77 from a line, and 1.41 from the same circle in reverse. A movement must
    repeat to be learned or named, and then keeps its name out to 1.3 times `tolerance`.
    The maps' answer stands for a label that has no shape.
    """

    is_required = False

    named = Input("L", doc="The `y` of the maps' `recogniser`, whose elements are the labels.")
    unmatched = Input(default=0, doc="The `unknown` of the maps' `primitive_combiner`.")
    label = Input("G", default=0, doc="1 in the element that is named after the movement shown, and 0 elsewhere.")
    learn = Input(default=1, doc="While 0, no shape is learned.")
    y = Output("L", doc="1 in the element that is named after the movement, and 0 elsewhere.")
    unknown = Output(doc="0 if a shape matches, 1 if the shapes deny the maps' name, and otherwise `unmatched`.")
    distance = Output(doc="The distance to w, or 2 if there is none.")
    shapes = Output("C", "e", needs=(), doc="A row for each one kept: w and its label's number. -1 if spare.")
    joints = Groups(default=None, doc="The elements that count: a list, or the maps' groups. Left out, all.")
    method = method_choice()
    by_shape = Flag(default=None, doc="Whether to use shapes, if `angles` is wired. Left out, true; `paper`, false.")
    tolerance = Param(default=0.5, above=0, max=1, unit="1", doc="How far from w is known.")
    capacity = Param(default=200, integer=True, min=1, max=10_000, doc="The most shapes that are kept.")
    file = File(default=None, doc="Start from the shapes that this file has for the same joints, if any.")
    frozen = Flag(default=False, doc="Learn no new shapes.")
    kept = State(bookkeeping=True)
    tags, totals = (State(integer=True, bookkeeping=True) for _ in range(2))  # each shape's label; each label's shapes
    held = State(integer=True, bookkeeping=True)  # the label of the last tick
    count = State(integer=True, bookkeeping=True)  # of the shapes kept
    shown, shown_for = (State(integer=True, bookkeeping=True) for _ in range(2))  # the label being taught; its ticks

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        joints = chosen_joints(self, self.joints, aliases=True)
        shapes = Signal((int(np.max(self.capacity)), 2 * HARMONICS * len(joints) + 1))
        return {**outputs, "y": self.wired["named"][0], "shapes": shapes}

    def setup(self) -> None:
        fill_in(self, self.method, "by_shape")
        joints = dict(sorted(chosen_joints(self, self.joints, aliases=True).items()))
        self.watch([*joints.values()])
        self.subject = f"cycles of {'+'.join(joints)}"
        self.active = self.by_shape and "angles" in self.wired
        named = self.wired["named"][0]
        self.names = named.axis_names(0) or tuple(map(str, range(named.size)))
        self.tag_of = np.array([0, *(self.tag(name, "label") for name in taught_labels(self))])
        try:
            saved = read_cycles(self.file, self.subject, len(self.shape)) if self.file else {}
        except Invalid as error:
            raise Invalid(str(error), error.where, param="file") from None
        tags = np.array([self.tag(name, "file") for name, rows in saved.items() for _ in rows], int)
        if len(tags) > self.capacity:
            raise Invalid(f"capacity is {self.capacity}, but the file has {len(tags)} shapes. Raise it.")
        self.count = len(tags)
        self.totals = np.bincount(tags, minlength=len(self.names))
        self.tags = np.pad(tags, (0, self.capacity - len(tags)))
        self.kept = np.vstack([*saved.values(), np.zeros((self.capacity - len(tags), len(self.shape)))])

    def tag(self, name: str, param: str) -> int:
        if name not in self.names:
            found = f"{param} has the label {name}, but the maps have only {', '.join(self.names)}"
            raise Invalid(f"{found}. Give them the same {param}.", param=param)
        return self.names.index(name)

    def learned(self, outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        shapes = rows_by_label(outputs["shapes"], self.names)
        return {name: shapes[name].tolist() for name in self.names[1:]}

    def output(self) -> None:
        self.y = self.named
        self.unknown = self.unmatched
        self.distance = 2.0
        if self.active and self.count > 0:
            self.recognise()
        write_tagged(self.shapes, self.kept, self.tags, self.count)

    def recognise(self) -> None:
        label = 0
        change = self.fill_shape(self.period(), SWAY)
        if change < math.inf:
            for i in range(self.count):
                distance = shape_distance(self.shape, self.kept[i])
                if distance < self.distance:
                    self.distance = distance
                    label = self.tags[i]
        is_new_match = self.distance < self.tolerance and change < REPEATS
        is_held = self.distance < HOLD * self.tolerance and label == self.held
        if not (is_new_match or is_held):
            label = 0
        if label > 0:
            self.unknown = 0.0
        for other in range(1, len(self.named)):
            if label == 0 and self.named[other] > 0:
                if self.totals[other] == 0:
                    label = other
                else:
                    self.unknown = 1.0
        self.y.fill(0.0)
        self.y[label] = 1.0

    def update(self) -> None:
        shown = 0
        for i in range(len(self.tag_of) - 1):
            if self.label[i] > 0.5 and self.learn > 0:
                shown = self.tag_of[i + 1]
        self.shown_for = self.shown_for + 1 if shown == self.shown else 0
        self.shown = shown
        if self.active and shown > 0 and not self.frozen:
            period = self.period()
            if self.shown_for > 1.5 * period:  # what came before the label was another movement
                change = self.fill_shape(period, LESSON_SWAY)
                if change < REPEATS and self.is_new(shown):
                    self.keep(shown)
        for tag in range(len(self.y)):
            if self.y[tag] > 0:
                self.held = tag
        self.record()

    def is_new(self, tag: int) -> bool:
        nearest = math.inf
        for i in range(self.count):
            if self.tags[i] == tag:
                nearest = min(nearest, shape_distance(self.shape, self.kept[i]))
        return nearest > NEW * self.tolerance

    def keep(self, tag: int) -> None:
        """Add the shape. In a full store it displaces one of the commonest label, so that rare ones last."""
        slot = self.count
        if slot == len(self.tags):
            slot = 0
            for i in range(self.count):
                if self.totals[self.tags[i]] > self.totals[self.tags[slot]]:
                    slot = i
            self.totals[self.tags[slot]] -= 1
        for k in range(len(self.shape)):
            self.kept[slot, k] = self.shape[k]
        self.tags[slot] = tag
        self.totals[tag] += 1
        self.count = max(self.count, slot + 1)
