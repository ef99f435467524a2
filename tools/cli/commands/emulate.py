"""`blockrun emulate`"""

from __future__ import annotations

import gc
import sys
import time
from argparse import Namespace

import orjson

from ....drivers.emulators import EMULATOR_PRIORITY, check_possible
from ....runtime.execute import STOPPING_SIGNALS, handled
from ....runtime.system import raise_priority
from .. import options
from ..exit_status import SIGNALLED


def main(given: Namespace) -> int:
    check_possible()
    from ....drivers.emulators import Bench

    plan = options.graph_with_devices(given).plan
    signals = list[int]()
    with Bench(plan, plan.seed, given.inject) as bench, handled(STOPPING_SIGNALS, lambda n, _: signals.append(n)):
        ports = {port.name: stand_in.name for port, stand_in in bench.ports().items()}
        if given.json:
            print(orjson.dumps({"ports": ports}).decode(), flush=True)
        else:
            print("\n".join(f"{stand_in}  stands in for {name}" for name, stand_in in ports.items()), flush=True)
        print("The robot rests on a stand until a drive is enabled. Ctrl-C ends this.", file=sys.stderr)
        gc.freeze()
        raise_priority(EMULATOR_PRIORITY)
        bench.power_up(time.perf_counter())
        bench.serve(lambda: signals)
    return SIGNALLED + signals[0]
