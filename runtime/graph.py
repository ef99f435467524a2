"""The Python interface: load or build a graph, then run it or step it."""

from __future__ import annotations

import math
import os
import signal
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, overload

from . import limits
from .authoring import Block
from .document import (
    Node,
    caller_location,
    check_argument,
    check_flags,
    param_nodes,
    path_argument,
    read_argument,
    read_file,
    read_measure,
)
from .engine import PreparedPlans, Simulation
from .errors import GraphError, Invalid, Problem, Problems, Where
from .execute import (
    STOPPING_SIGNALS,
    DeviceOptions,
    Interrupted,
    KeptRun,
    PlannedChange,
    Result,
    RunOptions,
    SteppedRun,
    check_device_options,
)
from .files import check_output, keeping_scipy_results
from .learned import check_saving
from .plan import Plan, PlanRecipe, first_tick, make_plan, read_seed, read_ticks, revised_plan
from .record import SUFFIXES
from .system import view as notebook_view


class Graph:
    """A graph that has passed every check, as `load` and `Builder.build` return it.

    It never changes: each run starts afresh. In Jupyter it shows as its diagram.
    """

    def __init__(self, plan: Plan, kept: PreparedPlans | None = None) -> None:
        self.plan = plan
        self._kept = kept or PreparedPlans()

    @property
    def notes(self) -> list[str]:
        """What was repaired in the robots' files as they were read, and how each robot's base is held."""
        return list(self.plan.files.notes)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return notebook_view("graph", self.plan)

    def with_params(self, /, **params: Any) -> Graph:
        """A copy of the graph with new values for some of its params. Raises `GraphError`."""
        return Graph(revised_plan(self.plan, param_nodes(params)), PreparedPlans(self._kept))

    def ticks(self, duration: Any = None) -> float:
        """How many ticks there are in a duration (`2`, `"20 ms"`, `"forever"`), or else in the graph's own."""
        if duration is not None:
            return read_argument("duration", duration, lambda node: read_ticks(node, self.plan.rate))
        if self.plan.ticks is None:
            message = "the graph has no duration. Add `duration: 10 s` or `duration: forever`, or give one to the run."
            raise GraphError([Problem(self.plan.document.where, message)])
        return self.plan.ticks

    @overload
    def start(
        self, *, seed: Any = ..., compiled: bool = ..., report: Callable[[str, int, int], None] = ...
    ) -> Simulation: ...

    @overload
    def start(self, **options: Any) -> Simulation | SteppedRun: ...

    def start(  # pyright: ignore[reportInconsistentOverload]
        self,
        *,
        seed: Any = None,
        compiled: bool = True,
        report: Callable[[str, int, int], None] = lambda *_: None,
        realtime: bool = False,
        view: bool = False,
        log: str | os.PathLike[str] | None = None,
        emulate: bool = False,
        lock_step: bool = False,
        inject: str | Sequence[str] = (),
        read_only: bool = False,
        clear_faults: bool = False,
        yes: bool = False,
    ) -> Simulation | SteppedRun:
        """Make a `Simulation` to step from your own loop; or, with devices or `realtime`, a `SteppedRun`.

        `report` is called with what is being compiled, how many parts are done, and how many there are. The other
        arguments are as in `run`.
        """
        check_flags(realtime=realtime, view=view)
        options = run_options(self.plan, seed, compiled)._replace(
            realtime=realtime,
            view=view,
            device_options=device_arguments(
                inject, emulate=emulate, lock_step=lock_step, read_only=read_only, clear_faults=clear_faults, yes=yes
            ),
            log=self._log_path(log) if log else None,
        )
        if realtime or view or self.plan.devices:
            with ExitStack() as undo:
                run = undo.enter_context(closing(KeptRun(self.plan, options, math.inf, self._kept, report)))
                _warn_of_python(run.session.simulation)
                stepped = SteppedRun(run)
                undo.pop_all()
            return stepped
        check_device_options(self.plan, options.device_options)
        if log:
            raise Invalid("only a real-time run is logged as it is stepped. Add `realtime=True`, or use `run`.")
        simulation = Simulation(self.plan, options.seed, options.compiled, report, kept=self._kept)
        _warn_of_python(simulation)
        return simulation

    def run(
        self,
        duration: Any = None,
        *,
        seed: int | None = None,
        compiled: bool = True,
        realtime: bool = False,
        view: bool = False,
        log: str | os.PathLike[str] | None = None,
        save: str | os.PathLike[str] | None = None,
        changes: Mapping[Any, Mapping[str, Any]] = {},
        emulate: bool = False,
        lock_step: bool = False,
        inject: str | Sequence[str] = (),
        read_only: bool = False,
        clear_faults: bool = False,
        yes: bool = False,
    ) -> Result:
        """Run the graph to its end, and return the logged signals and the metrics.

        A run that ends early raises `Fault` or `Interrupted`, whose `result` holds what was logged.

        Parameters
        ----------
        duration, seed
            In place of the graph's own. A run of `"forever"` returns at Ctrl-C.
        compiled
            If False, every block runs as plain Python, for a debugger.
        realtime
            Keep to the clock, as a rig with devices always does.
        view
            Show the robot in MuJoCo's viewer, in real time.
        log
            A .csv, .npz or .mat file for the logged signals, or an .mcap file for a recording.
        save
            A new YAML file for what the blocks have learned.
        changes
            New values of params at given times, like `{"2 s": {"kp": 5}}`.
        emulate, lock_step, inject
            Play the devices in software; let them and the run wait for each other, not the clock; give them faults.
        read_only, clear_faults, yes
            Enable no actuator; clear the devices' faults first; enable without asking.
        """
        ticks = self.ticks(duration)
        options = run_options(self.plan, seed, compiled, changes_argument(changes))
        check_flags(realtime=realtime, view=view)
        options = options._replace(
            realtime=realtime,
            view=view,
            device_options=device_arguments(
                inject, emulate=emulate, lock_step=lock_step, read_only=read_only, clear_faults=clear_faults, yes=yes
            ),
            log=self._log_path(log) if log else None,
            save=None if save is None else self._save_path(save),
        )
        with closing(KeptRun(self.plan, options, ticks, self._kept)) as run:
            _warn_of_python(run.session.simulation)
            result, outcome = run.run(STOPPING_SIGNALS if self.plan.devices else [signal.SIGINT])
        if outcome.signal not in (0, signal.SIGINT):  # the robot has stopped, so the signal may take its course
            signal.raise_signal(outcome.signal)
        if outcome.fault:
            raise outcome.fault
        if outcome.signal and ticks != math.inf:
            raise Interrupted(result)
        return result

    def _log_path(self, log: str | os.PathLike[str]) -> Path:
        path = path_argument("log", log)
        check_output(path, SUFFIXES, self.plan.inputs)
        return path

    def _save_path(self, save: str | os.PathLike[str]) -> Path:
        path = path_argument("save", save)
        read_argument("save", save, lambda _: check_saving(self.plan, path))
        return path


def load(path: str | os.PathLike[str], /, *, rig: str | None = None, **params: Any) -> Graph:
    """Read and check a graph file, with new values for some of its `params`. Raises `GraphError`."""
    check_argument("rig", rig, str | None, "a rig's name")
    return load_with_nodes(path_argument("path", path), param_nodes(params), rig)


def load_with_nodes(path: Path, params: dict[str, Node], rig: str | None) -> Graph:
    """Read and check a graph file, with params that are nodes already."""
    problems = Problems()
    with problems.at(Where(str(path))), keeping_scipy_results(path):
        return Graph(make_plan(read_file(path, problems), params, rig, problems))
    raise GraphError(problems)


class Builder:
    """Builds in code what a graph file says. Mistakes are reported at the lines that made them."""

    def __init__(
        self, rate: float | str, duration: float | str | None = None, seed: int = 0, params: Mapping[str, Any] = {}
    ) -> None:
        given = {"rate": rate, "seed": seed, "params": params} | ({} if duration is None else {"duration": duration})
        self._where = caller_location()
        self._top = param_nodes(given)
        self._sections: dict[str, dict[str, Node]] = {"blocks": {}, "metrics": {}}

    def add(
        self, name: str, type: str | type[Block], inputs: str | Sequence[str] | Mapping[str, Any] = (), /, **params: Any
    ) -> str:
        """Add a block or a subgraph file, and return its name. `inputs` is a file's `in`; `while_`, its `while`."""
        params = {"while" if key == "while_" else key: value for key, value in params.items()}
        self._enter("blocks", name, {"type": type, "in": inputs, **params})
        return name

    def metric(self, name: str, /, **spec: Any) -> None:
        """Add a metric. Write its `from` as `from_`."""
        self._enter("metrics", name, {key.rstrip("_"): value for key, value in spec.items()})

    def log(self, *signals: str) -> None:
        """Log these signals as well as those of earlier calls, in place of the default ones."""
        earlier = self._top["log"].value if "log" in self._top else []
        self._top |= param_nodes({"log": [*earlier, *signals]})

    def build(self) -> Graph:
        """Check what has been added, and return the graph. Raises `GraphError`."""
        sections = {name: Node(dict(entries), self._where) for name, entries in self._sections.items()}
        return Graph(PlanRecipe(Node(self._top | sections, self._where), {}, None).make())

    def _enter(self, section: str, name: str, spec: dict[str, Any]) -> None:
        check_argument("name", name, str, "text")
        if name in self._sections[section]:
            raise GraphError([Problem(caller_location(), f"{name} is already among the {section}. Rename one.")])
        self._sections[section] |= param_nodes({name: spec})


def check_graph(graph: object) -> None:
    """Refuse an argument that is not a `Graph`, such as its file's name or a run's result."""
    check_argument("graph", graph, Graph, "what `load` or `Builder.build` returns")


def run_options(
    plan: Plan, seed: Any = None, compiled: bool = True, changes: Iterable[tuple[Any, dict[str, Node]]] = ()
) -> RunOptions:
    """The options of a run, from values as users give them. Each change is a time and some params."""

    def tick_at(time: Node) -> int:
        seconds = read_measure(time, "s")
        if not 0 <= seconds * plan.rate < limits.TICKS:
            raise Invalid(f"expected a time within the run, found {seconds:g} s. Correct it.")
        return int(first_tick(seconds, plan.rate))

    check_flags(compiled=compiled)
    return RunOptions(
        seed=plan.seed if seed is None else read_argument("seed", seed, read_seed),
        compiled=compiled and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0",
        changes=[PlannedChange(read_argument("changes", time, tick_at), params) for time, params in changes],
    )


def device_arguments(inject: Any = (), **flags: Any) -> DeviceOptions:
    """The options for a run's devices, from arguments as users give them."""
    check_flags(**flags)
    faults: Sequence[Any] = inject if isinstance(inject, list | tuple) else [inject]
    for fault in faults:
        check_argument("inject", fault, str, "a fault as text, or a list of them")
    return DeviceOptions(inject=faults, **flags)


def changes_argument(changes: Mapping[Any, Mapping[str, Any]]) -> list[tuple[Any, dict[str, Node]]]:
    """Each time and its params, as `run_options` takes them."""
    check_argument("changes", changes, Mapping, 'a mapping of times to params, like {"2 s": {"kp": 5}}')
    return [(at, param_nodes(params)) for at, params in changes.items()]


def _warn_of_python(simulation: Simulation) -> None:
    for reason in dict.fromkeys(simulation.in_python.values()):
        first, *others = (name for name, why in simulation.in_python.items() if why == reason)
        more = f" (with {len(others):,} more)" if others else ""
        warnings.warn(f"{first}{more} runs as Python, not compiled: {reason}", stacklevel=3)
