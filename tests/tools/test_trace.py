import numpy as np
import pytest

from blockrun.runtime import Builder
from blockrun.tools.trace import BUCKETS, Buckets, Trace


def test_each_bucket_has_the_least_mean_and_greatest_of_its_ticks():
    builder = Builder(rate=1)
    builder.add("x", "noise")
    random, trace = np.random.default_rng(0), Trace(builder.build().plan)
    values = random.standard_cauchy(5 * BUCKETS)
    cuts = [0, *sorted(random.choice(np.arange(1, len(values)), 30, replace=False)), len(values)]
    for start, stop in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        trace.write(start, values[start:stop, None])
    (curve,), buckets = trace.curves(), values.reshape(-1, 8)
    np.testing.assert_allclose([curve.low, curve.mean, curve.high], [buckets.min(1), buckets.mean(1), buckets.max(1)])


def test_signals_of_one_quantity_are_shown_in_one_unit():
    builder = Builder(rate=1)
    for name, value in {"angle": "1 rad", "target": "1 rad", "volts": "1 V", "plain": 1}.items():
        builder.add(name, "constant", value=value)
    builder.metric("peak", peak="angle", below="90 deg")
    trace = Trace(builder.build().plan)
    trace.write(0, np.ones((1, 4)))
    shown = {curve.name: (curve.unit, round(curve.high[0])) for curve in trace.curves()}
    assert shown == {"angle": ("deg", 57), "target": ("deg", 57), "volts": ("V", 1), "plain": ("", 1)}


@pytest.mark.parametrize("most", [1, 7, 300])
def test_buckets_do_not_depend_on_the_sizes_of_writes_and_leave_gaps_empty(most):
    random, buckets = np.random.default_rng(most), Buckets(2, 10, np.fmax)
    values, tick = random.normal(size=(2, 1280)), 0
    values[:, 200:600] = np.nan
    while tick < 1280:
        stop = min(tick + random.integers(1, most + 1), 200 if tick < 200 else 1280)
        buckets.write(tick, values[:, tick:stop])
        expected = np.fmax.reduceat(values[:, :stop], np.arange(0, stop, buckets.span), axis=1)
        np.testing.assert_array_equal(buckets.filled, expected.T)
        tick = 600 if stop == 200 else stop
    assert buckets.span == 128
