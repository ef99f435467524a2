"""The C that is written: its numbers in either precision, its library, and its few helper functions."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import numpy as np

REAL = "real"
WHOLE = "int64_t"
SHORT = "int32_t"
WIDTH = 112  # of a line, before it is indented

LIBRARY = frozenset(
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs floor fmax fmin
    fmod hypot ldexp lgamma log log10 log1p log2 nearbyint nextafter pow rint round sin sinh sqrt tan tanh tgamma
    trunc""".split()  # noqa: SIM905
)
HELPERS = {
    "to_whole": """/* A cast that is defined for every x. */
static int64_t to_whole(real x)
{
    return x > -(real)INT64_MAX && x < (real)INT64_MAX ? (int64_t)x : INT64_MIN;
}""",
    "sum_overflows": """static int sum_overflows(int64_t a, int64_t b)
{
    return b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b;
}""",
    "difference_overflows": """static int difference_overflows(int64_t a, int64_t b)
{
    return b < 0 ? a > INT64_MAX + b : a < INT64_MIN + b;
}""",
    "product_overflows": """static int product_overflows(int64_t a, int64_t b)
{
    if (a == 0 || a == -1) return a == -1 && b == INT64_MIN;
    return (int64_t)((uint64_t)a * (uint64_t)b) / a != b;
}""",
    "to_real": """/* For a long number, a 32-bit processor would call a kilobyte of library code. */
static real to_real(int64_t n)
{
    if (n == (int32_t)n) return (real)(int32_t)n;
    return (real)(int32_t)(n >> 32) * (real)4294967296 + (real)(uint32_t)n;
}""",
    "RELOAD": """/* Past this, numbers are read from the state again. GCC would keep copies of them on the stack. */
#if defined(__GNUC__) && defined(__arm__)
#define RELOAD __asm__("" ::: "memory")
#else
#define RELOAD
#endif""",
    "APART": """/* A function that needs all the registers. */
#ifdef __GNUC__
#define APART __attribute__((noinline))
#else
#define APART
#endif""",
    "plus_zeros": """/* Adds 0 times each number, which is 0 unless that is infinite or NaN. */
static inline real plus_zeros(real sum, const real *x, int32_t count)
{
    for (int32_t i = 0; i < count; i++) sum += 0 * x[i];
    return sum;
}""",
    "all_finite": """#ifdef __GNUC__
#define SELDOM __attribute__((cold, noinline))
#else
#define SELDOM
#endif

SELDOM static int all_finite(const real *x, int32_t count)
{
    while (count > 0 && 0 * x[count - 1] == 0) count--;
    return count == 0;
}""",
}
# What a variable of a function may not hide.
CALLED = frozenset(
    {REAL, "SELDOM", "isnan", "signbit", *HELPERS, *LIBRARY, *(f"{name}f" for name in LIBRARY)},
)


class NotExportable(Exception):
    """A kernel does something that plain C cannot. The message says what, and follows a block's name."""


class Dialect:
    """Spells numbers and library calls for a `real` that is a double, or with `float32` a float."""

    def __init__(self, float32: bool) -> None:
        self.float32 = float32
        self.type = "float" if float32 else "double"
        self.dtype = np.dtype(np.float32 if float32 else np.float64)
        self._suffix = "f" if float32 else ""

    def real(self, number: float) -> str:
        """A literal. One beyond a float's range goes to the end of that range, so a limit or a floor stays one."""
        if math.isnan(number):
            return "(real)NAN"
        if math.isinf(number):
            return "(real)INFINITY" if number > 0 else "-(real)INFINITY"
        if self.float32 and number:
            limits = np.finfo(np.float32)
            number = math.copysign(min(max(abs(number), float(limits.tiny)), float(limits.max)), number)
        return str(self.dtype.type(number)) + self._suffix

    def numbers(self, values: np.ndarray) -> list[str]:
        """The literals of an array of reals, or of whole numbers."""
        return list(map(self.real if values.dtype.kind == "f" else whole, values.tolist()))

    def function(self, name: str) -> str:
        return name + self._suffix


def whole(number: int) -> str:
    return {-(2**63): "INT64_MIN", -(2**31): "INT32_MIN"}.get(number, str(number))


def table(type: str, name: str, literals: list[str]) -> list[str]:
    """The lines that define a constant array."""
    start = f"static const {type} {name}[{len(literals)}] = {{"
    if len(line := f"{start}{', '.join(literals)}}};") <= WIDTH:
        return [line]
    return [start, *indented(f"{', '.join(literals[at : at + 4])}," for at in range(0, len(literals), 4)), "};"]


def filled(start: str, items: list[str], end: str) -> list[str]:
    """A list with commas, on as few lines as it needs."""
    lines = [start]
    for index, item in enumerate(items):
        piece = item + (end if index == len(items) - 1 else ",")
        if index and len(lines[-1]) + len(piece) >= WIDTH:
            lines.append(f"    {piece}")
        else:
            lines[-1] += f" {piece}" if index else piece
    return lines


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else line for line in lines]


def comment(text: str) -> str:
    """Any text as one line of ASCII that stays inside a comment: it has no `*/`, `/*`, trigraph or backslash."""
    plain = re.sub(r"[^ -\[\]-~]", "?", " ".join(text.split()))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", plain)
