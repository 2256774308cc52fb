"""The CPU that Numba compiles for, and the vector width that suits it."""

import os

import llvmlite.binding as llvm
from numba.core import codegen, config

CPU_NAME: str = config.CPU_NAME or llvm.get_host_cpu_name()
CPU_FEATURES: str = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

_features = CPU_FEATURES.split(",")
_native_bits = 512 if "+avx512f" in _features else 256 if "+avx" in _features else 128
# AVX-512 and aarch64 have twice as many as AVX2 and SSE.
VECTOR_REGISTERS = 32 if "+avx512f" in _features or "+neon" in _features else 16

# LLVM splits vectors that are too wide for the CPU, so tests can run any width on any machine.
VECTOR_BYTES = int(os.environ.get("FASTAEG_VECTOR_BITS", _native_bits)) // 8
