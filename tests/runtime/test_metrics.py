import control
import numpy as np
import pytest

from blockrun.runtime import Builder
from blockrun.runtime.engine import play_back
from blockrun.runtime.plan import Meter

LONG = """
    rate: 1 kHz
    duration: 40 s
    blocks:
      x: {type: noise, mean: [1, -3]}
      u: {type: noise}
      lag: {type: transfer_function, in: go, num: 1, den: [5, 1], continuous: true}
      go: {type: step, at: 1 s, after: 2}
    log: [x, u, lag]
    metrics:
      peak: {peak: x, <<: &window {%s}}
      mean: {mean: x, <<: *window}
      mean_square: {mean_square: x, <<: *window}
      min: {min: x, <<: *window}
      max: {max: x.y.1, <<: *window}
      mean_abs: {mean_abs: x, <<: *window}
      rms: {rms: x, <<: *window}
      final: {final: x.y.1, <<: *window}
      cost: {cost: x, Q: [[2, 1], [1, 3]], input: u, R: 0.5, <<: *window}
      plain_cost: {cost: x, <<: *window}
      two_percent: {settling_time: lag, target: 2, <<: *window}
      five_percent: {settling_time: lag, target: 2, within: 5 %%, <<: *window}
      absolute: {settling_time: lag, target: 2, within: 0.5, <<: *window}
"""
SHORT = """
    rate: 10
    duration: 1
    blocks:
      angle: {type: ramp, slope: 10 deg/s}
      pair: {type: constant, value: [1, 2]}
    metrics:
      m: %s
"""


@pytest.mark.parametrize(
    ("window", "ticks"),
    [("", slice(None)), ("from: 1.1 s, to: 33.3 s", slice(1100, 33300)), ("from: 16.384 s", slice(16384, None))],
)
def test_every_kind_agrees_with_numpy_over_several_tapes(graph, window, ticks):
    result = graph(LONG % window).run()
    x, u, lag = (result[name][ticks] for name in ("x", "u", "lag"))

    def settling(band):
        return (max(np.flatnonzero(abs(lag - 2) > band), default=-1) + 1) / 1000

    assert result.metrics == pytest.approx(
        {
            "peak": abs(x).max(),
            "mean": x.mean(),
            "mean_square": (x**2).mean(),
            "min": x.min(),
            "max": x[:, 1].max(),
            "mean_abs": abs(x).mean(),
            "rms": np.sqrt((x**2).mean()),
            "final": x[-1, 1],
            "cost": np.mean(np.sum(x @ [[2, 1], [1, 3]] * x, axis=1) + 0.5 * u**2) / 2,
            "plain_cost": np.mean(np.sum(x**2, axis=1)) / 2,
            "two_percent": settling(0.04),
            "five_percent": settling(0.1),
            "absolute": settling(0.5),
        },
        rel=1e-11,
    )


@pytest.mark.parametrize(
    ("metric", "measured", "passed"),
    [
        ("{peak: angle, below: 10 deg}", True, True),
        ("{peak: angle, below: 8 deg}", True, False),
        ("{final: angle, above: 8 deg, below: 0.2}", True, True),
        ("{mean_square: angle, above: 100 deg^2}", True, False),
        ("{peak: angle, from: 2 s}", False, True),
        ("{peak: angle, from: 2 s, below: 1}", False, False),
        ("{settling_time: angle, target: 1 deg, below: 5 s}", False, False),
        ("{min: angle, from: 0.5 s, above: 4 deg}", True, True),
        ("{rms: angle, below: 5 deg}", True, False),
        ("{overshoot: angle, target: 8 deg, below: 13 %}", True, True),
        ("{overshoot: angle, target: 8 deg, below: 12 %}", True, False),
        ("{overshoot: angle, target: 8 deg, below: 1.1 deg}", True, True),
        ("{overshoot: angle, target: 8 deg, below: 0.9 deg}", True, False),
        ("{overshoot: angle, target: 8 deg, initial: -12 deg, below: 6 %}", True, True),
        ("{overshoot: angle, target: 0, below: 10 %}", False, False),
        ("{rise_time: angle, target: 5 deg, above: 399 ms, below: 401 ms}", True, True),
        ("{rise_time: angle, target: 20 deg, below: 5 s}", False, False),
    ],
)
def test_bounds(graph, metric, measured, passed):
    result = graph(SHORT % metric).run(compiled=False)
    assert (result.metrics["m"] is not None, result.passed) == (measured, passed)


@pytest.mark.parametrize(
    ("metric", "says"),
    [
        ("{peek: angle}", "Did you mean peak?"),
        ("{peak: angel}", "Did you mean angle?"),
        ("{peak: angle, bellow: 1}", "Did you mean below?"),
        ("{peak: angle, mean: angle}", "Give one of"),
        ("{peak: angle, below: 1 m}", "in rad"),
        ("{peak: angle, above: 2, below: 1}", "no value is both"),
        ("{peak: angle, from: 2, to: 1}", "is empty"),
        ("{final: pair}", "Name an element"),
        ("{cost: pair, Q: [1, 2, 3]}", "calls for 2×2"),
        ("{cost: pair, R: 1}", "Add `input"),
        ("{settling_time: angle}", "no band"),
        ("{settling_time: angle, target: 1 m}", "is in rad"),
        ("{overshoot: angle}", "Add `target"),
        ("{overshoot: pair, target: 1}", "Name an element"),
        ("{overshoot: angle, target: 1, below: 10}", "like 10 %"),
        ("{overshoot: angle, target: 1, above: 1 %, below: 1 deg}", "like 10 %"),
        ("{overshoot: angle, target: 1, below: 1 m}", "in rad"),
        ("{rise_time: angle, target: 1, initial: 1}", "no step"),
        ("{rise_time: angle, target: 1, below: 1 deg}", "in s"),
        ("{phase_margin: angel}", "Did you mean angle?"),
        ("{phase_margin: angle@pair}", "no block in pair reads angle"),
        ("{phase_margin: angle, above: 45}", "like 45 deg"),
        ("{phase_margin: angle, from: 1 s}", "has no `from`"),
        ("{phase_margin: angle, open: piar}", "Did you mean pair?"),
        ("{phase_margin: angle, hold: {angle: 1 m}}", "is in rad"),
        ("{gain_margin: angle, above: 2}", "like 6 dB"),
        ("{gain_margin: angle, above: 9 dB, below: 6 dB}", "no value is both"),
    ],
)
def test_a_wrong_metric(refused, metric, says):
    (problem,) = refused(SHORT % metric)
    assert problem.where.line == 7
    assert says in problem.message


@pytest.mark.parametrize(
    ("log", "labels"),
    [
        ("", ["angle", "pair"]),
        ("log: []", []),
        ("log: pair.y.1", ["pair.y.1"]),
        ("log: [t, pair, angle, pair]", ["pair", "angle"]),
    ],
)
def test_what_is_logged_does_not_change_the_metrics(graph, log, labels):
    result = graph(SHORT % f"{{mean: pair}}\n    {log}").run(compiled=False)
    assert (list(result), result.metrics) == (labels, {"m": 1.5})


def test_the_default_log_leaves_out_what_a_row_has_no_room_for(graph):
    blocks = f"m: {{type: constant, value: [{[1] * 100}]}}, v: {{type: constant, value: {[1] * 200}}}"
    assert [probe.label for probe in graph(f"rate: 1\nblocks: {{{blocks}, r: {{type: ramp}}}}").plan.log] == ["v", "r"]


def test_a_target_and_weights_follow_a_change_from_its_tick(graph):
    text = """
        rate: 1 kHz
        duration: 0.3 s
        params: {goal: 1, weight: 1}
        blocks:
          go: {type: constant, value: $goal}
          lag: {type: transfer_function, in: go, num: 1, den: [0.02, 1], continuous: true}
        log: [lag]
        metrics:
          settle: {settling_time: lag, target: $goal}
          effort: {cost: lag, Q: $weight}
    """
    changes = {0.05: {"goal": 3}, 0.1: {"goal": 2, "weight": 5}}
    result = graph(text).run(compiled=False, changes=changes)
    lag, goal, weight = result["lag"], np.repeat([1, 3, 2], [50, 50, 200]), np.repeat([1, 5], [100, 200])
    settled = np.flatnonzero(abs(lag - goal) > 0.02 * goal)[-1] + 1
    assert 100 < settled < 300
    assert result.metrics == pytest.approx({"settle": settled / 1000, "effort": np.mean(weight * lag**2) / 2})


def plan_of(spec):
    """A plan at 100 Hz with this metric, whose signal is x."""
    builder = Builder(rate=100)
    builder.add("x", "constant", value=0)
    builder.metric("m", **spec)
    return builder.build().plan


def fed(spec, x, cuts=(), revisions=()):
    """The meter of a metric that has been fed x. Each revision is a tick and the options that change then."""
    plan = plan_of(spec)
    meter = Meter(plan.metrics[0])
    for tick, options in revisions:
        meter.revise(tick, plan_of(spec | options).metrics[0])
    stretches = [(int(ticks[0]), x[ticks, None]) for ticks in np.split(np.arange(len(x)), cuts)]
    play_back(plan, [meter], stretches, len(x))
    return meter


@pytest.mark.parametrize("seed", range(12))
def test_a_step_up_or_down_from_anywhere_at_any_time_agrees_with_step_info(seed):
    rng = np.random.default_rng(seed)
    speed, damping, zero = rng.uniform([1, 0.15, -0.3], [4, 1.1, 0.3])
    system = control.tf([zero * speed**2, speed**2], [1, 2 * damping * speed, speed**2])
    t = np.arange(1500) / 100
    unit = control.step_response(system, t).outputs
    info = control.step_info(unit, t, final_output=1)
    start, size = rng.uniform(-5, 5), (-1) ** seed * rng.uniform(0.1, 3)
    x = np.r_[rng.uniform(-99, 99, 200), np.full(30, start), start + size * unit, rng.uniform(-99, 99, 50)]
    step = {"target": start + size, "from_": 2, "to": 17.3}
    specs = {"share": {"overshoot": "x"}, "far": {"overshoot": "x", "below": "9 m"}, "rise": {"rise_time": "x"}}
    cuts = range(1, len(x), 1 if seed < 2 else rng.integers(2, 300))
    found = {name: fed(spec | step, x, cuts).value for name, spec in specs.items()}
    assert found["share"] == pytest.approx(info["Overshoot"] / 100, abs=1e-12)
    assert found["far"] == pytest.approx(abs(size) * info["Overshoot"] / 100, abs=1e-12)
    assert found["rise"] == pytest.approx(info["RiseTime"], abs=0.01)  # step_info rounds to samples


def test_a_rise_time_is_finer_than_a_tick():
    lag = 1 - np.exp(-np.arange(200) / 30)
    assert fed({"rise_time": "x", "target": 1}, lag).value == pytest.approx(0.3 * np.log(9), abs=1e-4)


@pytest.mark.parametrize(
    ("spec", "tick"),
    [
        ({"min": "x", "above": -1}, 4),
        ({"max": "x", "below": 1}, 2),
        ({"overshoot": "x", "target": 1, "below": "50 %"}, 3),
        ({"overshoot": "x", "target": -1, "below": "2 m"}, 5),
    ],
)
def test_an_extreme_breaks_when_it_first_crosses_its_bound(spec, tick):
    assert fed(spec, np.array([0, 0.5, 1.2, 2, -2, -4, 3, -5]), [3, 6]).breach.tick == tick


def test_a_new_target_starts_a_new_step_and_the_worst_counts():
    x = np.array([0, 1.1, 1, 1, 0, -1.6, -1, -1, 0, 1.0])
    revisions = [(3, {"target": -1}), (7, {"target": 1})]
    assert fed({"overshoot": "x", "target": 1}, x, revisions=revisions).value == pytest.approx(0.3)


def turn(start, end):
    """A step between two headings in degrees with an overshoot of about a quarter, in rad, and the same wrapped."""
    t = np.arange(1500) / 100
    x = np.radians(end + (start - end) * np.exp(-t) * np.cos(2.3 * t))
    return x, np.angle(np.exp(1j * x))


@pytest.mark.parametrize("cuts", [(), range(1, 1500)])
@pytest.mark.parametrize("kind", ["overshoot", "rise_time"])
def test_a_step_that_wraps_or_goes_the_other_way_round_has_no_value(kind, cuts):
    for x, says in zip(turn(170, 190), ["never gets 10 %", "jumps by a turn"], strict=True):
        meter = fed({kind: "x", "target": "-170 deg"}, x, cuts)
        assert meter.value is None
        assert says in meter.score[0].why


def test_a_settling_time_has_no_value_only_if_the_wrap_cuts_its_band():
    def settling(x, target):
        return fed({"settling_time": "x", "target": target, "within": "2 deg"}, x, [40]).value

    unwrapped, wrapped = turn(170, 190)
    assert settling(wrapped, "-170 deg") == settling(unwrapped, "190 deg") > 1
    assert settling(turn(159, 179)[1], "179 deg") is None


def test_a_jump_of_a_length_or_a_fast_shaft_is_no_wrap():
    assert fed({"overshoot": "x", "target": "5 m"}, np.array([0, 6.25, 5])).value == 0.25
    assert fed({"overshoot": "x", "target": "10 rad"}, np.array([0, 2, 8.3, 11])).value == pytest.approx(0.1)
