"""Finds how a robot's arm corresponds to a person's: which bodies are its limbs, and which way its elbow bends."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime import Invalid
from .rotations import Vector, conjugate, cross, dot, norm, rotate, scale, subtract, vector_at
from .tree import BASE, Place, Tree


class Limbs(NamedTuple):
    """The bodies that carry an upper arm and a forearm."""

    upper_body: int
    fore_body: int
    hinge: Vector  # the unit vector about which the elbow bends, in the upper arm's frame


def at_rest(tree: Tree, place: Place) -> Place:
    """A place in the frame of the base, with the joints at the file's own position."""
    while place.body != BASE:
        place = tree.bodies[place.body - 1].place.shifted(place.position).turned(place.orientation)
    return place


def find_limbs(tree: Tree, links: Sequence[str], side: str) -> Limbs:
    """The limbs between the links at a shoulder, an elbow and a wrist, which the parameter `side` names."""
    places = [tree.frame(name) for name in links]
    fore_body = places[1].body
    if fore_body == BASE or tree.bodies[fore_body - 1].joint.kind != "hinge":
        raise Invalid(f"no hinge turns {links[1]}. Name the link that the elbow's joint turns.", param=side)
    elbow = tree.bodies[fore_body - 1]
    if elbow.leader not in tree.leaders_above(places[2]) or elbow.leader in tree.leaders_above(places[0]):
        found = f"{elbow.joint.name} does not lie between {links[0]} and {links[2]}"
        raise Invalid(f"{found}. Name the shoulder, the elbow and the wrist, in that order.", param=side)
    points = [at_rest(tree, place).position for place in places]
    upper = subtract(points[1], points[0])
    fore = subtract(points[2], points[1])
    if min(norm(upper), norm(fore)) < 1e-6:
        raise Invalid(f"two of {', '.join(links)} are at one point. Name links that are a limb apart.", param=side)
    fore_axes = at_rest(tree, Place(fore_body)).orientation
    upper_axes = at_rest(tree, Place(elbow.place.body)).orientation
    hinge = rotate(fore_axes, vector_at(elbow.joint.axis, 0))
    # An elbow bends to the side of straight on which it has more room, or else to the side that it rests on.
    bend = math.atan2(dot(cross(upper, fore), hinge), dot(upper, fore))
    low, high = np.clip(elbow.joint.range, -math.tau, math.tau) - elbow.joint.reference
    hinge = scale(1 if bend + (low + high) / 2 >= 0 else -1, hinge)
    return Limbs(elbow.place.body, fore_body, rotate(conjugate(upper_axes), hinge))
