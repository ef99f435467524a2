"""`blockrun release`"""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack

from ....drivers.buses import HOLDING, check_free, guarding
from ....drivers.rig import agrees, by_port, device_groups, driven, open_bus
from ....drivers.stop import let_go, release
from ....runtime import Invalid
from ....runtime.system import Clock
from ...printing import print_message
from .. import options
from ..exit_status import DONE, FAULT


def main(given: Namespace) -> int:
    groups = driven(device_groups(options.graph_with_devices(given).plan.devices).values())
    clock = Clock()
    if not groups:
        raise Invalid(f"the rig {given.rig} drives no joint, so there is none to release.")
    names = " and ".join(group.name for group in groups)
    ports = by_port(groups)
    if not (given.yes or agrees(f"Any load on {names} will drop. Is it supported?")):
        raise Invalid("nothing was released.")
    for board in guarding(ports):
        if board.values[HOLDING]:
            let_go(board)
    check_free(ports)
    with ExitStack() as stack:
        for port, sharing in ports.items():
            stack.enter_context(open_bus(port, sharing, clock, or_failed=True))
        stopping = release(groups, clock)
    for line in stopping.failures():
        print_message(line)
    if stopping.failures():
        return FAULT
    print(f"Released {names}.")
    return DONE
