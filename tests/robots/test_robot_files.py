"""Reading URDF and MJCF files, on robots small enough to work out by hand."""

import itertools
import json
import shutil
import struct

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from blockrun.runtime import Invalid, read_recording
from blockrun.runtime.files import packages
from blockrun.runtime.robots import Mimic, meshes, read_robot, read_scene
from blockrun.tools.cli import main

CORNERS = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.2, 0], [0, 0, 0.3]])
FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
BOX = '<box size="0.2 0.2 0.2"/>'


def words(values):
    return " ".join(map(str, np.ravel(values)))


OBJ = "".join(f"v {words(row)}\n" for row in CORNERS) + "".join(f"f {words(np.add(row, 1))}\n" for row in FACES)
FACETS = ("".join(f"vertex {words(row)}\n" for row in CORNERS[face]) for face in FACES)
ASCII_STL = "solid pièce\n" + "".join(f"facet normal 0 0 0\nouter loop\n{it}endloop\nendfacet\n" for it in FACETS)
TRIANGLES = b"".join(struct.pack("<12fH", 0, 0, 0, *CORNERS[face].ravel(), 0) for face in FACES)
# In millimetres, and 1 m along x from where its node puts it.
DAE = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="0.001"/><up_axis>Y_UP</up_axis></asset><library_geometries><geometry id="g"><mesh><source id="p">
<float_array id="a" count="12">{words(1000 * (CORNERS + np.array([1, 0, 0])))}</float_array><technique_common>
<accessor source="#a" count="4" stride="3"><param name="X" type="float"/><param name="Y" type="float"/>
<param name="Z" type="float"/></accessor></technique_common></source><vertices id="v">
<input semantic="POSITION" source="#p"/></vertices>
<triangles count="4"><input semantic="VERTEX" source="#v" offset="0"/>
<p>{words(FACES)}</p></triangles></mesh></geometry></library_geometries><library_visual_scenes><visual_scene id="s">
<node><translate>-1000 0 0</translate><instance_geometry url="#g"/></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""
MESHES = {
    "part.obj": OBJ.encode(),
    "text.stl": (ASCII_STL + "endsolid\n").replace("\n", "\r\n").encode("latin-1"),
    "binary.STL": b"solid, as SolidWorks starts it".ljust(80) + struct.pack("<I", 4) + TRIANGLES,
    "part.dae": DAE.encode(),
}


def link(name, shape="", mass=1, inertia=(0.01, 0.01, 0.01, 0, 0, 0), at="0 0 -0.1"):
    entries = " ".join(
        f'i{axes}="{it}"' for axes, it in zip(("xx", "yy", "zz", "xy", "xz", "yz"), inertia, strict=True)
    )
    inertial = f'<inertial><origin xyz="{at}"/><mass value="{mass}"/><inertia {entries}/></inertial>' if mass else ""
    collision = f"<collision><geometry>{shape}</geometry></collision>" if shape else ""
    return f'<link name="{name}">{inertial}{collision}</link>'


def joint(name, parent, child, kind="revolute", at="0 0 0", lower=-3, upper=3, more=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{at}"/><axis xyz="0 1 0"/>'
    limit = f'<limit lower="{lower}" upper="{upper}" effort="5" velocity="7"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{limit}{more}</joint>'


def urdf(*parts):
    return "\n".join(['<robot name="r">', *parts, "</robot>"])


def pendulum(shape="", *more, **arm):
    return urdf(link("base"), link("arm", shape, **arm), joint("swing", "base", "arm"), *more)


def mesh(name):
    return f'<mesh filename="{name}"/>'


def bounds(file, **options):
    """The corners of the box around the last geom's mesh."""
    model = read_scene(file, **options).spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    points = model.mesh_vert[model.mesh_vertadr[-1] :] @ data.geom_xmat[-1].reshape(3, 3).T + data.geom_xpos[-1]
    return points.min(0), points.max(0)


@pytest.fixture
def robot(graph, write):
    """robot(text, params) is a graph that simulates that file."""

    def robot(text, params=""):
        write("r.urdf", text)
        return graph(f"{{rate: 500, duration: 0.1, blocks: {{r: {{type: mujoco, file: r.urdf, {params}}}}}}}")

    return robot


def test_the_description_has_the_files_numbers_and_needs_no_mesh(write):
    arm = link("arm", mesh("absent.dae"), mass=2, inertia=(0.02, 0.03, 0.04, 0.001, 0, 0))
    parts = link("base"), arm, link("tool", mass=0), joint("swing", "base", "arm", at="1 2 3", lower=-1)
    robot = read_robot(write("r.urdf", urdf(*parts, joint("mount", "arm", "tool", "fixed"))))
    (swing,) = robot.joints
    assert (swing.name, swing.kind, swing.range, swing.effort, swing.speed) == ("swing", "hinge", (-1, 3), 5, 7)
    tree = [(link.name, link.parent, link.mass) for link in robot.links]
    assert tree == [("world", 0, 0), ("base", 0, 1), ("arm", 1, 2), ("tool", 2, 0)]
    assert_allclose(robot.links[swing.link].position, [1, 2, 3])
    assert_allclose(robot.links[2].inertia, [[0.02, 0.001, 0], [0.001, 0.03, 0], [0, 0, 0.04]], atol=1e-8)
    assert robot.repairs == ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_xml_that_ros_and_mujoco_accept_is_read(tmp_path, encoding):
    extras = "<!-- é ---- -->", '<gazebo><sensor:camera name="a & b"/></gazebo>'
    (tmp_path / "r.URDF").write_text('\n<?xml version="1.0"?>' + pendulum("", *extras), encoding, newline="\r\n")
    assert [joint.name for joint in read_robot(tmp_path / "r.URDF").joints] == ["swing"]


@pytest.mark.parametrize("name", MESHES)
def test_each_format_of_mesh_gives_the_same_shape(write, tmp_path, name):
    (tmp_path / name).write_bytes(MESHES[name])
    file = write("r.urdf", pendulum(f'<mesh filename="{name}" scale="-2 1 1"/>'))
    assert_allclose(bounds(file), [[-0.2, 0, 0], [0, 0.2, 0.3]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "meshdir"),
    [
        ("../meshes/a b.obj", ""),
        ("..\\meshes\\a b.obj", ""),
        ("meshes/a b.obj", "meshes"),
        ("a b.obj", "../meshes"),
        ("file://{}/arm/meshes/a%20b.obj", ""),
        ("package://arm/meshes/a b.obj", "meshes"),
        ("package://renamed/meshes/a b.obj", ""),
        ("package://other/a.obj", ""),
    ],
)
def test_a_mesh_is_found_however_it_is_named(write, tmp_path, monkeypatch, name, meshdir):
    write("arm/meshes/a b.obj", OBJ)
    write("install/share/other/a.obj", OBJ)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    text = pendulum(mesh(name.format(tmp_path)), f'<mujoco><compiler meshdir="{meshdir}"/></mujoco>')
    assert_allclose(bounds(write("arm/urdf/r.urdf", text))[1], [0.1, 0.2, 0.3], atol=1e-6)


def test_a_mesh_is_parsed_once_until_it_changes(write, monkeypatch):
    write("a.obj", OBJ)
    first = write("first.urdf", pendulum(mesh("a.obj")))
    bounds(first)
    with monkeypatch.context() as patch:
        patch.delattr(meshes, "_parse")
        bounds(write("second.urdf", pendulum(mesh("a.obj"))))
    write("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")  # and a flat one can collide
    assert_allclose(bounds(first)[1], [1, 1, 0], atol=1e-3)


def test_visual_shapes_are_read_only_for_a_viewer(write):
    write("a.obj", OBJ)
    visuals = "".join(f"<visual><geometry>{mesh(name)}</geometry></visual>" for name in ("absent.obj", "a.obj"))
    file = write("r.urdf", pendulum(BOX).replace("</collision>", "</collision>" + visuals))
    assert read_scene(file).spec.compile().geom_group.tolist() == [0]
    assert read_scene(file, visuals=True).spec.compile().geom_group.tolist() == [3, 1]
    assert_allclose(bounds(file, visuals=True)[1], [0.1, 0.2, 0.3], atol=1e-6)


@pytest.mark.parametrize("inertia", [(0,) * 6, (1e-6,) * 6, (0.01, 0.01, 0.05, 0, 0, 0), (-1, 1, 1, 0, 0, 0)])
def test_an_impossible_inertia_is_raised_and_gravitys_torque_stays(write, inertia):
    robot = read_robot(write("r.urdf", pendulum(mass=2, inertia=inertia, at="0.5 0 0")))
    least, middle, most = np.linalg.eigvalsh(robot.links[2].inertia)
    assert 0 < most - middle + 1e-12 < least + 2e-12
    assert robot.repairs == ("inertias that no body can have were raised until one can: arm.",)
    data = mujoco.MjData(robot.skeleton)
    mujoco.mj_forward(robot.skeleton, data)
    assert_allclose(data.qfrc_bias, -2 * 9.81 * 0.5)


def test_a_link_without_mass_has_none_unless_no_link_has_any(write):
    robot = read_robot(write("r.urdf", pendulum(BOX, mass=0)))
    assert (robot.links[2].mass, robot.repairs) == (1e-6, ("moving links without mass were given 1 mg: arm.",))
    write("a.obj", OBJ)
    parts = link("base", mass=0), link("arm", mesh("a.obj"), mass=0), joint("swing", "base", "arm")
    robot = read_robot(write("sketch.urdf", urdf(*parts)))
    assert robot.links[2].mass == pytest.approx(1000 * 0.1 * 0.2 * 0.3 / 6)
    assert "no link has a mass" in robot.repairs[0]


@pytest.mark.parametrize(("kind", "tip"), [("revolute", [-np.sin(0.5), 0, -np.cos(0.5)]), ("prismatic", [0, 0.5, -1])])
def test_a_joint_starts_within_its_range(robot, kind, tip):
    parts = link("base"), link("arm", at="0 0 0"), link("tip", mass=0), joint("j", "base", "arm", kind, lower=0.5)
    result = robot(urdf(*parts, joint("end", "arm", "tip", "fixed", "0 0 -1")), "at: tip").run(compiled=False)
    assert_allclose(result["r.position"], 0.5)
    assert_allclose(result["r.points"][-1, 0], tip, atol=1e-12)


def test_mimic_joints_follow_one_motor(robot, tmp_path):
    def finger(name, more):
        damped = '<dynamics damping="0.5"/>' + more
        return link(name, mass=0.01, inertia=(1e-6, 1e-6, 1e-6, 0, 0, 0)) + joint(name, "base", name, more=damped)

    ties = '<mimic joint="a" multiplier="-2" offset="0.1"/>', '<mimic joint="b" multiplier="0.5" offset="0.2"/>'
    graph = robot(urdf(link("base"), finger("a", ""), *map(finger, "bc", ties)), "u: [3]")
    assert read_robot(tmp_path / "r.urdf").joints[2].mimic == Mimic("a", -1, 0.25)
    a, b, c = graph.run(compiled=False)["r.position"].T
    assert a[-1] == pytest.approx(3 * 0.098 / (0.5 * (1 + 2**2 + 1)), rel=0.02)
    assert_allclose([b, c], [0.1 - 2 * a, 0.25 - a], atol=1e-4)


def test_links_that_overlap_at_the_start_rest_and_others_still_collide(robot):
    leg = link("hip"), link("thigh", BOX), joint("roll", "base", "hip", at="0.15 0 0"), joint("pitch", "hip", "thigh")
    rail = link("rail"), joint("turn", "base", "rail"), link("ram", BOX, at="0 0 0")
    ram = joint("slide", "rail", "ram", "prismatic", at="-0.1 -0.21 0")
    text = urdf(link("base", BOX), *leg, *rail, ram)
    graph = robot(text, "controls: [slide], u: [5]")
    assert graph.notes[0] == "r.urdf: links that overlap at the start do not collide: base with thigh."
    position = graph.run(0.3, compiled=False)["r.position"]
    assert_allclose(position[:, :2], 0, atol=1e-12)
    assert position[-1, 3] == pytest.approx(0.01, abs=2e-3)


def test_a_q0_that_cannot_last_is_noted(robot):
    parts = link("base", BOX), link("rail"), link("ram", BOX), joint("turn", "base", "rail", upper=1)
    text = urdf(*parts, joint("slide", "rail", "ram", "prismatic", at="0 -1 0", more='<mimic joint="turn"/>'))
    assert robot(text, "q0: [0.5, 0.5]").notes[1:] == []
    assert robot(text, "q0: [2, 1]").notes[1:] == [
        "r.urdf: at q0, links overlap and will be pushed apart: base with ram.",
        "r.urdf: at q0, joints are beyond their limits and will jump: turn.",
        "r.urdf: at q0, mimic joints are out of place and will jump: slide.",
    ]


def test_armature_adds_to_a_joints_inertia(robot, refused):
    speed = robot(pendulum(at="0 0 0"), "armature: 0.03, u: [2]").run(compiled=False)["r.velocity"]
    assert_allclose(speed[:, 0], 2 / (0.01 + 0.03) * np.arange(50) / 500)
    (problem,) = refused("{rate: 500, blocks: {r: {type: mujoco, file: r.urdf, armature: [1, 2]}}}")
    assert "armature has 2 values, but the robot has 1 joint" in problem.message


@pytest.mark.parametrize(("q0", "height"), [("", 0.6), ("q0: [-0.2]", 0.8), ("q0: [0, 0, 2, 1, 0, 0, 0, 0]", 2)])
def test_a_free_base_starts_standing_on_a_floor(robot, q0, height):
    leg = joint("leg", "base", "foot", "prismatic", at="0 0 -0.5", lower=-0.2, upper=0).replace("0 1 0", "0 0 1")
    graph = robot(urdf(link("base"), link("foot", BOX), leg), f"base: free, {q0}")
    assert graph.notes == ["r.urdf: the link base is free, on a floor."]
    z = graph.run(0.8, compiled=False)["r.position.base_z"]
    assert (z[0], z[-1]) == (pytest.approx(height), pytest.approx(0.6, abs=0.01))


def test_an_mjcf_base_is_freed_or_fixed_with_its_keyframes(write):
    def scene(free, key, base):
        leg = '<body pos="0 0 -1"><joint type="slide"/><geom size="0.1"/></body>'
        body = f'<worldbody><body name="trunk" pos="0 0 5">{free}<geom size="0.1"/>{leg}</body></worldbody>'
        text = f'<mujoco>{body}<keyframe><key qpos="{key}"/></keyframe></mujoco>'
        return read_scene(write(f"{base}.xml", text), base=base).spec.compile()

    assert_allclose(scene("", "0.3", "free").key_qpos, [[0, 0, 0.8, 1, 0, 0, 0, 0.3]])
    assert_allclose(scene("<freejoint/>", "0 0 2 1 0 0 0 0.3", "fixed").key_qpos, [[0.3]])


def test_check_and_the_summary_list_each_note_once(write, capsys):
    write("r.urdf", pendulum(inertia=(0,) * 6))
    blocks = "{blocks: {a: {type: mujoco, file: r.urdf}, b: {type: mujoco, file: r.urdf}}}"
    path = str(write("g.yaml", f"{{rate: 500, duration: 0.01, rigs: {{sim: {blocks}, other: {blocks}}}}}"))
    for command in (["check", path], [path, "--no-compile"], [path, "--no-compile", "--json"]):
        assert main(command) == 0
        said = capsys.readouterr().out
        assert (said.count("no body can have"), said.count("base is fixed to the world")) == (1, 1)
    assert len(json.loads(said)["notes"]) == 2


def mjcf_in_many_files(write):
    from PIL import Image

    write("model/assets/a.obj", OBJ)
    write("model/parts/own.obj", OBJ.replace("0.3", "0.6"))
    Image.new("RGB", (2, 2)).save(write("model/assets/skin.png", ""))
    write("model/parts/shapes.xml", '<mujocoinclude><mesh file="a.obj"/><mesh file="own.obj"/></mujocoinclude>')
    solid = '<body name="hand"><joint axis="1 0 0"/><geom type="mesh" mesh="a"/></body>'
    write(
        "model/hand.xml", f'<mujoco><asset><mesh file="assets/a.obj"/></asset><worldbody>{solid}</worldbody></mujoco>'
    )
    arm = """<mujoco><asset><include file="shapes.xml"/><texture type="2d" file="skin.png"/>
    <model name="hand" file="hand.xml"/></asset><worldbody><body><joint axis="0 1 0"/><geom type="mesh" mesh="own"/>
    <attach model="hand" body="hand" prefix="left_"/></body></worldbody></mujoco>"""
    write("model/parts/arm.xml", arm)
    return write("model/r.xml", '<mujoco><compiler assetdir="assets"/><include file="parts/arm.xml"/></mujoco>')


def urdf_in_many_files(write):
    write("model/meshes/a.obj", OBJ)
    return write("model/urdf/r.urdf", pendulum(mesh("package://model/meshes/a.obj"), at="0.1 0 0"))


def test_meshes_give_an_mjcf_body_its_mass_only_if_it_states_none(write):
    assert_allclose([link.mass for link in read_robot(mjcf_in_many_files(write)).links], [0, 2, 1])
    body = '<body><joint/><inertial pos="0 0 0" mass="3" diaginertia="1 1 1"/><geom type="mesh" mesh="absent"/></body>'
    text = f'<mujoco><asset><mesh file="absent.stl"/></asset><worldbody>{body}</worldbody></mujoco>'
    assert read_robot(write("r.xml", text)).links[1].mass == 3


@pytest.mark.parametrize("files", [mjcf_in_many_files, urdf_in_many_files])
def test_a_recording_replays_without_the_robots_files(graph, write, tmp_path, files):
    text = f"{{rate: 100, duration: 0.1, blocks: {{r: {{type: mujoco, file: '{files(write)}'}}}}, log: [r.position]}}"
    graph(text)  # so that the load to be recorded finds the robot already read
    assert graph(text).run(log=tmp_path / "run.mcap", compiled=False)["r.position"][-1].any()
    shutil.rmtree(tmp_path / "model")
    assert main(["replay", str(tmp_path / "run.mcap")]) == 0
    assert len(read_recording(tmp_path / "run.mcap")["r.position"]) == 10


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
LOOP = link("a"), link("b"), joint("ab", "a", "b"), joint("ba", "b", "a")
REPLICAS = '<replicate count="1000">' * 3 + '<geom size="1"/>' + "</replicate>" * 3
BROKEN = {
    "line 1: this is not sound XML": "",
    "line 3: this is not sound XML": pendulum()[:-220],
    "it starts with <sdf>": "<sdf/>",
    "declares the XML entity e0": f'<!DOCTYPE robot [<!ENTITY e0 "ha">{ENTITIES}]><robot name="&e10;"/>',
    "nested over 490 deep": "<mujoco>" + "<body>" * 10_000,
    "comes to over 200,000 elements": f"<mujoco><worldbody>{REPLICAS}</worldbody></mujoco>",
    r"include each other \(r.urdf > r.urdf\)": '<mujoco><include file="./r.urdf"/></mujoco>',
    "line 2: absent.xml cannot be found": '<mujoco>\n<include file="absent.xml"/></mujoco>',
    "gem.*line 3 of part.xml": '<mujoco><include file="part.xml"/></mujoco>',
    "line 5: this is xacro": pendulum("", "<xacro:leg/>"),
    "has no links": urdf(),
    "line 5: the link arm is also on line 3": pendulum("", link("arm")),
    "'bass', is no link. Did you mean base": pendulum().replace('link="base"', 'link="bass"'),
    "no joint leads to base or to spare": pendulum("", link("spare")),
    "the link arm is the child of two joints": pendulum("", joint("again", "base", "arm")),
    "the joints form a loop": pendulum("", *LOOP),
    "Did you mean revolute": pendulum().replace("revolute", "revolut"),
    "swing mimics itself": pendulum().replace("</joint>", '<mimic joint="swing"/></joint>'),
    "a mass of -1 kg": pendulum(mass=-1),
    'value="1,5". Give a finite number': pendulum(mass="1,5"),
    'xyz="0 nan 0"': pendulum(at="0 nan 0"),
    "axis.*swing": pendulum().replace("0 1 0", "0 0 0"),
    "line 3: absent.stl cannot be found": pendulum(mesh("absent.stl")),
    "cut.stl is .*damaged": pendulum(mesh("cut.stl")),
    "cut.dae is .*damaged": pendulum(mesh("cut.dae")),
    "git lfs pull": pendulum(mesh("pointer.stl")),
    "no known format": pendulum(mesh("part.xml")),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(write, tmp_path, cause):
    write("part.xml", "<mujoco><!-- two\nlines -->\n<worldbody><gem/></worldbody></mujoco>")
    write("pointer.stl", "version https://git-lfs.github.com/spec/v1\n")
    write("cut.dae", DAE[:500])
    (tmp_path / "cut.stl").write_bytes(MESHES["binary.STL"][:-30])
    with pytest.raises(Invalid, match=cause) as caught:
        read_scene(write("r.urdf", BROKEN[cause]))
    assert (caught.value.param, "r.urdf" in str(caught.value)) == ("file", True)


def test_includes_that_multiply_are_refused(write):
    for this, following in itertools.pairwise(range(12)):
        write(f"{this}.xml", "<mujoco>" + f'<include file="{following}.xml"/>' * 10 + "</mujoco>")
    with pytest.raises(Invalid, match="includes files over 1,000 times"):
        read_robot(write("11.xml", "<mujoco/>").with_name("0.xml"))


def test_an_example_robot_without_its_extra_says_what_to_install(refused, monkeypatch):
    monkeypatch.setattr(packages, "_installed_examples", list)
    (problem,) = refused("{rate: 500, blocks: {r: {type: mujoco, file: 'package://example-robot-data/a.urdf'}}}")
    assert "needs the extra `robots`" in problem.message
