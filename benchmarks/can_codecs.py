"""Times one tick's commands and replies for six moteus servos: blockrun's driver, and the vendor's package."""

import math
import sys
import timeit
from types import SimpleNamespace

import can
import moteus
from report import missed, row

from blockrun.drivers.driver import POSITION, Axis, Setpoint
from blockrun.drivers.emulators.firmware import Motor
from blockrun.drivers.emulators.moteus import MoteusFirmware
from blockrun.drivers.links import Port
from blockrun.drivers.protocols.moteus.driver import MoteusDrives

IDS, MAX_EFFORT, WATCHDOG = range(1, 7), 2.0, 0.3
CYCLES, ROUNDS = 500, 15


def measure() -> tuple[float, float]:
    """Microseconds for each. Both send a position, torque limit, timeout and query, and parse the same replies."""
    driver = MoteusDrives(Port("virtual:", 1), IDS, POSITION, [Axis(max_effort=MAX_EFFORT)] * len(IDS), WATCHDOG)
    sent, goals = [], [0.1 * number for number in IDS]
    driver.bus = SimpleNamespace(send=sent.append)
    firmware = MoteusFirmware(driver, [Motor((goal, 0.5, 0.25), kp=1, kd=1) for goal in goals], 0.001)
    driver.enable([Setpoint(POSITION, goal) for goal in goals])
    replies = [reply.frame for frame in sent * 2 for reply in firmware.receive(frame, 0)][len(IDS) :]
    messages = [can.Message(arbitration_id=frame.id, data=frame.data, is_fd=True) for frame in replies]
    servos = [moteus.Controller(id=number) for number in IDS]

    def ours() -> list[float]:
        sent.clear()
        driver.command([Setpoint(POSITION, goal) for goal in goals])
        for frame in replies:
            driver.decode(frame)
        return [sample[0] for sample in driver.samples]

    def vendors() -> list[float]:
        commands = [
            servo.make_position(
                position=goal / math.tau, maximum_torque=MAX_EFFORT, watchdog_timeout=WATCHDOG, query=True
            )
            for servo, goal in zip(servos, goals, strict=True)
        ]
        results = (command.parse(message) for command, message in zip(commands, messages, strict=True))
        return [result.values[moteus.Register.POSITION] * math.tau for result in results]

    if ours() != vendors() or not all(driver.enabled):
        raise SystemExit("blockrun and the moteus package did not do the same work")
    # In turns, so that both meet the same disturbances.
    times = [[timeit.timeit(cycle, number=CYCLES) / CYCLES * 1e6 for cycle in (ours, vendors)] for _ in range(ROUNDS)]
    return min(time for time, _ in times), min(time for _, time in times)


def six_moteus() -> None:
    ours, vendors = measure()
    row("six moteus servos: encode and decode", ours, "us", vendors / 2, f"the moteus package {vendors:.3g}")


if __name__ == "__main__":
    six_moteus()
    sys.exit(bool(missed))
