"""The joints that mimic others, and the limits that they set to those."""

from __future__ import annotations

from ..errors import Invalid
from .description import Joint, Robot


def leader_of(robot: Robot, joint: Joint) -> tuple[Joint, float, float]:
    """The joint that this one follows in the end, or itself, with q = offset + multiplier * (the leader's position)."""
    multiplier = 1.0
    offset = 0.0
    for _ in robot.joints:
        if joint.mimic is None:
            return joint, multiplier, offset
        offset += multiplier * joint.mimic.offset
        multiplier *= joint.mimic.multiplier
        joint = next(other for other in robot.joints if other.name == joint.mimic.joint)
    raise Invalid(f"{joint.name} mimics itself through other joints. Remove one of the ties.", param="robot")


def within_followers(robot: Robot, joint: Joint) -> Joint:
    """A joint with the range and the speed at which those that mimic it keep to theirs."""
    for follower in (each for each in robot.joints if each.mimic):
        leader, multiplier, offset = leader_of(robot, follower)
        if leader.name == joint.name and multiplier:
            low, high = sorted((end - offset) / multiplier for end in follower.range)
            low = max(low, joint.range[0])
            high = min(high, joint.range[1])
            if low < high:  # files often give a mimic joint its leader's range, whatever the sign of the tie
                joint = joint._replace(range=(low, high))
            joint = joint._replace(speed=min(joint.speed, follower.speed / abs(multiplier)))
    return joint
