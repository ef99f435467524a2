"""The Gymnasium environment over a simulation."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import gymnasium
import numpy as np

from ...runtime import Graph, Invalid


class GraphEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """A graph as an environment, as `blockrun.env` makes it. `simulation` is the running graph.

    An observation is of the coming tick, as the last tick's outputs do not yet show what its action did.
    """

    def __init__(
        self,
        graph: Graph,
        actions: Sequence[str],
        observations: Sequence[str],
        reward: str,
        terminated: str | None,
        bounds: tuple[Any, Any],
        ticks: int,
        last_tick: float,
    ) -> None:
        self._ticks = ticks
        self._last_tick = last_tick
        with ExitStack() as undo:
            self.simulation = undo.enter_context(graph.start())
            self._action = self._addresses("action", actions)
            self._observation = self._addresses("observation", observations)
            self._reward = self._address("reward", reward)
            self._terminated = None if terminated is None else self._address("terminated", terminated)
            self._low, self._high = _bounds(*bounds, len(self._action))
            undo.pop_all()
        self.action_space = gymnasium.spaces.Box(self._low.astype(np.float32), self._high.astype(np.float32))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self._observation.shape, np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. `options` are new values of params, which last."""
        super().reset(seed=seed)
        if options:
            self.simulation.set(**options)
        self.simulation.reset(int(self.np_random.integers(2**31)) if seed is None else seed)
        return self.simulation.preview()[self._observation], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Hold an action for a step's ticks, or until it is terminated. A fault of the graph raises `Fault`."""
        simulation = self.simulation
        action = _numbers(action)
        if action.size != len(self._action):
            raise Invalid(f"the action has the shape {action.shape}, but should have {self._action.shape}.")
        simulation.memory[self._action] = np.minimum(np.maximum(action.ravel(), self._low), self._high)
        simulation.step()
        for _ in range(self._ticks - 1):
            if self._terminated is not None and simulation.preview(checked=True).item(self._terminated):
                break
            simulation.step()
        outputs = simulation.preview(checked=True)
        terminated = self._terminated is not None and outputs.item(self._terminated) != 0
        truncated = simulation.tick >= self._last_tick
        return outputs[self._observation], outputs.item(self._reward), terminated, truncated, {}

    def close(self) -> None:
        self.simulation.close()

    def _addresses(self, argument: str, names: Sequence[str]) -> np.ndarray:
        parts = []
        for name in names:
            try:
                addresses, is_input = self.simulation.locate(name)
            except KeyError as error:
                raise Invalid(f"{argument}: {error.args[0]}") from None
            if argument == "action" and not is_input:
                raise Invalid(f"action: {name} is computed by the graph. Name an `input` block.")
            parts.append(np.ravel(addresses))
        return np.concatenate(parts)

    def _address(self, argument: str, name: str) -> int:
        addresses = self._addresses(argument, [name])
        if len(addresses) != 1:
            raise Invalid(f"{argument}: {name} has {len(addresses)} elements. Name a signal of one number.")
        return addresses.item()


def _numbers(action: Any) -> np.ndarray:
    with suppress(ValueError):  # a ragged list
        if (numbers := np.asarray(action)).dtype.kind in "biuf":
            return numbers
    raise Invalid(f"the action is {action!r:.40}. Give numbers, as in `action_space`.")


def _bounds(low: Any, high: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        low, high = (np.broadcast_to(np.asarray(bound, float), size).copy() for bound in (low, high))
    except (TypeError, ValueError):
        found = f"low and high are {low!r:.40} and {high!r:.40}"
        raise Invalid(f"{found}. Give each as one number in SI, or as {size}, like the action.") from None
    if not (low < high).all():
        raise Invalid(f"low is {low.tolist()} and high is {high.tolist()}. Put low below high.")
    return low, high
