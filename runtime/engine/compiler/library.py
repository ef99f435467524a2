"""Holds a compiled function as LLVM's intermediate form, apart from its helpers until a kernel is put together."""

from __future__ import annotations

from typing import Any

from numba.core.codegen import JITCodeLibrary

from . import optimise


class LeanLibrary(JITCodeLibrary):
    """numba's own library takes in its helpers' code at once, so a helper is optimised again at each level of calls."""

    def finalize(self) -> None:
        optimise.tidy(self._final_module)
        self._finalized = True

    def get_llvm_str(self) -> str:
        return str(self._with_helpers(self._final_module))

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _WithoutEnvironment(self._codegen)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        return self._with_helpers(self.alone())

    def alone(self) -> Any:
        """The function without its helpers, as a module that may be linked many times."""
        return super()._get_module_for_linking()

    def _with_helpers(self, module: Any) -> Any:
        whole = module.clone()
        # The linker drops a function that nothing calls yet, so callers go first.
        for library in reversed(self.helpers({})):
            part = library.alone() if isinstance(library, LeanLibrary) else library._get_module_for_linking()
            whole.link_in(part, preserve=True)
        return whole

    def helpers(self, found: dict[Any, None]) -> dict[Any, None]:
        """Add the libraries that this one reaches to `found`, each after those that it calls."""
        for library in self._linking_libraries:
            if library not in found:
                if isinstance(library, LeanLibrary):
                    library.helpers(found)
                found[library] = None
        return found


class _WithoutEnvironment:
    """A code generator that does not write the address of a Python object into machine code, as none was made."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, *_: object) -> None:
        pass
