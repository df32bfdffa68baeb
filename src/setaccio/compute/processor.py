"""What the processor that Numba compiles for can do. ``NUMBA_CPU_NAME=generic`` hides it all."""

from numba.core import codegen, config

_listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))

REGISTER_BITS = 512 if "avx512bw" in FEATURES else 256 if "avx2" in FEATURES else 128

TILE = 64 if REGISTER_BITS == 512 else 16
"""Lanes of 32 bits in one accumulator. Six of them, and their operands, fill the registers."""
