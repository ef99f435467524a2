"""Finds the trunk and arms of a skeleton. Only the elbows are told by name; the rest follows from the tree."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...runtime import Invalid
from ...runtime.errors import suggest
from .skeleton import Joint

_ELBOW = re.compile(r"fore[\W_]?arm|low(?:er)?[\W_]?arm|arm[\W_]?lower|elbow|radius")
# Animators add joints that spread a twist along a limb, or that steer it.
_HELPER = re.compile(r"twist|roll|tweak|pole|target|(?<![a-z])(?:ik|mch)(?![a-z])|\.\d{3}$")
_NAME_THEM = "Name the forearms' joints with `elbows: [LEFT, RIGHT]`, or list other `channels`."


class Arm(NamedTuple):
    shoulder: Joint
    upper: Joint  # the elbow's parent: the shoulder, or a twist joint after it
    elbow: Joint


class Body(NamedTuple):
    hips: Joint
    trunk: Joint
    left: Arm
    right: Arm

    def collars(self) -> list[Joint]:
        """The first joint of each arm that the other does not share."""
        left, right = (list(arm.shoulder.lineage()) for arm in (self.left, self.right))
        return [[joint for joint in own if joint not in other][-1] for own, other in ((left, right), (right, left))]

    def columns(self) -> list[int]:
        """The columns of the channels that move the arms relative to the hips."""
        joints = {joint for arm in (self.left, self.right) for joint in arm.elbow.lineage()}
        joints -= set(self.hips.lineage())
        moved = joints | {*self.left.elbow.children, *self.right.elbow.children}
        channels = [each for joint in joints for each in joint.rotations]
        return sorted(column for _, column in channels + [each for joint in moved for each in joint.positions])


def find_body(joints: Sequence[Joint], elbows: Sequence[str] | None) -> Body:
    """The hips, trunk and arms among the joints. `elbows` names the left and right one, if they cannot be guessed."""
    if elbows and len(elbows) != 2:
        raise Invalid(f"expected the left elbow and the right, found {len(elbows)}. Name both.", param="elbows")
    found = [_named(joints, name) for name in elbows] if elbows else [_elbow(joints, s) for s in ("left", "right")]
    left, right = map(_arm, found)
    shared = set(right.shoulder.lineage())
    spine = [joint for joint in left.shoulder.lineage() if joint in shared]
    if not spine or spine[0] in (left.shoulder, right.shoulder):
        raise underivable(f"{found[0].name} and {found[1].name} are not on two arms of one trunk", _NAME_THEM)
    if "neck" in spine[0].name.lower() and len(spine) > 1:  # a Biped's collar bones hang from it, but do not follow it
        del spine[0]
    # Above the joint that carries the legs there may be a root that stays on the floor.
    hips = next((joint for joint in spine[1:] if len(joint.children) > 1), spine[-1])
    return Body(hips, spine[0], left, right)


def underivable(found: str, cure: str = "Check the skeleton's offsets.") -> Invalid:
    return Invalid(f"cannot derive the shoulder angles: {found}. {cure}", param="file")


def _named(joints: Sequence[Joint], name: str) -> Joint:
    known = {joint.name: joint for joint in reversed(joints) if joint.name}
    if name not in known:
        raise Invalid(f"the skeleton has no joint {name!r}. {suggest(name, known)}", param="elbows")
    return known[name]


def _elbow(joints: Sequence[Joint], side: str) -> Joint:
    """The first joint named like an elbow: the nearest to the trunk, and the first person's if there are several."""
    for joint in joints:
        name = joint.name.lower().rpartition(":")[2]
        rest, is_elbow = _ELBOW.subn(" ", name)
        if is_elbow and not _HELPER.search(name) and (side in rest or side[0] in re.findall("[a-z]+", rest)):
            return joint
    raise underivable(f"no joint is named like a {side} elbow or forearm", _NAME_THEM)


def _arm(elbow: Joint) -> Arm:
    """The arm above an elbow. Its shoulder is the nearest joint that is no helper and does not lie at the elbow."""
    _, *above = elbow.lineage()
    for joint, below in zip(above, elbow.lineage(), strict=False):
        if not _HELPER.search(joint.name.lower()) and (below.offset.any() or below.positions or below is not elbow):
            return Arm(joint, above[0], elbow)
    raise underivable(f"{elbow.name} hangs from no upper arm", _NAME_THEM)
