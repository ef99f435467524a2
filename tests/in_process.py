"""Emulators in lock-step inside the test's process, so that it can reach into the devices, and they outlast a run."""

from unittest import mock

from blockrun.drivers.emulators.emulated_rig import EmulatedRig
from blockrun.drivers.emulators.faults import read_injection
from blockrun.runtime.system import Clock


class InProcess(Clock):
    """Stands in for the emulators' process and for its clock. The robot rests on a stand until the first run starts."""

    def power_up(self, graph, *faults):
        self.emulated = EmulatedRig(graph.plan, inject=faults, self_starting=False)
        self.emulated.power_up(0.0)
        self.clock, self.ports = self, self.emulated.ports
        self.wire = next(iter(self.emulated.wires.values()))
        self.firmware = self.emulated.firmware[self.emulated.groups[0]]

    def standing_in(self):
        """Within this context, a run with `emulate=True` uses these emulators."""
        return mock.patch("blockrun.drivers.emulators.Emulator", return_value=self)

    def inject(self, fault):
        self.emulated.inject(read_injection(fault, self.emulated.groups))

    def wait(self, seconds):
        self.sleep_until(self.now() + seconds)

    def now(self):
        return self.emulated.now

    def sleep_until(self, due, or_answer=False):
        self.emulated.take_input()
        self.emulated.run_until(due, or_answer)
        return self.now()

    def wait_for_input(self, descriptor, until):
        self.sleep_until(until, or_answer=True)

    def go(self, origin):
        if not self.emulated.going:
            self.emulated.go(origin)

    def close(self):
        self.emulated.take_input()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.emulated.__exit__()
