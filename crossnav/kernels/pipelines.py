"""Numba's compiler, made quicker for deep trees of kernels. Kernels work without any of this."""

import gc
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_ENVIRONMENT = "_ZN08NumbaEnv"
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _CalleeLibrary(JITCodeLibrary):
    """Code that is only ever linked into its callers.

    Numba would optimize it and make its machine code here, and then again in each caller up the tree.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        whole = self._get_module_for_linking()
        # Numba writes into these globals, which `print` needs, so they alone are loaded.
        kept = [str(value) for value in whole.global_variables if value.name.startswith(_ENVIRONMENT)]
        self._final_module = binding.parse_assembly("\n".join(kept))
        self._final_module.triple, self._final_module.data_layout = whole.triple, whole.data_layout
        super()._finalize_final_module()


class CalleeCompiler(Compiler):
    """For a function as other kernels call it."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class EntryCompiler(Compiler):
    """For a kernel as Python calls it. Its callees compile meanwhile, and make millions of objects."""

    def compile_extra(self, function: Any) -> Any:
        thresholds = gc.get_threshold()
        gc.set_threshold(thresholds[0] and max(thresholds[0], _OBJECTS_BETWEEN_COLLECTIONS))
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)
