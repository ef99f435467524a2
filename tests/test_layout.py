"""Which folder may import which, and from where. It reads the source, so an import inside a function counts too."""

import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
# The layers of each folder, lowest first. A layer is a module, or a package whose `__init__` is its front door.
LAYERS = {
    "runtime": """limits errors units signal linalg foreign files usercode system robots formula document csv
        integration authoring continuous netlist plan engine learned record execute graph replay""",
    "blocks": "common signals plants mujoco onnx fmu robots estimation control formulas mocap primitives",
    "drivers": """links buses driver description joints simulated rig stop blocks
        protocols.can_drives protocols.dbc protocols.lines protocols.mit protocols.moteus protocols.odrive
        protocols.registers emulators hardware outside""",
    "tools": """terminal printing suffixes params_file trace reference diagram plot notebook profile train env
        identify sweep tune linearize export page live cli __main__""",
}
ORDER = [f"{folder}.{layer}" for folder, layers in LAYERS.items() for layer in layers.split()]
MAY_IMPORT = {
    "runtime": {"runtime"},
    "blocks": {"blocks", "runtime"},
    "drivers": {"drivers", "runtime"},
    "tools": {"tools", "graphs", "drivers", "blocks", "runtime"},
}
MOST_LOOSE_MODULES = 12
VENDORS = {"dynamixel_sdk": "dynamixel-sdk", "scservo_sdk": "ftservo-python-sdk", "moteus": "moteus"}


@cache
def imports(folder):
    """Each import as its place, whether it is relative, and the parts of its full name."""
    found = []
    for path in sorted((ROOT / folder).rglob("*.py")):
        file = path.relative_to(ROOT)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                start = ("blockrun", *file.parts)[:-level] if level else ()
                for alias in node.names:
                    name = ".".join(filter(None, (*start, module, alias.name)))
                    found.append((f"{file}:{node.lineno}", level > 0, name.split(".")))
    assert found
    return found


def module_name(path):
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


@cache
def modules():
    return {module_name(path.relative_to(ROOT)): path for name in LAYERS for path in (ROOT / name).rglob("*.py")}


def layer_of(module):
    return next((layer for layer in ORDER if f"{module}.".startswith(f"{layer}.")), None)


@cache
def inner_imports():
    """Each import within blockrun as its place, the module that makes it, the module that it reads, and the name."""
    found = []
    for place, relative, parts in (each for folder in LAYERS for each in imports(folder)):
        if relative and parts[1] in LAYERS:
            importer = module_name(Path(place.partition(":")[0]))
            whole, parent = ".".join(parts[1:]), ".".join(parts[1:-1])
            through_door = layer_of(parent) == parent != layer_of(importer)
            found.append((place, importer, whole if whole in modules() and not through_door else parent, parts[-1]))
    return found


def offered_by(door):
    """The names that a front door imports."""
    return {name for _, importer, _, name in inner_imports() if importer == door}


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def offered_to_users():
    project = SETTINGS["project"]
    groups = project["optional-dependencies"]
    extras = [each for name, extra in groups.items() if name not in ("test", "verify") for each in extra]
    names = set(map(canonical, project["dependencies"] + extras))
    return names | {"distributed"} if any("dask[distributed]" in each for each in extras) else names


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_from_those_below_it(folder):
    allowed = [["blockrun", name] for name in MAY_IMPORT[folder]]
    assert [place for place, relative, name in imports(folder) if relative and name[:2] not in allowed] == []


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_inside_the_package_are_relative(folder):
    ours = {"blockrun", "graphs", "tests", "benchmarks", *MAY_IMPORT}
    assert [place for place, relative, name in imports(folder) if not relative and name[0] in ours] == []


def test_every_module_is_in_a_layer():
    assert [name for name, path in modules().items() if not layer_of(name) and path.name != "__init__.py"] == []
    assert [layer for layer in ORDER if layer not in modules()] == []


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_has_few_loose_modules(folder):
    assert len(list((ROOT / folder).glob("*.py"))) <= MOST_LOOSE_MODULES


def test_a_layer_imports_only_those_below_it():
    pairs = [(place, layer_of(importer), layer_of(module)) for place, importer, module, _ in inner_imports()]
    assert [(place, to) for place, own, to in pairs if own and to and ORDER.index(to) > ORDER.index(own)] == []


def test_a_layer_is_entered_only_by_its_front_door():
    breaches = []
    for place, importer, module, name in inner_imports():
        layer = layer_of(module)
        from_outside = layer not in (None, layer_of(importer)) and modules()[layer].name == "__init__.py"
        if from_outside and (module != layer or name not in offered_by(layer)):
            breaches.append((place, module, name))
    assert breaches == []


def test_no_modules_import_each_other_in_a_cycle():
    graph = nx.DiGraph((importer, module) for _, importer, module, _ in inner_imports())
    assert [sorted(cycle) for cycle in nx.strongly_connected_components(graph) if len(cycle) > 1] == []


def test_no_test_imports_from_the_benchmarks():
    theirs = {"benchmarks", *(path.stem for path in (ROOT / "benchmarks").iterdir())}
    assert [place for place, _, name in imports("tests") if name[0] in theirs] == []


def test_no_folder_shadows_the_installed_package():
    assert not (ROOT / "blockrun").exists()


def test_every_folder_of_source_is_packaged():
    folders = {path.parent.relative_to(ROOT) for name in MAY_IMPORT for path in (ROOT / name).rglob("*.py")}
    packages = {".".join(("blockrun", *folder.parts)) for folder in folders}
    assert packages - set(SETTINGS["tool"]["setuptools"]["packages"]) == set()


def test_vendor_servo_packages_are_only_for_tests_and_benchmarks():
    every = [each for folder in (*MAY_IMPORT, "graphs") for each in imports(folder)]
    assert [place for place, _, name in every if name[0] in VENDORS] == []
    assert offered_to_users().isdisjoint(VENDORS.values())


def test_every_third_party_import_is_a_dependency_or_an_extra():
    providers, offered = packages_distributions(), offered_to_users()
    undeclared = [
        (place, name[0])
        for folder in (*MAY_IMPORT, "graphs")
        for place, _, name in imports(folder)
        if name[0] not in {"blockrun", *sys.stdlib_module_names}
        and offered.isdisjoint(map(canonical, providers.get(name[0], name[:1])))
    ]
    assert undeclared == []
