"""Emulators in lock-step inside the test's process, so that it can look at the devices and the wire after a run."""

from blockrun.drivers.emulators import remote
from blockrun.drivers.emulators.bench import Bench
from blockrun.drivers.hardware import robot
from blockrun.drivers.stop.stopping import Stopping
from blockrun.runtime.execute import DeviceOptions
from blockrun.runtime.execute.result import Result, RowBuffer
from blockrun.runtime.execute.session import RunOptions, Session
from blockrun.runtime.system.clock import Clock


class Nearby(Clock):
    """The devices stay powered from one run to the next. A stop that needs a host is kept for `held` seconds."""

    def __init__(self, monkeypatch, stack, graph, *faults, held=0.0, watch=lambda bench: None):
        self.bench = bench = stack.enter_context(Bench(graph.plan, inject=faults, self_starting=False))
        self.graph, self.clock, self.ports, self.watch = graph, self, bench.ports, watch
        self.wire, self.firmware = next(iter(bench.wires.values())), bench.firmware[bench.groups[0]]
        self.motors = self.firmware.motors
        bench.power_up(0.0)

        class Kept(Stopping):
            def take(self):
                super().take()
                until = bench.now + held
                self.keep(lambda: bench.now < until)

        monkeypatch.setattr(remote, "Emulator", lambda *_: self)
        monkeypatch.setattr(robot, "Stopping", Kept)

    def run(self, duration=None, **device_options):
        """Uncompiled, and without the process that would write the log: both take longer than these runs."""
        plan, ticks = self.graph.plan, self.graph.ticks(duration)
        keeper, setup = (
            RowBuffer(plan, ticks),
            RunOptions(0, False, device_options=DeviceOptions(True, True, **device_options)),
        )
        with Session(plan, setup) as session:
            outcome = session.run(ticks, [keeper], [])
        self.sleep_until(self.now() + 0.002)
        if outcome.fault:
            raise outcome.fault
        return Result(plan, keeper.rows(outcome.ticks), outcome, {})

    def sent(self, number=None):
        """The frames that the host has sent, as candump writes them."""
        return [f"{f.id:03X}#{f.data.hex().upper()}" for _, f in self.wire.heard if number in (None, f.id)]

    def now(self):
        return self.bench.now

    def sleep_until(self, due, or_answer=False):
        self.bench.take_input()
        self.bench.run_until(due, or_answer)
        self.watch(self.bench)
        return self.bench.now

    def wait_for_input(self, descriptor, until):
        self.sleep_until(until, True)

    def go(self, origin):
        if not self.bench.going:
            self.bench.go(origin)

    def close(self):
        pass
