"""The example arm on serial servos, with emulators that a test can look into and that outlast a run."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from in_process import InProcess

from blockrun.drivers.driver import POSITION, Axis
from blockrun.drivers.emulators.built_in import firmware_of
from blockrun.drivers.emulators.firmware import Motor
from blockrun.drivers.links import Port
from blockrun.drivers.protocols.registers.dynamixel import DynamixelDrives
from blockrun.drivers.protocols.registers.feetech import FeetechDrives
from blockrun.runtime import load

EXAMPLE = Path(__file__).parents[2] / "graphs" / "arm.yaml"
FRAMES = yaml.safe_load(Path(__file__).with_name("servo-frames.yaml").read_text())
POSE = np.radians([0, 30, 45, 20, 0, 10])
ELBOW = 2
KINDS = {"dynamixel": (DynamixelDrives, "XM430-W350"), "feetech": (FeetechDrives, "STS3215")}
both = pytest.mark.parametrize("protocol", KINDS)


def frames(protocol):
    return {frame["name"]: bytes.fromhex(frame["data"]) for frame in FRAMES[protocol]["frames"]}


def driver_for(protocol, ids=(1, 2)):
    kind, model = KINDS[protocol]
    return kind(Port("none", 1_000_000), ids, POSITION, [Axis(0, 6, 1, 1)] * len(ids), 0.3, (), model)


def firmware_for(protocol, ids=(1, 2), at=3.0):
    driver = driver_for(protocol, ids)
    return firmware_of(driver)(driver, [Motor((at, 0.0, 0.0), kp=18, kd=0.6) for _ in ids], 0.01)


class SerialArm(InProcess):
    """The example arm on one serial protocol."""

    def __init__(self, folder, protocol):
        self.folder, self.protocol = folder, protocol

    def load(self, goal=None, rate="100 Hz", **keys):
        """The example, with other keys on its servos, and a constant in place of its goal."""
        document = yaml.load(EXAMPLE.read_text(), yaml.CSafeLoader) | {"rate": rate, "metrics": {}}
        document["log"] += ["arm.velocity"]
        document["rigs"]["sim"]["blocks"]["arm"]["in"][0] = "pose"
        body = document["rigs"]["sim"]["blocks"]["body"]
        body["type"] = str(EXAMPLE.parent / body["type"])
        document["rigs"][self.protocol]["blocks"]["arm"] |= keys
        del document["blocks"]["error"]
        if goal is not None:
            document["blocks"]["goal"] = {"type": "constant", "value": np.broadcast_to(goal, 6).tolist()}
        (path := self.folder / "serial_arm.yaml").write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
        return load(path, rig=self.protocol)

    def set_up(self, *faults, **keys):
        self.graph = self.load(**keys)
        self.power_up(self.graph, *faults)
        self.servos = self.firmware.servos
        self.table, self.elbow = self.servos[0].table, self.servos[ELBOW]
        return self

    def run(self, seconds=0.2, graph=None, **device_options):
        return (graph or self.graph).run(seconds, emulate=True, lock_step=True, compiled=False, **device_options)

    def angles(self):
        return np.array([servo.motor.sample[0] for servo in self.servos]) - np.pi

    def values(self, register):
        return [servo.memory[register] for servo in self.servos]

    def written(self):
        """The address of every write that has come."""
        codec = self.table.codec
        packets, _, _ = codec.split(b"".join(frame for _, frame in self.wire.received), 250)
        return [codec.span_format.unpack_from(body, 1)[0] for _, body in packets if body[0] == 0x83]


@pytest.fixture
def serial_arm(protocol, tmp_path):
    """serial_arm(*faults, **keys) powers the arm up."""
    arm = SerialArm(tmp_path, protocol)
    with arm.standing_in():
        yield arm.set_up
    if hasattr(arm, "emulated"):
        arm.emulated.__exit__()
