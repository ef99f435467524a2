"""Seeded, small bodies for a block's `update`, and a way to run many of them both compiled and as Python.

A body reads the inputs a, b and u and the integer k, and writes the states x, n, v, M and out. Only `out` takes the
results of functions whose last digit may differ between libraries, so that no branch or rounding can magnify it.
"""

import math
import random
import re
import textwrap
from collections import Counter

import numpy as np

from blockrun.runtime import Builder, Fault, GraphError
from blockrun.runtime.engine.memory import TICK

HEAD = """
import math
import numpy as np
from blockrun.runtime import Block, Input, Param, State, linalg

GAIN, COUNT, TABLE, PAIR = 2.5, 3, np.array([0.5, -1.0, 2.0]), (1.5, -2.0)

TABLE.flags.writeable = False

def ratio(p, q=2):
    return p / q

def clamp(p, low, high):
    return max(low, min(high, p))

def sign(p):
    if p > 0:
        return 1
    return -1.0 if p < 0 else 0

def bump(array, by):
    array += by
    return 1.0

class Base(Block):
    which, a, b, u = Input(), Input(), Input(), Input(3)
    number, k = Param(), Param(default=3, integer=True)
    x, n, v, M, out = State(), State(integer=True), State(3), State(3, 3), State(3)
    last_f, last_i = State(), State(integer=True)

    def setup(self):
        self.x, self.n, self.v, self.M = 0.25, 2, [1.0, -2.0, 0.5], [[2, 1, 0], [-1, 3, 0.5], [0, 4, -2]]

    def scaled(self, p):
        return self.k * p
"""
STATES = ("x", "n", "v", "M", "out", "last_f", "last_i")
VALUES = (0.0, 0.0, 1.0, -1.0, 0.5, -0.75, 1.5, 2.0, 2.5, -3.0, 4.0, 7.0, 800.0, -1e200)

# A capital in angle brackets is replaced by one of its lines. The lines before the blank one end the descent.
GRAMMAR = {
    # floats
    "F": """
        self.a ; self.b ; self.a ; self.b ; self.x ; f ; f ; self.u[1] ; 0.0 ; 0.5 ; -2.0 ; GAIN ; math.inf ; math.nan

        (<N> + <F>) ; (<F> - <N>) ; (<N> * <F>) ; (<N> / <N>) ; (<F> // <N>) ; (<N> % <F>) ; (-<F>) ; abs(<F>)
        <F> ** 2 ; float(<N>) ; min(<N>, <F>) ; max(<F>, <N>) ; max(<F>, <F>, <F>) ; (<N> if <B> else <F>)
        (<F> or <F>) ; (<F> and <N>) ; divmod(<F>, <N>)[1] ; math.sqrt(<N>) ; math.copysign(<F>, self.a)
        math.fabs(<N>) ; np.sqrt(<F>) ; np.sign(<F>) ; np.floor(<F>) ; np.rint(<F>) ; np.minimum(<F>, <N>)
        np.fmax(<F>, <F>) ; np.fmod(<F>, <F>) ; np.clip(<F>, <F>, <F>) ; round(<F>, 1) ; np.float64(<N>) ; np.abs(<F>)
        ratio(<N>, <N>) ; ratio(<F>) ; clamp(<F>, -1, <F>) ; sign(<F>) ; self.scaled(<F>) ; (<B> * <F>)
        <A>[<J>] ; <A>[<J>] ; self.M[<J>, <J>] ; self.M.flat[<I>] ; PAIR[<J>] ; (<F>, <F>)[<J>] ; (<L>)[<J>]
        min(<A>) ; max(<L>) ; sum(<L>) ; sum(<A>) ; <A>.sum() ; np.max(<A>) ; <A>.min() ; np.prod(<A>)
    """,
    # integers
    "I": """
        i ; i ; self.n ; self.k ; self.tick ; 0 ; 1 ; 2 ; -1 ; -3 ; 10 ; COUNT ; 4611686018427387904 ; 3037000500

        (<I> + <I>) ; (<I> - <I>) ; (<I> * <I>) ; (<I> // <I>) ; (<I> % <I>) ; (-<I>) ; (~<I>) ; abs(<I>) ; (<I> + <B>)
        (<I> & <I>) ; (<I> ^ <I>) ; (<I> << <I> % 70) ; (<I> >> <J>) ; (<I>) ** 2 ; (<I>) ** (<I> % 5) ; 2 ** (<I> % 70)
        int(<F>) ; int(<F>) ; round(<F>) ; math.floor(<N>) ; math.ceil(<F>) ; math.trunc(<F>) ; int(<B>) ; min(<I>, <I>)
        (<I> if <B> else <I>) ; len(<A>) ; len(<L>) ; np.argmax(<A>) ; <A>.argmin() ; sum([<I>, <I>]) ; np.sign(<I>)
        (<A> > <F>).sum() ; len(range(<J>, <J>, <J>)) ; divmod(<I>, <I>)[0] ; np.searchsorted(TABLE[1:], <F>)
    """,
    # booleans
    "B": """
        (self.a > 0) ; (self.b < 1) ; (f > 0) ; (i == 2) ; True ; False

        (<N> < <N>) ; (<F> >= <F>) ; (<N> == <N>) ; (<F> != <F>) ; (<F> < <F> <= <F>) ; (not <N>) ; (not <B>) ; (~<B>)
        (<B> and <B>) ; (<B> or <B>) ; (<B> & <B>) ; (<B> ^ <B>) ; (<B> * <B>) ; (<B> + <B>) ; bool(<N>) ; max(<B>, <B>)
        math.isnan(<F>) ; np.isfinite(<F>) ; (<I> in (0, 2)) ; (<A> > <F>).any() ; np.all(<A>) ; any(<L>)
        (<B> if <B> else <N>) ; isinstance(<N>, int) ; np.isclose(<F>, <F>)
    """,
    "N": "<F> ; <F> ; <I>\n\n<F> ; <F> ; <I> ; <I> ; <B>",
    # indices, some of them out of range
    "J": "0 ; 1 ; 2 ; -1 ; -3 ; i ; self.n ; int(self.b)\n\n0 ; 1 ; -2 ; 3 ; -4 ; i ; <I> % 3 ; <I> ; <N> % 3",
    # arrays, most of them of three elements
    "A": """
        self.u ; self.v ; self.u ; self.v ; w ; TABLE ; self.M[1] ; self.M[:, 0] ; self.v[::-1]

        (<A> + <A>) ; (<A> * <N>) ; (<F> - <A>) ; (<A> / <A>) ; (<A> // <F>) ; (<A> % <F>) ; (-<A>) ; <A> ** 2
        <A>[<J>:<J>] ; <A>[::<J>] ; <A>[<J>:] ; <A>[<A> > <F>] ; <A>[np.array([<J>, 0, 1])] ; <A>.copy() ; self.M[<J>]
        (<A> * 2 + bump(self.v, <F>))
        np.abs(<A>) ; np.sign(<A>) ; np.maximum(<A>, <F>) ; np.clip(<A>, <F>, <F>) ; np.where(<A> > <F>, <A>, <N>)
        np.array([<N>, <N>, <N>]) ; np.array(<L>) ; np.full(3, <N>) ; np.arange(3) ; (<A> > <F>) ; np.zeros(<J> % 5)
        np.cumsum(<A>) ; np.roll(<A>, <J>) ; np.sort(<A>) ; np.flip(<A>) ; <A>.astype(np.int64) ; np.round(<A>)
        np.concatenate((<A>[:1], <A>[1:])) ; np.diff(<A>) ; self.M.sum(axis=0) ; np.array([<F> * e for e in <A>])
    """,
    # lists
    "L": """
        [0] * 3 ; [0.0] * 3 ; [self.a, self.b] ; [1, 2.5, self.a]

        [<N>, <N>, <N>] ; [<F>] * 3 ; [<F> * e for e in range(3)] ; [e for e in <A> if e > <F>] ; (<L> + <L>)
        (<L>)[<J>:] ; (<L>)[::-1] ; list(<A>)
    """,
    # what is right only to its last digits
    "R": """
        <F>

        math.<math>(<N>) ; math.<math>(<F>) ; np.<numpy>(<N>) ; np.<numpy>(<A>) ; math.pow(<N>, <N>) ; (<N>) ** <E>
        (<F>) ** <F> ; (<F>) ** -1 ; (<F>) ** 3 ; (<F>) ** <J> ; <F> * 10 ** -(<I> % 9) ; 2 ** (i % 9 - 4) * <F>
        <A> ** 3 ; <A> ** <F> ; math.hypot(<F>, <N>) ; math.atan2(self.a, <F> + 0.0) ; np.hypot(<F>, <F>)
        min(1.0, math.<math>(<F>)) ; max(np.<numpy>(<F>), <F>) ; np.mean(<A>) ; np.std(<A>) ; np.median(<A>)
        self.M @ self.u ; np.dot(<A>, TABLE) ; np.linalg.norm(<A>) ; np.cross(TABLE, <A>) ; linalg.dot(<A>, TABLE)
        np.interp(<F>, (0.0, 1.0, 3.0), TABLE) ; np.linspace(self.a, 2.0, 3)
    """,
    "E": "(<J> % 9 - 3)",
    "math": "sin ; cos ; tan ; asin ; acos ; atan ; exp ; log ; log10 ; log1p ; sinh ; tanh ; atanh ; erf ; gamma",
    "numpy": "sin ; tan ; arcsin ; arccos ; exp ; log ; log2 ; tanh ; cosh ; expm1 ; cbrt ; sinc ; radians",
    "op": "+= ; -= ; *= ; /=",
    # arrays to write into, some of them read-only
    "W": "self.v ; self.v ; w ; self.M[0] ; self.M[:, 1] ; self.v[::-1] ; self.v[1:] ; self.M.T[2] ; <V>",
    "V": "self.u.ravel() ; np.flip(self.v) ; self.M.reshape(9)[2:5] ; np.asarray(self.v) ; (self.v, w)[1]",
    # statements, in which | starts a new line and > indents it
    "S": """
        self.x = <N> ; self.x <op> <N> ; self.n = <I> ; self.n += <N> ; f = <N> ; f <op> <F> ; i = <I> ; i *= <I>
        self.out = <R> ; self.out = <R> ; self.out = <R> ; self.v[<J>] = <N> ; self.M[<J>, <J>] <op> <F>

        self.x = <F> ; self.n = <I> ; self.out = <R> ; self.out = <R> ; f, i = <N>, <I> ; self.x, f = f, self.x
        if <B>:|><S> ; if <B>:|><S>|else:|><S> ; if <N>:|>g = <N>|self.x = g ; if <B>:|>return
        for j in range(<J> % 4):|><S>|>g = <F> + j|self.x = g ; for i in range(3):|><S>|>if <B>:|>>break
        for j, e in enumerate(<A>):|>self.v[j] = e + <F> ; for j in range(<J> % 4):|>pass|self.n = j
        j = 0|while j < 3 and <B>:|>j += 1|>f += <N> ; self.out = <R> ; self.out = <R> ; self.x = <N> ; self.n = <I>
        self.v = <A> ; self.v = <L> ; self.v = (<N>, <N>, <N>) ; self.v <op> <A> ; self.M <op> self.M.T ; f, g = <A>[:2]
        w = <A> ; w = <W>|w <op> <A> ; w = <W>|w[<J>] = <N> ; <W>[<J>:<J>] = <N> ; <W>[:] = <A> ; <W>[1:] <op> <A>[:-1]
        <W>.flat[<J>] = <N> ; <W>.fill(<N>) ; <W>[<A> > <F>] = <F> ; bump(<W>, <A>) ; np.add(<A>, <A>, <W>)
        linalg.matvec(self.out, self.M, <A>) ; h = <L>|h[<J>] = <N>|self.x = h[0] ; h = <L>|h.append(<N>)|self.x = h[-1]
        h = <L>|m = h|m += <L>|self.n = len(h) ; c = np.arange(3)|c[<J>] <op> <N>|self.v = c
        def inner(p):|>return p * f + <N>|f = <F>|self.x = inner(<N>)
    """,
}
MAKES_ARRAYS = re.compile(r"<[ALW]>|\[<I>, |TABLE|self\.M( @|\.T)|arange|linspace|isclose")
# The first value of each local variable, and how its last is kept.
LOCALS = {"f": ("f = 1.5", "self.last_f = f"), "i": ("i = 2", "self.last_i = i"), "w": ("w = self.v", "pass")}


def body(seed, arrays=True):
    """Without `arrays` it makes no array or list, and compiles several times as fast."""
    chance = random.Random(seed)

    def expand(symbol, depth):
        ends, _, deeper = GRAMMAR[symbol].strip().partition("\n\n")
        lines = deeper if deeper and chance.random() < depth / 2.5 else ends
        choices = re.split(r" ; |\n", lines.strip())
        text = chance.choice([each for each in choices if arrays or not MAKES_ARRAYS.search(each)]).strip()
        text = re.sub(r"\|(>*)", lambda found: "\n" + "    " * len(found[1]), text)

        def fill(found):
            indent = re.match(" *", text[: found.start()].rpartition("\n")[2])[0]
            inner = max(depth - 1, 2) if symbol == "S" and found[1] != "S" else depth - 1
            return expand(found[1], inner).replace("\n", "\n" + indent)

        return re.sub(r"<([A-Z]|[a-z]+)>", fill, text)

    text = "\n".join(expand("S", 2.5) for _ in range(chance.choice((1, 1, 2))))
    for name, (first, last) in LOCALS.items():
        if re.search(rf"\b{name}\b", text):
            text = f"{first}\n{text}\n{last}"
    return text


class Trial:
    """Bodies as the blocks of one graph, of which the input `which` picks the one to run."""

    def __init__(self, bodies):
        self.bodies = dict(enumerate(bodies))
        self.refused = []
        self._namespace = {"__name__": "generated"}
        exec(HEAD, self._namespace)
        self._classes = {number: self._define(text) for number, text in self.bodies.items()}
        while not self._start():
            pass

    def in_python(self):
        """The reason for each body that is not compiled."""
        return {self.bodies[int(name[1:])]: reason for name, reason in self._compiled.in_python.items()}

    def compare(self, inputs):
        """Counts the outcomes of each body on each (a, b, u), and describes every one that is another number."""
        outcomes, differences = Counter(), {}
        in_python = self.in_python()
        for number, text in self.bodies.items():
            for given in () if text in in_python else inputs:
                compiled, plain = (self.outcome(number, given, way) for way in (True, False))
                if isinstance(compiled, Fault):
                    outcomes["both fault" if isinstance(plain, Fault) else "only compiled faults"] += 1
                elif not isinstance(plain, Fault) and np.allclose(compiled, plain, 1e-12, 1e-300, equal_nan=True):
                    outcomes["same"] += 1
                else:
                    differences.setdefault(text, f"{text}\nwith {given}\ncompiled {compiled}\nas Python {plain}")
        return outcomes, list(differences.values())

    def outcome(self, number, given, compiled):
        """The inputs and the block's states after a tick, or the fault."""
        simulation = self._compiled if compiled else self._plain
        simulation.memory[TICK:] = self._first_memory[TICK:]  # a reset takes many times as long
        simulation["which"] = number
        simulation["a"], simulation["b"], simulation["u"] = given
        try:
            simulation.step()
        except Fault as fault:
            simulation.reset()
            return fault
        block = next(block for block in simulation.plan.blocks if block.name == f"b{number}")
        found = [simulation["a"], simulation["b"], *simulation["u"]]
        for name in STATES:
            memory = simulation.memory.view(np.int64) if name in ("n", "last_i") else simulation.memory
            start = simulation.structure.layout.addresses[block, name]
            found += memory[start : start + math.prod(block.shape(name))].tolist()
        return found

    def _define(self, text):
        guarded = "if self.which != self.number:\n    return\n" + text
        exec(f"class Body(Base):\n    def update(self):\n{textwrap.indent(guarded, ' ' * 8)}", self._namespace)
        return self._namespace["Body"]

    def _start(self):
        """False if a body was refused, and has now been left out."""
        builder = Builder(rate=1)
        wires = {name: builder.add(name, "input") for name in ("which", "a", "b")}
        wires["u"] = builder.add("u", "input", initial=[0, 0, 0])
        for number in self.bodies:
            builder.add(f"b{number}", self._classes[number], wires, number=number)
        graph = builder.build()
        try:
            self._compiled = graph.start()
        except GraphError as error:
            self.refused += [self.bodies.pop(int(number)) for number in re.findall(r"\bb(\d+): ", str(error))]
            return False
        self._plain = graph.start(compiled=False)
        self._first_memory = self._plain.memory.copy()
        return True


def inputs(seed, count=12):
    chance = random.Random(seed)
    return [(chance.choice(VALUES), chance.choice(VALUES), chance.choices(VALUES, k=3)) for _ in range(count)]
