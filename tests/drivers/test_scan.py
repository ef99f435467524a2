import json
import os
import re
import time

import numpy as np
import pytest
from drivers.serial_rigs import POSE, both, serial_arm  # noqa: F401

from blockrun.drivers.buses import bus
from blockrun.drivers.buses.guardian_state import GuardianField, GuardianState
from blockrun.drivers.driver import Found
from blockrun.drivers.links import Port
from blockrun.drivers.rig import scanning
from blockrun.runtime import load
from blockrun.tools.cli.dispatch import main

# ruff: noqa: F811


@pytest.fixture
def arm(serial_arm, monkeypatch):
    """The scan keeps the emulators' time."""
    arm = serial_arm()
    monkeypatch.setattr(bus, "Clock", lambda: arm)
    return arm


@both
def test_a_scan_finds_the_servos_quickly_and_writes_nothing(arm, protocol, capsys):
    arm.servos[5].memory[arm.elbow.id_register] = 250
    arm.inject("arm.elbow_flex=overload")
    arm.inject("arm=slow")
    assert main(["scan", arm.wire.path, "--json"]) == 0
    devices = json.loads(capsys.readouterr().out)["devices"]
    assert [device["id"] for device in devices] == [1, 2, 3, 4, 5, 250]
    assert {(each["protocol"], each["speed"], each["model"]) for each in devices} == {
        (protocol, 1_000_000, arm.elbow.model.name)
    }
    assert [device["position"] for device in devices] == pytest.approx(POSE + np.pi, abs=0.001)
    assert ["overload" in device["remark"] for device in devices] == [False, False, True, False, False, False]
    assert devices[0]["remark"] == {"dynamixel": "", "feetech": "firmware 3.10"}[protocol]
    assert (arm.written(), arm.now() < 1.2) == ([], True)


@both
def test_the_printed_rig_loads_as_it_is_and_with_its_suggestions(arm, protocol, capsys, write):
    assert main(["scan", arm.wire.path, "--protocol", protocol]) == 0
    text = "rate: 100 Hz\nblocks: {COMMAND: {type: constant, value: [3, 3, 3, 3, 3, 3]}}\n" + capsys.readouterr().out
    for rig, driven in ((text, False), (re.sub(r"# (?=\w+: )", "", text), True)):
        (block,) = load(write("pasted.yaml", rig), rig=protocol).plan.devices
        assert (block.objects[0].driven, block.objects[0].port) == (driven, arm.wire.path)
    assert block.objects[0].min == pytest.approx(POSE + np.radians(170), abs=0.002)


@pytest.mark.parametrize("protocol", ["dynamixel"])
def test_a_servo_from_the_factory_is_found_at_its_baud(serial_arm, monkeypatch):
    arm = serial_arm(baud=57600, rate="20 Hz")
    monkeypatch.setattr(bus, "Clock", lambda: arm)
    ((protocol, port, devices, _),) = scanning.scan(arm.wire.path)
    assert (protocol, port.speed, len(devices)) == ("dynamixel", 57600, 6)


@pytest.mark.parametrize("protocol", ["feetech"])
def test_finding_nothing_says_what_to_try(arm, capsys):
    assert main(["scan", arm.wire.path, "--speed", "115200"]) == 3
    out, err = capsys.readouterr()
    assert (out, f"nothing was found on {arm.wire.path}. Check the power" in err) == ("", True)


@pytest.mark.parametrize("protocol", ["feetech"])
def test_a_port_that_a_run_is_using_is_left_alone(arm, capsys):
    state = GuardianState.create([Port(arm.wire.path, 0)], 0)
    state.values[GuardianField.GUARDIAN_SEEN] = time.monotonic() + 1.5
    try:
        assert main(["scan", arm.wire.path]) == 3
    finally:
        state.remove()
    assert "another run is using" in capsys.readouterr().err
    assert arm.wire.take() == []


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--protocol", "dynamixl"], 2, "Did you mean dynamixel?"),
        (["--protocol", "moteus"], 2, "not a protocol that can be scanned on a serial port"),
        (["--speed", "0"], 2, "a speed of 0 is not possible"),
        ([], 3, "cannot open"),
    ],
)
def test_mistakes_are_explained(tmp_path, capsys, options, status, words):
    assert main(["scan", str(tmp_path / "absent"), *options]) == status
    assert words in capsys.readouterr().err


def test_on_can_only_listeners_are_tried_unasked(monkeypatch, capsys):
    port, tried = f"virtual:scan{os.getpid()}", []
    for name, block in scanning.protocols(port).items():
        found = [Found(1, "a drive", None)] * (name == "moteus")
        monkeypatch.setattr(block.scanner, "scan", lambda port, n=name, f=found: tried.append((n, *port[1:])) or f)
    assert main(["scan", port]) == 3
    assert [name for name, *_ in tried] == ["odrive"]
    assert "add --protocol mit or moteus" in capsys.readouterr().err
    assert main(["scan", port, "--protocol", "moteus"]) == 0
    assert tried[1:] == [("moteus", 1_000_000, 5_000_000)]
