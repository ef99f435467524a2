"""One joint on any protocol, whose shaft is watched through a run, its stop and what follows."""

from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from in_process import InProcess

from blockrun.drivers.hardware import rig_hardware
from blockrun.drivers.stop.stopping import Stopping
from blockrun.runtime import load
from blockrun.runtime.execute import DeviceOptions
from blockrun.runtime.execute.result import Result, RowBuffer
from blockrun.runtime.execute.session import RunOptions, Session

PROTOCOLS = ("dynamixel", "feetech", "damiao", "cubemars", "odrive", "moteus", "dbc")
CAN_DRIVES = ("damiao", "cubemars", "odrive", "moteus")
INERTIA, DT = 0.024, 0.005
# `weight` is a steady torque. Until `let_go`, a hand holds the joint at 0. `blow` is a brief torque.
GRAPH = """
rate: 200 Hz
params: {mode: position, command: 0, stop: hold, limit: 1, max_speed: 2, max_effort: 1, kp: 5, kd: 0.3, unit: rad,
         weight: 0, let_go: 0, blow: 0, watchdog: 300 ms}
blocks:
  u: {type: constant, value: $command}
rigs:
  sim:
    blocks:
      j:
        type: servos
        in: [u, body.position, body.velocity]
        <<: &joint {joints: [a], mode: $mode, min: -$limit, max: $limit, max_speed: $max_speed,
                    max_effort: $max_effort, kp: $kp, kd: $kd, stop: $stop}
      grip:   {type: step, at: $let_go, before: -1, after: 0}
      state:  {type: mux, in: [body.position, body.velocity]}
      flesh:  {type: gain, in: state, k: [[100, 2]]}
      hand:   {type: product, in: [grip, flesh]}
      weight: {type: step, at: 0, after: $weight}
      blow:   {type: step, at: 0.2 s, until: 0.23 s, after: $blow}
      net:    {type: sum, signs: "++++", in: [j.torque, hand, weight, blow]}
      body:   {type: planar_chain, in: net, mass: 0.3, length: 0.2, armature: 0.02, friction: 0.05, gravity: 0}
  dynamixel:
    blocks:
      j: {type: dynamixel, <<: [*joint, &serial {in: u, ids: [1], port: /dev/ttyUSB0, baud: 1000000, offset: -180 deg}]}
  feetech:  {blocks: {j: {type: feetech, <<: [*joint, *serial]}}}
  damiao:   {blocks: {j: {type: mit, <<: [*joint, &can {in: u, ids: [1], port: "socketcan:can0"}]}}}
  cubemars: {blocks: {j: {type: mit, maker: cubemars, ranges: [[12.5, 50, 18]], <<: [*joint, *can]}}}
  odrive:   {blocks: {j: {type: odrive, <<: [*joint, *can]}}}
  moteus:   {blocks: {j: {type: moteus, <<: [*joint, *can]}}}
  dbc:
    blocks:
      j:
        type: dbc_servos
        <<: [*joint, *can]
        dbc: drive.dbc
        cycle: 5 ms
        signals: {command: Order.value, position: State.angle, velocity: State.speed, effort: State.torque}
        units: {Order.value: $unit}
        enable: {Order.on: 1}
        release: {Order.on: 0}
        enabled: {State.on: 1}
        healthy: {State.fault: 0}
        watchdog: $watchdog
log: [j.position, j.velocity, j.effort, j.applied]
"""
DBC = """
BO_ 257 Order: 3 Host
 SG_ value : 0|16@1- (0.001,0) [-32|32] "" Drive
 SG_ on : 16|1@1+ (1,0) [0|1] "" Drive

BO_ 385 State: 8 Drive
 SG_ angle : 0|24@1- (0.0001,0) [-800|800] "rad" Host
 SG_ speed : 24|16@1- (0.01,0) [-320|320] "rad/s" Host
 SG_ torque : 40|16@1- (0.001,0) [-32|32] "Nm" Host
 SG_ on : 56|1@1+ (1,0) [0|1] "" Host
 SG_ fault : 57|1@1+ (1,0) [0|1] "" Host
"""
UNITS = {"position": "rad", "velocity": "rad/s", "torque": "N m"}


def graph_of(rig, mode="position", **params):
    Path("joint.yaml").write_text(GRAPH)
    Path("drive.dbc").write_text(DBC)
    return load("joint.yaml", rig=rig, mode=mode, unit=UNITS[mode], **params)


class Trace(NamedTuple):
    t: np.ndarray
    position: np.ndarray
    speed: np.ndarray
    torque: np.ndarray


class WatchedJoint(InProcess):
    """A stop that needs a host is kept for `kept` seconds more."""

    def __init__(self, rig, *faults, kept=0.3, **params):
        self.graph, self.kept = graph_of(rig, **params), kept
        self.power_up(self.graph, *faults)
        (self.group,) = self.emulated.groups
        (self.motor,) = self.emulated.physics.motors[self.group]
        self._rows, step = [], self.emulated.physics.step

        def watched(now):
            step(now)
            position, speed, torque = self.motor.sample
            self._rows.append((now, position + self.group.offsets[0], speed, torque))

        self.emulated.physics.step = watched

    def run(self, seconds, **device_options):
        """Sets `result`, `fault`, `report`, `failures`, and the times `stop_began` and `stop_ended`."""
        joint = self

        class Kept(Stopping):
            def take(self):
                joint.stop_began = joint.now()
                super().take()
                joint.stop_ended, joint.stopping = joint.now(), self

        def close(hardware):
            if hardware.driven and hardware._stopped:
                self.stopping.keep(lambda: self.now() < self.stop_ended + self.kept)
            closing(hardware)

        plan, ticks, closing = self.graph.plan, self.graph.ticks(seconds), rig_hardware.RigHardware.close
        keeper = RowBuffer(plan, ticks)
        with (
            self.standing_in(),
            mock.patch.object(rig_hardware, "Stopping", Kept),
            mock.patch.object(rig_hardware.RigHardware, "close", close),
            Session(plan, RunOptions(0, False, device_options=DeviceOptions(True, True, **device_options))) as session,
        ):
            outcome = session.run(ticks, [keeper], [])
        self.result, self.fault = Result(plan, keeper.rows(outcome.ticks), outcome, {}), str(outcome.fault or "")
        self.report, self.failures = ("\n".join(lines) for lines in outcome.stopped[:2])
        return self

    def trace(self, since=0.0, until=np.inf):
        return Trace(*np.array([row for row in self._rows if since <= row[0] <= until]).T)
