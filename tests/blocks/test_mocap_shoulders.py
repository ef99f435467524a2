"""Known angles are put on a rig with SciPy's rotations, and must come back from its BVH file."""

import random
import re
import runpy

import numpy as np
import pytest
from blocks.mocap_files import CHECKOUT, mocap_graph, play, recording
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from blockrun.runtime import GraphError

# The trunk's joint, then an arm from the collar bone to the hand. The upper arm has a * and the forearm a +.
SCHEMES = {
    "cmu": "Spine1, {Side}Shoulder, *{Side}Arm, +{Side}ForeArm, {Side}Hand",
    "cmu for 3ds max": "Chest2, {Side}Collar, *{Side}Shoulder, +{Side}Elbow, {Side}Wrist",
    "acclaim": "thorax, {s}clavicle, *{s}humerus, +{s}radius, {s}wrist",
    "mixamo": "mixamorig:Spine2, mixamorig:{Side}Shoulder, *mixamorig:{Side}Arm, +mixamorig:{Side}ForeArm, {Side}Hand",
    "poser": "chest, {s}Collar, *{s}Shldr, +{s}ForeArm, {s}Hand",
    "daz": "chestUpper, {s}Collar, *{s}ShldrBend, {s}ShldrTwist, +{s}ForearmBend, {s}ForearmTwist, {s}Hand",
    "biped": "Bip01 Spine2, Bip01 {S} Clavicle, *Bip01 {S} UpperArm, +Bip01 {S} Forearm, Bip01 {S} Hand",
    "xsens": "Chest4, {Side}Collar, *{Side}UpperArm, +{Side}ForeArm, {Side}Hand",
    "blender": "spine.003, shoulder.{S}, *upper_arm.{S}, +forearm.{S}, hand.{S}",
    "rigify": "DEF-spine.003, DEF-shoulder.{S}, *DEF-upper_arm.{S}, DEF-upper_arm.{S}.001, +DEF-forearm.{S}, hand.{S}",
    "unreal": "spine_03, clavicle_{s}, *upperarm_{s}, +lowerarm_{s}, hand_{s}",
    "smpl": "Spine3, {S}_Collar, *{S}_Shoulder, +{S}_Elbow, {S}_Wrist",
    "smpl-x": "spine3, {side}_collar, *{side}_shoulder, +{side}_elbow, {side}_wrist",
}
RESTS = {"T": 90, "A": 45, "down": 0}
WORLDS = {"z up": Rotation.identity(), "y up": Rotation.from_matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]])}
T = np.arange(40) / 10
ANGLES = [1.2, 0.2, 0.3, 0.6, -0.1, -0.4] + np.sin(T[:, None] * [1, 2, 3, 2.5, 1.5, 0.7]) * [1.4, 1, 1.2, 0.9, 1.1, 1]
BENT = 0.9 + 0.9 * np.sin(3 * T)  # from straight to a right angle


def rig(
    angles=ANGLES, bend=BENT, scheme=SCHEMES["cmu"], rest=90, world=WORLDS["y up"], own_axes=False, six=False, seed=0
):
    """A BVH file's text. With `own_axes` each joint's axes are turned, so that all zeros is no human pose."""
    rng, frames = np.random.default_rng(seed), len(angles)
    lines, columns = ["HIERARCHY"], []

    def swaying(size):
        return Rotation.from_rotvec(size * rng.normal(size=(frames, 3)))

    def add(name, offset, pose, parent):
        """Open a joint, given its offset at rest and its turn from rest, both in the body's axes."""
        axes = world.inv() * (Rotation.create_group("O")[rng.integers(24)] if own_axes else Rotation.identity())
        order, offset = "".join(rng.permutation([*"XYZ"])), parent[1].inv().apply(offset)
        channels = ["Xposition", "Yposition", "Zposition"] * six + [f"{axis}rotation" for axis in order]
        lines.extend([f"{'JOINT' if columns else 'ROOT'} {name}", "{", "OFFSET {} {} {}".format(*offset)])
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        local = (parent[0] * parent[1]).inv() * pose * axes
        columns.extend([np.tile(offset, (frames, 1))] * six + [local.as_euler(order, degrees=True)])
        return pose, axes

    trunk_name, *arm_names = scheme.split(", ")
    floor = add("Root", [0, 0, 0], swaying(1), (Rotation.identity(), world.inv()))
    hips = add("Hips", [300, 0, 90], swaying(1), floor)
    add("Leg", [0, 10, 0], swaying(1), hips)
    lines.append("}")
    trunk = carrier = add(trunk_name, [-2, 0, 30], hips[0] * swaying(0.2), hips)
    if is_biped := "Bip01" in scheme:
        carrier = add("Bip01 Neck", [0, 0, 15], trunk[0] * swaying(0.2), trunk)
    for sign, side, (aa, fe, hr) in ((1, "Left", angles.T[:3]), (-1, "Right", angles.T[3:])):
        from_rest = Rotation.from_euler("x", sign * rest, degrees=True).inv()
        upper = trunk[0] * Rotation.from_euler("XYZ", np.column_stack([sign * aa, -fe, sign * hr]))
        lower = upper * Rotation.from_rotvec(np.outer(bend * np.ones(frames), [0, -1, 0]))
        parent, pose, offset = carrier, trunk[0] * swaying(0.1), [0, 3 * sign, 10]
        for i, name in enumerate(arm_names):
            pose = {"*": upper * from_rest, "+": lower * from_rest}.get(name[0], pose)
            name = name.lstrip("*+").format(Side=side, side=side.lower(), S=side[0], s=side[0].lower())
            parent = add(name, offset, pose, parent)
            offset = from_rest.inv().apply([0, 0, -25]) if i else [0, 17 * sign, sign]
        lines.extend("}" * len(arm_names))
    lines.extend("}" * (3 + is_biped))
    rows = [" ".join(map(str, row)) for row in np.hstack(columns)]
    return "\n".join([*lines, "MOTION", f"Frames: {frames}", "Frame Time: 0.1", *rows])


@pytest.fixture
def derived(write):
    return lambda text, frames=40, **params: play(write("take.bvh", text), 10, frames, **params)


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_it_needs_no_map_in_the_common_naming_schemes(derived, scheme):
    assert_allclose(derived(rig(scheme=scheme)), ANGLES, atol=1e-9)


@pytest.mark.parametrize("bend", [BENT, 0], ids=["bent", "straight"])
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
@pytest.mark.parametrize("rest", RESTS.values(), ids=RESTS)
def test_the_rest_pose_and_the_up_axis_do_not_matter(derived, rest, world, bend):
    assert_allclose(derived(rig(bend=bend, rest=rest, world=world)), ANGLES, atol=1e-9)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
@pytest.mark.parametrize("seed", range(24))
def test_joints_may_have_axes_and_positions_of_their_own(derived, seed):
    scheme = list(SCHEMES.values())[seed % len(SCHEMES)]
    assert_allclose(derived(rig(scheme=scheme, own_axes=True, six=seed % 2, seed=seed)), ANGLES, atol=1e-9)


def test_hanging_arms_are_at_zero_where_each_bone_lies_along_its_own_axis(derived):
    def joint(name, offset, inside=""):
        return f"JOINT {name} {{\nOFFSET {offset}\nCHANNELS 3 Zrotation Xrotation Yrotation\n{inside}}}\n"

    def arm(side, sign):
        lower = joint(f"{side}ForeArm", f"0 {30 * sign} 0", joint(f"{side}Hand", f"0 {25 * sign} 0"))
        return joint(f"{side}Collar", f"{8 * sign} 20 0", joint(f"{side}Arm", f"0 {7 * sign} 0", lower))

    hips = joint("Hips", "0 0 0", joint("Chest", "0 30 0", arm("Left", 1) + arm("Right", -1)) + joint("Leg", "9 0 0"))
    frame = "0 0 0  0 0 0  -90 0 0  -90 0 0  0 90 0  0 0 0  -90 0 0  90 0 0  0 -90 0  0 0 0  0 0 0"
    text = f"HIERARCHY\n{hips.replace('JOINT', 'ROOT', 1)}MOTION\nFrames: 1\nFrame Time: 0.1\n{frame}\n"
    assert_allclose(derived(text, 1), 0, atol=1e-9)


def test_an_added_t_pose_is_not_played_unless_asked_for(derived):
    walk = 0.2 * np.sin(T[:, None] * np.arange(1, 7))
    angles = np.vstack([[np.pi / 2, 0, 0] * 2, walk[1:]])
    assert_allclose(derived(rig(angles, 1)), walk[[1, *range(1, 40)]], atol=1e-9)
    assert_allclose(derived(rig(angles, 1), skip=0), angles, atol=1e-9)


def test_unknown_names_need_only_the_elbows(derived):
    text = rig(scheme="Torso, Clavicula{S}, *Brazo{S}, +Codo{S}, Mano{S}")
    found = derived(text, elbows=["CodoL", "CodoR"], channels=["right_fe", "shoulders"])
    assert_allclose(found, ANGLES[:, [4, 0, 1, 2, 3, 4, 5]], atol=1e-9)
    with pytest.raises(GraphError, match="no joint 'Codo'"):
        derived(text, elbows=["Codo", "CodoR"])


@pytest.mark.parametrize("fe", [np.linspace(0, 3, 40), np.linspace(3, 0, 40), 0.7 * np.arange(40)])
def test_an_arm_may_swing_through_the_forward_axis(derived, fe):
    angles = np.tile(np.column_stack([np.full(40, 0.1), fe, np.full(40, 0.3)]), 2)
    assert_allclose(derived(rig(angles, 1)), angles, atol=1e-6)


def test_an_arm_that_trembles_about_the_forward_axis_does_not_spin(derived):
    fe = np.minimum(np.linspace(0, 3, 40), np.pi / 2)
    tremor = Rotation.from_rotvec(0.02 * np.random.default_rng(0).normal(size=(40, 3)))
    angles = (tremor * Rotation.from_rotvec(np.outer(fe, [0, -1, 0]))).as_euler("XYZ") * [1, -1, 1]
    assert np.ptp(angles[:, 0]) > 3
    found = derived(rig(np.tile(angles, 2), 1))
    assert abs(found - np.outer(fe, [0, 1, 0, 0, 1, 0])).max() < 0.35


def test_an_arm_that_goes_up_in_front_and_down_at_the_side_ends_where_it_began(derived):
    up = np.outer(np.linspace(0, np.pi, 20), [0, 1, 0])
    down = np.outer(np.linspace(np.pi, 0, 20), [1, 0, 1])
    assert_allclose(derived(rig(np.tile(np.vstack([up, down]), (2, 2)), 1), 80)[[39, 79]], 0, atol=1e-6)


def test_a_damaged_skeleton_is_refused_or_gives_finite_angles(write):
    rng, text, outcomes = random.Random(0), rig(ANGLES[:3], 1), set()
    for _ in range(150):
        flattened = re.sub(r"OFFSET.*", lambda line: rng.choice([line[0], "OFFSET 0 0 0", "OFFSET 0 1e12 0"]), text)
        renamed = re.sub(r"(?<=JOINT ).*", lambda name: rng.choice([name[0]] * 9 + ["L_Elbow", "twist"]), flattened)
        try:
            outcomes.add(np.isfinite(play(write("take.bvh", renamed), 10, 3)).all())
        except GraphError as error:
            outcomes.add("refused" if "cannot derive the shoulder angles" in str(error) else str(error))
    assert outcomes == {True, "refused"}


def test_the_elbows_bend_as_the_rig_bent_them(write):
    result = mocap_graph(write("take.bvh", rig()), 10, len(T), channels="arms").run(compiled=False)
    for side in ("left", "right"):
        assert_allclose(result[f"it.y.{side}_elbow"], BENT, atol=1e-4)


def test_the_sample_holds_the_movements_of_its_script():
    script = runpy.run_path(CHECKOUT / "graphs/learn/make_figure8.py")
    result = mocap_graph(CHECKOUT / "graphs/models/figure8.bvh", 30, 840).run(compiled=False)
    for side in ("left", "right"):
        found = np.column_stack([result[f"it.y.{side}_{angle}"] for angle in ("aa", "fe", "hr")])
        assert_allclose(found, script["shoulder_angles"](result.t), atol=5e-4)


def test_real_movements_show_in_the_angles_that_anatomy_says():
    jacks = np.degrees(play(recording("jumping_jacks.bvh"), 30, 125))
    assert (np.ptp(jacks[:, [0, 3]], axis=0) > 110).all()
    assert abs(jacks[:, [1, 4]]).max() < 30

    walk = np.degrees(play(recording("12_02.bvh"), 120, 673, skip=1))
    assert abs(walk[:, [0, 3]]).max() < 15
    assert np.corrcoef(walk[100:, 1], walk[100:, 4])[0, 1] < -0.7

    wave = np.degrees(play(recording("141_16.bvh"), 60, 180, fps=60))[40:]
    assert wave[:, 3].min() > 60
    assert wave.std(axis=0).argmax() == 5
