"""A float64 NumPy twin of each kernel, under the same names: the tests' oracle and the benchmarks' baseline.

Nothing here imports from the rest of the package, and nothing in the package falls back on it.
"""
