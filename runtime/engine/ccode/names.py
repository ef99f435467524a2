"""Turns any text into an identifier that C, C++ and the usual headers leave free."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable

LONGEST = 48

_LANGUAGES = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
    co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
    return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"""
# Those of C's headers, of compilers and of Arduino's cores. One that takes arguments does no harm to a variable.
_MACROS = """complex errno i386 imaginary linux math_errhandling mips noreturn signgam sparc stderr stdin stdout sun
    unix near far pascal cdecl interface small"""
_RESERVED = frozenset(f"{_LANGUAGES} {_MACROS}".split())


class Namespace:
    """Gives out identifiers that differ from one another, and from those `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def add(self, text: str, keep_case: bool = False) -> str:
        """A new identifier like the text. Macros are in capitals, so only a name like `A` or `P0` may keep its case."""
        letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        name = "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:LONGEST].rstrip("_") or "x"
        if not keep_case or re.search(r"[A-Z].*[A-Z]", name):
            name = name.lower()
        if name[0].isdigit():
            name = f"x{name}"
        if name in _RESERVED or re.fullmatch(r"(u?int|char|float|double|size)\w*_t", name):
            name += "_"
        numbered = (f"{name.rstrip('_')}_{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([name], numbered) if each not in self._taken)
        self._taken.add(name)
        return name
