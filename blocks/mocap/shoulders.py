"""The three shoulder angles of Amit and Mataric (2002) and the elbow's bend, from a skeleton in motion.

The trunk's axes are x forward, y left and z up. At zero the arm hangs along -z, and a bent elbow points the forearm
along x. The left arm is turned by Rx(AA) Ry(-FE) Rz(HR), and the right arm is its mirror image.
"""

from __future__ import annotations

import numpy as np

from .arms import Arm, Body, underivable
from .skeleton import Clip, turned

NAMES = ("left_aa", "left_fe", "left_hr", "right_aa", "right_fe", "right_hr")
ELBOWS = ("left_elbow", "right_elbow")
# A skeleton is built along its axes, but a person's shoulders are a little uneven and the spine is curved.
UNEVEN = np.radians(12)
CURVED = np.radians(25)
STRAIGHT, BENT = np.sin(np.radians([10, 30]))  # between these, the forearm takes over as the pointer of HR
SINGULAR = np.sin(np.radians(10))  # an arm this near to the forward axis says little about AA
ORDINARY_AA = np.radians([-45, 110])


def shoulder_angles(body: Body, motion: Clip) -> np.ndarray:
    """The six angles in rad, with a row for each frame and a column for each of NAMES."""
    axes = trunk_axes(body, motion)
    angles = []
    for arm, side in ((body.left, 1), (body.right, -1)):
        seen = (axes * [[1], [side], [1]]).T
        along, pointer = arm_directions(body, arm, motion, axes)
        angles += left_angles(along @ seen, pointer @ seen)
    return np.column_stack(angles)


def elbow_angles(body: Body, motion: Clip) -> np.ndarray:
    """Each elbow's bend from straight in rad, with a row for each frame and a column for each of ELBOWS."""
    limbs = [limb_directions(body, arm, motion) for arm in (body.left, body.right)]
    return np.column_stack([np.arctan2(np.linalg.norm(np.cross(*each), axis=1), np.vecdot(*each)) for each in limbs])


def trunk_axes(body: Body, motion: Clip) -> np.ndarray:
    """Forward, left and up as rows, in the axes of the trunk's joint."""
    usual_left, usual_up = across_and_up(body, motion)
    # The collar bones start at fixed points in the trunk, however the person bends or shrugs. Where they start at
    # its very joint, the pose of all zeros may tell, though in some skeletons that is no human pose.
    collar_left, collar_up = collar_directions(body, motion)
    rest_left, rest_up = across_and_up(body, Clip({}, 1))
    left = along_an_axis([collar_left, rest_left], usual_left, UNEVEN)
    up = unit(across(along_an_axis([collar_up, rest_up], usual_up, CURVED), left))
    if not (left.any() and up.any()):
        raise underivable("the shoulders are not side by side above the hips")
    return np.array([np.cross(left, up), left, up])


def along_an_axis(guesses: list[np.ndarray], usual: np.ndarray, within: float) -> np.ndarray:
    """The first axis that is within that angle of a guess, and that the recording bears out. Or else what is usual."""
    for guess in guesses:
        if abs(guess).max() > np.cos(within) and np.round(guess) @ usual > np.cos(np.pi / 4):
            return np.round(guess)
    return np.round(usual) if abs(usual).max() > np.cos(within) else usual


def collar_directions(body: Body, motion: Clip) -> tuple[np.ndarray, np.ndarray]:
    """Two directions: from the right arm's root on the spine to the left's, and from the trunk to between them."""
    left, right = (np.median(motion.pose(joint, body.trunk)[0], axis=0) for joint in body.collars())
    return unit(left - right), unit(left + right)


def across_and_up(body: Body, motion: Clip) -> tuple[np.ndarray, np.ndarray]:
    """The usual directions from the right shoulder to the left, and from the hips to between them."""
    left, right = (motion.pose(arm.shoulder, body.trunk)[0] for arm in (body.left, body.right))
    position, axes = motion.pose(body.trunk, body.hips)
    up = turned(axes.swapaxes(1, 2), position) + (left + right) / 2
    return unit(np.median(left - right, axis=0)), unit(np.median(up, axis=0))


def limb_directions(body: Body, arm: Arm, motion: Clip) -> tuple[np.ndarray, np.ndarray]:
    """Along the upper arm and along the forearm, in the axes of the trunk's joint."""
    elbow, elbow_axes = motion.pose(arm.elbow, body.trunk)
    along = unit(elbow - motion.pose(arm.shoulder, body.trunk)[0])
    if not along.any(axis=1).all():
        raise underivable(f"the upper arm from {arm.shoulder.name} to {arm.elbow.name} has no length")
    reach = max(map(motion.offset, arm.elbow.children), key=np.linalg.norm, default=np.zeros_like(along))
    return along, unit(turned(elbow_axes, reach))


def arm_directions(body: Body, arm: Arm, motion: Clip, trunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the upper arm, and across it to where the elbow bends the forearm, in the axes of the trunk's joint."""
    along, forearm = limb_directions(body, arm, motion)
    bend = across(forearm, along)
    trust = np.clip((np.linalg.norm(bend, axis=1, keepdims=True) - STRAIGHT) / (BENT - STRAIGHT), 0, 1)

    # A straight arm bends the way it does elsewhere in the recording. Failing that, forward from its rest pose.
    upper_axes = motion.pose(arm.upper, body.trunk)[1]
    usual = turned(upper_axes.swapaxes(1, 2), trust * bend).sum(axis=0)
    if not usual.any():
        usual = trunk[0] if abs(unit(arm.elbow.offset) @ trunk[0]) < 0.9 else trunk[2]
    return along, trust * unit(bend) + (1 - trust) * unit(across(upper_axes @ usual, along))


def left_angles(along: np.ndarray, pointer: np.ndarray) -> list[np.ndarray]:
    """AA, FE and HR of a left arm."""
    x, y, z = along.T
    aa = continuous_aa(np.arctan2(y, -z), np.hypot(y, z))
    hanging, lateral = (np.column_stack([0 * aa, np.sin(a), -np.cos(a)]) for a in (aa, aa + np.pi / 2))
    fe = np.arctan2(x, np.vecdot(along, hanging))
    forward = np.cos(fe)[:, None] * [1, 0, 0] - np.sin(fe)[:, None] * hanging
    hr = np.arctan2(np.vecdot(pointer, lateral), np.vecdot(pointer, forward))
    return [aa, np.unwrap(fe), np.unwrap(hr)]


def continuous_aa(aa: np.ndarray, off_axis: np.ndarray) -> np.ndarray:
    """Bridge the frames near the forward axis. An arm that passes through it takes FE past 90 degrees."""
    clear = np.flatnonzero(off_axis > SINGULAR)
    if not len(clear):
        return np.zeros_like(aa)
    found = aa[clear]
    is_near = off_axis[clear] < 0.5  # at a low frame rate, no frame need fall inside
    passed = (np.diff(clear) > 1) | (is_near[1:] & is_near[:-1])
    passes = np.cumsum([0, *(passed & (np.cos(np.diff(found)) < 0))])
    smooth = np.unwrap(found + np.pi * passes)

    # An arm that goes up in front and comes down at the side must hang at 0 again, and not at three half turns.
    # So between passes, the first ordinary pose keeps its own AA, and the bridge before it takes up the difference.
    ordinary = np.flatnonzero(~is_near & (found > ORDINARY_AA[0]) & (found < ORDINARY_AA[1]))
    if len(ordinary):
        stretches, first = np.unique(passes[ordinary], return_index=True)
        anchor = ordinary[first][np.maximum(np.searchsorted(stretches, passes, side="right") - 1, 0)]
        smooth -= (smooth - found)[anchor]
    return np.interp(np.arange(len(aa)), clear, smooth)


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors at unit length, or zero where they have no direction."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(length > 1e-9, length, np.inf)


def across(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The part of each vector that is perpendicular to a unit direction."""
    return vectors - np.vecdot(vectors, direction)[..., None] * direction
