"""What happens before the first motion."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest
from in_process import InProcess
from one_joint import command, finished, motor

from blockrun import env
from blockrun.drivers import Driver, Port
from blockrun.drivers.emulators.built_in import firmware_of
from blockrun.drivers.hardware import RigHardware
from blockrun.drivers.hardware.directions import DirectionCheck
from blockrun.drivers.rig.groups import read_fresh
from blockrun.runtime import Fault, GraphError, Invalid, load, read_recording
from blockrun.runtime.execute import DeviceOptions
from blockrun.tools.cli.dispatch import main
from blockrun.tools.sweep import sweep

LOCK_STEP = {"emulate": True, "lock_step": True}


@pytest.mark.parametrize("typed", ["", "\n", "no\n"])
def test_nothing_is_enabled_without_a_yes(arm, serve, typed):
    emulated = serve(load(arm, rig="feetech"))
    done = finished(arm, "--rig", "feetech", typed=typed, serial=emulated.port)
    assert (done.returncode, emulated.going, list(Path().glob("recordings/*"))) == (2, False, [])
    assert "arm.elbow 68.7 -114.6 114.6 57.3 1.5 position hold" in " ".join(done.stderr.replace("68.8", "68.7").split())


def test_another_operator_takes_the_place_of_the_terminal(arm, capsys):
    graph, operator = load(arm, rig="feetech"), mock.Mock()
    with InProcess() as emulators:
        emulators.power_up(graph)
        with emulators.standing_in():
            hardware = RigHardware(graph.plan, DeviceOptions(**LOCK_STEP, operator=operator), 0)
        with closing(hardware):
            hardware.open()
            hardware.start(lambda: False)
    assert operator.show_table.call_args.args[0][1][0] == "arm.elbow"
    assert operator.tell.call_args.args[0][0] == "arm holds its position, also after blockrun has ended."
    assert capsys.readouterr() == ("", "")


def test_real_devices_load_no_emulator(arm):
    script = "import sys, blockrun.drivers.hardware; blockrun.load('arm.yaml', rig='mit'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert ("protocols.mit" in loaded, "emulators" in loaded) == (True, False)


def test_emulating_says_that_a_driver_names_no_firmware():
    with pytest.raises(Invalid, match="the driver Driver has no emulator"):
        firmware_of(Driver(Port("none", 9600), 1))


def test_each_run_on_devices_gets_a_recording_of_its_own(arm, serve):
    emulated = serve(load(arm, rig="feetech"))
    for _ in range(2):
        done = finished(arm, "--rig", "feetech", "--duration", 0.1, "--json", typed="y\n", serial=emulated.port)
        assert (done.returncode, json.loads(done.stdout)["timing"].keys() > {"overruns", "lateness_us"}) == (0, True)
    assert [len(read_recording(path).t) for path in Path().glob("recordings/*.mcap")] == [10, 10]
    assert motor(emulated).drive


def test_a_read_only_run_enables_nothing_and_shows_what_it_would_send(arm, serve):
    emulated = serve(load(arm, rig="mit"))
    result = load(arm, rig="mit", port=emulated.port, goal=0, offset=1).run(0.2, read_only=True)
    assert not emulated.going
    assert result["arm.position"] == pytest.approx(2.2, abs=1e-3)  # outside its limits, as is useful to see
    assert result["arm.applied"][-1] < 2.1


def test_a_joint_outside_its_limits_is_not_enabled(arm, serve):
    emulated = serve(load(arm, rig="mit"))
    with pytest.raises(Fault, match=r"arm.elbow \(id 1\) is at 126.0 deg, outside its range"):
        load(arm, rig="mit", port=emulated.port, offset=1).run(0.1, yes=True)
    assert not emulated.going


def test_only_a_run_opens_a_device(arm, capsys):
    missing = ["--rig", "feetech", "--set", "serial=no-such-port"]
    assert [main(["check", str(arm), *missing]), main(["draw", str(arm), *missing, "-o", "arm.svg"])] == [0, 0]
    assert main([str(arm), *missing]) == 3
    assert "cannot open no-such-port" in capsys.readouterr().err
    with pytest.raises(GraphError, match="Sweep a simulated rig"):
        sweep(load(arm, rig="feetech"), {"goal": [0]}, duration=1, workers=1)
    with pytest.raises(GraphError, match="only a run opens"):
        env(load(arm, rig="feetech"), "goal", "arm.position", "goal")


@pytest.mark.parametrize("place", ["blocks: {%s}", "rigs: {sim: {blocks: {%s}}}"])
def test_a_device_is_refused_where_it_would_be_opened_unasked(refused, place):
    (problem,) = refused("rate: 50\n" + place % "leader: {type: feetech, port: COM3, joints: [a], ids: [1]}")
    assert "leader is a device" in problem.message


@pytest.mark.parametrize(
    ("rig", "device_options", "said"),
    [
        ("sim", {"emulate": True}, "`emulate=True` is for devices"),
        ("mit", {"lock_step": True}, "Add `emulate=True`"),
        ("mit", {"inject": ["arm.elbw=silent"], **LOCK_STEP}, "Did you mean arm.elbow"),
        ("mit", {"inject": ["arm=silnt@1s"], **LOCK_STEP}, "Did you mean silent"),
    ],
)
def test_options_that_cannot_apply_are_refused(arm, rig, device_options, said):
    with pytest.raises((Invalid, GraphError), match=said):
        load(arm, rig=rig).run(0.1, **device_options)


def test_a_device_cannot_be_changed_during_a_run(arm):
    with pytest.raises(GraphError, match=r"arm.max_speed, which is fixed"):
        load(arm, rig="mit").run(1, changes={0.5: {"max_speed": 9}}, **LOCK_STEP)


def test_fault_19_check_says_when_a_bus_cannot_carry_the_rate(arm, capsys):
    assert main(["check", str(arm), "--rig", "mit", "--set", "rate=4 kHz"]) == 2
    # A command and a reply of 135 bits each, in 85 % of the time.
    assert "108% busy, and 85% is the most. Either lower the rate to 3,148 Hz" in capsys.readouterr().err
    assert main(["check", str(arm), "--rig", "mit", "--set", "rate=3148 Hz"]) == 0
    assert "feedback is a tick old" in capsys.readouterr().out


@pytest.fixture
def pair(arm, write):
    """pair(keys) puts a leader on the arm's serial line, and gives these keys to both."""

    def pair(keys=""):
        both = f"{keys} type: feetech, port: $serial,"
        leader = f"leader: {{{both} ids: [2], joints: [elbow], emulate: [body.position, body.velocity]}}"
        text = arm.read_text().replace("type: feetech, in: command, port: $serial,", f"{both} in: command,")
        return write("pair.yaml", text.replace("log:", f"      {leader}\nlog:"))

    return pair


def test_blocks_on_one_serial_line_are_timed_together(pair):
    with pytest.raises(Fault, match=r"arm and leader take 32\.\d ms to answer, but 40 Hz leaves 18.8 ms"):
        load(pair(), rig="feetech", rate=40).run(0.1, inject=["arm=slow"], **LOCK_STEP)


def test_slow_blocks_on_one_serial_line_are_refused_as_their_answers_would_collide(pair):
    with pytest.raises(GraphError, match="both would answer at once"):
        load(pair("rate: 25 Hz,"), rig="feetech")


def test_limits_that_span_more_than_a_turn_of_a_wrapping_encoder_are_refused(arm):
    arm.write_text(arm.read_text().replace("offset: -180 deg,", "gear: 3,"))
    with pytest.raises(GraphError, match="cannot tell which turn it starts in"):
        load(arm, rig="feetech", mode="velocity")
    arm.write_text(arm.read_text().replace("min: -2, max: 2", "min: -.inf, max: .inf"))
    assert load(arm, rig="feetech", mode="velocity").plan.devices


def test_emulating_says_that_it_needs_a_sim_rig(arm):
    arm.write_text(arm.read_text().replace("  sim:", "  model:"))
    with pytest.raises(GraphError, match="physics from the rig sim, and there is none"):
        load(arm, rig="feetech").run(0.1, **LOCK_STEP)


@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_the_direction_check_passes_a_sound_joint(arm, capsys, mode):
    assert main(["directions", str(arm), "--rig", "mit", "--emulate", "--lock-step", f"--set=mode={mode}"]) == 0
    assert "arm.elbow: ok" in capsys.readouterr().out


def test_the_direction_check_catches_a_motor_that_turns_against_its_encoder(arm, capsys):
    arm.write_text(arm.read_text().replace("q0: 1.2", "q0: 0"))
    options = ["--rig", "mit", "--emulate", "--lock-step", "--set=mode=torque", "--inject", "arm=reversed"]
    assert main(["directions", str(arm), *options]) == 1
    assert "arm.elbow: WRONG" in capsys.readouterr().out


def test_the_direction_check_asks_the_operator_about_the_sign(arm, serve):
    emulated = serve(load(arm, rig="feetech"))
    done = finished("directions", arm, "--rig", "feetech", typed="y\ny\nn\n", serial=emulated.port)
    assert (done.returncode, "Turn its `sign` round" in done.stdout) == (1, True)


def test_a_direction_check_that_is_interrupted_before_enabling_sends_nothing(arm, serve):
    emulated = serve(load(arm, rig="feetech"))
    plan = load(arm, rig="feetech", serial=emulated.port, mode="velocity").plan
    with closing(RigHardware(plan, DeviceOptions(yes=True), 0)) as robot:
        robot.open()
        assert not DirectionCheck(robot, False, lambda: True).run()
        read_fresh(robot.driven[0], 30)  # so all that was sent has arrived
    assert motor(emulated).drive is None


def test_a_question_that_is_interrupted_leaves_the_keyboard_to_the_next(arm, serve):
    emulated, (keys, terminal) = serve(load(arm, rig="mit")), os.openpty()
    words = command("directions", arm, "--rig", "mit", port=emulated.port)
    with subprocess.Popen(words, stdin=terminal, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:

        def wait_for(text):
            said = b""
            while not said.endswith(text):
                said += process.stderr.read(1) or pytest.fail(said.decode())

        os.write(keys, b"y\n")
        wait_for(b"Move it now?")
        process.send_signal(signal.SIGINT)
        wait_for(b"leaves it held: ")
        os.write(keys, b"release\n\n")
        process.communicate(timeout=60)
    os.close(keys)
    os.close(terminal)
    assert (process.returncode, motor(emulated).drive) == (128 + signal.SIGINT, None)


def test_emulate_serves_a_rig_alone_and_prints_its_port(arm):
    with subprocess.Popen(command("emulate", arm, "--rig", "mit", "--json"), stdout=subprocess.PIPE) as server:
        try:
            port = json.loads(server.stdout.readline())["ports"]["socketcan:can0"]
            result = load(arm, rig="mit", port=port, goal=1, stop="release").run(1, yes=True)
        finally:
            server.terminate()
    assert result["arm.position"][-1, 0] == pytest.approx(1, abs=0.05)
    assert server.returncode == 128 + signal.SIGTERM
