"""A loaded arm on each CAN protocol, with emulators that a test can reach into and that outlast a run."""

from pathlib import Path
from types import SimpleNamespace

import yaml
from in_process import InProcess

from blockrun.drivers.driver import Axis
from blockrun.drivers.links import Frame, Port
from blockrun.runtime import load
from blockrun.runtime.system.clock import Clock

# Gravity pulls the elbow towards greater angles, with 0.41 N m at the start.
ARM = """
rate: 100 Hz
duration: 0.3 s
params: {mode: position, goal: 1.2, stop: hold, max_effort: 1.5, gravity: 9.81, gear: 1, sign: 1, kp: 20, kd: 1,
         max: 3, endpoints: unset, reply_ids: unset, ranges: unset, data_bitrate: unset}
blocks:
  goal: {type: constant, value: $goal}
rigs:
  sim:
    blocks:
      arm:
        type: servos
        in: [goal, body.position, body.velocity]
        <<: &joints {joints: [elbow], mode: $mode, min: -2, max: $max, max_speed: 8, max_effort: $max_effort,
                     kp: $kp, kd: $kd, stop: $stop}
      body: {type: planar_chain, in: arm.torque, mass: 0.3, length: 0.3, armature: 0.05, friction: 0.05, q0: 1.2,
             gravity: $gravity}
  damiao:
    blocks:
      arm: {type: mit, in: goal, reply_ids: $reply_ids, ranges: $ranges, data_bitrate: $data_bitrate,
            <<: [*joints, &wire {port: "virtual:arm", ids: [3], gear: $gear, sign: $sign}]}
  cubemars: {blocks: {arm: {type: mit, in: goal, maker: cubemars, ranges: [[12.5, 50, 18]], <<: [*joints, *wire]}}}
  odrive: {blocks: {arm: {type: odrive, in: goal, endpoints: $endpoints, <<: [*joints, *wire]}}}
  moteus: {blocks: {arm: {type: moteus, in: goal, <<: [*joints, *wire]}}}
log: [arm.position, arm.velocity, arm.effort]
"""
START = 1.2
PORT, AXIS = Port("virtual:arm", 1_000_000), Axis(-2, 2, 8, 1.5, 20, 1)


def arm(rig, text=ARM, **params):
    Path("arm.yaml").write_text(text)
    return load("arm.yaml", rig=rig, **params)


class CanArm(InProcess):
    """The arm on one CAN rig."""

    def __init__(self, rig, *faults, text=ARM, **params):
        self.rig, self.text, self.params = rig, text, params
        self.power_up(arm(rig, text, **params), *faults)
        self.motor, self.device = self.firmware.motors[0], self.firmware.devices[0]
        self.drives = []  # the motor's, after every frame
        receive = self.firmware.receive

        def watched(frame, now):
            yield from receive(frame, now)
            self.drives.append(self.motor.drive)

        self.firmware.receive = watched

    def run(self, duration=None, params=(), **device_options):
        with self.standing_in():
            graph = arm(self.rig, self.text, **self.params | dict(params))
            return graph.run(duration, compiled=False, emulate=True, lock_step=True, **{"yes": True} | device_options)

    def tell(self, *frames):
        """As another program would."""
        for frame in frames:
            list(self.firmware.receive(frame, self.now()))

    def trace(self):
        """A list that gets the shaft's position, speed and torque in each of the firmware's cycles from now on."""
        samples, cycle = [], self.firmware.cycle
        self.firmware.cycle = lambda now: samples.append(self.motor.sample) or cycle(now)
        return samples


def examples(protocol):
    """The frames that the makers' own code wrote or read, by name."""
    frames = yaml.safe_load((Path(__file__).parent / "drivers/servo-frames.yaml").read_text())[protocol]["frames"]
    return {
        each["name"]: Frame(each["can_id"], bytes.fromhex(each["data"]), "extended" in each, "fd" in each)
        for each in frames
    }


def tapped(driver):
    """The list that the driver's frames then go to."""
    sent = []
    driver.bus = SimpleNamespace(
        send=sent.append, clock=Clock(), wait=lambda done, seconds: done(), listen=lambda seconds: None
    )
    return sent
