"""A rig of DBC devices, emulated inside the test's process."""

from in_process import InProcess

from blockrun.drivers.hardware import rig_hardware
from blockrun.drivers.stop.stopping import Stopping
from blockrun.runtime.execute import DeviceOptions
from blockrun.runtime.execute.result import Result, RowBuffer
from blockrun.runtime.execute.session import RunOptions, Session


class DbcRig(InProcess):
    """The devices stay powered from one run to the next. A stop that needs a host is kept for `held` seconds."""

    def __init__(self, monkeypatch, stack, graph, *faults, held=0.0, watch=lambda emulated: None):
        self.power_up(graph, *faults)
        emulated = stack.enter_context(self.emulated)
        self.graph, self.watch, self.motors = graph, watch, self.firmware.motors

        class Kept(Stopping):
            def take(self):
                super().take()
                until = emulated.now + held
                self.keep(lambda: emulated.now < until)

        stack.enter_context(self.standing_in())
        monkeypatch.setattr(rig_hardware, "Stopping", Kept)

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
        return [f"{f.id:03X}#{f.data.hex().upper()}" for _, f in self.wire.received if number in (None, f.id)]

    def sleep_until(self, due, or_answer=False):
        super().sleep_until(due, or_answer)
        self.watch(self.emulated)
        return self.emulated.now
