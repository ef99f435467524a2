"""Compiles one kernel with numba. Only a cache miss imports this."""

from .ir import NotCompilable
from .jit import compile_adapt, compile_kernel, load_runtime
