"""`blockrun directions` nudges each joint of a rig, to check its sign."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import closing

from ....drivers.hardware import DirectionCheck, RigHardware
from ....runtime import Fault, Invalid
from ....runtime.execute import STOPPING_SIGNALS, check_device_options, handling_signals
from ...printing import as_options
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, FAULT, SIGNALLED
from ..release_prompt import offer_release


def main(given: Namespace) -> int:
    plan = options.graph_with_devices(given).plan
    device_options = options.device_options(given)
    signals = list[int]()
    check_device_options(plan, device_options)
    with closing(RigHardware(plan, device_options, plan.seed)) as robot:
        if not robot.driven:
            raise Invalid(f"the rig {given.rig} drives no joint. Move its joints by hand under --read-only.")
        print("Each joint will move by about 3 deg. Support those in torque mode.", file=sys.stderr)
        robot.open()
        check = DirectionCheck(robot, not (device_options.yes or device_options.emulate), lambda: bool(signals))
        with handling_signals(STOPPING_SIGNALS, lambda number, _: signals.append(number)):
            try:
                status = DONE if check.run() else BOUND_BROKEN
            except Fault as fault:
                status = FAULT
                check.verdicts.append(str(fault))
            finally:
                stopped = robot.stop()
    print(as_options("\n".join(check.verdicts)), flush=True)
    offer_release(stopped, given)
    # A wrong joint cannot be held, so the failure of its stop is no news.
    if status == BOUND_BROKEN and not signals:
        return status
    if stopped.failures:
        return FAULT
    return SIGNALLED + signals[0] if signals else status
