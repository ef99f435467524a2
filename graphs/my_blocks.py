from blockrun import Block, Input, Output, Param


class Spring(Block):
    """A damped spring that stiffens as it stretches."""

    x = Input(unit="m")
    v = Input(unit="m/s")
    force = Output(unit="N")
    k = Param(unit="N/m", above=0)
    damping = Param(default=0, unit="N s/m", min=0)
    hardening = Param(default=0, unit="N/m^3", min=0)

    def output(self) -> None:
        self.force = -self.k * self.x - self.hardening * self.x**3 - self.damping * self.v
