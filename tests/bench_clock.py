from blockrun.runtime.system.clock import Clock


class BenchClock(Clock):
    """Keeps the time of the emulators in `self.bench`, as lock-step does, but in this process."""

    def now(self):
        return self.bench.now

    def sleep_until(self, due):
        self.bench.take_input()
        self.bench.run_until(due)
        return self.now()

    def wait_for_input(self, descriptor, until):
        self.bench.take_input()
        self.bench.run_until(until, or_answer=True)
