"""Compiles one kernel to LLVM's intermediate form, and caches it. It imports nothing from the rest of the engine.

`kernel` says what is compiled, `cache` gives its code, and `fingerprint` makes the key. On a miss `jit` runs numba, by
`pipeline` for blockrun's functions and by `strict` for users'. Nothing before that imports numba.
"""
