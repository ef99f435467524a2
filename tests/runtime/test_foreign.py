import ctypes

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Fault, GraphError, Handle, Input, Output, Param
from blockrun.runtime.foreign import array_at, call

HALVE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_int)


@HALVE
def halve(values, count):
    for i in range(count):
        values[i] /= 2
    return -count


class Halver(Block):
    u, y = Input(), Output()
    function, buffer = Handle(), Handle()

    def reset(self):
        self.room = np.zeros(2)
        self.function, self.buffer = ctypes.cast(halve, ctypes.c_void_p).value, self.room.ctypes.data

    def output(self):
        room = array_at(self.buffer, (2,), np.float64)
        room[0] += self.u
        self.y = call(self.function, self.buffer, 2) + room[0]


def built(kind):
    builder = Builder(rate=1)
    builder.add("it", kind, builder.add("u", "constant", value=[4, 8]))
    return builder.build()


@pytest.mark.parametrize("compiled", [False, True])
def test_each_element_calls_c_on_its_own_memory(compiled):
    result = built(Halver).run(2, compiled=compiled)
    assert (result["it"].tolist(), result.in_python) == ([[2 - 2, 4 - 2], [3 - 2, 6 - 2]], {})


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.verify)])
def test_a_float_is_passed_as_a_double(compiled):
    class Scaler(Halver):
        def reset(self):
            kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_double, ctypes.c_int)
            self.scale = kind(lambda x, factor: round(x * factor))
            self.function = ctypes.cast(self.scale, ctypes.c_void_p).value

        def output(self):
            self.y = call(self.function, self.u / 8, 6)

    result = built(Scaler).run(1, compiled=compiled)
    assert (result["it"].tolist(), result.in_python) == ([[3, 6]], {})


def test_a_handle_that_is_never_set_is_refused_before_it_is_used():
    class Forgetful(Halver):
        def reset(self):
            self.function = 1

    class Unopened(Halver):
        reset = Block.reset

    with pytest.raises(Fault, match=r"reset\(\) must give the handle buffer a whole number"):
        built(Forgetful).start(compiled=False)
    with pytest.raises(GraphError, match="never sets its handle function"):
        built(Unopened)


@pytest.mark.parametrize(("size", "step"), [(2, 1e-12), (2000, 1)])
def test_any_change_of_what_a_handle_was_made_from_is_refused(size, step):
    class Meshed(Halver):
        mesh = Param("n")
        buffer = Handle(made_from=["mesh"])

    mesh = np.ones(size)
    builder = Builder(rate=1, params={"mesh": mesh})
    builder.add("it", Meshed, builder.add("u", "constant", value=4), mesh="$mesh")
    with builder.build().start(compiled=False) as simulation:
        simulation.set(mesh=mesh)
        with pytest.raises(GraphError, match="what one has opened"):
            simulation.set(mesh=mesh + step * (np.arange(size) == size // 2))
