"""The adaptive primitive: a self-organising map over the oscillations of a group of joints."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import File, Flag, Invalid, Output, Param, Scratch, Signal, Texts, limits
from ...runtime.learned import Learns
from ...runtime.linalg import dot
from .kohonen import nearest, normalise, project, squared_distance
from .labels import chosen_joints, rows_by_label, taught_labels, write_tagged
from .map_file import Map, read_map
from .methods import fill_in, method_choice
from .rehearsal import Rehearser
from .segmenting import Segmenter

NO_LABEL = "none"
PROPORTIONS = 7  # people vary the size of each joint's swing this many times more freely than its tempo


class SomPrimitive(Learns, Rehearser, Segmenter):
    """A self-organising map that learns the rhythms of a group of joints, and fits what it sees to the nearest.

    v = (f / |f|, a / |a|),  w = (wf, wa) = the unit nearest to v
    fitted_frequency = (f . wf) wf,  fitted_amplitude = (a . wa) wa
    u += learning_rate (v - u) for each unit u within `radius` of w

    f and a are the joints' frequencies and amplitudes (Amit and Mataric 2002, Eq. 3-7).
    It keeps one v for each movement that lasts, and after each it rehearses: it trains on them all.
    A movement is unknown, and passes unchanged, if its frequency half is further
    than `tolerance` from wf, or its amplitude half 7 times as far from wa.
    Amplitudes are fitted only within `tolerance`. docs/primitives.md has more.
    """

    fitted_frequency = Output("n", unit="Hz", doc="The frequencies to execute.")
    fitted_amplitude = Output("n", unit="[amplitude]", doc="The amplitudes to execute.")
    verdict = Output("n", doc="At the map's joints: 1 if the movement is known, -1 if not. Otherwise 0.")
    evidence = Output("L", doc="For each label, the share of its movements that were like this one.")
    winner = Output(doc="The number of w, by rows from 0, or -1 if there is none.")
    distance = Output(doc="|v - w|, or 0.")
    units = Output("K", "d", needs=(), doc="The map, with a row for each unit.")
    movements = Output("C", "e", needs=(), doc="A row for each one kept: v and its label's number. -1 if spare.")
    rehearsing = Output(needs=(), doc="1 until the map has caught up with the movements.")
    joints = Texts(default=None, doc="The elements that it serves, by name or number. Left out, all.")
    method = method_choice()
    size = Param(2, default=5, spread=True, integer=True, min=1, max=1000, doc="The map's rows and columns.")
    tolerance = Param(default=None, min=0, infinite=True, doc="How far from w is known. Left out, 0.05; `paper`, .inf.")
    rescale = Flag(default=None, doc="Whether wf and wa are scaled to unit length. Left out, true; for `paper`, false.")
    file = File(default=None, doc="Start from the map that this file has for the same joints.")
    frozen = Flag(default=False, doc="Learn no new movements.")
    seen = Scratch()
    v = Scratch()

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        first = self.first_map()
        labels = self.labels(first)
        rows, columns, width = first.units.shape
        return {
            **outputs,
            "evidence": Signal((len(labels),), names=(labels,)),
            "units": Signal((rows * columns, width)),
            "movements": Signal((int(np.max(self.capacity)), width + 1)),
        }

    def first_map(self) -> Map:
        """The map to start from: the file's, or else one of zeros."""
        joints = chosen_joints(self, self.joints)
        size = tuple(np.resize(self.size, 2).astype(int))
        if math.prod(size) * 2 * len(joints) > limits.SIGNAL_SIZE:
            raise Invalid(f"the map would have more than {limits.SIGNAL_SIZE:,} values. Shrink it.", param="size")
        if self.file is None:
            return Map(np.zeros((*size, 2 * len(joints))), {})
        try:
            saved = read_map(self.file, "+".join(joints), 2 * len(joints))
        except Invalid as error:
            raise Invalid(str(error), error.where, param="file") from None
        if "size" in self.given and size != saved.units.shape[:2]:
            found = "size is {}×{}, but the file's map is {}×{}".format(*size, *saved.units.shape)
            raise Invalid(f"{found}. Leave size out.", param="size")
        return saved

    def labels(self, first: Map) -> tuple[str, ...]:
        return tuple(dict.fromkeys([NO_LABEL, *first.movements, *taught_labels(self)]))

    def setup(self) -> None:
        fill_in(self, self.method, "learning_rate", "radius", "tolerance", "rescale")
        first = self.first_map()
        joints = chosen_joints(self, self.joints)
        self.subject = "+".join(joints)
        self.index = np.array([*joints.values()])
        self.names = self.labels(first)
        self.tag_of = np.array([self.names.index(name) for name in (NO_LABEL, *taught_labels(self))])
        _, self.columns, width = first.units.shape
        self.seen = np.zeros(width)
        self.v = np.zeros(width)
        self.anchor = np.zeros((len(joints), 2))
        tags = np.array([self.names.index(name) for name, rows in first.movements.items() for _ in rows], int)
        if len(tags) > self.capacity:
            found = f"capacity is {self.capacity}, but the file has {len(tags)} movements for {self.subject}"
            raise Invalid(f"{found}. Raise it.", param="capacity")
        movements = np.vstack([np.zeros((0, width)), *first.movements.values()])
        self.begin(first.units.reshape(-1, width), movements, tags, len(self.names), not first.rehearsed)

    def learned(self, outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        units = outputs["units"]
        movements = rows_by_label(outputs["movements"], self.names)
        return Map(units.reshape(-1, self.columns, units.shape[1]), movements, not outputs["rehearsing"]).entry()

    def encode(self) -> None:
        """Fill `seen` with the joints' frequencies and amplitudes, and `v` with the same at unit length."""
        m = len(self.index)
        for i, joint in enumerate(self.index):
            self.seen[i] = self.frequency[joint] if self.oscillates(joint) else 0.0
            self.seen[m + i] = self.amplitude[joint] if self.oscillates(joint) else 0.0
        self.v = self.seen
        normalise(self.v[:m])
        normalise(self.v[m:])

    def output(self) -> None:
        self.fitted_frequency = self.frequency
        self.fitted_amplitude = self.amplitude
        self.verdict.fill(0.0)
        self.winner = -1.0
        self.distance = 0.0
        self.encode()
        if self.is_settled() and dot(self.v, self.v) > 0:
            self.fit()
        else:
            self.set_evidence(len(self.weights), 1.0)
        self.units = self.weights
        self.rehearsing = self.rehearsal_due > 0 or self.batch > 0
        write_tagged(self.movements, self.kept, self.tags, self.count)

    def fit(self) -> None:
        # A unit that no movement chose lies between the learned ones, where an unknown movement might be.
        m = len(self.index)
        v = self.v
        winner = nearest(self.weights, v, self.used if self.tolerance < math.inf else self.everyone)
        known = False
        self.evidence.fill(0.0)
        if winner >= 0:
            w = self.weights[winner]
            rhythm = math.sqrt(squared_distance(w[:m], v[:m]))
            shape = math.sqrt(squared_distance(w[m:], v[m:]))
            self.winner = winner
            self.distance = math.hypot(rhythm, shape)
            known = rhythm <= self.tolerance and shape <= PROPORTIONS * self.tolerance
            if known:
                project(self.seen[:m], w[:m], self.rescale)
                if shape <= self.tolerance:
                    project(self.seen[m:], w[m:], self.rescale)
                self.set_evidence(winner, 0.0)
        for i, joint in enumerate(self.index):
            self.fitted_frequency[joint] = self.seen[i]
            self.fitted_amplitude[joint] = self.seen[m + i]
            self.verdict[joint] = 1.0 if known else -1.0

    def set_evidence(self, unit: int, unseen: float) -> None:
        """Write a unit's evidence for each label. `unseen` is that for a label with no movement in this map."""
        for tag in range(len(self.evidence)):
            self.evidence[tag] = self.votes[unit, tag] / self.totals[tag] if self.totals[tag] > 0 else unseen

    def update(self) -> None:
        self.track_movement()
        if self.is_ripe() and not self.frozen:
            self.taken = 1
            self.encode()
            tag = self.tag_of[self.shown + 1]
            if tag > 0 or dot(self.v, self.v) > 0:
                self.keep(self.v, tag)
        self.rehearse()
