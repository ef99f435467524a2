"""FMUs to test with: some that PythonFMU and PythonFMU3 export, and one in C with every type of number."""

import io
import re
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import fmpy

# A mass on a damper, stepped exactly. Its `mode` makes it fail after 25 ms.
CART = """
import math
from {package} import *
from {package}.enums import Fmi{version}Status as Status

class Cart{version}(Fmi{version}Slave):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.time, self.force, self.x, self.v, self.mass, self.mode = 0.0, 0.0, 0.0, 0.0, 2.0, "sound"
        causality, variability = Fmi{version}Causality, Fmi{version}Variability
        fixed = dict(causality=causality.parameter, variability=variability.fixed)
        exact = dict(causality=causality.output, initial=Fmi{version}Initial.exact)
        self.register_variable({real}("time", causality=causality.{time}))
        self.register_variable({real}("force", causality=causality.input))
        self.register_variable({real}("x", **exact))
        self.register_variable({real}("v", **exact))
        self.register_variable({real}("mass", **fixed))
        self.register_variable(String("mode", **fixed))

    def do_step(self, t, h):
        if t > 0.025 and self.mode == "raises":
            raise ValueError("the wheel came off")
        gone = -math.expm1(-h / self.mass)
        self.x += self.force * h + (self.v - self.force) * self.mass * gone
        self.v += (self.force - self.v) * gone
        self.time = t + h
        if t > 0.025 and self.mode == "ends":
            return {ending}
        return True
"""
EXPORTERS = {
    2: {"package": "pythonfmu", "real": "Real", "time": "local", "ending": "False"},
    3: {
        "package": "pythonfmu3",
        "real": "Float64",
        "time": "independent",
        "ending": "Fmi3StepResult(terminateSimulation=True)",
    },
}
TYPES = {
    2: {"Real": "double", "Integer": "int", "Boolean": "int"},
    3: {"Float64": "double", "Float32": "float", "Boolean": "_Bool"}
    | {f"{sign}Int{bits}": f"{sign.lower()}int{bits}_t" for sign in ("", "U") for bits in (8, 16, 32, 64)},
}
# Its values are globals, so two instances of one library would share them. A value reference is an index into them,
# and in FMI 3 its thousands count the further elements of an array. 0 is the time, and 1 an input, which 2 integrates.
# From the time in 3 on, a step gives the status in 4. Any other variable is only kept, and 100 more reads it back.
REGISTERS = """
#include <stddef.h>
#include <stdint.h>
static double value[100];
static void (*logger)();
static const char *name;
#define ACCESS(Type, type) \\
  int FMI(Get##Type)(void *c, const uint32_t *r, size_t n, type *v) { \\
    for (; n--; r++) for (uint32_t i = 0; i <= *r / 1000; i++) *v++ = (type)value[*r % 100 + i]; \\
    return 0; } \\
  int FMI(Set##Type)(void *c, const uint32_t *r, size_t n, const type *v) { \\
    for (; n--; r++) for (uint32_t i = 0; i <= *r / 1000; i++) value[*r % 100 + i] = (double)*v++; \\
    return 0; }
int FMI(DoStep)(void *c, double t, double h) {
  if (value[4] && t >= value[3]) {
    if (name) logger(0, name, (int)value[4], "logStatusError", "no solution at %g s", t);
    else logger(0, (int)value[4], "logStatusError", "no solution");
    return (int)value[4];
  }
  value[0] = t + h;
  value[2] += h * value[1];
  return 0;
}
void *fmi2Instantiate(const char *n, int kind, void *guid, void *folder, void (**callbacks)()) {
  static char copy[99];
  __builtin_strcpy(copy, n);
  name = copy, logger = callbacks[0];
  return value;
}
void *fmi3InstantiateCoSimulation(void *n, void *token, void *folder, _Bool a, _Bool b, _Bool c, _Bool d, void *e,
                                  size_t f, void *environment, void (*log)()) {
  logger = log;
  return value;
}
"""


def zipped(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in entries.items():
            packed.writestr(name, data)
    return path


def entries_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


@cache
def _cart(version):
    exporter = EXPORTERS[version]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"cart{version}.py").write_text(CART.format(version=version, **exporter))
        options = ["-f", f"cart{version}.py", "--handle-state", "--serialize-state"]
        subprocess.run([sys.executable, "-m", exporter["package"], "build", *options], cwd=folder, check=True)
        return Path(folder, f"Cart{version}.fmu").read_bytes()


def write_cart(path, version=2):
    path.write_bytes(_cart(version))
    return path


@cache
def _registers(version):
    source = f"#define FMI(name) fmi{version}##name\n{REGISTERS}"
    source += "".join(f"ACCESS({name}, {kind})\n" for name, kind in TYPES[version].items())
    written = {"DoStep", "Instantiate", "InstantiateCoSimulation"}
    written |= {verb + name for verb in ("Get", "Set") for name in TYPES[version]}
    header = Path(fmpy.__file__).with_name("c-code") / f"fmi{version}Functions.h"
    others = set(re.findall(r"FMI\d_Export fmi\d(\w+)TYPE", header.read_text())) - written
    source += "".join(f"int FMI({name})(void) {{ return 0; }}\n" for name in sorted(others))
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-std=gnu99", "-O1", "-shared", "-fPIC", "-xc", "-", "-o", "library"]
        subprocess.run(command, input=source, text=True, cwd=folder, check=True)
        return Path(folder, "library").read_bytes()


def write_registers(path, variables, version=3, *, definitions="", structure="", interface=""):
    """The FMU in C, with the variables that this XML declares."""
    token = "guid" if version == 2 else "instantiationToken"
    description = f"""<fmiModelDescription fmiVersion="{version}.0" modelName="registers" {token}="1">
        <CoSimulation modelIdentifier="registers" canBeInstantiatedOnlyOncePerProcess="true" {interface}/>
        {definitions}<ModelVariables>{variables}</ModelVariables><ModelStructure>{structure}</ModelStructure>
        </fmiModelDescription>"""
    library = (
        f"binaries/{fmpy.platform if version == 2 else fmpy.platform_tuple}/registers{fmpy.sharedLibraryExtension}"
    )
    return zipped(path, {"modelDescription.xml": description, library: _registers(version)})


def variable(name, reference, causality, kind="Float64", version=3, inside="", **attributes):
    """The XML of one variable."""
    if causality in ("input", "parameter"):
        attributes.setdefault("start", 0)
    variability = "fixed" if causality == "parameter" else "continuous" if kind[0] in "FR" else "discrete"
    common = f'name="{name}" valueReference="{reference}" causality="{causality}" variability="{variability}"'
    own = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    if version == 2:
        return f"<ScalarVariable {common}><{kind.replace('Float64', 'Real')} {own}/></ScalarVariable>"
    return f"<{kind} {common} {own}>{inside}</{kind}>"


def write_integrator(path, version=3, **options):
    """y' = u, with the outputs `clock` and `y`. From `fail_at` on, a step gives `status`."""
    names = ["clock", "u", "y", "fail_at", "status"]
    causalities = ["output", "input", "output", "parameter", "parameter"]
    variables = (variable(name, i, causalities[i], version=version) for i, name in enumerate(names))
    return write_registers(path, "".join(variables), version, **options)
