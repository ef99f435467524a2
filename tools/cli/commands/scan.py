"""`blockrun scan` finds the devices on a port, and prints a rig for them."""

from __future__ import annotations

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from ....drivers.driver import Found
from ....drivers.joints import clip
from ....drivers.links import Port
from ....drivers.rig import ScanResult, scan, scanned_only_by_name, speed_key, wakeable
from ....runtime import Fault
from ....runtime.errors import count_of
from ..exit_status import DONE

# How far the suggested limits reach from where a joint stands, in degrees.
REACH = 10


def main(given: Namespace) -> int:
    results = scan(given.port, given.protocol, given.speed, _announce)
    if given.json:
        devices = [_as_json(result, device) for result in results for device in result.devices]
        print(json.dumps({"port": given.port, "devices": devices, "rig": _rig(results) if results else None}))
    elif results:
        print(_rig(results), end="")
    advice = " ".join(_advice(given, bool(results)))
    if not results:
        wiring = "the wiring and the termination" if Port(given.port, 0).can else "and the wiring"
        raise Fault(f"nothing was found on {given.port}. Check the power, {wiring}. {advice}".strip())
    total = count_of(sum(len(result.devices) for result in results), "device")
    print(f"Found {total}, and enabled nothing. {advice}".strip(), file=sys.stderr)
    return DONE


def _announce(protocol: str, port: Port) -> None:
    fd = f", with data at {port.data_speed:,}" if port.data_speed else ""
    print(f"Looking for {protocol} on {port}{fd}.", file=sys.stderr, flush=True)


def _advice(given: Namespace, found: bool) -> Iterator[str]:
    if not given.protocol and (names := scanned_only_by_name(given.port)):
        yield "This scan only listened, as one protocol's query can be another's command."
        yield f"To ask, add --protocol {' or '.join(names)}."
    if not given.protocol and not found:
        for name in wakeable(given.port):
            yield f"If your {name} devices find the bit rate by themselves, wake them with --protocol {name}."
    if found or given.speed or Port(given.port, 0).can:
        yield f"For devices at another {speed_key(Port(given.port, 0))}, give it with --speed."


def _as_json(result: ScanResult, device: Found) -> dict[str, Any]:
    described = device._asdict() | {"keys": dict(device.keys), "position": _position(device)}
    return {"protocol": result.protocol, "speed": result.port.speed, **described}


def _position(device: Found) -> float | None:
    return device.position if device.position is not None and math.isfinite(device.position) else None


def _rig(results: Sequence[ScanResult]) -> str:
    lines = ["rigs:"]
    for result in results:
        lines += [f"  {result.protocol}:", "    blocks:", "      arm:"]
        lines += [f"        {line}" for line in _block(*result)]
    return "\n".join(lines) + "\n"


def _block(protocol: str, port: Port, devices: Sequence[Found], span: tuple[float, float]) -> Iterator[str]:
    """The lines of the device block for what was found on one port."""
    degrees = [None if position is None else math.degrees(position) for position in map(_position, devices)]
    for device, at in zip(devices, degrees, strict=True):
        facts = [device.model + ("" if at is None else f" at {at:.1f} deg"), " ".join(device.remark.split())]
        yield f"# id {device.id}: {'; '.join(filter(None, facts))}"
    keys = {"type": protocol, "port": port.name, speed_key(port): port.speed, "ids": [each.id for each in devices]}
    keys["joints"] = [f"joint{device.id}" for device in devices]
    for key in devices[0].keys:
        values = [device.keys.get(key) for device in devices]
        if None not in values:
            keys[key] = values[0] if values.count(values[0]) == len(values) else values
    yield from (f"{key}: {_flow(value)}" for key, value in keys.items())
    yield "# As it stands, the joints are only read. Name them, and set each one's `sign` and `offset`."
    yield "# To drive them, take the # off these lines, name the command, and fit the limits to the robot."
    yield "# in: COMMAND"
    for key, way in (("min", -1), ("max", 1)):
        ends = [clip((at or 0.0) + way * REACH, *map(math.degrees, span)) for at in degrees]
        yield f"# {key}: [{', '.join(f'{end:.1f} deg' for end in ends)}]"
    yield "# max_speed: 30 deg/s"
    yield "# max_effort: 0.2 N m   # enough to carry the load, or it will sink"


def _flow(value: Any) -> str:
    """A value as YAML on one line."""
    return yaml.safe_dump([value], default_flow_style=True, width=math.inf).strip()[1:-1]
