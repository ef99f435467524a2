"""`blockrun release` lets a rig's joints go limp."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack

from ....drivers.buses import GuardianField, check_free, guardians_of
from ....drivers.rig import by_port, device_groups, driven, open_bus
from ....drivers.stop import release, release_hold
from ....runtime import Invalid
from ....runtime.system import Clock
from ...printing import as_options, print_message
from ...terminal import TerminalOperator
from .. import options
from ..exit_status import DONE, FAULT


def main(given: Namespace) -> int:
    groups = driven(device_groups(options.graph_with_devices(given).plan.devices).values())
    clock = Clock()
    operator = TerminalOperator(as_options)
    if not groups:
        raise Invalid(f"the rig {given.rig} drives no joint, so there is none to release.")
    names = " and ".join(group.name for group in groups)
    ports = by_port(groups)
    if not (given.yes or operator.confirm(f"Any load on {names} will drop. Is it supported?")):
        raise Invalid("nothing was released.")
    for state in guardians_of(ports):
        if state.values[GuardianField.HOLDING]:
            release_hold(state)
    check_free(ports)
    with ExitStack() as stack:
        for port, sharing in ports.items():
            stack.enter_context(open_bus(port, sharing, clock, or_failed=True))
        stopping = release(groups, clock, operator)
    if failures := stopping.failures():
        print_message("\n".join(failures))
        return FAULT
    print(f"Released {names}.")
    return DONE
