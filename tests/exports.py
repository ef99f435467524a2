"""Builds exported C strictly, and holds it to the simulation."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from blockrun.tools.export import HostController, export, record

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
STRICT = ["-std=c99", "-O1", *WARNINGS]
COMPILERS = [["gcc", "-std=c99"], ["clang", "-std=c99"], ["g++", "-std=c++11", "-x", "c++"]]

PLAYER = """
#include <stdio.h>
#include "{name}.h"
int main(void) {{
    static {name}_state s;
    {name}_inputs in;
    {name}_outputs out;
    {name}_init(&s);
    while (fread(&in, sizeof in, 1, stdin) == 1 && !{name}_step(&s, &in, &out)) fwrite(&out, sizeof out, 1, stdout);
    return sizeof s != {size};
}}
"""


def assert_builds_clean(code, compilers=COMPILERS):
    """No compiler warns of it, and in float32 it has no double."""
    with tempfile.TemporaryDirectory() as folder:
        code.write(folder)
        single = ["-Wdouble-promotion", "-Wfloat-conversion"] * code.float32
        for compiler in compilers:
            command = [*compiler, *WARNINGS, *single, "-fsyntax-only", f"{code.name}.c"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr[:3000]


def assert_agrees(graph, ticks, code=None, closed_loop=False):
    """Fed the simulation's inputs, or in the loop with its rig, the export gives the same commands. Returns it."""
    code = code or export(graph)
    inputs, outputs = record(graph, code, ticks)
    assert np.ptp(outputs, axis=0).any()
    controller = HostController(code, STRICT)
    given = record(graph, code, ticks, controller.step).outputs if closed_loop else controller.run(inputs)
    assert_allclose(given, outputs, rtol=0, atol=1e-9)
    return code


def sanitised(code, *runs):
    """For each run's inputs, the outputs until a step fails, of a program that stops at any undefined behaviour."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        code.write(folder)
        Path(folder, "player.c").write_text(PLAYER.format(name=code.name, size=code.state_bytes))
        checks = ["-fsanitize=undefined,address,float-cast-overflow", "-fno-sanitize-recover=all"]
        subprocess.run(["gcc", *checks, "player.c", f"{code.name}.c", "-o", "player", "-lm"], cwd=folder, check=True)
        for inputs in runs:
            fed = (inputs if code.inputs else np.zeros(len(inputs))).astype(code.dtype).tobytes()
            done = subprocess.run([Path(folder, "player")], input=fed, capture_output=True, check=False)
            assert done.returncode == 0, done.stderr.decode()[:3000]
            results.append(np.frombuffer(done.stdout, code.dtype).reshape(-1, sum(port.size for port in code.outputs)))
    return results
