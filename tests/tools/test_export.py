"""Exported C, built with the host's compilers and held to the simulation."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from block_bodies import HEAD, body, inputs
from exports import STRICT, assert_agrees, assert_builds_clean, sanitised
from numpy.testing import assert_allclose, assert_equal

import blockrun
from blockrun import Block, Builder, Fault, GraphError, Input, Invalid, Names, Ode, Output, State, Table, export, load
from blockrun.tools.cli import main
from blockrun.tools.export import HostController, record, translate

GRAPHS = Path(blockrun.__file__).parent / "graphs"
QUICK = ["motor_pid", "twolink_linearised"]
SLOW = """aircraft_pitch arm cbi_lift cbi_lift_published cbi_squat dc_motor furuta g1_lift motor_fit pendulum_lift_bench
    quadrotor so101_pick so101_teach spring pendulum_lift twolink_squat""".split()  # noqa: SIM905

LOOP = """
    rate: 100 Hz
    params: {{k: 2, limit: 5, cutoff: 3 Hz}}
    tunable: {{k: [0, 4], limit: [1, 9], cutoff: [1 Hz, 9 Hz]}}
    blocks:
    {blocks}
    rigs:
      sim:
        blocks:
          drive:  {{type: actuator, in: command, min: -1, max: 1}}
          plant:  {{type: integrator, in: drive}}
          sensed: {{type: sensor, in: plant{sensor}}}
"""
SERVO = """
      goal:    {type: sine, frequency: 1}
      error:   {type: sum, signs: "+-", in: [goal, sensed]}
      smooth:  {type: low_pass, in: error, cutoff: $cutoff}
      gained:  {type: gain, in: smooth, k: $k}
      command: {type: saturation, in: gained, min: -$limit, max: $limit}
"""


@pytest.fixture
def loop(graph):
    """loop(blocks) is a graph whose rig takes `command`, and gives `sensed` and `drive`."""
    return lambda blocks=SERVO, sensor="", **params: graph(LOOP.format(blocks=blocks, sensor=sensor), **params)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.verify) for name in SLOW)])
def test_an_example_agrees_with_its_simulation(name):
    graph = load(GRAPHS / f"{name}.yaml")
    ticks = 500 if name in QUICK else int(min(graph.ticks(), 10_000))
    # Without their plants, these two magnify rounding: the first without bound, and the second to 1.1e-9.
    assert_agrees(graph, ticks, closed_loop=name in ("cbi_squat", "g1_lift"))


@pytest.mark.verify
@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("name", QUICK + SLOW)
def test_an_example_builds_clean_and_has_no_undefined_behaviour(name, float32):
    graph = load(GRAPHS / f"{name}.yaml")
    code = translate(graph, float32=float32)
    assert_builds_clean(code)
    rows = record(graph, code, 300).inputs
    wild = rows * np.random.default_rng(0).choice([1, -1, 0, 1e9, 1e30], rows.shape)
    usual, unusual = sanitised(code, rows, wild)
    assert len(usual) == len(rows) or float32  # which may spoil a controller, so that a step fails
    assert np.isfinite(unusual).all()


@pytest.mark.verify
def test_the_text_is_the_same_from_any_folder_cache_and_hash_seed(tmp_path):
    expected = export(load(GRAPHS / "pendulum_lift.yaml")).files
    command = [sys.executable, "-m", "blockrun.tools", "export", GRAPHS / "pendulum_lift.yaml", "-o", "."]
    settings = {"PYTHONHASHSEED": "7", "BLOCKRUN_CACHE": str(tmp_path / "cache")}
    subprocess.run(command, cwd=tmp_path, env=os.environ | settings, check=True)
    assert {name: (tmp_path / name).read_text() for name in expected} == expected


def test_params_that_need_no_set_up_change_within_their_ranges(loop):
    code = export(loop())
    assert [param.name for param in code.params] == ["k", "limit"]
    assert code.fixed_params == ("cutoff",)
    controller = HostController(code, STRICT)
    controller.set("k", 4)
    controller.set("limit", 1.5)
    for value in (4.01, -1, math.nan):
        with pytest.raises(Invalid, match="k takes 0 to 4"):
            controller.set("k", value)
    changed = record(loop(k=4, limit=1.5), code, 200)
    assert (changed.outputs.min(), changed.outputs.max()) == (-1.5, 1.5)
    assert_allclose(controller.run(changed.inputs), changed.outputs, atol=1e-12)


def test_the_gains_of_a_pid_change():
    code = export(load(GRAPHS / "motor_pid.yaml"))
    assert "drive.applied (V). What reaches the plant in this tick." in code.header
    controller = HostController(code, STRICT)
    gains = {"kp": 50, "ki": 20, "kd": 2}
    for name, value in gains.items():
        controller.set(name, value)
    changed = record(load(GRAPHS / "motor_pid.yaml", **gains), code, 500)
    assert_allclose(controller.run(changed.inputs), changed.outputs, atol=1e-9)


def test_a_failure_names_its_block_leaves_the_commands_and_latches(loop):
    code = export(loop(f"{SERVO}      guard: {{type: trip, in: sensed, max: 2}}"))
    controller = HostController(code, STRICT)
    for value, block in [(math.nan, "sensed"), (3, "guard"), (-1.7e308, "gained")]:
        controller.reset()
        controller.set("k", 4)
        last = controller.step([0.5])
        with pytest.raises(Fault, match=f"^{block} failed"):
            controller.run([[value]] * 9) if block == "gained" else controller.step([value])
        with pytest.raises(Fault, match=f"^{block} failed"):
            controller.step([0.5])
        assert np.isfinite(controller._outputs).all()
        assert block == "gained" or controller._outputs == last
        assert f"{code.blocks.index(block) + 1}: {block}\n" in code.header


@pytest.mark.parametrize("sensor", [", dropout: 0.3", pytest.param(", rate: 25 Hz", marks=pytest.mark.verify)])
def test_stale_samples_and_the_answer_to_a_command_reach_a_filter(loop, sensor):
    blocks = """
      goal:    {type: sine, frequency: 1}
      filter:  {type: kalman, in: [sensed, drive], A: 1, B: 0.01, process_noise: 0.01, sensor_noise: 0.1}
      command: {type: formula, in: {x: filter.x, goal: goal}, y: 3 * (goal - x)}
    """
    graph = loop(blocks, sensor)
    code = assert_agrees(graph, 100, closed_loop=True)
    ports = [(port.name, port.previous) for port in code.inputs]
    assert ports == [("drive", True), ("sensed", False), ("sensed_stale", False)]
    assert 0.1 < record(graph, code, 100).inputs[:, 2].mean() < 0.9


@pytest.mark.verify
def test_rates_conditions_latency_and_continuous_blocks(loop):
    blocks = """
      goal:    {type: sine, frequency: 1, rate: 20 Hz}
      mode:    {type: state_machine, in: [goal], states: {up: {down: goal < 0}, down: {up: elapsed > 0.3 s}}}
      summed:  {type: integrator, in: sensed, while: mode.y.up}
      late:    {type: delay, in: goal, time: 40 ms, while: mode.y.down}
      slow:    {type: gain, in: sensed, k: 2, rate: 10 Hz, background: {latency: 30 ms, initial: 0.1}}
      lag:     {type: transfer_function, in: goal, num: 1, den: [0.1, 1], continuous: true}
      stiff:   {type: ode, in: {u: goal}, state: {x: 0}, d: {x: 5000 * (u - x) - sign(x)}}
      short:   {type: sum, signs: "+-", in: [command, drive]}
      wound:   {type: integrator, in: short}
      guard:   {type: trip, in: short, max: 100}
      command: {type: sum, signs: "+++++-", in: [summed, late, slow, lag, stiff, wound]}
    """
    assert_builds_clean(assert_agrees(loop(blocks), 400, closed_loop=True))


def test_all_that_cannot_be_exported_is_refused_by_name_and_nothing_is_written(loop, write, tmp_path):
    write(
        "mine.py",
        """
        from fractions import Fraction
        from blockrun import Block, Input, Output

        class Exact(Block):
            u, y = Input(), Output()
            def output(self):
                self.y = float(Fraction(self.u))
        """,
    )
    blocks = """
      hiss:    {type: noise, std: 1}
      exact:   {type: mine.py:Exact, in: sensed}
      command: {type: sum, signs: "+++", in: [hiss, exact, sensed]}
      unused:  {type: noise, std: 1}
    """
    with pytest.raises(GraphError) as caught:
        export(loop(blocks), tmp_path / "out")
    first, second = (problem.message for problem in caught.value.problems)
    assert first.startswith("hiss cannot be exported: it draws random numbers")
    assert second.startswith("exact cannot be exported: it runs as Python")
    assert not (tmp_path / "out").exists()


def test_an_endpoint_is_refused(loop):
    blocks = """
      keys:    {type: keyboard, keys: [up], initial: 0, on_silence: initial, timeout: 1 s}
      command: {type: gain, in: keys, k: 2}
    """
    with pytest.raises(GraphError, match="keys cannot be exported: it talks to the world"):
        export(loop(blocks))


@pytest.mark.verify
def test_a_rig_of_devices_gives_the_same_controller():
    simulated = load(GRAPHS / "cbi_lift.yaml")
    rows = record(simulated, export(simulated), 500)
    code = export(load(GRAPHS / "cbi_lift.yaml", rig="can"))
    assert_allclose(HostController(code, STRICT).run(rows.inputs), rows.outputs, atol=1e-9)


def test_a_command_cannot_wait_for_the_answer_to_another(graph):
    text = """
        rate: 100 Hz
        blocks:
          first:  {type: sine, frequency: 1}
          second: {type: gain, in: echo, k: 2}
        rigs: {sim: {blocks: {echo: {type: gain, in: first, k: 2}, plant: {type: integrator, in: second}}}}
    """
    found = "second cannot be exported: it needs echo, which the rig works out from the command first .* in echo"
    with pytest.raises(GraphError, match=found):
        export(graph(text))
    delayed = text.replace("echo: {type: gain, in: first, k: 2}", "echo: {type: delay, in: first}")
    assert_agrees(graph(delayed), 20)


@pytest.mark.verify
def test_the_squat_is_refused_as_its_rig_counts_the_joints_from_a_command():
    with pytest.raises(GraphError, match=r"needs robot.y, .* the command cpg.* in robot.sensed.squat, "):
        export(load(GRAPHS / "g1_squat.yaml"))


class Summed(Block):
    u, y = Input("n"), Output("n")
    total = State("n")

    def output(self):
        self.y.fill(self.total.sum())

    def update(self):
        self.total += self.u


class Doubled(Block):
    u, y = Input("n"), Output("n")

    def output(self):
        self.y = np.sort(self.u) * 2


class Signed(Block):
    u, y = Input("n"), Output("n")

    def output(self):
        for i in range(len(self.u)):
            self.y[i] = np.sign(int(self.u[i]))


class Lag(Ode):
    u = Input("n")
    state = Names("n", default=["x"])

    def setup(self):
        super().setup()
        self.rates = np.linspace(1, 2, 5)

    def derivative(self, t, x):
        return (self.rates[min(int(t), 4)] * (self.u[0] - x[0]),)


class TabledLag(Lag):
    rates = Table()


def alone(cls, size):
    builder = Builder(rate=10)
    builder.add("it", cls, builder.add("u", "input", initial=[0] * size))
    builder.log("it")
    return builder.build()


@pytest.mark.verify
def test_a_graph_without_a_rig_takes_its_input_blocks_and_gives_its_log():
    rows = np.random.default_rng(0).normal(size=(5, 70))
    given = HostController(export(alone(Summed, 70)), STRICT).run(rows)
    assert_allclose(given[1:], np.tile(rows.sum(axis=1).cumsum()[:-1, None], 70))


@pytest.mark.verify
def test_the_sign_of_a_whole_number():
    assert_equal(HostController(export(alone(Signed, 3)), STRICT).step([-7, 0.5, 3]), [-1, 0, 1])


@pytest.mark.verify
def test_an_ode_with_a_table_is_refused_and_one_with_a_plain_array_is_not():
    with pytest.raises(GraphError, match=r"it cannot be exported: it integrates .* `Table`.* a plain array"):
        export(alone(TabledLag, 1))
    given = HostController(export(alone(Lag, 1)), STRICT).run(np.ones((10, 1)))
    assert_allclose(given[:, 0], 1 - np.exp(-0.1 * np.arange(10)), atol=1e-5)


@pytest.mark.verify
def test_a_block_that_allocates_is_refused():
    with pytest.raises(GraphError, match="it cannot be exported: it makes a new array"):
        export(alone(Doubled, 3))


@pytest.mark.verify
@pytest.mark.parametrize("seed", range(80))
def test_a_generated_body_does_in_c_what_it_does_in_a_tick(seed):
    names = {"__name__": "generated", "Output": Output}
    statements = body(seed, arrays=False).replace("\n", "\n        ")
    shown = "self.shown = (self.x, 1.0 * self.n, self.out[0], self.last_f, 1.0 * self.last_i, self.v[0], self.M[1, 0])"
    methods = f"    def output(self):\n        {shown}\n    def update(self):\n        {statements}"
    exec(f"{HEAD}\nclass Body(Base):\n    shown = Output(7)\n{methods}", names)
    builder = Builder(rate=1)
    wires = {name: builder.add(name, "input") for name in ("which", "a", "b")}
    builder.add("it", names["Body"], wires | {"u": builder.add("u", "input", initial=[0, 0, 0])}, number=0)
    builder.log("it.shown", "which", "a", "b", "u")
    graph = builder.build()
    try:
        code = export(graph)
    except GraphError as error:
        if re.search("runs as Python|makes a new array", str(error)) or "cannot be exported" not in str(error):
            pytest.skip(str(error))
        raise
    assert_builds_clean(code)
    cases = inputs(seed)
    results = sanitised(code, *(np.array([[0, a, b, *u]] * 2) for a, b, u in cases))
    with graph.start() as simulation:
        for (a, b, u), given in zip(cases, results, strict=True):
            simulation.reset()
            simulation["a"], simulation["b"], simulation["u"] = a, b, u
            try:
                simulation.step()
                simulation.step()
            except Fault:
                assert len(given) < 2, statements
            else:
                assert_allclose(given[1, :7], simulation["it.shown"], rtol=1e-12, atol=1e-300, err_msg=statements)


def test_names_from_the_graph_stay_names_and_comments(write):
    text = r"""
        description: "ends */ here ??/ and \\\n#error /* é"
        rate: 10 Hz
        blocks:
          class: {type: input}
          INFINITY: {type: input, initial: [0, 0], names: [a-b, errno]}
          a-b: {type: gain, in: class, k: 2}
          a_b: {type: gain, in: INFINITY, k: 3}
          in: {type: gain, in: a-b, k: 5}
        log: [a-b, a_b, in]
    """
    code = export(load(write("2 wörds.yaml", text)))
    assert code.name == "x2_words"
    assert [port.name for port in code.inputs + code.outputs] == ["class_", "infinity", "a_b", "a_b_2", "in"]
    assert (code.header + code.source).isascii()
    assert_builds_clean(code)
    assert_equal(HostController(code, STRICT).step([1, 2, 3]), [2, 6, 9, 10])


def test_float32_has_no_double(loop):
    graph = loop()
    code = export(graph, float32=True)
    assert not re.search(r"\bdouble\b", code.header + code.source)
    assert_builds_clean(code, [["gcc", "-std=c99"]])
    rows = record(graph, code, 200)
    assert 0 < np.abs(HostController(code, STRICT).run(rows.inputs) - rows.outputs).max() < 1e-5


def test_the_command_replaces_only_an_unedited_export(loop, tmp_path, capsys):
    loop()
    folder = tmp_path / "firmware" / "src"
    command = ["export", str(tmp_path / "graph.yaml"), "-o", str(folder)]
    assert main(command) == 0
    assert "limits and its safe stop are not in this code" in capsys.readouterr().out
    assert main([*command, "--set", "k=3"]) == 0
    header, source = folder / "graph.h", folder / "graph.c"
    assert "Params: k = 3" in header.read_text()
    source.write_text(source.read_text().replace("return 0;", "return 0; /* mine */", 1))
    before = header.read_text(), source.read_text()
    assert main(command) == 2
    assert "graph.c would be lost" in capsys.readouterr().err
    assert (header.read_text(), source.read_text()) == before
    assert main([*command[:-1], str(source)]) == 2
