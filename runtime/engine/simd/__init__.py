"""Runs many cases of one graph side by side, one in each lane of the processor's vectors, from the same kernels.

`runner` is the way in. `schedule` finds which words of memory differ between cases, and `kernels` gives each kernel's
code for that. On a miss in the cache, `flow` and `variance` study the kernel, and `widening` and
`operations` write it again.
"""

from .runner import SimdResults, SimdRunner
