"""Recognition of generated rhythms, which differ in tempo, size and wobble."""

import tempfile
from pathlib import Path

import numpy as np

import blockrun

IMITATOR = Path(blockrun.__file__).parent / "graphs" / "subgraphs" / "imitator.yaml"
JOINTS = [f"{side}_{angle}" for side in ("left", "right") for angle in ("aa", "fe", "hr")]
RATE = 100
CYCLES = 10
# The right arm's AA, FE and HR: each one's share of the size, its harmonic, and its phase in degrees.
STILL = (0, 1, 0)
TAUGHT = {
    "circle": [(1, 1, 0), (1, 1, 90), STILL],
    "reversed": [(1, 1, 0), (1, 1, -90), STILL],
    "line": [(1, 1, 0), (1, 1, 0), STILL],
    "other_line": [(1, 1, 0), (1, 1, 180), STILL],
    "wave": [(0.3, 1, 0), STILL, (1, 1, 0)],
    "eight": [(1, 1, 0), (0.7, 2, 0), STILL],
}
UNTAUGHT = {
    "flap": [(1, 1, 0), STILL, STILL],
    "punch": [STILL, (1, 1, 0), STILL],
    "stir": [STILL, (1, 1, 0), (1, 1, 90)],
    "three_loops": [(1, 1, 0), (1, 3, 0), STILL],
    "upright_eight": [(0.7, 2, 0), (1, 1, 0), STILL],
    "arc": [(1, 1, 0), (0.7, 2, 90), STILL],
    "reversed_eight": [(1, 1, 0), (0.7, 2, 180), STILL],
}
CONDITIONS = {
    "Steady": {},
    "The tempo rises by 40 %": {"drift": 0.4},
    "The idle arm sways by 0.05 rad RMS": {"sway": 0.05},
    "By 0.15 rad": {"sway": 0.15},
}


def movement(joints, rng, cycles, drift=0.0, sway=0.0):
    """The six angles at each tick, and the cycles done by then."""
    frequency = rng.uniform(0.6, 1.3)
    t = np.arange(int(RATE * cycles / frequency)) / RATE

    def wobble(rms, fastest):
        waves = np.outer(t, rng.uniform(0.05, fastest, 6)) + rng.uniform(0, 1, 6)
        return rms * np.sin(2 * np.pi * waves).sum(axis=1) / 3**0.5

    done = np.cumsum(frequency * (1 + drift * t / t[-1] + wobble(0.03, 0.4))) / RATE
    phase = 2 * np.pi * (done + rng.uniform())
    size = rng.uniform(0.3, 0.55) * (1 + wobble(0.07, 0.5))
    moving = [share * size * np.sin(harmonic * phase + np.radians(lead)) for share, harmonic, lead in joints]
    idle = [wobble(sway, 0.8) for _ in range(3)]
    return np.column_stack([angle + wobble(0.015, 3) for angle in idle + moving]), done


def write(file, angles):
    rows = np.column_stack([np.arange(len(angles)) / RATE, angles])
    np.savetxt(file, rows, "%.4f", ",", header=",".join(["t", *JOINTS]), comments="")
    return file


def scores(seed, folder):
    """For each condition and movement, the shares of ticks named rightly and wrongly after its third cycle."""
    rng = np.random.default_rng(seed)
    maps = folder / f"{seed}.yaml"
    lessons = [(name, write(folder / f"{name}.csv", movement(TAUGHT[name], rng, 3, sway=0.05)[0])) for name in TAUGHT]
    blockrun.train(lessons, maps)
    shown = {
        (condition, name): movement(joints, rng, CYCLES, **settings)
        for condition, settings in CONDITIONS.items()
        for name, joints in (TAUGHT | UNTAUGHT).items()
    }
    rest = np.zeros((3 * RATE, len(JOINTS)))
    angles = np.vstack([part for angles, _ in shown.values() for part in (rest, angles)])
    builder = blockrun.Builder(rate=RATE)
    builder.add("person", "csv_source", file=write(folder / "shown.csv", angles))
    builder.add("imitator", str(IMITATOR), "person", maps=maps, frozen=True)
    builder.log("imitator.recognised")
    run = builder.build().run(len(angles) / RATE)
    found = {}
    end = 0
    for (condition, name), (_, done) in shown.items():
        end += len(rest) + len(done)
        ticks = np.arange(end - len(done), end)[done > 3]
        shares = {label: run[f"imitator.recognised.{label}"][ticks].mean() for label in TAUGHT}
        right = shares.pop(name, 0.0)
        found[condition, name] = right, sum(shares.values())
    return found


def table(seeds):
    """For each condition, the percentages of taught ticks named and misnamed, and of untaught ones named."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [scores(seed, Path(folder)) for seed in seeds]

    def mean(condition, names):
        return 100 * np.mean([run[condition, name] for run in runs for name in names], axis=0)

    return {condition: (*mean(condition, TAUGHT), mean(condition, UNTAUGHT)[1]) for condition in CONDITIONS}
