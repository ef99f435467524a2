"""The experiments behind docs/primitives.md. The tests hold the same ones to their targets."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from blockrun.runtime import Builder, Result, Simulation, load

HERE = Path(__file__).parent
IMITATION = HERE.parents[1] / "graphs" / "imitation.yaml"
SHIPPED_MAPS = IMITATION.with_name("maps") / "arms.yaml"
LESSONS, HELD_OUT, OTHER_SEEDS = 80, 50, 1000
NINE_RATIOS = np.array([1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 4 / 3, 3 / 2, 2, 3])
FIGURES = ("ratio", "amplitude", "path", "recognised", "unknown")

Scores = dict[str, np.ndarray]


def enough(movements: int, cycles: float) -> float:
    """Seconds for that many of the demonstrator's movements: their mean length, and four standard deviations."""
    return movements * (3 + 1.51 * cycles) + 4 * cycles * movements**0.5


def teach(path: Path, seed: int, **params: Any) -> Path:
    """Train the left arm's maps on the paper's 80 movements, of which a third are the right arm's alone."""
    graph = load(HERE / "exam.yaml", movements=LESSONS, arms="any", cycles=4, frozen=False, **params)
    graph.run(enough(LESSONS, 4), seed=seed, save=path)
    return path


def examine(seed: int, movements: int = HELD_OUT, **params: Any) -> Scores:
    """Score frozen maps on new movements, as each has been watched for four slow cycles."""
    run = load(HERE / "exam.yaml", movements=movements, **params).run(enough(movements, 8), seed=OTHER_SEEDS + seed)
    scores = [score(run, np.flatnonzero(run["teacher.number"] == number)) for number in range(movements)]
    return {key: np.array([each[key] for each in scores if key in each]) for key in FIGURES}


def score(run: Result, ticks: np.ndarray) -> dict[str, float]:
    progress = run["teacher.progress"][ticks]
    alone = ticks[(progress > 4) & (progress <= 8)]
    last = alone[0] - 1
    f, a = run["teacher.frequency"][last, :3], run["teacher.amplitude"][last, :3]
    fitted_f, fitted_a = run["imitator.adaptive.frequency"][last], run["imitator.adaptive.amplitude"][last]
    shown, made = run["arms.hands.left"][alone], run["arms.hands.right"][alone] * [1, -1, 1]
    named = run["imitator.recognised"][last, 1:]
    found = {
        "amplitude": np.abs(fitted_a[a > 0] / a[a > 0] - 1).max(),
        "path": rms_distance(shown, made),
        "recognised": float(np.array_equal(named, run["teacher.label"][last])),
        "unknown": run["imitator.unknown"][last],
    }
    if f[0] and f[1]:  # a figure 8, whose ratio is meant to be 2:1 even if the demonstrator is off
        meant = 2.0 if f[0] > f[1] else 0.5
        found["ratio"] = abs(fitted_f[0] / fitted_f[1] / meant - 1) if fitted_f[1] else 1.0
    return found


def rms_distance(a: np.ndarray, b: np.ndarray | float) -> float:
    return float(np.sqrt(np.mean(np.sum((a - b) ** 2, axis=-1))))


def held_out(seeds: Iterable[int], trials: dict[str, dict[str, Any]], **training: Any) -> dict[str, Scores]:
    """Train once for each seed, examine under each trial's params, and pool the seeds."""
    found: dict[str, list[Scores]] = {name: [] for name in trials}
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            maps = teach(Path(folder, f"{seed}.yaml"), seed, **training)
            for name, params in trials.items():
                found[name].append(examine(seed, **{"maps": maps, **training, **params}))
    return {name: {key: np.concatenate([s[key] for s in each]) for key in each[0]} for name, each in found.items()}


def bare_map(width: int = 2, rate: float = 100, params: dict[str, Any] | None = None, **settings: Any) -> Builder:
    """One map, `som`, that is fed estimates through the inputs `f` and `a`."""
    builder = Builder(rate=rate, params=params or {})
    wires = {"frequency": builder.add("f", "input", initial=[0] * width)}
    wires["amplitude"] = builder.add("a", "input", initial=[0] * width)
    builder.add("som", "som_primitive", wires, **settings)
    return builder


def show(simulation: Simulation, frequency: Any, amplitude: Any, ticks: int = 1) -> None:
    """Begin a new movement, and keep it up."""
    simulation["f"], simulation["a"] = 0, 0
    simulation.step()
    simulation["f"], simulation["a"] = frequency, amplitude
    until = simulation.tick + ticks
    while simulation.tick < until:
        simulation.advance(until - simulation.tick)


def catch_up(simulation: Simulation) -> None:
    while simulation["som.rehearsing"]:
        simulation.advance(10)


def nine_ratios(seeds: Iterable[int], **params: Any) -> np.ndarray:
    """The ratio errors of one map that has learned six movements of each ratio. An unknown one counts as 100 %."""
    errors = []
    with bare_map(**params).build().start() as simulation:
        for seed in seeds:
            simulation.reset(seed)
            chance = np.random.default_rng(seed)
            for ratio in chance.permutation(np.repeat(NINE_RATIOS, 6)):
                show(simulation, *estimates(ratio, chance), ticks=400)
            catch_up(simulation)
            for ratio in np.repeat(NINE_RATIOS, 6):
                show(simulation, *estimates(ratio, chance))
                first, second = simulation["som.fitted_frequency"]
                errors.append(abs(first / second / ratio - 1) if simulation["som.verdict"][0] > 0 else 1.0)
    return np.array(errors)


def estimates(ratio: float, chance: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and amplitudes that are each off by 1 %, so that passing them on unchanged would show."""
    f, a = chance.uniform(1, 2) * np.array([ratio, 1]), np.full(2, chance.uniform(0.2, 0.7))
    return f * chance.normal(1, 0.01, 2), a * chance.normal(1, 0.01, 2)


def hand_errors(kind: str, frequency: float, seeds: Iterable[int]) -> np.ndarray:
    """The RMS distance from the demonstrator's hands to the physical humanoid's, over the fourth to the seventh 8."""
    graph = load(IMITATION, movements=0, then=kind, frequency=frequency, maps=SHIPPED_MAPS)
    ticks, errors = round(800 / frequency), []
    for seed in seeds:
        (miss,) = watched(graph.start(seed=seed), 1 + 14 / frequency, "miss")
        errors.append(rms_distance(miss[-ticks:], 0))
    return np.array(errors)


def watched(simulation: Simulation, until: float, *names: str) -> list[np.ndarray]:
    """Any signals, logged or not, with a row for each tick from now until that time."""
    rows = []
    with simulation:
        while simulation.t < until:
            simulation.step()
            rows.append([simulation[name] for name in names])
    return [np.array(column) for column in zip(*rows, strict=True)]
