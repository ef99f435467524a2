"""The private parts of numba that the compiler overrides, patches or reads are still there, as it assumes them.

An override of a method that numba has renamed would simply stop running. Most uses are found from the source.
"""

import ast
import importlib
import inspect
import pkgutil
from types import ModuleType

import pytest
from llvmlite import ir as llvm_ir
from numba.core import cgutils, codegen, compiler, inline_closurecall, ir
from numba.core.registry import cpu_target

from blockrun.runtime.engine import compiler as package
from blockrun.runtime.engine import emit
from blockrun.runtime.engine.compiler import jit, library, strict
from blockrun.runtime.usercode import stored

MODULES = [
    importlib.import_module(f"{package.__name__}.{each.name}") for each in pkgutil.iter_modules(package.__path__)
]
# The class of each private attribute that is used on something other than `self`.
OWNERS = {
    "_definitions": ir.FunctionIR,
    "_data_layout": codegen.JITCPUCodegen,
    "_getvalue": cgutils._StructProxy,
    "_get_module_for_linking": codegen.CPUCodeLibrary,
}


def is_theirs(value):
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return name.partition(".")[0] in ("numba", "llvmlite")


def attributes(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]


TREES = {module: ast.parse(inspect.getsource(module)) for module in MODULES}
SUBCLASSES = {
    cls: node
    for module, tree in TREES.items()
    for node in tree.body
    if isinstance(node, ast.ClassDef) and any(map(is_theirs, (cls := getattr(module, node.name)).__mro__))
}


def has(cls, name):
    """Whether a class has an attribute, or gives one to its instances."""
    methods = [each for base in cls.__mro__ for each in vars(base).values() if inspect.isfunction(each)]
    return hasattr(cls, name) or any(name in stored(method.__code__) for method in methods)


def takes_the_same_arguments(ours, theirs):
    own, given = (list(inspect.signature(each).parameters.values()) for each in (ours, theirs))
    if any(each.kind is each.VAR_POSITIONAL for each in (*own, *given)):
        return len(own) <= len(given) + 1
    return len(own) == len(given)


def broken_assumptions(cls):
    """The names that a subclass takes its numba base to have, and that are missing there or take other arguments."""
    base = next(filter(is_theirs, cls.__mro__))
    on_self = [node for node in attributes(SUBCLASSES[cls]) if ast.unparse(node.value) == "self"]
    defined = {node.name for node in SUBCLASSES[cls].body if isinstance(node, ast.FunctionDef)} - {"__init__"}
    used = {node.attr for node in on_self}
    own = set(vars(cls)) | {node.attr for node in on_self if isinstance(node.ctx, ast.Store) and node.attr[0] != "_"}
    # A method that the class never calls is there for numba to call.
    broken = {name for name in (defined - used) | (used - own) if not has(base, name)}
    for name in defined:
        ours, theirs = getattr(cls, name), getattr(base, name, None)
        if inspect.isfunction(theirs) and not takes_the_same_arguments(ours, theirs):
            broken.add(name)
    return broken


@pytest.mark.parametrize("cls", SUBCLASSES, ids=lambda cls: cls.__name__)
def test_a_subclass_overrides_and_uses_only_what_its_base_has(cls):
    assert broken_assumptions(cls) == set()


def test_a_renamed_method_and_a_changed_signature_are_noticed(monkeypatch):
    monkeypatch.delattr(codegen.CPUCodeLibrary, "_get_module_for_linking")
    monkeypatch.setattr(codegen.CPUCodeLibrary, "_optimize_functions", lambda self, module, level: None)
    expected = {"_get_module_for_linking", "_optimize_functions"}
    assert broken_assumptions(library.LeanLibrary) == expected


def test_what_is_read_or_patched_in_their_modules_and_objects_exists():
    private = set()
    for module, tree in TREES.items():
        for node in attributes(tree):
            written = ast.unparse(node.value)
            owner = getattr(module, written, None)
            if isinstance(owner, ModuleType):
                assert not is_theirs(owner) or hasattr(owner, node.attr), f"{module.__name__}: {ast.unparse(node)}"
            elif written != "self" and node.attr.startswith("_") and not node.attr.endswith("__"):
                private.add(node.attr)
    assert private - {"_replace"} == {name for name, cls in OWNERS.items() if has(cls, name)}


def test_the_passes_that_are_replaced_are_in_numbas_pipeline():
    contexts = cpu_target.typing_context, cpu_target.target_context
    (made,) = strict.StrictCompiler(*contexts, None, (), None, compiler.Flags(), {}).define_pipelines()
    assert set(strict.StrictCompiler.replacements.values()) <= {step for step, _ in made.passes}


def test_what_is_assumed_by_name_alone_holds():
    assert list(inspect.signature(compiler.Compiler).parameters)[2] == "library"
    assert "dead_code_elimination" in inline_closurecall.InlineClosureCallPass.run.__code__.co_names
    assert hasattr(codegen.JITCPUCodegen, "set_env")
    assert all(map(importlib.util.find_spec, jit._RAISE_OTHER_ERRORS))
    function = llvm_ir.Function(llvm_ir.Module(), llvm_ir.FunctionType(emit.STATUS, []), "f")
    emit._mark(function, "noinline")
    assert all(attribute in str(function) for attribute in emit.ATTRIBUTES)
