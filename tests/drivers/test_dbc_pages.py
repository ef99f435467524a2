"""Multiplexed messages, signals that share bits, and files with faults in what is not used."""

import random

import cantools
import numpy as np
import pytest
from drivers.test_dbc import GYRO, SERVOS, dbc_rig, driver, rig  # noqa: F401

from blockrun.drivers.driver import RELEASE, Setpoint
from blockrun.drivers.links import Frame
from blockrun.drivers.protocols.dbc.file import Dbc, MuxPage
from blockrun.runtime import GraphError

# ruff: noqa: F811
PAGED = """
BO_ 256 Status: 8 DEV
 SG_ page M : 0|4@1+ (1,0) [0|0] "" HOST
 SG_ count : 4|4@1+ (1,0) [0|0] "" HOST
 SG_ angle_a m0 : 8|16@1- (0.001,0) [0|0] "rad" HOST
 SG_ speed_a m0 : 31|16@0- (0.01,0) [0|0] "rad/s" HOST
 SG_ angle_b m1 : 8|16@1- (0.001,0) [0|0] "rad" HOST
 SG_ speed_b m1 : 31|16@0- (0.01,0) [0|0] "rad/s" HOST
 SG_ error m2 : 8|8@1+ (1,0) [0|0] "" HOST
BO_ 257 Order: 4 HOST
 SG_ opcode M : 0|8@1+ (1,0) [0|0] "" DEV
 SG_ torque_a m1 : 8|16@1- (0.3,0) [0|0] "Nm" DEV
 SG_ goal_a m2 : 8|16@1- (0.001,0) [0|0] "rad" DEV
 SG_ on_a m2 : 24|1@1+ (1,0) [0|0] "" DEV
 SG_ goal_b m3 : 8|16@1- (0.001,0) [0|0] "rad" DEV
 SG_ on_b m3 : 24|1@1+ (1,0) [0|0] "" DEV
 SG_ limit m4 : 8|8@1+ (0.7,0) [0|0] "Nm" DEV
 SG_ reboot m5 : 8|8@1+ (1,0) [0|0] "" DEV
 SG_ either m6 : 8|16@1- (0.01,0) [0|0] "Nm" DEV
BO_ 258 Nested: 4 DEV
 SG_ outer M : 0|8@1+ (1,0) [0|0] "" HOST
 SG_ inner m1M : 8|8@1+ (1,0) [0|0] "" HOST
 SG_ deep m2 : 16|8@1+ (1,0) [0|0] "" HOST
 SG_ wide m4 : 16|8@1+ (1,0) [0|0] "" HOST
BO_ 259 Bare: 3 DEV
 SG_ angle : 0|8@1+ (1,0) [0|0] "" HOST
 SG_ page m : 8|2@1+ (1,0) [0|0] "" HOST
 SG_ volts m0 : 16|8@1+ (1,0) [0|0] "" HOST
 SG_ amps m1 : 16|8@1+ (1,0) [0|0] "" HOST
BO_ 260 Crowded: 3 DEV
 SG_ angle : 0|8@1+ (1,0) [0|0] "" HOST
 SG_ faults : 8|8@1+ (1,0) [0|0] "" HOST
 SG_ too_hot : 9|1@1+ (1,0) [0|0] "" HOST
 SG_ outside : 20|8@1+ (1,0) [0|0] "" HOST
 SG_ flat : 16|4@1+ (0,0) [0|0] "" HOST
 SG_ orphan m1 : 16|4@1+ (1,0) [0|0] "" HOST
BO_ 261 Flagged: 3 HOST
 SG_ torque : 0|16@1- (0.01,0) [0|0] "Nm" DEV
 SG_ flags : 16|8@1+ (1,0) [0|0] "" DEV
 SG_ on : 18|1@1+ (1,0) [0|0] "" DEV
BO_ 262 Garbled: 1 DEV
 SG_ 1st : 0|8@1+ (.5,0) [0|0] "" HOST
BO_ 74565 Unflagged: 1 DEV
 SG_ x : 0|8@1+ (1,0) [0|0] "" HOST
CM_ 260 "A comment of the wrong form;
BO_ 260 Crowded: 8 DEV";
VAL_ 260 gone 0 "Off" ;
VAL_ 257 opcode 0 "Off" 9 "On" ;
SG_MUL_VAL_ 257 either opcode 6-7;
SG_MUL_VAL_ 258 inner outer 1-1;
SG_MUL_VAL_ 258 deep inner 2-2;
SG_MUL_VAL_ 258 wide outer 4-5, 9-4294967295;
SG_MUL_VAL_ 259 volts page 0-0;
"""
SENSOR = GYRO | {"dbc": "paged.dbc"}
DRIVE = SERVOS | {"dbc": "paged.dbc", "cycle": "2.5 ms", "healthy": {"Status.error": 0}, "counters": "Status.count"}
READ = {"position": "Status.angle_<joint>", "velocity": "Status.speed_<joint>"}
BY_JOINT = DRIVE | {
    "joints": ["a", "b"],
    "signals": READ | {"command": "Order.goal_<joint>", "max_effort": "Order.limit"},
    "enable": {"Order.on_<joint>": 1},
    "release": {"Order.on_<joint>": 0},
}
BY_OPCODE = DRIVE | {
    "mode": "torque",
    "signals": READ | {"command": "Order.torque_a"},
    "enable": {"Order.opcode": "On"},
    "release": {"Order.opcode": "Off"},
}
EITHER = BY_OPCODE | {"signals": READ | {"command": "Order.either"}}
FLAGGED = BY_OPCODE | {
    "signals": READ | {"command": "Flagged.torque"},
    "enable": {"Flagged.on": 1},
    "release": {"Flagged.flags": 0},
}


@pytest.fixture(autouse=True)
def paged(write):
    write("paged.dbc", PAGED + "BO_ 128 Sync: 0 HOST\n")


def sent(drive):
    frames = [frame.data.hex() for frame in drive.bus.sent]
    drive.bus.sent.clear()
    return frames


@pytest.mark.parametrize(
    ("names", "number", "frames"),
    [
        ("Bare.angle Bare.volts Bare.amps", 259, {"07000c": [7, 12, None], "080103": [8, None, 3], "090205": [9]}),
        ("Nested.deep Nested.wide", 258, {"01020700": [7], "01030700": [], "05020800": [None, 8], "06020800": []}),
        ("Crowded.angle Crowded.faults Crowded.too_hot", 260, {"0706ff": [7, 6, 1], "0705ff": [7, 5, 0]}),
        ("Unflagged.x", 74565, {"07": [7]}),
    ],
)
def test_a_signal_is_read_from_its_own_pages_whatever_its_neighbours(driver, names, number, frames):
    sensor = driver(SENSOR, signals=names.split())
    for data, values in frames.items():
        sensor.samples[:] = [None] * len(sensor.samples)
        sensor.decode(Frame(number, bytes.fromhex(data), number > 0x7FF))
        assert [sample and sample[0] for sample in sensor.samples] == [*values, None, None][: len(sensor.samples)]


@pytest.mark.parametrize("seed", range(20))
def test_random_layouts_are_packed_and_read_as_cantools_does(seed):
    rng, size = random.Random(seed), random.Random(seed).choice([3, 8, 24, 64])
    lines, floats = [f"BO_ 1 M: {size} A", ' SG_ page M : 0|8@1+ (1,0) [0|0] "" B'], []
    for page in range(3):
        order, at = rng.choice("01"), 8
        while at + (length := rng.choice([1, 3, 8, 13, 32, 64])) <= 8 * size:
            name, start = f"s{page}_{at}", at if order == "1" else at // 8 * 8 + 7 - at % 8
            lines.append(f' SG_ {name} m{page} : {start}|{length}@{order}{rng.choice("+-")} (1,0) [0|0] "" B')
            floats += [f"SIG_VALTYPE_ 1 {name} : {length // 32};"] * (length >= 32 and rng.random() < 0.5)
            at += length + rng.randrange(4)
    text = "\n".join([*lines, *floats, 'VAL_ 1 page 0 "a" 1 "b" 2 "c";'])
    ours, theirs = Dbc("", text).message("M"), cantools.database.load_string(text, "dbc").messages[0]
    for page in range(3):
        data = bytes([page]) + rng.randbytes(size - 1)
        raws = theirs.decode(data, scaling=False, decode_choices=False)
        values = ours.decode(data, ours.signals.values())
        np.testing.assert_equal(values, {f"M.{name}": raw for name, raw in raws.items()})
        assert MuxPage(ours, {"M.page": page}).encode(values).data == theirs.encode(raws, scaling=False, strict=False)


@pytest.mark.parametrize(
    ("block", "driving", "released"),
    [
        (BY_JOINT, ["02a00f01", "03a00f01", "04050000"], ["03000000", "02000000"]),
        (BY_OPCODE, ["010d0000", "09000000"], ["00000000"]),
        (BY_OPCODE | {"enable": {"Order.opcode": 1}}, ["010d0000"], ["00000000"]),
        (EITHER | {"enable": {"Order.opcode": 7}}, ["07900100"], ["00000000"]),
        (FLAGGED, ["900104"], ["000000"]),
    ],
    ids=["page for each joint", "opcode", "mode", "choice of pages", "byte and bit"],
)
def test_only_the_pages_that_are_needed_are_sent(driver, block, driving, released):
    drive = driver(block)
    drive.enable([Setpoint(drive.mode, 4.0)] * len(drive.ids))
    assert sent(drive) == driving
    drive.halt([Setpoint(RELEASE)] * len(drive.ids))
    assert sent(drive) == released


def test_no_limit_is_rounded_upwards(driver):
    drive = driver(BY_OPCODE, max_effort=4.1)  # 13.7 steps
    drive.halt([Setpoint("torque", -4.1)])
    assert sent(drive)[0] == "01f3ff00"


@pytest.mark.parametrize("timing", [{}, {"cycle": None, "sync": "Sync"}], ids=["streamed", "sync"])
def test_joints_on_pages_of_one_message_move_and_stop_apart(rig, dbc_rig, timing):
    emulated = dbc_rig(rig(BY_JOINT | timing, goal=0.8, stop=["hold", "release"]))
    assert emulated.run(0.5)["arm.position"][-1] == pytest.approx([0.8, 0.8], abs=0.06)
    assert [bool(motor.drive) for motor in emulated.motors] == [True, False]


@pytest.mark.parametrize(("stop", "driving"), [("hold", True), ("release", False)])
def test_a_drive_with_an_opcode_is_enabled_and_stopped(rig, dbc_rig, stop, driving):
    emulated = dbc_rig(rig(BY_OPCODE, goal=0.6, stop=stop))
    assert emulated.run(0.05)["arm.velocity"][-1] > 0
    assert bool(emulated.motors[0].drive) == driving


def test_a_page_that_stops_coming_is_noticed_though_its_message_goes_on(driver):
    sensor = driver(SENSOR, signals="Status.angle_a", healthy={"Status.error": 0})
    for sensor.bus.time, page in ((0, 2), (0.05, 0), (0.11, 0)):
        assert sensor.faults == [""]
        sensor.decode(Frame(256, bytes([page, *bytes(7)])))
    assert sensor.faults == ["nothing in Status.error any more"]


def test_a_multiplexed_sensor_runs_on_its_emulator(rig, dbc_rig):
    result = dbc_rig(rig(SENSOR, signals=["Status.angle_a", "Status.angle_b", "Status.speed_b"])).run(0.5)
    np.testing.assert_allclose(result["gyro.y"] / [1, 2, 9] - np.sin(2 * np.pi * result.t)[:, None], 0, atol=0.1)


@pytest.mark.parametrize(
    ("block", "changes", "words"),
    [
        (SENSOR, {"signals": "Crowded.outside"}, "Crowded.outside does not fit in its message's 3 bytes"),
        (SENSOR, {"signals": "Crowded.flat"}, "the factor 0"),
        (SENSOR, {"signals": "Crowded.orphan"}, "does not say by which signal"),
        (SENSOR, {"signals": "Garbled.x"}, "syntax at line 41,"),
        (BY_JOINT, {"cycle": "20 ms"}, "each of 3 pages of Status comes every 0.06 s"),
        (BY_JOINT, {"max_effort": 0.5}, "Order.limit cannot carry a max_effort as small as 0.5"),
        (BY_JOINT, {"constants": {"Order.reboot": 1}}, "Order.reboot would have no effect"),
        (BY_JOINT, {"constants": {"Order.opcode": 5}}, "Order.opcode would have no effect"),
        (BY_OPCODE, {"enable": {"Order.opcode": 2}}, "Order.goal_a has no value"),
        (EITHER, {}, "Order.either is on several pages"),
        (FLAGGED, {"constants": {"Flagged.flags": 1}}, "Flagged.flags and Flagged.on share bits"),
    ],
)
def test_what_is_refused_at_load(rig, block, changes, words):
    with pytest.raises(GraphError) as caught:
        rig(block, **changes)
    (problem,) = caught.value.problems
    assert words in problem.message


def test_a_position_that_spans_one_turn_is_unwrapped(rig, dbc_rig, write):
    write("paged.dbc", PAGED.replace("angle_a m0 : 8|16@1- (0.001,0)", "angle_a m0 : 8|12@1- (0.001533981,0)"))
    wheel = BY_OPCODE | {"min": -np.inf, "max": np.inf, "max_speed": 50}
    wheel["signals"] = {"command": "Order.torque_a", "position": "Status.angle_a"}
    result = dbc_rig(rig(wheel, goal=1.5, stop="release")).run(0.6)
    assert result["arm.position"][-1] > 4
    assert min(np.diff(result["arm.position"], axis=0).min(), result["arm.velocity"].min()) >= 0
