"""One tick of six serial servos, in SI units and with no real port: our drivers beside the vendors' packages."""

import math
import timeit
from collections.abc import Callable
from types import SimpleNamespace
from unittest import mock

import dynamixel_sdk
import scservo_sdk
from report import row

from blockrun.drivers.buses.bus import Bus
from blockrun.drivers.driver import POSITION, Axis, Setpoint
from blockrun.drivers.emulators.built_in import firmware_of
from blockrun.drivers.emulators.firmware import Motor
from blockrun.drivers.links import Link, Port
from blockrun.drivers.protocols.registers.driver import RegisterDrives
from blockrun.drivers.protocols.registers.dynamixel import DynamixelDrives
from blockrun.drivers.protocols.registers.feetech import FeetechDrives
from blockrun.drivers.protocols.registers.table import STEP

IDS = range(1, 7)
GOALS = [2.0 + 0.3 * number for number in IDS]
STATES = [(1.5 + 0.4 * number, 0.2 * (number - 3), 0.1 * (3 - number)) for number in IDS]
Tick = Callable[[], list]


class Loopback(Link):
    """Straight to the emulated servos, which give the replies that both sides then decode."""

    def __init__(self, driver: RegisterDrives) -> None:
        self.firmware, self.waiting = firmware_of(driver)(driver, [Motor(state) for state in STATES], 0.01), b""

    def send(self, frame: bytes) -> bool:
        self.waiting += b"".join(reply.frame for reply in self.firmware.receive(frame, 0.0))
        return True

    def receive(self) -> list[bytes]:
        data, self.waiting = self.waiting, b""
        return [data]


def ours(kind: type[RegisterDrives], model: str) -> tuple[Tick, bytes, RegisterDrives]:
    driver = kind(Port("none", 1_000_000), IDS, POSITION, [Axis(1, 5, 1, 1)] * len(IDS), 0.3, (), model)
    link = Loopback(driver)
    with mock.patch("blockrun.drivers.buses.bus.open_link", return_value=link):
        bus = Bus(driver.port, [driver])
    driver.configure()
    driver.ask()
    (replies,), setpoints = link.receive(), [Setpoint(POSITION, goal) for goal in GOALS]
    driver.decode(replies)
    bus.link = SimpleNamespace(send=len)

    def tick() -> list:
        driver.ask()
        driver.decode(replies)
        driver.command(setpoints)
        return driver.samples

    return tick, replies, driver


def canned(port: type, replies: bytes) -> object:
    """A vendor's port on which the replies are always waiting."""

    class Canned(port):
        at = 0

        def clearPort(self) -> None:
            self.at = 0

        def writePort(self, packet: list) -> int:
            return len(bytes(packet))  # pyserial makes bytes of it

        def readPort(self, length: int) -> bytes:
            self.at += length
            return replies[self.at - length : self.at]

    return Canned("none")


def dynamixel(replies: bytes, driver: RegisterDrives) -> Tick:
    port, handler = canned(dynamixel_sdk.PortHandler, replies), dynamixel_sdk.PacketHandler(2.0)
    reader = dynamixel_sdk.GroupSyncRead(port, handler, 126, 10)
    writer = dynamixel_sdk.GroupSyncWrite(port, handler, 116, 4)
    for number in IDS:
        reader.addParam(number)
        writer.addParam(number, [0] * 4)
    (speed, effort, _), get = driver.ratings[0], reader.getData

    def tick() -> list:
        reader.txRxPacket()
        samples = [
            (
                ((get(number, 132, 4) ^ 1 << 31) - (1 << 31)) * STEP,
                ((get(number, 128, 4) ^ 1 << 31) - (1 << 31)) * speed,
                ((get(number, 126, 2) ^ 1 << 15) - (1 << 15)) * effort,
            )
            for number in IDS
        ]
        for number, goal in zip(IDS, GOALS, strict=True):
            writer.changeParam(number, list(round(goal / STEP).to_bytes(4, "little")))
        writer.txPacket()
        return samples

    return tick


def feetech(replies: bytes, driver: RegisterDrives) -> Tick:
    handler = scservo_sdk.sms_sts(canned(scservo_sdk.PortHandler, replies))
    reader = scservo_sdk.GroupSyncRead(handler, 56, 6)
    for number in IDS:
        reader.addParam(number)
    (speed, effort, _), get, signed = driver.ratings[0], reader.getData, handler.scs_tohost

    def tick() -> list:
        reader.txRxPacket()
        samples = [
            (
                signed(get(number, 56, 2), 15) * STEP,
                signed(get(number, 58, 2), 15) * speed,
                -signed(get(number, 60, 2), 10) * effort,
            )
            for number in IDS
        ]
        for number, goal in zip(IDS, GOALS, strict=True):
            handler.SyncWritePosEx(number, round(goal / STEP), 651, 0)
        handler.groupSyncWrite.txPacket()
        handler.groupSyncWrite.clearParam()
        return samples

    return tick


def serial_codecs() -> None:
    for kind, model, vendor in ((DynamixelDrives, "XM430-W350", dynamixel), (FeetechDrives, "STS3215", feetech)):
        tick, replies, driver = ours(kind, model)
        ticks, best = (tick, vendor(replies, driver)), [math.inf, math.inf]
        if ticks[0]() != ticks[1]():
            raise SystemExit(f"{vendor.__name__}: the driver and the vendor's package read different values")
        for _ in range(60):  # in turns, so that both meet the same disturbances
            best = [
                min(least, timeit.timeit(each, number=50) / 50 * 1e6) for least, each in zip(best, ticks, strict=True)
            ]
        row(f"{vendor.__name__}: a tick of six servos", best[0], "us", best[1] / 2, f"the vendor's {best[1]:.3g}")


if __name__ == "__main__":
    serial_codecs()
