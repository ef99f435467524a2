"""`blockrun emulate` serves a rig's devices in software, for another program to drive."""

from __future__ import annotations

import gc
import sys
import time
from argparse import Namespace

from ....drivers.emulators import EMULATOR_PRIORITY, emulate_rig
from ....runtime.execute import STOPPING_SIGNALS, handling_signals
from ....runtime.system import raise_priority
from ...printing import print_json
from .. import options
from ..exit_status import SIGNALLED


def main(given: Namespace) -> int:
    plan = options.graph_with_devices(given).plan
    signals = list[int]()
    emulated = emulate_rig(plan, plan.seed, given.inject)
    with emulated, handling_signals(STOPPING_SIGNALS, lambda number, _: signals.append(number)):
        ports = {port.name: stand_in.name for port, stand_in in emulated.ports().items()}
        if given.json:
            print_json({"ports": ports})
        else:
            print("\n".join(f"{stand_in}  stands in for {name}" for name, stand_in in ports.items()))
        sys.stdout.flush()
        print("The robot rests on a stand until a drive is enabled. Ctrl-C ends this.", file=sys.stderr)
        gc.freeze()
        raise_priority(EMULATOR_PRIORITY)
        emulated.power_up(time.perf_counter())
        emulated.serve(lambda: signals)
    return SIGNALLED + signals[0]
