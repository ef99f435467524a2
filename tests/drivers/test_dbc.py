"""Devices that a DBC file describes: their frames, their units, what is refused, and whole runs on their emulators."""

import math
import pickle
import random
import re
import struct
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from dbc_rigs import DbcRig
from mutations import explained, seeded, vary

from blockrun.drivers.driver import RELEASE, Setpoint
from blockrun.drivers.links import Frame
from blockrun.drivers.protocols.dbc import file as dbc_file
from blockrun.drivers.protocols.dbc.units import conversion
from blockrun.drivers.rig.groups import device_groups
from blockrun.runtime import Fault, GraphError, Invalid, load
from blockrun.runtime.units import parse_unit
from blockrun.tools.cli.dispatch import main

HERE = Path(__file__).parent
EXAMPLES = yaml.safe_load((HERE / "servo-frames.yaml").read_text())
FRAMES = {
    each["name"]: Frame(each["can_id"], bytes.fromhex(each["data"]))
    for protocol in ("dbc", "cia402")
    for each in EXAMPLES[protocol]["frames"]
}
DBC = (
    EXAMPLES["dbc"]["dbc"]
    + """
BO_ 128 Sync: 0 HOST
BO_ 513 Rpdo1: 6 HOST
 SG_ controlword : 0|16@1+ (1,0) [0|0] "" IMU
 SG_ target : 16|32@1- (1,0) [0|0] "counts" IMU
BO_ 385 Tpdo1: 8 IMU
 SG_ operating : 2|1@1+ (1,0) [0|1] "" HOST
 SG_ fault : 3|1@1+ (1,0) [0|1] "" HOST
 SG_ position : 16|32@1- (1,0) [0|0] "counts" HOST
 SG_ torque : 48|16@1- (1,0) [0|0] "" HOST
BO_ 2147488308 Both: 14 HOST
 SG_ a : 0|32@1- (1,0) [-5|5] "" IMU
 SG_ b : 32|32@1- (1,0) [-5|5] "" IMU
 SG_ on_a : 64|1@1+ (1,0) [0|1] "" IMU
 SG_ on_b : 65|1@1+ (1,0) [0|1] "" IMU
 SG_ alive : 72|2@1+ (1,0) [0|3] "" IMU
 SG_ reply_timeout : 80|16@1+ (1,0) [0|0] "ms" IMU
 SG_ limit : 96|8@1+ (0.1,0) [0|0] "Nm" IMU
BO_ 769 State_a: 8 IMU
 SG_ angle : 0|16@1- (0.01,0) [-170|170] "°" HOST
 SG_ speed : 16|16@1- (0.01,0) [0|0] "RPM" HOST
 SG_ counter : 32|4@1+ (1,0) [0|15] "" HOST
 SG_ error : 36|4@1+ (1,0) [0|15] "" HOST
 SG_ on : 40|1@1+ (1,0) [0|1] "" HOST
BO_ 770 State_b: 8 IMU
 SG_ angle : 0|16@1- (0.01,0) [-170|170] "°" HOST
 SG_ speed : 16|16@1- (0.01,0) [0|0] "RPM" HOST
 SG_ counter : 32|4@1+ (1,0) [0|15] "" HOST
 SG_ error : 36|4@1+ (1,0) [0|15] "" HOST
 SG_ on : 40|1@1+ (1,0) [0|1] "" HOST
BO_ 1793 Beat: 1 IMU
 SG_ state : 0|8@1+ (1,0) [0|0] "" HOST
BO_ 802 Air: 4 IMU
 SG_ x : 0|16@1- (0.001,0) [0|0] "g" HOST
 SG_ heat : 16|8@1+ (1,-40) [-40|200] "°C" HOST
 SG_ pull : 24|8@1- (0.5,0) [0|0] "m/s²" HOST
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 65535;
BA_ "GenMsgCycleTime" BO_ 769 5;
BA_ "GenMsgCycleTime" BO_ 770 5;
BA_ "GenMsgCycleTime" BO_ 1793 40;
VAL_ 769 error 0 "Fine" 5 "Overload" 6 "Watchdog" ;
SIG_VALTYPE_ 2147488308 a : 1;
SIG_VALTYPE_ 2147488308 b : 1;
"""
)
LIMITS = {"min": -2, "max": 2, "max_speed": 5, "max_effort": 4, "kp": 20, "kd": 0.5}
GYRO = {"type": "dbc_sensor", "signals": ["Gyro.rate_x", "Gyro.rate_y", "Gyro.rate_z"], "cycle": "5 ms"}
AIR = GYRO | {"signals": ["Air.x", "Air.heat", "Air.pull"], "units": {"Air.x": "9.81 m/s^2"}}
SERVOS = {"type": "dbc_servos", "in": "goal", "joints": ["a"], **LIMITS}
CURRENT = SERVOS | {
    "mode": "torque",
    "signals": {"command": "Drive.current", "position": "State_a.angle", "velocity": "State_a.speed"},
    "torque_constant": "0.5 N m/A",
    "enable": {"Drive.enable": 1},
    "release": {"Drive.enable": 0},
}
CIA402 = SERVOS | {
    "sync": "Sync",
    "signals": {"command": "Rpdo<id>.target", "position": "Tpdo<id>.position", "effort": "Tpdo<id>.torque"},
    "units": {"Rpdo<id>.target": "0.001 rad", "Tpdo<id>.position": "0.001 rad", "Tpdo<id>.torque": "0.002 N m"},
    "wake": ["000#0101"],
    "startup": ["601#2F 60 60 00 08 00 00 00 -> 581#60 60 60 00"],
    "enable": [{"Rpdo<id>.controlword": word} for word in (6, 7, 15)],
    "release": {"Rpdo<id>.controlword": 0},
    "clear": {"Rpdo<id>.controlword": 0x80},
    "enabled": {"Tpdo<id>.operating": 1},
    "healthy": {"Tpdo<id>.fault": 0},
}
# Two joints in one CAN FD frame with an extended id.
PAIR = SERVOS | {
    "joints": ["a", "b"],
    "data_bitrate": 4_000_000,
    "signals": {
        "command": "Both.<joint>",
        "position": "State_<joint>.angle",
        "velocity": "State_<joint>.speed",
        "max_effort": "Both.limit",
    },
    "units": {"Both.<joint>": "rad"},
    "enable": {"Both.on_<joint>": 1},
    "release": {"Both.on_<joint>": 0},
    "enabled": {"State_<joint>.on": 1},
    "healthy": {"State_<joint>.error": 0},
    "counters": ["Both.alive", "State_<joint>.counter"],
    "watchdog": "Both.reply_timeout",
}


@pytest.fixture
def rig(write):
    """rig(block, **changes) loads an arm that gravity pulls down. A change to None removes a key."""
    write("all.dbc", DBC)

    def rig(block, goal=0.5, name="can", others={}, **changes):  # noqa: B006
        wire = {"port": "socketcan:can0", "dbc": "all.dbc"}
        block = {key: value for key, value in (wire | block | changes).items() if value is not None}
        joints = block.get("joints", ["a"])
        body = {"mass": [0.3] * len(joints), "length": 0.2, "armature": 0.03, "friction": 0.05, "q0": 0.5}
        twin = {"in": ["goal", "body.position", "body.velocity"], "joints": joints, **LIMITS}
        sim = {"body": {"type": "planar_chain", "in": "arm.torque", **body}, "arm": {"type": "servos", **twin}}
        sim["gyro"] = {"type": "sine", "frequency": 1, "amplitude": [1, 2, 9]}
        devices = {"arm" if "joints" in block else "gyro": block} | {key: wire | each for key, each in others.items()}
        graph = {"rate": 200, "duration": 1, "blocks": {"goal": {"type": "constant", "value": [goal] * len(joints)}}}
        graph["rigs"] = {"sim": {"blocks": sim}, "can": {"blocks": devices}}
        return load(write("rig.yaml", yaml.safe_dump(graph, sort_keys=False)), rig=name)

    return rig


@pytest.fixture
def driver(rig):
    """The block's driver, on a bus that keeps what is sent and whose clock the test sets."""

    def driver(block, **changes):
        (group,) = device_groups(rig(block, **changes).plan.devices).values()
        bus = group.driver.bus = SimpleNamespace(sent=[], time=0.0, drivers=[group.driver], answers=[])
        bus.send, bus.clock = bus.sent.append, SimpleNamespace(now=lambda: bus.time)
        bus.wait = lambda *_: [group.driver.decode(frame) for frame in bus.answers]
        return group.driver

    return driver


@pytest.fixture
def dbc_rig(monkeypatch):
    with ExitStack() as stack:
        yield lambda *arguments, **options: DbcRig(monkeypatch, stack, *arguments, **options)


def test_the_example_gyro_frame(driver):
    gyro = driver(GYRO)
    gyro.decode(FRAMES["gyro"])
    np.testing.assert_allclose(np.degrees(gyro.samples).ravel(), [1.5, -2, 0])


def test_the_example_drive_frame_and_a_command_beyond_max_effort(driver):
    drive = driver(CURRENT)
    drive.enable([Setpoint("torque", -0.75)])
    drive.command([Setpoint("torque", np.float32(1e9))])
    drive.halt([Setpoint(RELEASE)])
    drive.command([Setpoint("torque", 0.0)])
    assert drive.bus.sent == [
        FRAMES["drive"],
        *(Frame(0x200, bytes.fromhex(each)) for each in ["1F4001", *["000000"] * 2]),
    ]


def test_the_example_cia402_frames(driver):
    drive = driver(CIA402)
    drive.ask()
    for drive.bus.time in (0.0, 0.005):
        drive.decode(FRAMES["tpdo"])
    assert drive.samples == [pytest.approx((1, 0, -0.1))]
    assert (drive.enabled, drive.faults) == ([True], [""])
    drive.bus.answers = [FRAMES["sdo_mode_reply"]]
    drive.configure()
    drive.enable([Setpoint("position", -1.0)])
    drive.ask()
    assert drive.bus.sent == [FRAMES[name] for name in ("nmt_start", "sync", "sdo_mode", "rpdo", "sync")]


@pytest.mark.parametrize(("answers", "found"), [([], "nothing"), ([Frame(0x581, b"\x80\x60\x60")], "581#806060")])
def test_a_start_up_frame_that_is_not_accepted_is_reported(driver, answers, found):
    drive = driver(CIA402)
    drive.bus.answers = answers
    with pytest.raises(Exception, match=f"601#2F60600008000000 was answered by {found}, not 581#60606000"):
        drive.configure()


def test_what_is_no_sample(driver):
    air, gyro = driver(AIR), driver(GYRO, counters="Gyro.counter")
    air.decode(Frame(802, bytes([0xE8, 3, 0xFF, 2])))
    assert air.samples == [pytest.approx((9.81,)), None, (1.0,)]
    good = FRAMES["gyro"]
    for frame in (good._replace(data=good.data[:7]), good._replace(extended=True), good._replace(id=0x121)):
        gyro.decode(frame)
    assert gyro.samples == [None] * 3
    gyro.decode(good._replace(data=good.data + bytes(4)))
    assert None not in gyro.samples
    gyro.samples[:] = [None] * 3
    gyro.decode(good)
    assert gyro.samples == [None] * 3


def test_a_status_message_must_come_and_go_on_coming(driver):
    gyro = driver(GYRO, healthy={"Beat.state": 5})
    gyro.decode(FRAMES["gyro"])
    assert gyro.samples == [None] * 3
    gyro.decode(Frame(0x701, b"\x7f"))
    assert gyro.faults[0] == "Beat.state = 127"
    gyro.decode(Frame(0x701, b"\x05"))
    assert gyro.faults[0] == ""
    gyro.bus.time = 0.11
    gyro.decode(FRAMES["gyro"])
    assert gyro.faults[0] == "nothing in Beat any more"


@pytest.mark.parametrize("block", [GYRO, AIR, CURRENT, CIA402, PAIR])
def test_random_and_truncated_frames_raise_nothing_at_either_end(rig, driver, dbc_rig, block):
    host, device, rng, taken = driver(block), dbc_rig(rig(block)).firmware, random.Random(0), 0
    for _ in range(2000):
        number, extended = rng.choice([each.address for each in host.layout.messages.values()] + [(0x581, False)])
        frame = Frame(number, rng.randbytes(rng.choice([*range(9), 8, 8, 16, 64])), extended)
        host.decode(frame)
        list(device.receive(frame, 0.0))
        taken += any(host.samples)
        assert all(math.isfinite(sum(sample)) for sample in host.samples if sample)
        host.samples[:] = [None] * len(host.samples)
    assert 0 < taken < 2000


@pytest.mark.parametrize(
    ("spellings", "size", "unit"),
    [
        ("deg,°,º,Degrees,[deg], Deg ", math.pi / 180, "rad"),
        ("deg/s,°/s,dps,deg/sec,Deg/s,degrees/second,DPS", math.pi / 180, "rad/s"),
        ("rpm,RPM,1/min,U/min,r/min,rev/min", math.pi / 30, "rad/s"),
        ("rps,rev/s,turns/s", 2 * math.pi, "rad/s"),
        ("Nm,N.m,N-m,N*m,N·m,N m,NM", 1, "N m"),
        ("mNm,0.001 N m", 1e-3, "N m"),
        ("A,Amps,amp", 1, "A"),
        ("mA", 1e-3, "A"),
        ("m/s2,m/s²,m/s^2,m/s/s", 1, "m/s^2"),
        ("km/h,kph", 1 / 3.6, "m/s"),
    ],
)
def test_units_as_people_write_them(spellings, size, unit):
    for text in spellings.split(","):
        assert conversion(text) == (pytest.approx(size), parse_unit(unit)[1], 0), text


@pytest.mark.parametrize("text", ["g", "G", "mg", "C", "nm", "counts", "Grad", "0 deg", "1e999 deg"])
def test_a_unit_that_would_be_a_guess_is_refused(text):
    with pytest.raises(Invalid):
        conversion(text)


@pytest.mark.parametrize(("encoding", "newline"), [("cp1252", "\r\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\n")])
def test_every_usual_encoding_reads_the_same(driver, tmp_path, encoding, newline):
    (tmp_path / "saved.dbc").write_text(DBC, encoding, newline=newline)
    air = driver(AIR, dbc="saved.dbc")
    air.decode(Frame(802, bytes([0, 0, 60, 4])))
    assert air.samples == [(0.0,), pytest.approx((293.15,)), (2.0,)]


def test_a_file_is_parsed_once_and_again_when_it_changes(rig, write):
    dbc_file._parse.cache_clear()
    rig(CURRENT, others={"gyro": GYRO})
    assert dbc_file._parse.cache_info().misses == 1
    write("all.dbc", DBC.replace("rate_x", "roll"))
    with pytest.raises(GraphError, match="Gyro has no signal 'rate_x'"):
        rig(GYRO)


def test_without_cantools_sim_runs_and_the_rig_says_what_to_install(rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "cantools.database.errors", None)
    assert rig(CURRENT, name="sim").run(0.1, compiled=False).ticks == 20
    with pytest.raises(GraphError, match="pip install cantools"):
        rig(CURRENT)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"BO_ x", "not a valid DBC.*line 1"), (bytes(range(256)), "not a valid DBC"), (b" " * 4_000_001, "than 4 MB")],
    ids=["syntax", "binary", "large"],
)
def test_a_bad_file_is_refused(rig, tmp_path, content, words):
    (tmp_path / "bad.dbc").write_bytes(content)
    with pytest.raises(GraphError, match=words):
        rig(GYRO, dbc="bad.dbc")


def signals(block, **changes):
    return {"signals": {role: name for role, name in (block["signals"] | changes).items() if name}}


@pytest.mark.parametrize(
    ("block", "changes", "words"),
    [
        (GYRO, {"dbc": "none.dbc"}, "cannot read"),
        (GYRO, {"signals": "Gyro.rate_q"}, "Did you mean rate_"),
        (GYRO, {"signals": "Giro.rate_x"}, "Did you mean Gyro"),
        (GYRO, {"signals": "rate_x"}, "Did you mean Gyro.rate_x"),
        (GYRO, {"signals": ["Air.pull", "Air.pull"]}, "listed twice"),
        (GYRO, {"signals": "Air.x"}, "units: {Air.x: "),
        (GYRO, {"sign": [1, -1]}, "sizes agree"),
        (GYRO, {"cycle": None}, "no cycle time"),
        (GYRO, {"cycle": "80 ms"}, "`timeout` to at least 0.16 s"),
        (GYRO, {"sync": "Sync"}, "Remove one"),
        (GYRO, {"sync": "Drive", "cycle": None}, "Drive.current has no value"),
        (GYRO, {"counters": "State_a.counter"}, "no effect"),
        (GYRO, {"wake": "0101"}, "expected a CAN frame"),
        (GYRO, {"wake": "800#01"}, "expected a CAN frame"),
        (GYRO, {"others": {"twin": GYRO}}, "both use CAN id 0x120"),
        (CURRENT, {"torque_constant": None}, "Add the `torque_constant`"),
        (CURRENT, {"max_effort": 11}, "max_effort of a is -11 at the device, but Drive.current goes from -10 to 10"),
        (CURRENT, {"max_speed": 40}, "State_a.speed goes from"),
        (CURRENT, {"offset": 1}, "min of a is -3 at the device"),
        (CURRENT, {"offset": 1, "sign": -1}, "min of a is 3 at the device"),
        (CURRENT, {"kp": None}, "Add kp"),
        (CURRENT, {"enable": None, "release": None}, "Drive.enable has no value"),
        (CURRENT, {"release": None}, "Add `release`"),
        (CURRENT, {"enable": None}, "nothing tells driving from released"),
        (CURRENT, {"release": {"Drive.enable": 1}}, "nothing tells driving from released"),
        (CURRENT, {"enable": {"Drive.enable": 2}}, "from 0 to 1"),
        (CURRENT, {"enable": {"Drive.enable": "on"}}, "no value named 'on'"),
        (CURRENT, {"enable": {"Drive.enable": [1]}}, "one value"),
        (CURRENT, {"constants": {"Drive.current": 1}}, "two places"),
        (CURRENT, {"healthy": {"Drive.enable": 1}, "cycle": 0.01}, "both sent and read"),
        (CURRENT, {"watchdog": "0.1 s"}, "let go after 0.1 s"),
        (CURRENT, {"watchdog": "soon"}, "a time, MESSAGE.SIGNAL or off"),
        (CURRENT, signals(CURRENT, command=None), "has no command"),
        (CURRENT, signals(CURRENT, speed="State_a.speed"), "cannot be the 'speed'"),
        (CURRENT, signals(CURRENT, position="State_a.speed"), "is in rad/s, but must be in rad"),
        (CIA402, {"units": None}, "'counts'"),
        (CIA402, {"enable": None, "release": None, "constants": {"Rpdo1.controlword": 15}}, "go limp"),
        (CIA402, {"enabled": None}, "still holding"),
        (CIA402, {"stop": "damp"}, "cannot damp"),
        (CIA402, signals(CIA402, effort=None), "nothing would enforce max_effort"),
        (PAIR, {"data_bitrate": None}, "CAN FD"),
        (PAIR, {"units": None}, "Both.a has no unit"),
        (PAIR, {"counters": None}, "Both.alive has no value"),
        (PAIR, {"max_effort": [3, 4]}, "share Both.limit"),
        (PAIR, signals(PAIR, command="Both.a"), "two joints have one signal"),
        (PAIR, signals(PAIR, command=["Both.a"] * 3), "3 signals"),
        (
            PAIR,
            {"stop": ["hold", "release"], "enable": {"Both.on_a": 1}, "release": {"Both.on_a": 0}}
            | {"constants": {"Both.on_b": 0}},
            "stops cannot differ",
        ),
    ],
)
def test_what_is_refused_at_load(rig, block, changes, words):
    with pytest.raises(GraphError) as caught:
        rig(block, **changes)
    (problem,) = caught.value.problems
    assert words in problem.message
    assert problem.where.line


@seeded
@pytest.mark.parametrize("block", [AIR, CIA402, PAIR], ids=["sensor", "cia402", "pair"])
def test_a_slip_in_the_block_or_the_file_is_explained(rig, write, block, seed):
    rng, loaded = random.Random(seed), 0
    for _ in range(15):
        with explained(changed := vary(block, block.keys() - {"type", "joints"}, rng)):
            loaded += bool(rig(changed))
    for _ in range(15):
        parts = re.split(r"(?<=[|(,\[ ])(-?[\d.]+)", DBC)
        for at in rng.sample(range(1, len(parts), 2), 3):
            parts[at] = rng.choice(["0", "1", "-1", "7", "64", "999", "1e308", "1e-320"])
        write("all.dbc", "".join(parts))
        with explained(parts):
            loaded += bool(rig(block))
    assert loaded


def test_the_guardians_copy_holds_but_switches_nothing_on_again(driver):
    original = driver(PAIR)
    copy = pickle.loads(pickle.dumps(original))
    copy.bus, copy.enabled = original.bus, [True, False]
    copy.halt([Setpoint("position", 1.0)] * 2)
    assert copy.bus.sent == [Frame(0x1234, bytes.fromhex("0000803F 00000000 01 00 2C01 28 000000"), True, True)]


def test_the_guardians_copy_does_not_believe_what_was_heard_before_enabling(driver):
    original = driver(CURRENT, enabled={"Beat.state": 5})
    for frame in (Frame(0x701, b"\x7f"), Frame(769, bytes(8))):
        original.decode(frame)
    assert original.enabled == [False]
    copy = pickle.loads(pickle.dumps(original))
    copy.bus, copy.samples, copy.enabled = original.bus, [None], [None]
    copy.decode(Frame(769, bytes(8)))
    copy.halt([Setpoint("torque", -0.75)])
    assert (copy.samples, copy.bus.sent) == ([(0, 0, 0)], [FRAMES["drive"]])


def test_a_streaming_sensor_is_read_in_si_units_and_saturates(rig, dbc_rig):
    result = dbc_rig(rig(GYRO, sign=[1, -1, 1], counters="Gyro.counter")).run()
    wave = np.sin(2 * np.pi * result.t)
    np.testing.assert_allclose(result["gyro.y.rate_y"], 2 * wave, atol=0.07)
    assert result["gyro.y.rate_z"].max() == pytest.approx(np.radians(327.67))


def test_a_frozen_counter_stops_the_run(rig, dbc_rig):
    def freeze(emulated):
        if emulated.now > 0.3:
            emulated.firmware[emulated.groups[0]]._counters.counters = []

    with pytest.raises(Fault, match=r"nothing has come from gyro\.rate_x \(Gyro\)"):
        dbc_rig(rig(GYRO, counters="Gyro.counter"), watch=freeze).run()


def test_a_cia402_drive_is_woken_set_up_stepped_on_and_moved(rig, dbc_rig):
    emulated = dbc_rig(rig(CIA402, goal=1, watchdog="off"))
    result = emulated.run()
    words = [frame[4:6] for frame in emulated.sent(0x201)]
    assert list(dict.fromkeys(words)) == ["06", "07", "0F"]
    assert emulated.sent(0x201)[0] == "201#0600F4010000"  # where it stands
    assert result["arm.position"][-1] == pytest.approx(1, abs=0.03)
    travelled = np.cumsum(result["arm.velocity"])[-1] / 200
    assert travelled == pytest.approx(result["arm.position"][-1] - 0.5, abs=0.01)

    emulated.sleep_until(emulated.now() + 1)
    assert emulated.motors[0].sample[0] == pytest.approx(1, abs=0.05)
    emulated.wire.received.clear()
    emulated.run(0.1)
    assert {frame[4:6] for frame in emulated.sent(0x201)} == {"0F"}


@pytest.mark.parametrize("changes", [{"read_only": True}, {}], ids=["read-only", "unwired"])
def test_reading_sends_no_command(rig, dbc_rig, changes):
    emulated = dbc_rig(rig(CIA402, **{} if changes else {"in": None}))
    assert emulated.run(0.05, **changes)["arm.position"][0] == pytest.approx(0.5)
    assert set(emulated.sent()) == {"000#0101", "080#"}


VELOCITY = PAIR | {"mode": "velocity", "units": {"Both.<joint>": "rad/s"}}


@pytest.mark.parametrize(
    ("block", "goal"), [(CURRENT, 0), (PAIR, 0.5), (VELOCITY, 0), (CIA402, 0.5)], ids=["torque", "pair", "speed", "402"]
)
def test_the_default_stop_holds_the_arm_up_and_a_release_lets_it_fall(rig, dbc_rig, block, goal):
    held = dbc_rig(rig(block, goal), held=2)
    held.run(0.05)
    assert [motor.sample[0] for motor in held.motors] == pytest.approx([0.5] * len(held.motors), abs=0.12)
    released = dbc_rig(rig(block, goal, stop="release"))
    released.run(0.05)
    assert not any(motor.drive for motor in released.motors)


def test_one_joint_of_a_shared_message_is_released_alone(rig, dbc_rig):
    emulated = dbc_rig(rig(PAIR, stop=["hold", "release"]), held=0.5)
    emulated.run(0.05)
    assert [bool(motor.drive) for motor in emulated.motors] == [True, False]


def test_the_watchdog_is_armed_and_latches_once_the_host_has_gone(rig, dbc_rig):
    emulated = dbc_rig(rig(PAIR))
    emulated.run(0.05)
    emulated.sleep_until(emulated.now() + 0.28)
    assert emulated.motors[0].drive
    emulated.sleep_until(emulated.now() + 0.04)
    assert not emulated.motors[0].drive
    with pytest.raises(Fault, match=r"arm\.a \(State_a\) reports State_a\.error = Watchdog"):
        emulated.run()
    with pytest.raises(Fault, match="Say with `clear`"):
        emulated.run(clear_faults=True)


def test_an_overload_stops_the_run_and_stays_until_it_is_cleared(rig, dbc_rig):
    emulated = dbc_rig(rig(CIA402, min=-9, max=9), "arm.a=overload@0.05s")
    for _ in range(2):
        with pytest.raises(Fault, match=r"reports Tpdo1\.fault = 1.*`clear_faults=True`"):
            emulated.run()
    assert emulated.run(0.1, clear_faults=True).ticks == 20


def test_clearing_one_joint_does_not_drop_its_neighbour(rig, dbc_rig):
    emulated = dbc_rig(rig(PAIR, clear={"Drive.enable": 1, "Drive.current": 0}), "arm.b=overload@0.05s")
    with pytest.raises(Fault, match=r"arm\.b"):
        emulated.run()
    with pytest.raises(Fault, match=r"arm\.a \(State_a\) would go limp"):
        emulated.run(clear_faults=True)
    assert emulated.motors[0].drive


def test_a_drive_that_exceeds_max_effort_stops_the_run(rig, dbc_rig):
    emulated = dbc_rig(rig(CIA402, goal=2, max_effort=0.5))
    emulated.firmware.driver.axes[0] = emulated.firmware.driver.axes[0]._replace(max_effort=math.inf)
    with pytest.raises(Fault, match="% of its max_effort"):
        emulated.run()


def test_without_cantools_check_passes_over_the_rig_that_needs_it(monkeypatch, capsys):
    lift = Path(__file__).parents[2] / "graphs/cbi_lift.yaml"
    monkeypatch.setitem(sys.modules, "cantools.database.errors", None)
    assert main(["check", str(lift)]) == 0
    assert "rig can: not checked" in capsys.readouterr().out
    assert main(["check", str(lift), "--rig", "can"]) == 2


def test_a_hold_yields_until_a_drive_with_no_limit_of_its_own_keeps_to_max_effort(driver):
    drive, hold, confirmed = driver(CIA402, max_effort=0.5), [Setpoint("position", 1.04)], []
    drive.driving = True
    for _ in range(4):  # the joint is blocked at 1 rad, and its drive has 50 N m/rad
        drive.halt(hold)
        (target,) = struct.unpack_from("<i", drive.bus.sent[-1].data, 2)
        for _ in range(2):
            drive.decode(Frame(385, struct.pack("<Hih", 4, 1000, 25 * (target - 1000))))
        confirmed += drive.halted(hold)
    assert (confirmed, drive.samples[0][2]) == ([False, True, True, True], pytest.approx(0.5))


def test_a_release_in_its_own_frame_goes_without_a_position(driver):
    spare = {"Drive.current": 0, "Rpdo1.controlword": 15}
    drive = driver(CIA402, enable={"Drive.enable": 1}, release={"Drive.enable": 0}, clear=None, constants=spare)
    drive.halt([Setpoint(RELEASE)])
    assert drive.bus.sent == [Frame(0x200, bytes(3))]
