"""Finds the devices on a port.

A block type takes part by naming its driver class as `scanner`. That class has `scan` and `speeds`, commonest first,
and `scans_silently` if its scan only listens. It may have `data_speeds`, at which CAN FD is tried if nothing else
answers, and `wake`, a scan for devices that are silent until they are sent something.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple

from ...runtime import Invalid
from ...runtime.errors import suggest
from ...runtime.netlist import find_block, installed_blocks
from ..buses import check_free
from ..driver import Found
from ..links import LinkFault, Port

# Is told each protocol, and the port at the speed at which it is about to be tried.
Progress = Callable[[str, Port], None]


class ScanResult(NamedTuple):
    """The devices of one protocol that a scan found. `span` is where they can be sent."""

    protocol: str
    port: Port
    devices: list[Found]
    span: tuple[float, float]


def protocols(port: str) -> dict[str, Any]:
    """The installed block types that can scan this kind of port."""
    blocks = {}
    speed = speed_key(Port(port, 0))
    for name in installed_blocks():
        with suppress(Invalid):  # one that cannot be imported
            block = find_block(name)
            if hasattr(block, "scanner") and hasattr(block, speed):
                blocks[name] = block
    return blocks


def speed_key(port: Port) -> str:
    """The name of the parameter that gives this kind of port its speed."""
    return "bitrate" if port.can else "baud"


def scanned_only_by_name(port: str) -> list[str]:
    """The protocols that a general scan leaves out: on CAN, one protocol's query can be another's command."""
    blocks = protocols(port) if Port(port, 0).can else {}
    return [name for name, block in blocks.items() if not getattr(block.scanner, "scans_silently", False)]


def wakeable(port: str) -> list[str]:
    """The protocols with devices that only a scan by name wakes."""
    return [name for name, block in protocols(port).items() if hasattr(block.scanner, "wake")]


def scan(
    port: str, protocol: str | None = None, speed: int | None = None, tell: Progress = lambda *_: None
) -> list[ScanResult]:
    """Find the devices on a port. Each round tries every protocol at its next speed, until a round finds one."""
    blocks = protocols(port)
    if protocol and protocol not in blocks:
        kind = "a CAN bus" if Port(port, 0).can else "a serial port"
        raise Invalid(f"{protocol[:60]!r} is not a protocol that can be scanned on {kind}. {suggest(protocol, blocks)}")
    if speed is not None and not 0 < speed < 2**31:
        raise Invalid(f"a speed of {speed} is not possible. Give one like 1000000.")
    check_free([Port(port, 0)])
    left_out = scanned_only_by_name(port)
    names = [protocol] if protocol else [name for name in blocks if name not in left_out]
    by_protocol = [[(name, each) for each in _ports(blocks[name], port, speed)] for name in names]
    for attempts in zip_longest(*by_protocol):
        results = []
        for name, attempt in filter(None, attempts):
            tell(name, attempt)
            scanner = blocks[name].scanner
            if devices := scanner.scan(attempt):
                results.append(ScanResult(name, attempt, devices, scanner.span))
        if results:
            return results
    return _scan_further(protocol, blocks[protocol], port, speed, tell) if protocol else []


def _scan_further(name: str, block: Any, port: str, speed: int | None, tell: Progress) -> list[ScanResult]:
    """The attempts that could disturb other devices, for a protocol that was asked for by name."""
    scanner = block.scanner
    usual = _ports(block, port, speed)[0]
    attempts = [(scanner.scan, usual._replace(data_speed=each)) for each in getattr(scanner, "data_speeds", ())]
    if hasattr(scanner, "wake"):
        attempts.append((scanner.wake, usual))
    for find, attempt in attempts:
        tell(name, attempt)
        with suppress(LinkFault):  # the port has just worked, so this adapter has no CAN FD
            if devices := find(attempt):
                return [ScanResult(name, attempt, devices, scanner.span)]
    return []


def _ports(block: Any, port: str, speed: int | None) -> list[Port]:
    """The port at each speed to try. A wrong bit rate disturbs a CAN bus, so only the default is tried there."""
    if not Port(port, 0).can:
        return [Port(port, baud) for baud in ([speed] if speed else block.scanner.speeds)]
    data_speed = getattr(getattr(block, "data_bitrate", None), "default", None)
    default = block.bitrate.default
    usual = default if isinstance(default, int) else block.scanner.speeds[0]
    return [Port(port, speed or usual, data_speed or 0)]
