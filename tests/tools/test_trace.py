import numpy as np

from blockrun.runtime import Builder
from blockrun.tools.trace import BUCKETS, Trace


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
