"""A one-joint arm that gravity pulls down, for tests of what all protocols share."""

import io
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

from blockrun.tools.cli import main

# Slow, and with a long timeout, so that a busy machine changes nothing.
ARM = """
rate: $rate
duration: forever
params:
  rate: 100 Hz
  port: socketcan:can0
  serial: /dev/ttyUSB0
  timeout: 1 s
  stop: hold
  mode: position
  goal: 1.2
  mishap: none
  at: 20
  sign: 1
  gear: 1
  offset: 0
  max_speed: 1 rad/s
  gravity: 9.81
blocks:
  goal: {type: constant, value: $goal}
  command: {type: mishaps.py:Mishap, in: goal, kind: $mishap, at: $at}
rigs:
  sim:
    blocks:
      arm:
        type: servos
        in: [command, body.position, body.velocity]
        <<: &joints {joints: [elbow], mode: $mode, min: -2, max: 2, max_speed: $max_speed, max_effort: 1.5,
                     kp: 20, kd: 1, stop: $stop}
      body: {type: planar_chain, in: arm.torque, mass: 0.3, length: 0.3, armature: 0.03, friction: 0.05, q0: 1.2,
             gravity: $gravity}
  mit:
    blocks:
      arm: {type: mit, in: command, port: $port, ids: [1], timeout: $timeout, sign: $sign, gear: $gear,
            offset: $offset, <<: *joints}
  feetech:
    blocks:
      arm: {type: feetech, in: command, port: $serial, ids: [1], timeout: $timeout, offset: -180 deg, <<: *joints}
log: [arm.position, arm.velocity, arm.applied]
"""

MISHAPS = """
import time
from pathlib import Path

from blockrun.runtime import Block, Input, Output, Param, Text


class Mishap(Block):
    u, y = Input(), Output()
    kind, at = Text(), Param(integer=True)

    def output(self):
        self.y = self.u
        if self.tick == self.at:
            Path("running").touch()
            if self.kind == "raise":
                raise ZeroDivisionError("oops")
            if self.kind in ("nan", "inf"):
                self.y = float(self.kind)
            if self.kind == "hang":  # spinning at real-time priority would starve other tests' runs
                time.sleep(1000)
            if self.kind == "stall":
                time.sleep(1.2)
"""


def command(*arguments, **params):
    words = [*map(str, arguments), *(f"--set={name}={value}" for name, value in params.items())]
    return [sys.executable, "-m", "blockrun.tools", *words]


def finished(*arguments, typed="", **params):
    """Run a command in this process, which saves starting one, and give what `subprocess.run` would."""
    words = command(*arguments, **params)[3:]
    with tempfile.TemporaryFile("w+") as keys, mock.patch("sys.stdin", keys):
        keys.write(typed)
        keys.seek(0)
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
            status = main(words)
    return subprocess.CompletedProcess(words, status, out.getvalue(), errors.getvalue())


def eventually(condition, seconds=60):
    until = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.002)


def motor(emulated):
    return emulated.physics.motors[emulated.groups[0]][0]
