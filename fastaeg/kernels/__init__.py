"""The only Numba code.

Kernels are serial, release the GIL and trust their arguments. Each public function allocates what its
compiled loop needs, and has a float64 NumPy twin of the same name in `fastaeg.reference`.
"""
