"""Says what was sent to stop each joint, and what was seen of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

from ..driver import BRAKE, DAMP, POSITION, RELEASE, STAY, TORQUE, VELOCITY
from ..rig import review
from .joint_stop import JointStop

# A hold that ends further than this from where it began says so.
FAR = math.radians(10)
_TOLD = {
    POSITION: "hold its position",
    VELOCITY: "keep to zero speed",
    TORQUE: "exert the torque of the host's loop",
    STAY: "hold wherever it is",
    DAMP: "damp, so a load sinks",
    BRAKE: "short its windings, so a load sinks",
    RELEASE: "go limp, so a load drops",
}


def still_trying(joints: Sequence[JointStop]) -> str:
    names = ", ".join(joint.group.named([joint.index]) for joint in joints)
    return f"Still trying to stop {names}. Be ready to cut the power."


def outcomes(joints: Sequence[JointStop]) -> list[str]:
    """Sentences about those of one group's joints that took the stop that was asked for."""
    group = joints[0].group
    sound = [joint for joint in joints if not _failure(joint, "")]
    lines = review.stops_in_words(group, {joint.index: joint.stop for joint in sound})
    lines += _grouped(sound, _movement)
    if group.driver.left_behind and any(joint.stop.by != RELEASE for joint in sound):
        lines.append(f"{group.name} {group.driver.left_behind}.")
    return lines


def failures(joints: Sequence[JointStop], error: str) -> list[str]:
    """Sentences about those of one group's joints whose stop failed. `error` is what its port or driver last raised."""
    return _grouped(joints, lambda joint: _failure(joint, error))


def queue_warnings(joints: Iterable[JointStop]) -> list[str]:
    """Warn of CAN frames that nobody acknowledged. They wait in the kernel and the adapter, even after the run."""
    unheard = (joint for joint in joints if joint.is_silent and not joint.is_in_force)
    lines = []
    for port in dict.fromkeys(joint.group.driver.port for joint in unheard):
        if port.can:
            interface, channel = port.can
            reset = f"run `sudo ip link set {channel} down` and then `up`, or " if interface == "socketcan" else ""
            found = f"Old commands may be queued on {port.name}, and would drive the joints as their power returns"
            lines.append(f"{found}. Before you restore it, {reset}replug the adapter.")
    return lines


def _grouped(joints: Sequence[JointStop], words: Callable[[JointStop], tuple[str, str] | None]) -> list[str]:
    """A line for all the joints that have the same words before and after their names."""
    alike: dict[tuple[str, str], list[int]] = {}
    for joint in joints:
        if found := words(joint):
            alike.setdefault(found, []).append(joint.index)
    return [f"{before}{joints[0].group.named(indices)} {after}" for (before, after), indices in alike.items()]


def _failure(joint: JointStop, error: str) -> tuple[str, str] | None:
    told = f"It was told to {_TOLD[joint.sent.by]}" if joint.sent else "Nothing could be sent to it"
    if joint.runaway:
        found = f"could NOT be stopped: it ran on at {math.degrees(joint.runaway):.0f} deg/s against its stop"
        seen = f"It {_last_seen(joint)}" if joint.confirmed else "That is NOT confirmed: cut its power"
        cure = "Check that max_effort can carry its load, and that its motor does not turn against its encoder"
        return "", f"{found}. {told}. {seen}. {cure}."
    if not joint.is_in_force:
        if joint.is_off and not joint.group.driver.bus.failed and not joint.is_silent:
            return "The stop of ", "is NOT confirmed: it is off, so a load drops."
        cause = f": {error}" if error else f": it reports {joint.fault}" if joint.fault else ""
        return "The stop of ", f"is NOT confirmed{cause}. {told}. It may still be driving: cut its power."
    if joint.holds and not joint.motion.at_rest:
        return "", f"could NOT be brought to rest. {told}, and {_last_seen(joint)}. Support it, and cut its power."
    if joint.stop != joint.declared and not joint.holds:
        return "", f"could NOT take its stop, as it fell silent. {told}, and {_last_seen(joint)}."
    return None


def _movement(joint: JointStop) -> tuple[str, str] | None:
    """Where a joint went: with its load if it is damped or limp, or a long way before it held."""
    moved = abs(joint.group.position(joint.index) - joint.began_at)
    if joint.holds and moved > FAR:
        return "", f"moved {math.degrees(moved):.0f} deg during its stop, and {_last_seen(joint)}."
    settled = joint.motion.at_rest and not joint.group.outside(joint.index)
    return None if joint.holds or settled else ("", f"{_last_seen(joint)}.")


def _last_seen(joint: JointStop) -> str:
    group, motion = joint.group, joint.motion
    place = group.outside(joint.index) or f"{math.degrees(group.position(joint.index)):.1f} deg"
    if motion.at_rest:
        return f"came to rest at {place}"
    if round(math.degrees(motion.speed)) == 0:
        return f"was last seen at {place}, and may not have come to rest"
    return f"was last seen moving at {math.degrees(motion.speed):.0f} deg/s, at {place}"
