"""`blockrun directions`"""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import closing

from ....drivers.hardware import DirectionCheck, Robot
from ....runtime import Fault, Invalid
from ....runtime.execute import STOPPING_SIGNALS, check_device_options, handled
from .. import dispatch as cli
from .. import options
from .. import release_prompt as holding


def main(given: Namespace) -> int:
    plan = options.graph_with_devices(given).plan
    device_options = options.device_options(given)
    signals = list[int]()
    check_device_options(plan, device_options)
    with closing(Robot(plan, device_options, plan.seed)) as robot:
        if not robot.driven:
            raise Invalid(f"the rig {given.rig} drives no joint. Move its joints by hand under --read-only.")
        print("Each joint will move by about 3 deg. Support those in torque mode.", file=sys.stderr)
        robot.open()
        check = DirectionCheck(robot, not (device_options.yes or device_options.emulate), lambda: bool(signals))
        with handled(STOPPING_SIGNALS, lambda number, _: signals.append(number)):
            try:
                status = cli.DONE if check.run() else cli.BOUND_BROKEN
            except Fault as fault:
                status = cli.FAULT
                check.verdicts.append(str(fault))
            finally:
                stopped = robot.stop()
    print("\n".join(check.verdicts), flush=True)
    holding.offer_release(stopped, given)
    # A wrong joint cannot be held, so the failure of its stop is no news.
    if status == cli.BOUND_BROKEN and not signals:
        return status
    return cli.FAULT if stopped.failures else 128 + signals[0] if signals else status
