"""Trains a map on the movements that it has kept, a few presentations a tick."""

from __future__ import annotations

import numpy as np

from ...runtime import Block, Param, State, Uniform
from ...runtime.linalg import dot
from .kohonen import nearest, pull, squared_distance

MODULUS, MULTIPLIER = 2**31 - 1, 48271  # Park and Miller's generator, which stretches one draw over a tick's work
SMALL = 0.1  # the most that a unit's element starts at
ALIKE = 0.05  # a unit this near to a movement stands for it as well as the winner does


class Rehearser(Block):
    """The part of a map that learns. It works on a draft, so that the map in use is never half trained.

    `votes` counts the movements of each label at each unit, and in a last row those in which the joints rested.
    """

    learning_rate = Param(
        2, default=None, spread=True, above=0, max=1, doc="At first and last. Left out, [0.5, 0.01]; for `paper`, 0.01."
    )
    radius = Param(2, default=None, spread=True, min=0, doc="At first and from half-way. Left out, [2, 0]; `paper`, 2.")
    passes = Param(default=100, integer=True, min=1, max=1e9, doc="How often a rehearsal presents each movement.")
    pace = Param(default=16, integer=True, min=1, max=1e6, doc="Presentations a tick, which bounds the work.")
    capacity = Param(default=200, integer=True, min=1, max=10_000, doc="The most movements that are kept.")
    chance = Uniform()
    # `kept` holds the movements, `tags` their labels, and `homes` the unit nearest to each. A rehearsal presents the
    # first `batch` of them. `blank` says that the map has no random start yet.
    weights, draft, kept, votes, draft_votes, totals = (State(bookkeeping=True) for _ in range(6))
    tags, homes, order, used = (State(integer=True, bookkeeping=True) for _ in range(4))
    count, batch, step, rehearsal_due, blank, random = (State(integer=True, bookkeeping=True) for _ in range(6))
    columns: int

    def begin(self, weights: np.ndarray, movements: np.ndarray, tags: np.ndarray, labels: int, due: bool) -> None:
        """Set the first state. A map of zeros has yet to be given its random start."""
        spare = self.capacity - len(tags)
        self.weights = weights
        self.draft = weights.copy()
        self.blank = not weights.any()
        self.rehearsal_due = due
        self.kept = np.pad(movements, ((0, spare), (0, 0)))
        self.tags = np.pad(tags, (0, spare))
        self.count = len(tags)
        self.homes = np.full(self.capacity, -1)
        self.order = np.arange(self.capacity)
        self.everyone = np.ones(len(weights), int)
        self.used = np.zeros(len(weights), int)
        self.draft_votes = np.zeros((len(weights) + 1, labels))
        self.totals = np.zeros(labels)
        for i, v in enumerate(movements):
            # This runs as Python, so NumPy first rules out the units that are too far to matter.
            distances = np.square(weights - v).sum(axis=1)
            self.vote(i, distances <= 1.001 * max(distances.min(), ALIKE**2))
        self.publish()

    def keep(self, v: np.ndarray, tag: int) -> None:
        """Add a movement. In a full store it displaces one of the commonest kind, so that rare ones last."""
        slot = self.count
        most = -1.0
        if self.count == len(self.tags):
            for i in range(self.count):
                alike = self.votes[self.homes[i], self.tags[i]] if self.homes[i] >= 0 else 0.0
                if alike > most:
                    slot = i
                    most = alike
        if most > 0:
            self.votes[self.homes[slot], self.tags[slot]] -= 1
        for j in range(len(v)):
            self.kept[slot, j] = v[j]
        self.tags[slot] = tag
        self.homes[slot] = -1
        self.count = max(self.count, slot + 1)
        self.rehearsal_due = 1

    def rehearse(self) -> None:
        """Do one tick's share of a rehearsal: `passes` shuffled passes, then a pass that counts the labels."""
        self.random = 1 + int(self.chance * (MODULUS - 1))
        if self.blank:
            self.randomise()
        if self.rehearsal_due and not self.batch:
            self.batch = self.count
            self.step = 0
            self.rehearsal_due = 0
            self.draft_votes.fill(0.0)
        if not self.batch:
            return
        total = self.passes * self.batch
        first, last = self.learning_rate
        for step in range(self.step, min(self.step + self.pace, total + self.batch)):
            if step < total:
                radius = self.radius[0] + (self.radius[1] - self.radius[0]) * min(2 * step / total, 1.0)
                self.present(self.shuffled(step % self.batch), first * (last / first) ** (step / total), radius)
            else:
                self.vote(step - total, self.everyone)
        self.step += self.pace
        if self.step >= total + self.batch:
            self.publish()

    def draw(self) -> float:
        self.random = self.random * MULTIPLIER % MODULUS
        return self.random / MODULUS

    def randomise(self) -> None:
        for u in range(len(self.draft)):
            for j in range(self.draft.shape[1]):
                self.draft[u, j] = SMALL * self.draw()
        self.weights = self.draft
        self.blank = 0

    def shuffled(self, position: int) -> int:
        """The movement to present at this position in a pass, by one step of a Fisher-Yates shuffle."""
        other = position + int(self.draw() * (self.batch - position))
        self.order[position], self.order[other] = self.order[other], self.order[position]
        return self.order[position]

    def present(self, i: int, rate: float, radius: float) -> None:
        v = self.kept[i]
        if dot(v, v) > 0:
            pull(self.draft, self.columns, nearest(self.draft, v, self.everyone), v, rate, radius)

    def vote(self, i: int, eligible: np.ndarray) -> None:
        """Count the label of movement i at its nearest eligible unit, and at any other that is as good."""
        v = self.kept[i]
        at_rest = len(self.draft)
        self.homes[i] = nearest(self.draft, v, eligible) if dot(v, v) > 0 else at_rest
        self.draft_votes[self.homes[i], self.tags[i]] += 1
        if self.homes[i] == at_rest:
            return
        for u in range(at_rest):
            if eligible[u] and u != self.homes[i] and squared_distance(self.draft[u], v) < ALIKE**2:
                self.draft_votes[u, self.tags[i]] += 1

    def publish(self) -> None:
        """Put the draft into use."""
        self.weights = self.draft
        self.votes = self.draft_votes
        self.batch = 0
        self.used.fill(0)
        self.totals.fill(0.0)
        for i, home in enumerate(self.homes):
            self.totals[self.tags[i]] += home >= 0
            if 0 <= home < len(self.used):
                self.used[home] = 1
