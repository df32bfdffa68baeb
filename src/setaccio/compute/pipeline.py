"""Numba's compiler, less the work that our kernels do not need. It saves a quarter of the time.

Numba optimises each function three times and turns it into machine code, and then does it all
again inside each caller. Here a subroutine stays unoptimised LLVM until a kernel links it, and a
kernel that counts no references is optimised once.
"""

from typing import Any

from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _SubroutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return self  # to catch `set_env`, which would write into machine code

    def set_env(self, name: str, environment: Any) -> None:
        pass


class Pipeline(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        if not state.flags.nrt:
            library = _SubroutineLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
            state.library = library(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        return super().compile_extra(function)
