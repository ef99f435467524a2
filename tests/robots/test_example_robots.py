"""Every URDF of example-robot-data, against Pinocchio."""

from importlib.metadata import distributions

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from blockrun.runtime import Invalid, load
from blockrun.runtime.robots import read_robot, read_scene

pytestmark = pytest.mark.verify

PATHS = [file.locate() for package in distributions(name="example-robot-data") for file in package.files]
EMPTY = "ur3.urdf"
URDFS = [path for path in PATHS if path.suffix == ".urdf" and path.name != EMPTY]
every_robot = pytest.mark.parametrize("file", URDFS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")


def posed(file, model, seed):
    """Pinocchio's model and positions, and MuJoCo's data, in one random pose."""
    import pinocchio

    theirs = pinocchio.buildModelFromUrdf(str(file))
    angles = np.random.default_rng(seed).uniform(-1, 1, theirs.nv)
    data = mujoco.MjData(model)
    assert model.nv == theirs.nv
    for name, joint in zip(theirs.names[1:], theirs.joints[1:], strict=True):
        data.joint(name).qpos = angles[joint.idx_v]
    mujoco.mj_forward(model, data)
    return theirs, pinocchio.integrate(theirs, pinocchio.neutral(theirs), angles), data


def test_all_are_found_and_the_empty_one_is_refused():
    assert len(URDFS) == 68
    with pytest.raises(Invalid, match="has no links"):
        read_robot(next(path for path in PATHS if path.name == EMPTY))


@every_robot
def test_frames_and_gravity_torque_agree(file):
    import pinocchio

    robot = read_robot(file)
    for seed, model in enumerate((robot.skeleton, read_scene(file).spec.compile())):
        theirs, q, data = posed(file, model, seed)
        state = theirs.createData()
        pinocchio.framesForwardKinematics(theirs, state, q)
        for link in robot.links[1:]:
            frame = state.oMf[theirs.getFrameId(link.name, pinocchio.BODY)]
            assert_allclose(data.body(link.name).xpos, frame.translation, atol=1e-9)
            assert_allclose(data.body(link.name).xmat, frame.rotation.ravel(), atol=1e-9)
        torque = pinocchio.computeGeneralizedGravity(theirs, state, q)
        ours = [data.joint(name).qfrc_bias[0] for name in theirs.names[1:]]
        assert_allclose(ours, torque, atol=1e-4 if "without mass" in str(robot.repairs) else 1e-9)
        if not robot.repairs and model.nv:
            order = [model.joint(name).dofadr[0] for name in theirs.names[1:]]
            mass = np.zeros((model.nv, model.nv))
            for row, unit in zip(mass, np.eye(model.nv), strict=True):
                mujoco.mj_mulM(model, data, row, unit)
            assert_allclose(mass[np.ix_(order, order)], pinocchio.crba(theirs, state, q), rtol=1e-5, atol=1e-5)


@every_robot
def test_meshes_have_the_same_place_and_size(file):
    import pinocchio

    model = read_scene(file).spec.compile()
    theirs, q, data = posed(file, model, 0)
    share = next(parent for parent in file.parents if parent.name == "share")
    shapes = pinocchio.buildGeomFromUrdf(theirs, str(file), pinocchio.COLLISION, package_dirs=[str(share)])
    placed = shapes.createData()
    pinocchio.updateGeometryPlacements(theirs, theirs.createData(), shapes, placed, q)
    wanted, found = {}, {}
    for shape, place in zip(shapes.geometryObjects, placed.oMg, strict=True):
        if hasattr(shape.geometry, "vertices"):
            points = shape.geometry.vertices() @ place.rotation.T + place.translation
            wanted.setdefault(theirs.frames[shape.parentFrame].name, []).append(points)
    for geom in np.flatnonzero(model.geom_dataid >= 0):
        mesh = model.mesh(model.geom_dataid[geom])
        points = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
        points = Rotation.from_matrix(data.geom_xmat[geom].reshape(3, 3)).apply(points) + data.geom_xpos[geom]
        found.setdefault(model.body(model.geom_bodyid[geom]).name, []).append(points)
    # Pinocchio's own extension of URDF gives that robot's one mesh another type.
    assert found.keys() == wanted.keys() or file.stem == "simple_humanoid"
    for name in wanted:
        ours, pinocchios = np.vstack(found[name]), np.vstack(wanted[name])
        assert_allclose([ours.min(0), ours.max(0)], [pinocchios.min(0), pinocchios.max(0)], atol=1e-4, err_msg=name)


@every_robot
def test_it_rests_without_gravity_and_falls_without_a_fault(file, write):
    model = read_scene(file).spec.compile()
    model.opt.gravity = 0
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 250)
    assert_allclose(data.qpos, model.qpos0, atol=1e-9)

    name = file.as_posix().partition("/share/")[2]
    text = f"{{rate: 100, blocks: {{robot: {{type: mujoco, file: 'package://{name}'}}}}, log: [robot.pose]}}"
    assert np.abs(load(write("graph.yaml", text)).run(0.5, compiled=False)["robot.pose"]).max() < 3


@pytest.mark.parametrize("name", ["talos_full_v2", "pr2", "tiago_pro", "panda", "baxter"])
def test_mimic_joints_follow_a_gripper_that_is_thrown_open_and_shut(name):
    robot = read_robot(next(path for path in URDFS if path.stem == name))
    model = read_scene(robot.file).spec.compile()
    data = mujoco.MjData(model)
    mimics = {joint.name: joint.mimic for joint in robot.joints if joint.mimic}
    assert mimics
    for step in range(1000):
        for leader, _, _ in mimics.values():
            data.actuator(leader).ctrl = (-1) ** (step // 250)
        mujoco.mj_step(model, data)
        for follower, (leader, multiplier, offset) in mimics.items():
            assert abs(data.joint(follower).qpos - offset - multiplier * data.joint(leader).qpos) < 1e-4
