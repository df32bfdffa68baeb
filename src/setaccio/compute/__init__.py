"""How kernels are compiled and run. All use of llvmlite and of Numba's internals lives here."""
