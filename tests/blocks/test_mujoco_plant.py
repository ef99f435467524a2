import json
import subprocess
import sys
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from blockrun.blocks.mujoco import stepper
from blockrun.runtime import Fault, GraphError, load
from blockrun.runtime.units import show_unit
from blockrun.tools.cli.dispatch import main

# A tumbling box with a ball-jointed arm, a cart, and contacts.
ZOO = """
<mujoco>
  <option timestep="0.0025" integrator="{integrator}"/>
  <worldbody>
    <geom type="plane" size="5 5 1"/>
    <body name="box" pos="0 0 0.15" euler="20 10 0">
      <freejoint/><geom type="box" size="0.1 0.08 0.06"/><site name="imu"/>
      <body pos="0 0 0.1">
        <joint name="arm/ball" type="ball" damping="0.01"/><geom type="capsule" fromto="0 0 0 0.1 0 0.2" size="0.02"/>
        <site name="tip" pos="0.1 0 0.2"/>
      </body>
    </body>
    <body name="cart" pos="1 0 1"><joint name="rail" type="slide" axis="1 0 0"/><geom size="0.1"/>
      <body><joint name="pole" axis="0 1 0"/><geom pos="0.1 0 -0.3" size="0.03"/></body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="rail"/><position name="aim" joint="pole" kp="2" timeconst="0.05"/>
    <motor name="twist" joint="arm/ball" gear="0 0.1 0"/>
  </actuator>
  <sensor><gyro name="gyro" site="imu"/><jointpos name="travel" joint="rail"/>{sensor}</sensor>
  <keyframe><key name="ready" qvel="0 0 1 0 0 0 0 0 0 0.5 0" ctrl="0 0.3 0"/></keyframe>
</mujoco>
"""
ACCELEROMETER = '<accelerometer name="acc" site="imu"/>'
LINK = """
  <link name="{0}">
    <inertial><origin xyz="0 0 0.2"/><mass value="3"/>
      <inertia ixx="0.05" iyy="0.05" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="{0}" type="revolute">
    <parent link="{1}"/><child link="{0}"/><origin xyz="0 0 {2}"/><axis xyz="0 1 0"/>
    <limit lower="-99" upper="99" effort="2" velocity="99"/>
  </joint>
"""
URDF = f"""
<robot name="arm"><mujoco><option integrator="RK4"/></mujoco>
  <link name="base"/>{LINK.format("hip", "base", 0)}{LINK.format("knee", "hip", 0.5)}<link name="tool"/>
  <joint name="flange" type="fixed"><parent link="knee"/><child link="tool"/><origin xyz="0 0 0.5"/></joint>
</robot>
"""
SERVO = """
rate: 500 Hz
duration: 1 s
params: {kp: 100, step: 2 ms}
blocks:
  goal: {type: constant, value: [0.05, -0.05]}
  pd:   {type: pd_servo, in: [goal, arm.position, arm.velocity], kp: $kp, kd: 3}
  arm:  {type: mujoco, in: pd, file: arm.urdf, max_step: $step}
metrics:
  hip: {final: arm.position.hip}
"""
COMMANDS = np.random.default_rng(0).normal(size=(40, 3))


@pytest.fixture
def zoo(write):
    return write("zoo.xml", ZOO.format(integrator="Euler", sensor=ACCELEROMETER))


@pytest.fixture
def urdf(write):
    return write("arm.urdf", URDF)


@pytest.mark.parametrize(
    ("integrator", "sensor", "compiled"),
    [("Euler", ACCELEROMETER, True), ("RK4", ACCELEROMETER, True), ("implicitfast", "", False), ("RK4", "", False)],
)
def test_every_output_is_mujocos_own_at_the_same_tick(drive, write, integrator, sensor, compiled):
    file = write("zoo.xml", ZOO.format(integrator=integrator, sensor=sensor))
    got = drive("mujoco", {"u": COMMANDS}, compiled=compiled, file=file, keyframe="ready", at=["tip", "cart"])
    model = mujoco.MjModel.from_xml_path(str(file))
    data, contacts = mujoco.MjData(model), 0
    mujoco.mj_resetDataKeyframe(model, data, 0)
    for k, command in enumerate(COMMANDS):
        accelerometer = data.sensordata[4:].copy()
        mujoco.mj_forward(model, data)
        if k:
            data.sensordata[4:] = accelerometer
        assert_equal(got["position"][k], data.qpos)
        assert_equal(got["velocity"][k], data.qvel)
        assert_equal(got["sensors"][k], data.sensordata)
        assert_allclose(got["points"][k], [data.site("tip").xpos, data.body("cart").xpos], atol=1e-14)
        assert_allclose(got["pose"][k, :, :3], data.geom_xpos[1:], atol=1e-14)
        box = data.geom_xmat[1].reshape(3, 3) * [0.1, 0.08, 0.06]
        assert_allclose(got["pose"][k, 0, 3:], [*box.T.ravel(), 0], atol=1e-14)
        data.ctrl, contacts = command, contacts + data.ncon
        mujoco.mj_step(model, data, nstep=4)
    assert contacts


def test_elements_have_names_and_units(bench, zoo):
    signals = bench("mujoco", file=zoo).block.signals

    def elements(port):
        return dict(zip(signals[port].names[0], map(show_unit, signals[port].element_units), strict=True))

    position = elements("position")
    assert list(position)[:8] == ["box_x", "box_y", "box_z", "box_qw", "box_qx", "box_qy", "box_qz", "arm_ball_qw"]
    assert [position[name] for name in ("box_x", "box_qw", "rail", "pole")] == ["m", "1", "m", "rad"]
    assert [elements("velocity")[name] for name in ("box_z", "box_rz", "arm_ball_x")] == ["m/s", "rad/s", "rad/s"]
    assert [elements("effort")[name] for name in ("rail", "pole")] == ["N", "N m"]
    assert [elements("sensors")[name] for name in ("gyro_y", "travel", "acc_z")] == ["rad/s", "m", "m/s^2"]


def test_a_urdf_takes_limited_torques_and_moves_as_planar_chain_does(drive, urdf):
    torque = {"torque": 3 * COMMANDS[:, :2]}
    links = {"mass": [3, 3], "length": 0.5, "com": 0.2, "inertia": 0.05, "max_torque": 2, "substeps": 5}
    chain = drive("planar_chain", torque, q0=[0.3, -0.2], v0=[0, 1], **links)
    got = drive("mujoco", {"u": torque["torque"]}, file=urdf, q0=[0.3, -0.2], v0=[0, 1], at="tool")
    assert np.ptp(chain["position"]) > 1
    assert_allclose(got["position"], chain["position"], atol=1e-6)
    assert_allclose(got["points"][:, 0, ::2], chain["pose"][:, 2, :2], atol=1e-6)
    assert_equal(got["effort"][1:], torque["torque"][:-1].clip(-2, 2))


def test_a_urdf_finds_its_packages_meshes_and_does_not_jam_on_its_base(drive, write, urdf):
    write("arm/meshes/part.obj", "v -1 -1 -1\nv 1 0 -1\nv 0 1 -1\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    mesh = '<mesh filename="package://arm/meshes/part.obj" scale=".1 .1 .1"/>'
    solid = f"<collision><geometry>{mesh}</geometry></collision>"
    text = URDF.replace('"base"/>', f'"base">{solid}</link>', 1).replace("</inertial>", f"</inertial>{solid}")
    bare, clad = (drive("mujoco", ticks=20, file=file, q0=[0.3, 0]) for file in (urdf, write("arm/urdf/a.urdf", text)))
    assert len(clad["pose"][0]) == 3
    assert_allclose(clad["position"], bare["position"], atol=1e-12)


def test_max_step_divides_the_tick_and_a_ball_falls_by_that_step(drive, write):
    file = write("ball.xml", '<mujoco><worldbody><body><freejoint/><geom size="1"/></body></worldbody></mujoco>')
    height = drive("mujoco", ticks=20, file=file, max_step=0.003)["position"][:, 2]
    t = np.arange(20) / 100
    assert_allclose(height, -9.81 * t * (t + 0.0025) / 2, atol=1e-12)  # semi-implicit Euler is half a step ahead


def test_controls_that_are_not_driven_keep_the_keyframes_value(drive, zoo):
    some = drive("mujoco", {"u": COMMANDS[:, [2, 0]]}, file=zoo, keyframe="ready", controls=["twist", "rail"])
    every = drive("mujoco", {"u": COMMANDS * [1, 0, 1] + [0, 0.3, 0]}, file=zoo, keyframe="ready")
    assert_equal(some, every)


def test_a_snapshot_is_exact_even_after_a_fault_a_reset_or_in_another_run(bench, zoo):
    made = bench("mujoco", {"u": COMMANDS}, file=zoo, keyframe="ready", at=["tip", "cart"])
    with made.graph.start() as first, made.graph.start() as second:
        opening, snapshot = made.play(first), first.snapshot()
        expected = made.play(first)
        first["u"] = 1e12
        with pytest.raises(Fault, match="the control rail is beyond 1e"):
            first.step()
        first.restore(snapshot)
        assert_equal(made.play(first), expected)
        first.reset()
        assert_equal(made.play(first), opening)
        first.close()
        second.restore(snapshot)
        assert_equal(made.play(second), expected)


def test_copies_are_independent(graph, drive, urdf):
    text = "{rate: 100, blocks: {arm: {type: mujoco, file: arm.urdf, each: {q0: [[0.1, 0], [0, -0.4]]}}}, log: [arm]}"
    together = graph(text).run(0.3)["arm"]
    for copy, q0 in enumerate([[0.1, 0], [0, -0.4]]):
        assert_equal(together[:, copy], drive("mujoco", ticks=30, file=urdf, q0=q0)["position"])


def test_a_gain_can_change_in_a_run_but_the_step_cannot(graph, urdf):
    with graph(SERVO).start() as simulation:
        simulation.set(kp=50)
        simulation.advance(100)
        assert_equal(simulation["arm.position"], graph(SERVO, kp=50).run(0.2)["arm.position"][-1])
        with pytest.raises(GraphError, match="Start a new run"):
            simulation.set(step=0.001)


def test_a_sweep_in_other_processes_gives_each_runs_result(write, urdf, tmp_path, capsys):
    file, table = write("servo.yaml", SERVO), tmp_path / "runs.csv"
    assert main(["sweep", str(file), "--over", "kp=60,100", "--seeds", "2", "--workers", "2", "-o", str(table)]) == 0
    runs = np.genfromtxt(table, delimiter=",", names=True)
    assert_equal(runs["hip"], [load(file, kp=kp).run().metrics["hip"] for kp in (60, 60, 100, 100)])


def test_another_process_takes_the_tick_from_the_cache(write, urdf):
    file = write("servo.yaml", SERVO)
    here = load(file).run().metrics
    code = "import sys; from blockrun.tools.cli import main; "
    code += f"main([{str(file)!r}, '--json']); sys.exit('numba' in sys.modules)"
    there = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert (there["metrics"], there["in_python"]) == (here, {})


@pytest.mark.parametrize("compiled", [False, True])
def test_an_instability_is_a_fault_and_leaves_no_trace(graph, write, tmp_path, monkeypatch, capfd, compiled):
    monkeypatch.chdir(tmp_path)
    write("arm.urdf", URDF.replace("<axis", '<dynamics damping="500"/><axis'))
    with pytest.raises(Fault, match=r"arm stopped the run at tick \d.*unstable: the \w+ of (hip|knee) .*max_step"):
        graph(SERVO).run(compiled=compiled)
    assert (capfd.readouterr(), list(tmp_path.glob("*.TXT"))) == (("", ""), [])


def test_running_out_of_mujocos_memory_is_a_fault(drive, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    boxes = "".join(f'<body pos="{i} 0 0.2"><freejoint/><geom type="box" size=".1 .1 .1"/></body>' for i in range(9))
    world = f'<worldbody><geom type="plane" size="9 9 1"/>{boxes}</worldbody>'
    with pytest.raises(Fault, match=r"at tick 1\d .*MuJoCo.*memory"):
        drive("mujoco", ticks=30, file=write("pile.xml", f'<mujoco><size memory="40K"/>{world}</mujoco>'))
    assert list(tmp_path.glob("*.TXT")) == []


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"u": [1, 2]}, "u has 2 values, but drives 3 controls (rail, aim, twist)"),
        ({"controls": "aimm"}, "no control 'aimm'. Did you mean aim?"),
        ({"controls": ["aim", "aim"]}, "named twice"),
        ({"at": "tipp"}, "no site or body 'tipp'. Did you mean tip?"),
        ({"keyframe": "home"}, "no keyframe 'home'. Choose from ready."),
        ({"q0": [0, 0]}, "q0 has 2 values, but the model's position has 13"),
        ({"rate": 100 / 3, "max_step": 1e-9}, "Give a longer max_step"),
        ({"file": "absent.xml"}, "Paths are relative"),
    ],
)
def test_a_bad_parameter_is_refused(refusal, zoo, params, message):
    assert message in refusal("mujoco", **{"file": zoo} | params)


@pytest.mark.parametrize(
    ("source", "rate", "message"),
    [
        ("value: [1, 2]", 300, "is 1.667 of the model's steps of 0.002 s, and not a whole number"),
        ("value: [1 rad, 2 rad]", 500, "the control hip takes N m, but is given rad"),
        ("value: [1, 2], names: [knee, hop]", 500, "takes hip, knee by name, but u lacks hip and has hop besides"),
    ],
)
def test_a_wrong_rate_or_wire_is_refused(refused, urdf, source, rate, message):
    blocks = f"u: {{type: constant, {source}}}, arm: {{type: mujoco, in: u, file: arm.urdf}}"
    (problem,) = refused(f"{{rate: {rate}, blocks: {{{blocks}}}}}")
    assert message in problem.message


def test_a_broken_file_is_refused_with_mujocos_reason(refusal, write):
    message = refusal("mujoco", file=write("bad.xml", "<mujoco>\n<worldbody><gem/></worldbody></mujoco>"))
    assert all(part in message for part in ("bad.xml", "gem", "line 2"))


def test_without_the_extra_the_block_is_listed_and_says_how_to_install(write, urdf):
    code = "import sys; sys.modules['mujoco'] = None; from blockrun.tools.cli import main; "
    code += f"sys.exit(main(['blocks', 'mujoco']) or main([{str(write('servo.yaml', SERVO))!r}]))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "max_step" in done.stdout) == (2, True)
    assert "servo.yaml:7:3: arm: this block needs mujoco>=4.1,<5" in done.stderr
    assert 'pip install "mujoco>=4.1,<5"' in done.stderr


def halve_the_step(library):
    make = library.mjb_makeBatch
    other = mujoco.MjModel.from_xml_string(stepper.TRIAL_MODEL)
    other.opt.timestep /= 2
    library.mjb_makeBatch = lambda _, *rest: make(other._address, *rest)


def shorten_the_state(library):
    library.mjb_nstate = lambda batch: 1
    library.mjb_state = lambda batch: 8  # no memory is there, so a write before the refusal would crash


def shorten_the_outputs(library):
    library.mjb_output = lambda batch, name, size, width: 8


def drop_a_function(library):
    del library.mjb_warning


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (halve_the_step, "a trial step differs from mj_step"),
        (shorten_the_state, "the batch is not laid out as expected"),
        (shorten_the_outputs, "xpos is not laid out as expected"),
        (drop_a_function, "mjb_warning"),
    ],
)
def test_a_mujoco_whose_c_interface_differs_is_refused(refusal, zoo, monkeypatch, change, reason):
    library = SimpleNamespace(**{name: getattr(stepper._library(), name) for name in stepper.SIGNATURES})
    change(library)
    monkeypatch.setattr(stepper, "_library", lambda: library)
    stepper.check_interface.cache_clear()
    message = refusal("mujoco", file=zoo)
    assert all(part in message for part in (f"MuJoCo {mujoco.__version__}", reason, "pip install"))
